import { describe, expect, test } from "vitest";
import { verifyStore } from "../../src/audit/verify.ts";
import { ADMIN_LOG } from "../../src/core/admin-log.ts";
import { deleteUnlessInUse } from "../../src/runtime/deleting.ts";
import { checkTenantFile } from "../../src/server/tenants/check.ts";
import { connected, overHttp } from "../gateway/support.ts";
import { call } from "../mcp/support.ts";
import { untilHangUp, write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { dumpOf, eventually, metric, serverHarness } from "./support.ts";

const PACK = `const tool = (name, more) => ({ name, description: "A tool.", risk: "write", inputSchema: {}, ...more });
export default [
  tool("hang", { timeoutMs: 20, execute: () => new Promise(() => {}) }),
  tool("export", { execute: () => ({ job: "a handle" }), job: { poll: () => ({ status: "running" }) } }),
];`;
const SETTINGS = {
  mode: "ask",
  tools: ["./pack.mjs"],
  rules: [{ id: "ours", tool: ["hang", "export"], decision: "allow" }],
};
const DAY_MS = 86_400_000;

const namesIn = async ({ store }, tenant = "acme") =>
  (await store.listSessions({ tenant })).map(({ session }) => session).sort();
const makeOld = ({ database }) => database.run("UPDATE legato_sessions SET updated_at = updated_at - ?", 31 * DAY_MS);
const passes = ({ logs }) => logs.filter(({ message }) => message === "Retention has run.");

describe("on SQLite", () => cases(async () => undefined));
describePostgres("on PostgreSQL", (server) => cases(() => server().createDatabase()));

function cases(createDatabase: () => Promise<string | undefined>) {
  test("two nodes delete a tenant's old sessions, keep what is still owed, and leave the audit verifiable", async () => {
    const first = {
      running: ["Wait. ", untilHangUp],
      parked: [write("a.md", "")],
      unknown: [call("hang")],
      resolved: [call("hang")],
      job: [call("export")],
    };
    const h = await serverHarness(
      ({ text, body }) => (body.messages.length <= 2 && first[/Case (\w+)/.exec(text)?.[1]]) || "Done.",
      { databaseUrl: await createDatabase() },
    );
    h.home.put("pack.mjs", PACK);
    await h.setTenant("acme", SETTINGS);
    await h.setTenant("rival");
    await (await h.clientOf("bo", ["member"], "rival")).run({ session: "theirs" });
    await h.admin.start({ session: "running", prompt: "Case running" });
    await h.admin.start({ session: "job", prompt: "Case job" });
    const run = (session: string) => h.admin.run({ session, prompt: `Case ${session}, in ${session}-words` });
    await Promise.all(["old", "parked", "unknown", "resolved", "damaged", "erased"].map(run));
    const gateway = await connected(overHttp(`${h.url}/mcp?wait=1&session=outside`, h.admin.key), "2026-07-28");
    await gateway.call("write_file", { path: "b.md", content: "" });
    await eventually(async () => {
      const states = (await h.control.runQueue.states()).map(({ session, state }) => `${session} ${state}`);
      expect(states.sort()).toEqual(["job parked", "parked parked", "running active"]);
    });
    await h.admin.resolve("resolved", "c1", { applied: false });
    const sessions = [{ session: "erased", facts: { reason: "asked" } }];
    await h.store.erase({ tenant: "acme", time: Date.now(), actor: "operator", sessions, rewrite: false });
    await h.database.run("DELETE FROM legato_records WHERE session = 'damaged' AND seq = 2");
    // More than a batch, and a child each of a session that goes and of one that stays.
    for (const session of ["old~c9", "unknown~c9", ...Array.from({ length: 101 }, (_none, n) => `empty-${n}`)])
      await h.store.createSession({ tenant: "acme", session }, null, Date.now() - 60_000);
    await makeOld(h);
    await run("recent");
    const against = await h.database.all(
      "SELECT tenant, session, seq, head AS hash FROM legato_sessions WHERE seq > 0",
    );

    await h.setTenant("acme", { ...SETTINGS, retention: "30d" });
    const nodes = [h, ...(await Promise.all([h.startNode(), h.startNode()]))];
    await eventually(() => expect(passes(h).length).toBeGreaterThanOrEqual(2));
    const left = ["damaged", "job", "outside", "parked", "recent", "running", "unknown", "unknown~c9"];
    await eventually(async () => expect((await namesIn(h)).filter((name) => name !== "job~c1")).toEqual(left));
    expect(passes(h)[0].kept).toEqual({ run: 1, approval: 2, job: 1, unknown: 1, damaged: 1 });
    expect(await namesIn(h, "rival")).toEqual(["theirs"]);
    await eventually(async () => expect(await dumpOf(h.database)).not.toMatch(/old-words|resolved-words/));
    expect(await dumpOf(h.database)).toContain("unknown-words");

    const counts = await Promise.all(nodes.map(({ url }) => metric(url, "legato_retention_deleted_sessions_total")));
    const recorded = await h.store.scan({ tenant: "acme", sessions: [ADMIN_LOG], types: ["session.expired"] });
    expect([counts.reduce((sum, count) => sum + count), recorded.length]).toEqual([105, 105]);
    expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
    const { problems, expired } = await verifyStore(h.store, "acme", { against });
    expect([...new Set(problems.map(({ session }) => session))]).toEqual(["damaged"]);
    expect(expired.map(({ session }) => session).sort()).toEqual(["erased", "old", "resolved"]);
    // A deletion that retention did not make still shows.
    await h.store.deleteSession({ tenant: "acme", session: "recent" });
    expect((await verifyStore(h.store, "acme", { against, session: "recent" })).problems).toMatchObject([
      { fault: "deleted" },
    ]);
    await expect(h.store.deleteSession({ tenant: "acme", session: ADMIN_LOG })).rejects.toThrow("cannot be deleted");
  });
}

test("a session that is used again after it was found to be old is kept", async () => {
  const h = await serverHarness(() => "Done.");
  await h.admin.run({ session: "back" });
  await makeOld(h);
  const [found] = await h.store.listSessions({ tenant: "acme" });
  await h.admin.run({ session: "back" });
  await eventually(async () => expect(await h.control.runQueue.states()).toEqual([]));
  expect([await deleteUnlessInUse(h.store, found), await namesIn(h)]).toEqual([false, ["back"]]);
});

test("the command line's tenant is left alone unless its file says otherwise", async () => {
  const check = (text: string, tenant = "default") => checkTenantFile({ text, file: "a.yaml" }, {}, tenant);
  await expect(check("retention: 30d")).rejects.toThrow("includeCommandLine: true");
  await expect(check("retention: 30", "acme")).rejects.toThrow("a.yaml:1: retention must be a time such as");
  await check("retention: 2555d", "acme");

  const h = await serverHarness();
  await h.store.createSession({ tenant: "default", session: "mine" }, null, Date.now() - 31 * DAY_MS);
  await h.setTenant("default", { retention: "30d" });
  const { url } = await h.startNode();
  await eventually(async () => expect(await metric(url, "legato_retention_failures_total")).toBe(1));
  expect(await namesIn(h, "default")).toEqual(["mine"]);
  await h.setTenant("default", { retention: { after: "30d", includeCommandLine: true } });
  await h.startNode();
  await eventually(async () => expect(await namesIn(h, "default")).toEqual([]));
});
