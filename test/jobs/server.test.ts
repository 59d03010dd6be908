import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { connected, overHttp } from "../gateway/support.ts";
import { collect, dumpOf, eventually, gate, serverHarness } from "../server/support.ts";
import { cliHarness } from "../support/cli.ts";
import { exportService, PACK } from "./service.ts";
import { timesIn } from "./support.ts";

const DONE = { status: "done", output: "4,000 rows" };
const prompt = "Export May.";

async function serving(tool: string, wrap = (reply, _request) => reply) {
  const service = await exportService();
  const rules = [{ id: "exports", tool: "export_*", decision: "allow" }];
  const settings = { tools: [PACK], rules, workspaces: false };
  const model = service.model(tool);
  const h = await serverHarness((request) => wrap(model(request), request), {
    settings,
    publicUrl: "https://legato.example",
  });
  const ada = await h.clientOf("ada", ["member"]);
  return {
    ...{ ...h, service, ada, settings },
    heard: () => timesIn(h.provider.requests.at(-1), "4,000 rows"),
    untilTold: (session: string) =>
      eventually(async () => expect((await h.admin.session(session)).result?.text).toBe("It has finished.")),
    untilQueueIsEmpty: () => eventually(async () => expect(await h.control.runQueue.states()).toEqual([])),
  };
}

test("a job is polled as its user, the conversation goes on even while a poll hangs, and a new run tells the outcome", async () => {
  const h = await serving("export_polled");
  const secrets = { token: "dummy-export-token" };
  const { session, last } = await h.ada.run({ prompt, secrets });
  expect(last).toMatchObject({ status: "done", jobs: ["c1"] });
  expect((await h.ada.jobs()).jobs).toMatchObject([{ session, call: "c1", user: "ada", status: "running" }]);
  const eve = await h.clientOf("eve", ["member"]);
  expect((await eve.jobs()).jobs).toEqual([]);
  await expect(eve.jobs({ session })).rejects.toMatchObject({ status: 404 });
  await expect(eve.cancelJob(session, "c1")).rejects.toMatchObject({ status: 404 });

  let answer = (_status: object) => {};
  h.service.status = new Promise((resolve) => (answer = resolve));
  const polled = h.service.polls.length;
  await eventually(() => expect(h.service.polls.length).toBeGreaterThan(polled));
  expect((await h.ada.session(session)).status).toBe("done");
  expect((await h.admin.run({ session, prompt: "Hello?" })).status).toBe("done");

  answer(DONE);
  await h.untilTold(session);
  await h.untilQueueIsEmpty();
  expect([h.heard(), h.service.starts.length, h.provider.requests.length]).toEqual([1, 1, 4]);
  for (const poll of h.service.polls) expect(poll).toMatchObject({ user: "ada", secrets });
  const events = await collect(h.ada.events(session));
  expect(events.filter(({ type }) => /^(job|call\.settled|run\.started)/.test(type))).toMatchObject([
    ...[{ user: "ada" }, { type: "job.started" }, { user: "root" }],
    ...[{ call: "c1", outcome: "ok", output: "4,000 rows" }, { user: "ada" }],
  ]);
  expect(await h.ada.call(session, "c1")).toMatchObject({ outcome: "ok", job: { message: "Queued." } });
  expect(await h.admin.verifyAudit()).toMatchObject({ ok: true });
  expect((await h.admin.sessions()).sessions).toHaveLength(1);
  expect(await dumpOf(h.database)).not.toContain(secrets.token);
});

test("a callback needs no key, reaches any node, and changes nothing if it is forged or repeated", async () => {
  const h = await serving("export_called_back");
  const { session } = await h.ada.run({ prompt });
  const url = String(h.service.starts[0]?.callbackUrl);
  expect(url).toMatch(/^https:\/\/legato\.example\/v1\/callbacks\/lgcb_/);
  const before = await h.store.listSessions({ tenant: "acme" });
  const flip = (path: string) => path.slice(0, -9) + (path.at(-9) === "A" ? "B" : "A") + path.slice(-8);
  expect(await h.service.callBack(h.url, DONE, flip)).toBe(401);
  expect(await h.service.callBack(h.url, { ...DONE, output: "x".repeat(300_000) })).toBe(413);
  expect(await h.store.listSessions({ tenant: "acme" })).toEqual(before);

  const other = await h.startNode();
  const body = { ...DONE, output: `4,000 rows, sent to ${url}` };
  expect((await Promise.all([other.url, h.url].map((node) => h.service.callBack(node, body)))).sort()).toEqual([
    200, 202,
  ]);
  await h.untilTold(session);
  expect(await h.service.callBack(h.url, { status: "failed", error: "No." })).toBe(200);
  await h.untilQueueIsEmpty();
  expect([h.heard(), h.provider.requests.length]).toEqual([1, 3]);
  const everything = JSON.stringify([await dumpOf(h.database), h.logs, h.provider.requests.map(({ body }) => body)]);
  expect(everything).not.toContain(url.slice(-43));
});

