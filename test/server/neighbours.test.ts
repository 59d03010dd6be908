import { expect, it } from "vitest";
import { ReportTurns } from "../../src/server/http/turns.ts";
import { write } from "../support/harness.ts";
import { eventually, serverHarness, untilItStops } from "./support.ts";

const record = (type: string, envelope: string) =>
  `UPDATE legato_records SET envelope = ${envelope} WHERE type = '${type}' AND session = ?`;
const HARMS = {
  "a garbled record": record("round.ended", "'{\"facts'"),
  "an altered count": record("round.ended", "replace(envelope, 'usage', 'usagf')"),
  "an altered start": record("run.started", "replace(envelope, 'principal', 'principam')"),
  "lost records": "DELETE FROM legato_records WHERE seq < 4 AND session = ?",
  "a garbled head": "UPDATE legato_sessions SET seq = 900000000000, head = NULL WHERE session = ?",
  "a garbled owner": "UPDATE legato_sessions SET owner = '\"', sharing = '{' WHERE session = ?",
  "a garbled job": "UPDATE legato_jobs SET details = '{' WHERE session = ?",
};

it("serves every other session, in lists, reports and a restart, beside damage of every kind", async () => {
  const h = await serverHarness(
    ({ text }) => (text.includes("Do the task") ? `${write("a.md", "A\n")}Done.` : "Done."),
    {
      settings: { mode: "ask" },
    },
  );
  const { admin, database } = h;
  const bo = await h.clientOf("bo", ["member"]);
  const damaged: Record<string, string> = {};
  for (const harm of Object.keys(HARMS)) damaged[harm] = (await admin.run()).session;
  const sound = await admin.run();
  expect(sound.status).toBe("parked");
  for (const [harm, statement] of Object.entries(HARMS))
    expect(await database.run(statement, damaged[harm] ?? ""), harm).toBeGreaterThan(0);

  // As after a crash, the next server finds every job unfinished.
  await h.stop();
  await h.connect().database.run("UPDATE legato_jobs SET state = 'active'");
  const { control } = await h.startNode(Number(new URL(h.url).port));
  await eventually(async () => expect((await admin.quota()).activeRuns).toBe(0));
  await control.runQueue.parkedWithNewRecords();

  const { sessions } = await admin.sessions();
  expect(sessions).toHaveLength(Object.keys(HARMS).length + 1);
  const { approvals, unreadable } = await admin.approvals();
  expect(approvals.map(({ session }) => session)).toContain(sound.session);
  expect(unreadable).toContainEqual({
    session: damaged["a garbled record"],
    message: expect.stringContaining("store-damaged"),
  });
  expect(await bo.approvals()).toEqual({ approvals: [], unreadable: [] });
  await admin.decide(sound.session, "c1", { decision: "allow" });
  expect((await untilItStops(admin, { ...sound, after: sound.last.id })).status).toBe("done");
  expect((await admin.blame("default", "a.md")).author?.session).toBe(sound.session);

  const usage = await admin.usage({ by: ["session"] });
  expect(usage.rows.find(({ session }) => session === sound.session)).toMatchObject({ requests: 1 });
  const altered = ["a garbled record", "an altered count", "an altered start"].map((harm) => damaged[harm]);
  expect(usage.damaged?.sort()).toEqual(altered.sort());
  const { problems } = await admin.verifyAudit();
  expect(new Set(problems.map(({ session }) => session))).toEqual(
    new Set([...altered, damaged["lost records"], damaged["a garbled head"]]),
  );
  expect(await (await admin.exportAudit()).text()).toContain(sound.session);
  expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
});

it("makes a tenant's reports two at a time, and lets a key that takes none of its own delay only itself", async () => {
  const turns = new ReportTurns();
  const [ada, bob] = ["ada", "bob"].map((user) => ({ user, tenant: "acme", roles: [] }));
  let [making, mostAtOnce, made] = [0, 0, 0];
  const report = (caller) =>
    turns.answer(caller, new AbortController().signal, async () => {
      mostAtOnce = Math.max(mostAtOnce, ++making);
      await new Promise(setImmediate);
      [making, made] = [making - 1, made + 1];
      return new Response("x".repeat(300_000));
    });
  const unread = Array.from({ length: 20 }, () => report(ada));
  await Promise.all(unread.slice(0, 4));
  expect(await (await report(bob)).text()).toHaveLength(300_000);
  expect(made).toBe(5);
  for (const [index, response] of unread.entries())
    await (index % 2 ? (await response).text() : (await response).body?.cancel());
  expect([made, mostAtOnce]).toEqual([21, 2]);
});
