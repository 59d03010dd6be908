import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { wireSessions } from "../../src/runtime/sessions.ts";
import { WatchTable } from "../../src/server/control/watches.ts";
import { readTenantSettings } from "../../src/server/tenants/settings.ts";
import { connected, overHttp, sessionOf } from "../gateway/support.ts";
import { call, listen } from "../mcp/support.ts";
import { cliHarness } from "../support/cli.ts";
import { write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { eventually, serverHarness } from "./support.ts";

const secret = `whsec_${Buffer.from("dummy-webhook-secret").toString("base64")}`;
const events = ["approval.requested", "approval.withdrawn", "call.unknown", "run.ended"];
const PACK = `import { writeFileSync } from "node:fs";
const tool = (name, more) => ({ name, description: "A tool.", risk: "write", inputSchema: {}, ...more });
export default [
  tool("hang", { timeoutMs: 50, execute: () => new Promise(() => {}) }),
  tool("pay", { execute: () => new Promise(() => writeFileSync(new URL("paying", import.meta.url), "")) }),
  tool("export", { execute: () => ({ job: "private handle" }), job: { poll: () => ({ status: "running" }), pollEveryMs: 50, deadlineMs: 100 } }),
];`;
const rules = [
  { id: "ours", tool: ["hang", "pay", "export"], decision: "allow" },
  { id: "soon", risk: "write", path: "soon.md", decision: "ask", expires: "1s" },
];

/** A receiver that checks each signature. `of` gives a session's messages, in an order of its own. */
async function receiver() {
  const messages = [];
  const { url } = await listen(async (incoming, outgoing) => {
    const body = Buffer.concat(await incoming.toArray()).toString();
    messages.push({
      id: incoming.headers["webhook-id"],
      ...(new Webhook(secret).verify(body, incoming.headers) as object),
    });
    outgoing.end();
  });
  const of = (session: string) =>
    messages
      .filter(({ data }) => data.session === session)
      .map(({ type, data }) => ({ type, ...data }))
      .sort((a, b) => a.type.localeCompare(b.type) || a.run - b.run);
  return { webhook: { url, secret, events }, messages, of };
}

/** Nothing is left to collect or to send. */
const drained = ({ database }) =>
  eventually(async () => {
    expect(await database.all("SELECT session FROM legato_watches")).toEqual([]);
    expect(await database.all("SELECT id FROM legato_outbox WHERE next_at IS NOT NULL")).toEqual([]);
  });

describe("on SQLite", () => cases(async () => undefined));
describePostgres("on PostgreSQL", (server) => cases(() => server().createDatabase()));

function cases(createDatabase: () => Promise<string | undefined>) {
  test("each ending, closed question and unknown call is told once by two nodes, without anyone's words", async () => {
    const { webhook, messages, of } = await receiver();
    const first = {
      ask: [write("a.md", "private\n")],
      soon: [write("soon.md", "private\n")],
      hang: [call("hang")],
      export: [call("export")],
    };
    const asked = new Set();
    const h = await serverHarness(
      ({ text }) => {
        const [prompt, kind] = /Private (\w+) \d/.exec(text) ?? [];
        return asked.has(prompt) || !asked.add(prompt) ? "Private answer." : (first[kind] ?? "Private answer.");
      },
      { databaseUrl: await createDatabase() },
    );
    h.home.put("pack.mjs", PACK);
    await h.setTenant("acme", { mode: "ask", tools: ["./pack.mjs"], rules, webhook, contextWindow: 20_000 });
    await h.startNode();
    const ada = await h.clientOf("ada", ["member"]);
    const prompts = ["plain", "ask", "ask", "ask", "ask", "soon", "hang", "export"].map(
      (kind, at) => `Private ${kind} ${at}`,
    );
    const [plain, withdrawn, cancelled, allowed, denied, expired, hung, job, tooLong] = (
      await Promise.all([...prompts, "private ".repeat(40_000)].map((prompt) => ada.start({ prompt })))
    ).map(({ session }) => session);
    const sessionsAsking = async () => (await h.admin.approvals()).approvals.map(({ session }) => session);
    await eventually(async () =>
      expect(await sessionsAsking()).toEqual(expect.arrayContaining([withdrawn, cancelled, allowed, denied])),
    );
    await ada.withdraw(withdrawn, "c1", { note: "A private note." });
    await ada.cancel(cancelled);
    await h.admin.decide(allowed, "c1", { decision: "allow" });
    await h.admin.decide(denied, "c1", { decision: "deny" });
    await eventually(async () =>
      expect((await h.control.runQueue.states()).filter(({ state }) => state !== "failed")).toEqual([]),
    );
    await drained(h);

    const ended = (status = "done") => ({ type: "run.ended", tenant: "acme", run: 1, user: "ada", status });
    const requested = { type: "approval.requested", run: 1, user: "ada", call: "c1", tool: "write_file" };
    const closed = (session, reason) => ({
      ...requested,
      type: "approval.withdrawn",
      reason,
      question: of(session)[0].question,
    });
    const unknown = (tool) => ({ type: "call.unknown", run: 1, user: "ada", call: "c1", tool });
    expect(of(plain)).toEqual([{ ...ended(), session: plain }]);
    expect(of(withdrawn)).toMatchObject([requested, { ...closed(withdrawn, "withdrawn"), by: "ada" }, ended()]);
    expect(of(cancelled)).toMatchObject([requested, closed(cancelled, "skipped"), ended("cancelled")]);
    expect(of(expired)).toMatchObject([requested, closed(expired, "expired"), ended()]);
    expect([of(allowed), of(denied)]).toMatchObject(Array(2).fill([requested, ended()]));
    expect(of(hung)).toMatchObject([unknown("hang"), { type: "run.ended" }]);
    expect(of(job).filter(({ type }) => type !== "run.ended")).toMatchObject([unknown("export")]);
    expect(of(tooLong)).toMatchObject([{ ...ended("failed"), code: expect.any(String) }]);
    expect(new Set(messages.map(({ id }) => id)).size).toBe(messages.length);
    expect(JSON.stringify(messages)).not.toMatch(/private|\.md/i);
  });
}

test("a gateway's questions are followed with no run, through an expiry and a withdrawal from outside the server", async () => {
  const { webhook, of } = await receiver();
  const h = await serverHarness();
  h.home.put("pack.mjs", PACK);
  await h.setTenant("acme", { mode: "ask", tools: ["./pack.mjs"], rules, webhook });
  const client = await connected(
    overHttp(`${h.url}/mcp?wait=1`, (await h.clientOf("ada", ["member"])).key),
    "2026-07-28",
  );
  const session = sessionOf(await client.call("write_file", { path: "a.md", content: "" }));
  await client.call("write_file", { path: "soon.md", content: "" });
  await client.call("hang", {});
  await eventually(() => expect(of(session)).toHaveLength(4));
  const { approvals } = wireSessions({ store: h.connect().store });
  await eventually(() => approvals.withdraw(session, "c1", { principal: { tenant: "acme", user: "operator" } }));
  await drained(h);
  expect(
    of(session)
      .map(({ type, call, run, reason, by }) => [type, call, run, reason, by].join(" ").trim())
      .sort(),
  ).toEqual([
    "approval.requested c1",
    "approval.requested c2",
    "approval.withdrawn c1  withdrawn operator",
    "approval.withdrawn c2  expired",
    "call.unknown c3",
  ]);
});

test("a receiver that names no events gets only questions, and a silent one delays no other tenant's", async () => {
  const { webhook, messages } = await receiver();
  const held = [];
  const silent = await listen((_incoming, outgoing) => held.push(outgoing));
  const h = await serverHarness([[write("a.md", "one\n")]], {
    settings: { mode: "ask", webhook: { url: webhook.url, secret } },
  });
  await h.setTenant("rival", { webhook: { url: silent.url, secret, events } });
  for (let n = 0; n < 45; n++)
    await h.control.outbox.add({ id: `msg_${n}`, tenant: "rival", body: '{"type":"run.ended"}' });
  await eventually(() => expect(held).toHaveLength(20));

  const { session } = await h.admin.run();
  await h.admin.cancel(session);
  await eventually(async () =>
    expect([messages.length, await h.control.watches.hasUnread({ tenant: "acme", session, seq: 1e9 })]).toEqual([
      1,
      false,
    ]),
  );
  // The other tenant's backlog is older, and some of it has not even been tried.
  expect(held.length).toBeLessThan(45);
  expect(await h.database.all("SELECT attempts FROM legato_outbox WHERE tenant = 'acme'")).toEqual([{ attempts: 1 }]);
  expect(messages).toMatchObject([{ type: "approval.requested" }]);
  await h.setTenant("rival");
  for (const outgoing of held) outgoing.end();
});

test("what was recorded while nothing was collected is sent later, unless its session has been erased", async () => {
  const { webhook, messages } = await receiver();
  const collecting = vi.spyOn(WatchTable.prototype, "due").mockResolvedValue([]);
  onTestFinished(() => collecting.mockRestore());
  const h = await serverHarness(() => "Done.", { settings: { webhook } });
  const [kept, erased] = [await h.admin.run(), await h.admin.run()];
  await h.stop();
  const sessions = [{ session: erased.session, facts: { reason: "asked" } }];
  await h.connect().store.erase({ tenant: "acme", time: Date.now(), actor: "operator", sessions, rewrite: false });
  collecting.mockRestore();
  await drained(await h.startNode());
  expect(messages).toMatchObject([{ type: "run.ended", data: { session: kept.session } }]);
});

test("a call that kill -9 interrupts is told as unknown after the restart", async () => {
  const { webhook, of } = await receiver();
  const h = await cliHarness([[call("pay")], "I cannot tell."], { files: { "pack.mjs": PACK } });
  h.put(
    "default.yaml",
    JSON.stringify({
      model: "compatible/scripted",
      baseUrl: h.provider.url,
      tools: ["./pack.mjs"],
      rules: rules.slice(0, 1),
      webhook,
    }),
  );
  expect(await h.legato(["tenants", "set", "default", "--config", "default.yaml"])).toMatchObject({ code: 0 });
  const serve = () => h.start(["serve", "--json", "--port", "0"]);
  const first = serve();
  await eventually(() => expect(first.events()).toHaveLength(1));
  const { session } = await createClient(first.events()[0]).start({ prompt: "Pay." });
  await eventually(() => expect(h.has("paying")).toBe(true));
  first.child.kill("SIGKILL");
  await first.exited;
  serve();
  await eventually(() =>
    expect(of(session)).toMatchObject([{ type: "call.unknown", tool: "pay" }, { type: "run.ended" }]),
  );
});

test("a list of events that is empty or misspelt is refused", () => {
  const read = (events) => () =>
    readTenantSettings(
      { text: JSON.stringify({ webhook: { url: "http://127.0.0.1:1/", secret, events } }), file: "a.yaml" },
      "unchecked",
    );
  expect(read(["run.end"])).toThrow(/a.yaml:1: .*run\.ended/);
  expect(read([])).toThrow("events is empty");
});