test("a callback that comes before the handle is recorded, or while a run streams, is not lost", async () => {
  const early = await serving("export_called_back");
  early.service.onStart = async () => void expect(await early.service.callBack(early.url, DONE)).toBe(202);
  expect(await early.ada.run({ prompt })).toMatchObject({ outcomes: ["ok"], text: "It has finished." });

  const hold = gate();
  const h = await serving("export_called_back", (reply) => (reply === "Noted." ? [hold, reply] : reply));
  const { session } = await h.ada.start({ prompt });
  await eventually(() => expect(h.provider.requests).toHaveLength(2));
  expect(await h.service.callBack(h.url, DONE)).toBe(202);
  hold.open();
  await h.untilTold(session);
  expect([h.heard(), (await h.ada.trace(session)).runs.length]).toEqual([1, 1]);
});

test("a job that passes its deadline is unknown, and a callback after that resolves it", async () => {
  const h = await serving("export_in_a_hurry");
  const { session } = await h.ada.run({ prompt });
  await eventually(() => expect(h.provider.requests.at(-1)?.text).toMatch(/unknown.*did not end by its deadline/));
  await h.untilQueueIsEmpty();
  expect(await h.service.callBack(h.url, DONE)).toBe(202);
  expect(await h.ada.call(session, "c1")).toMatchObject({ outcome: "unknown", resolved: "applied" });
  await h.ada.run({ session, prompt: "Well?" });
  expect(h.heard()).toBe(1);
});

test("an admin's cancel asks the tool as the job's user, and starts no run", async () => {
  const h = await serving("export_polled");
  const secrets = { token: "dummy-export-token" };
  const { session } = await h.ada.run({ prompt, secrets });
  expect(await h.admin.cancelJob(session, "c1")).toMatchObject({
    status: "failed",
    message: expect.stringContaining("confirmed"),
  });
  expect(h.service.cancels[0]).toMatchObject({ user: "ada", secrets });
  await h.untilQueueIsEmpty();
  expect(h.provider.requests).toHaveLength(2);
  await expect(h.admin.cancelJob(session, "c1")).rejects.toMatchObject({ status: 409 });
  expect(await (await h.admin.exportAudit()).text()).toMatch(/"type":"job.cancelling","actor":"root"/);
});

test("a stopped tool is not polled, and a revoked key's job is left unknown", async () => {
  const h = await serving("export_polled");
  const { session } = await h.ada.run({ prompt });
  await h.admin.stop({ tool: "export_polled" });
  await eventually(async () => expect((await h.admin.jobs()).jobs[0]?.problem).toContain("has been stopped"));
  const polled = h.service.polls.length;
  await h.admin.revokeKey(h.ada.keyId);
  await h.untilQueueIsEmpty();
  expect((await h.admin.call(session, "c1")).outcome).toBe("unknown");
  expect([h.service.polls.length, h.service.cancels.length, h.provider.requests.length]).toEqual([polled, 0, 2]);
});

test("a follow-up that cannot start is tried again while the session's other job runs", async () => {
  const h = await serving("export_called_back", (reply, request) =>
    request.text.includes("And June.") ? [{ call: "export_polled", args: { at: h.service.url } }] : reply,
  );
  const { session } = await h.ada.run({ prompt });
  const url = new URL(String(h.service.starts[0]?.callbackUrl));
  await h.ada.run({ session, prompt: "And June." });
  await h.setTenant("acme", { ...h.settings, tools: [PACK, "./absent.mjs"] });
  expect((await fetch(h.url + url.pathname, { method: "POST", body: JSON.stringify(DONE) })).status).toBe(202);
  await eventually(() => expect(h.logs).toContainEqual(expect.objectContaining({ code: "tools-missing" })));
  await h.setTenant("acme", h.settings);
  await h.untilTold(session);
  expect([h.heard(), (await h.ada.jobs()).jobs.length]).toEqual([1, 1]);
});

