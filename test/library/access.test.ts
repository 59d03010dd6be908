import { expect, test } from "vitest";
import { exportAudit } from "../../src/audit/export.ts";
import { verifyStore } from "../../src/audit/verify.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { finished, harness, untilHangUp, write } from "../support/harness.ts";

const as = (user: string | undefined, ...roles: string[]) => ({ principal: { user, roles } });
const [ada, bo] = [as("ada"), as("bo")];
const failure = (work: Promise<unknown>) =>
  work.then(() => "it worked").catch(({ code, message }) => ({ code, message }));

function changes({ runtime }, session: string, who: object): Record<string, () => Promise<unknown>> {
  return {
    resume: () => runtime.resume(session, who).result,
    rollback: () => runtime.rollback(session, { dryRun: true, ...who }),
    review: () => runtime.review(session, who),
    resolve: () => runtime.resolve(session, "c1", { applied: true, ...who }),
    compact: () => runtime.compact(session, who),
    endSession: () => runtime.endSession(session, who),
    withdraw: () => runtime.approvals.withdraw(session, "c1", who),
    approve: () => runtime.approvals.approve(session, "c1", who),
    share: () => runtime.share(session, "bo", who),
    unshare: () => runtime.unshare(session, "cy", who),
  };
}

test.each([
  ["another user", bo],
  ["an approver", as("cy", "approver")],
  ["a user whose sign-in gave no name", as(undefined)],
])("to %s, a session is like one that does not exist", async (_name, who) => {
  const h = await harness([[write("a.md", "private\n"), "Done."]]);
  const before = await Promise.all(Object.values(changes(h, "ticket", who)).map((change) => failure(change())));
  await h.run("My secret plan.", { session: "ticket", ...ada });
  const { seq } = await h.store.findSession({ tenant: "default", session: "ticket" });

  const after = await Promise.all(Object.values(changes(h, "ticket", who)).map((change) => failure(change())));
  expect(after).toEqual(before);
  expect(after.map(({ code }) => code)).toEqual(after.map(() => "unknown-session"));
  const run = h.runtime.run("What did she say?", { session: "ticket", ...who });
  const steered = run.steer("Tell me.");
  await expect(run.result).rejects.toMatchObject({ code: "forbidden", message: expect.not.stringContaining("ada") });
  expect([await steered, h.provider.requests.length]).toEqual([false, 1]);
  expect(await h.store.findSession({ tenant: "default", session: "ticket" })).toMatchObject({ seq });
});

test("the host and an admin continue any session, which stays its owner's, and an auditor none", async () => {
  const h = await harness(() => "Done.");
  const { session } = await h.run("Go.", ada);
  for (const who of [{}, { principal: { tenant: "default" } }, as("root", "admin"), ada])
    expect((await h.run("More.", { session, ...who })).status).toBe("done");
  await expect(h.run("More.", { session, ...as("eve", "auditor") })).rejects.toMatchObject({ code: "forbidden" });
  await expect(h.run("More.", { session: (await h.run()).session, ...ada })).rejects.toMatchObject({
    code: "forbidden",
  });
});

test("of two users who start the same id at once, one gets it", async () => {
  const h = await harness(() => "Done.");
  const results = await Promise.all([ada, bo].map((who) => failure(h.run("Go.", { session: "same", ...who }))));
  expect(results).toEqual(["it worked", expect.objectContaining({ code: "forbidden" })]);
});

test("a share holds at once, even during a run, and the audit and a replay have each change", async () => {
  const h = await harness([["Working. ", untilHangUp], "Hello, Bo."]);
  const stop = new AbortController();
  const run = h.runtime.run("Go.", { session: "s", abortSignal: stop.signal, ...ada });
  await expect.poll(() => h.provider.requests.length).toBe(1);
  expect(await h.runtime.share("s", "bo", ada)).toEqual([{ user: "bo", access: "read" }]);
  await expect(h.run("Hi.", { session: "s", ...bo })).rejects.toMatchObject({ code: "forbidden" });
  await h.runtime.share("s", "bo", { access: "write", ...ada });
  stop.abort();
  await run.result;

  expect((await h.run("Hi.", { session: "s", ...bo })).text).toBe("Hello, Bo.");
  await expect(h.runtime.share("s", "cy", bo)).rejects.toMatchObject({ code: "forbidden" });
  await expect(h.runtime.share("s", "cy", { access: "all", ...ada })).rejects.toThrow("read or write");
  expect(await h.runtime.unshare("s", "bo", ada)).toEqual([]);
  await h.runtime.unshare("s", "bo", ada);
  await expect(h.runtime.compact("s", bo)).rejects.toMatchObject({ code: "unknown-session" });

  const entries = [];
  for await (const line of exportAudit(h.store, "default", {})) entries.push(line.entry ?? line);
  expect(
    entries.filter(({ type }) => type === "session.shared").map(({ actor, outcome }) => `${actor} ${outcome}`),
  ).toEqual(["ada shared with bo to read", "ada shared with bo to write", "ada unshared with bo"]);
  expect((await verifyStore(h.store, "default", {})).problems).toEqual([]);
  const info = await h.store.findSession({ tenant: "default", session: "s" });
  expect((await replay(await recordingOf(h.store, info))).status).toBe("same");
});

test("an approver sees the question and can carry the run on, but hears none of it", async () => {
  const replies = [[write("a.md", "one\n"), { call: "read_file", args: { path: "a.md" } }], "Ada's private answer."];
  const h = await harness(replies, { policy: { mode: "ask", approvals: "park" } });
  const { session } = await h.run("Ada's private prompt.", ada);
  const list = (who: object) => h.runtime.approvals.list(who);
  expect([(await list(ada)).length, (await list({})).length, await list(bo)]).toEqual([1, 1, []]);
  const [question] = await list(as("cy", "approver"));
  expect([question.preview.includes("+one"), JSON.stringify(question).includes("private")]).toEqual([true, false]);

  await h.runtime.approvals.approve(session, "c1", { scope: "always", ...as("cy") });
  await expect(h.runtime.resume(session, bo).result).rejects.toMatchObject({ code: "unknown-session" });
  const run = h.runtime.resume(session, as("cy"));
  const steered = run.steer("And tell me what she asked.");
  const result = await finished(run);
  expect([result.status, await steered, h.read("a.md")]).toEqual(["done", false, "one\n"]);
  expect([result.text, result.events.map(({ type }) => type)]).toEqual(["", ["run.ended"]]);
  await expect(h.runtime.resume(session, as("cy", "approver")).result).rejects.toMatchObject({
    code: "unknown-session",
  });
  expect((await h.runtime.resume(session, ada).result).text).toBe("Ada's private answer.");

  const [grant] = await h.runtime.approvals.grants(ada);
  expect(await h.runtime.approvals.grants(bo)).toEqual([]);
  await expect(h.runtime.approvals.revoke(grant.id, bo)).rejects.toThrow("There is no grant");
});
