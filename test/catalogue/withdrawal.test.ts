import { describe, expect, test } from "vitest";
import { connected, outcomeOf, overHttp, REVISIONS } from "../gateway/support.ts";
import { exportService, PACK } from "../jobs/service.ts";
import { collect, eventually, gate, untilItStops } from "../server/support.ts";
import { describePostgres } from "../support/postgres.ts";
import { ALLOWED, call, catalogueHarness, packOf } from "./support.ts";

async function withPack(replies, tools, settings = {}, databaseUrl?: string) {
  const h = await catalogueHarness(replies, { databaseUrl });
  h.home.put("shop.mjs", packOf(tools));
  await h.setTenant("acme", { ...ALLOWED, tools: ["./shop.mjs"], ...settings });
  return h;
}

describe("on SQLite", () => cases(async () => undefined));
describePostgres("on PostgreSQL", (server) => cases(() => server().createDatabase()));

function cases(createDatabase: () => Promise<string | undefined>) {
  test("a withdrawal on one node holds on another, for a run that is streaming and for /mcp", async () => {
    const held = gate();
    const replies = [["Paying. ", held, call("pay")], "Refused."];
    const h = await withPack(replies, [{ name: "pay" }, { name: "stock" }], {}, await createDatabase());
    const client = await connected(overHttp(`${h.url}/mcp`, h.admin.key), "2026-07-28");
    const names = async () =>
      (await client.listTools(undefined, { cacheMode: "refresh" })).tools.map(({ name }) => name);
    expect(await names()).toContain("pay");
    const started = await h.admin.start({ prompt: "Pay." });
    await eventually(() => expect(h.provider.requests).toHaveLength(1));

    const other = await h.anotherNode();
    await other.admin.withdrawTool("pay");
    held.open();
    expect(outcomeOf(await client.call("pay"))).toBe("denied");
    expect((await untilItStops(h.admin, started)).outcomes).toEqual(["denied"]);
    expect(h.provider.requests[1].text).toContain("an admin has withdrawn pay");
    expect([h.offered(), (await names()).includes("pay"), h.effects()]).toEqual([["stock"], false, []]);

    await other.admin.approveTools([await h.idOf("pay")], { reinstate: true });
    expect(outcomeOf(await client.call("pay"))).toBe("ok");
  });
}

test("the clients of /mcp are told that their list has changed, whichever node decided", async () => {
  const h = await withPack([], [{ name: "pay" }]);
  const told = new Set<string>();
  for (const revision of REVISIONS) {
    const setup = { onToolsChanged: () => void told.add(revision) };
    await (await connected(overHttp(`${h.url}/mcp`, h.admin.key), revision, setup)).listTools();
  }
  await (await h.anotherNode()).admin.withdrawTool("pay");
  await eventually(() => expect([...told].sort()).toEqual(REVISIONS));
});

test("a call that is running finishes, and the one queued behind it is denied", async () => {
  const h = await withPack([[call("pay", { n: 1 }), call("pay", { n: 2 })], "Done."], [{ name: "pay", waits: true }]);
  const started = await h.admin.start({ prompt: "Pay." });
  await eventually(() => expect(h.effects()).toEqual(["pay"]));
  await h.admin.withdrawTool("pay");
  h.home.put("go", "");
  expect([(await untilItStops(h.admin, started)).outcomes, h.effects()]).toEqual([["ok", "denied"], ["pay"]]);
});

test("a call that waits for approval is denied although a person says yes, after a restart too", async () => {
  const h = await withPack([[call("pay")], "Refused."], [{ name: "pay", risk: "critical" }], { rules: [] });
  const parked = await h.admin.run();
  expect(parked.status).toBe("parked");
  await h.admin.withdrawTool("pay");
  await h.stop();

  const { admin } = await h.anotherNode();
  await admin.decide(parked.session, "c1", { decision: "allow" });
  const settled = (await collect(admin.events(parked))).filter(({ type }) => type === "call.settled");
  expect([settled.map(({ outcome }) => outcome), h.effects()]).toEqual([["denied"], []]);
});

test("a withdrawn tool's undo does not run, and a rule or a run that names the tool still works", async () => {
  const tools = [{ name: "refund", risk: "network" }, { name: "refunds" }];
  const rules = [{ id: "refund", tool: "refund", decision: "allow" }];
  const h = await withPack([[call("refund")], "Done.", "Nothing to do."], tools, { rules });
  const { session } = await h.admin.run();
  await h.admin.withdrawTool("refund");
  expect(JSON.stringify(await h.admin.rollback(session))).toContain("an admin has withdrawn refund");
  expect([(await h.admin.run({ tools: ["refund", "refunds"] })).status, h.effects()]).toEqual(["done", ["refund"]]);
});

test("withdrawing one version leaves the other in use", async () => {
  const tools = [
    { name: "pay", version: "1" },
    { name: "pay", version: "2" },
  ];
  const h = await withPack([[call("pay")], "Done."], tools);
  const { versions } = await h.admin.toolVersions("pay");
  await h.admin.withdrawTool("pay", versions.find(({ label }) => label === "2").id);
  await h.admin.run();
  expect(h.effects()).toEqual(["pay1"]);
});

test("a tag that is being written is denied, and the tool is taught no longer", async () => {
  const held = gate();
  const pay = { name: "pay", description: "Pays a bill.", risk: "write", feedback: "predictable" };
  const h = await withPack([["<act:pay", held, "/>\n"], "Refused."], [pay], { flow: undefined });
  const started = await h.admin.start({ prompt: "Go." });
  await eventually(() => expect(h.provider.requests).toHaveLength(1));
  await h.admin.withdrawTool("pay");
  held.open();
  expect([(await untilItStops(h.admin, started)).outcomes, h.effects()]).toEqual([["denied"], []]);
  expect(h.provider.requests.map((request) => JSON.stringify(request).includes("Pays a bill."))).toEqual([true, false]);
});

test("a call that fails for a moment is not tried again once its tool is withdrawn", async () => {
  const pay = { name: "pay", waits: true, isBusy: true, recovery: "repeat" };
  const h = await withPack([[call("pay")], "Refused."], [pay]);
  const started = await h.admin.start({ prompt: "Pay." });
  await eventually(() => expect(h.effects()).toEqual(["pay"]));
  await h.admin.withdrawTool("pay");
  h.home.put("go", "");
  expect([(await untilItStops(h.admin, started)).outcomes, h.effects()]).toEqual([["denied"], ["pay"]]);
});

test("a withdrawn tool is not asked about its job", async () => {
  const service = await exportService();
  const h = await catalogueHarness(service.model("export_polled"), { settings: { ...ALLOWED, tools: [PACK] } });
  const { session } = await h.admin.run({ prompt: "Export May." });
  await h.admin.withdrawTool("export_polled");
  await eventually(async () => expect((await h.admin.jobs()).jobs[0]?.problem).toContain("has been stopped"));
  await h.admin.cancelJob(session, "c1");
  expect([(await h.admin.call(session, "c1")).outcome, service.cancels]).toEqual(["unknown", []]);
});