test("a job is still followed, with its secrets, after a run of its session could not go on", async () => {
  const h = await serving("export_polled", (reply, { text }) => (text.includes("Hello?") ? [gate(), reply] : reply));
  const secrets = { token: "dummy-export-token" };
  const { session } = await h.ada.run({ prompt, secrets });
  await h.ada.start({ session, prompt: "Hello?" });
  await eventually(() => expect(h.provider.requests).toHaveLength(3));
  await h.setTenant("acme", { ...h.settings, tools: [PACK, "./absent.mjs"] });
  await h.stop();
  await h.startNode(Number(new URL(h.url).port));
  await eventually(async () => expect((await h.ada.session(session)).status).toBe("failed"));

  h.service.finish();
  await eventually(async () => expect((await h.ada.call(session, "c1")).outcome).toBe("ok"));
  expect(h.service.polls.at(-1)).toMatchObject({ user: "ada", secrets });
  const { control } = h.connect();
  await eventually(async () => {
    const row = await control.runQueue.find({ tenant: "acme", session });
    expect([row.state, row.error.code, row.spec.earlier]).toEqual(["failed", "tools-missing", undefined]);
  });
});

test("a job that was started through the gateway is followed after its client has left", async () => {
  const h = await serving("export_polled");
  const mcp = await connected(overHttp(`${h.url}/mcp?session=outside&wait=1`, h.ada.key), "2025-11-25");
  await mcp.call("export_polled", { at: h.service.url });
  h.service.finish();
  await eventually(async () => expect((await h.ada.call("outside", "c1")).outcome).toBe("ok"));
});

test("a poll that hangs does not hold up another job's outcome", async () => {
  const h = await serving("export_polled", (reply, request) =>
    request.text.includes("And June.") ? [{ call: "export_called_back", args: { at: h.service.url } }] : reply,
  );
  const { session } = await h.ada.run({ prompt });
  await h.ada.run({ session, prompt: "And June." });
  h.service.status = new Promise(() => {});
  const polled = h.service.polls.length;
  await eventually(() => expect(h.service.polls.length).toBeGreaterThan(polled));
  await h.service.callBack(h.url, DONE);
  await h.untilTold(session);
});

test("a callback that came while its tool was stopped still resolves the call that the deadline left unknown", async () => {
  const h = await serving("export_in_a_hurry");
  h.service.onStart = async () => {
    await h.admin.stop({ tool: "export_in_a_hurry" });
    await h.service.callBack(h.url, DONE);
  };
  const { session } = await h.ada.run({ prompt });
  await h.untilQueueIsEmpty();
  expect((await h.ada.call(session, "c1")).outcome).toBe("unknown");
  await h.admin.liftStop("export_in_a_hurry");
  await eventually(async () => {
    await h.ada.run({ session, prompt: "Well?" });
    expect((await h.ada.call(session, "c1")).resolved).toBe("applied");
  });
});

test("a broken tenant asks for a callback again", async () => {
  const h = await serving("export_called_back");
  const { session } = await h.ada.run({ prompt });
  await h.setTenant("acme", { ...h.settings, unknownKey: true });
  expect(await h.service.callBack(h.url, DONE)).toBe(503);
  await h.setTenant("acme", h.settings);
  expect(await h.service.callBack(h.url, DONE)).toBe(202);
  await h.untilTold(session);
});

test("a rollback cancels a job with the secrets that its run had", async () => {
  const h = await serving("export_polled");
  const secrets = { token: "dummy-export-token" };
  const { session } = await h.ada.run({ prompt, secrets });
  await h.admin.rollback(session);
  // The server's own check of the job may cancel it a second time.
  expect(h.service.cancels).not.toEqual([]);
  for (const cancel of h.service.cancels) expect(cancel).toMatchObject({ user: "ada", secrets });
});

test("a job survives kill -9 of legato serve, is started once, and is told once", async () => {
  const service = await exportService();
  const cli = await cliHarness(service.model("export_polled"), {
    files: { "allow.yaml": "rules: [{ id: exports, tool: export_polled, decision: allow }]" },
  });
  async function serve() {
    const process = cli.start([
      "serve",
      ...cli.model,
      "--port",
      "0",
      "--json",
      "--tools",
      PACK,
      "--policy",
      "allow.yaml",
    ]);
    await eventually(() => expect(process.events(), process.output.stderr).toHaveLength(1));
    return { ...process, ...process.events()[0] };
  }
  const first = await serve();
  const client = createClient({ url: first.url, key: first.key });
  const { session } = await client.start({ prompt });
  await collect(client.events(session));
  await eventually(() => expect(service.polls).not.toEqual([]));
  first.child.kill("SIGKILL");
  await first.exited;

  service.finish();
  const again = createClient({ url: (await serve()).url, key: first.key });
  await eventually(async () => expect((await again.session(session)).result?.text).toBe("It has finished."));
  expect([service.starts.length, timesIn(cli.provider.requests.at(-1), "4,000 rows")]).toEqual([1, 1]);
});
