import { expect, test } from "vitest";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { finished, harness, write } from "../support/harness.ts";
import { read } from "./support.ts";

/** Replays the session with the first record of a type changed. Returning `null` from `change` removes the record. */
async function divergenceAfter(h, session: string, type: string, change: (record) => unknown) {
  const recording = await recordingOf(h.store, { tenant: "default", session });
  expect((await replay(recording)).divergence).toBeUndefined();
  const records = structuredClone(recording.records);
  const index = records.findIndex((record) => record.type === type);
  if (change(records[index]) === null) records.splice(index, 1);
  const renumbered = records.map((record, at) => ({ ...record, seq: at + 1 }));
  const {
    recorded,
    replayed,
    differences = [],
  } = (await replay({ ...recording, records: renumbered })).divergence ?? {};
  return `${recorded} > ${replayed}: ${differences.map(({ field }) => field)}`;
}

const removed = () => null;
const withFacts = (facts: object) => (record) => Object.assign(record.facts, facts);

test("a call needs its decision, its intent and enough approvals of the same subject", async () => {
  const rules = [{ id: "two", path: "a", decision: "ask", approvers: 2 }];
  const h = await harness([`${write("a", "1\n")}Done.`], { policy: { mode: "ask", approvals: "park", rules } });
  const { session } = await h.run();
  for (const by of ["first", "second"]) await h.runtime.approvals.approve(session, "c1", { by });
  await finished(h.runtime.resume(session));
  const after = (type: string, change) => divergenceAfter(h, session, type, change);

  expect(await after("approval.answered", removed)).toBe("call.decided c1 > call.decided c1: decision,by.0");
  expect(await after("approval.answered", withFacts({ decision: "deny" }))).toMatch(/^call.decided c1 .*: decision$/);
  expect(await after("approval.requested", withFacts({ subject: "other" }))).toMatch(/^call.decided c1 .*: subject$/);
  expect(await after("call.decided", removed)).toBe("call.started c1 > call.settled c1 denied: type");
  expect(await after("call.started", removed)).toBe("call.settled c1 ok > call.started c1: type");
});

test("a failure blocks, and its cut must follow", async () => {
  const calls = [{ call: "delete_file", args: { path: "absent" } }];
  const h = await harness([calls, "Done."]);
  const { session } = await h.run();
  const after = (type: string, change) => divergenceAfter(h, session, type, change);

  expect(await after("round.cut", removed)).toMatch(/ > round.cut c1 failure: type$/);
  expect(await after("call.settled", withFacts({ blocks: undefined }))).toMatch(/^call.settled c1 .*: blocks$/);
  expect(await after("call.settled", withFacts({ outcome: "skipped" }))).toMatch(/skipped > call.decided c1: type$/);
});

test("what is written behind a read must be cut, and nothing else may be", async () => {
  const reply = `<act:list_dir path="."/>\n${write("a", "1\n")}`;
  const h = await harness([reply, "Done."], { flow: "text", provider: { chunkSize: 4000 } });
  const { session } = await h.run();
  expect(await divergenceAfter(h, session, "round.cut", removed)).toMatch(/ > round.cut 1 blind: type$/);
  expect(await divergenceAfter(h, session, "round.cut", withFacts({ from: 1 }))).toBe("round.cut 1 blind > null: type");
});

test("a near miss is found again in the stored text", async () => {
  const h = await harness([`Like so: ${write("a", "1\n")}`, `${write("a", "1\n")}Done.`]);
  const { session } = await h.run();
  const reworded = (record) => Object.assign(record.content, { text: "Other words." });
  expect(await divergenceAfter(h, session, "notice", removed)).toMatch(/ > notice near-miss: type$/);
  expect(await divergenceAfter(h, session, "notice", reworded)).toBe("notice near-miss > notice near-miss: text");
});

test("a compaction is worked out again", async () => {
  let rounds = 0;
  const h = await harness(() => (++rounds < 8 ? [read("log")] : "Done."), {
    files: { log: "a line of the harbour log\n".repeat(150) },
    limits: { contextWindow: 8000, maxRepeats: 100 },
  });
  const { session } = await h.run();
  const shortened = (record) => record.content.history.pop();
  expect(await divergenceAfter(h, session, "context.compacted", shortened)).toMatch(/^context.compacted .*: history/);
  expect(await divergenceAfter(h, session, "context.compacted", removed)).toMatch(/ > context.compacted: type$/);
});

test("a rollback leaves out no call after its first", async () => {
  const h = await harness([`${write("a", "1\n") + write("b", "2\n")}Done.`]);
  const { session } = await h.run();
  await h.runtime.rollback(session);
  const change = withFacts({ calls: ["c1"] });
  expect(await divergenceAfter(h, session, "undo.started", change)).toBe("undo.started > undo.started: calls.1");
});
