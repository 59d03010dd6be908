import { expect, onTestFinished, test } from "vitest";
import { type Model, sqliteStore } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { traceOf } from "../../src/trace/index.ts";
import { append, edit, harness, write } from "../support/harness.ts";

/** The whole reply arrives at once, so its calls queue up in the lane. */
async function queued(reply: string, setup = {}, onIntents = (_h) => {}) {
  const replies = [reply, "Done."];
  const model: Model = {
    id: "test/model",
    async *stream() {
      yield { type: "text", text: replies.shift() };
      yield { type: "stop", reason: "end", raw: "stop" };
    },
  };
  const real = sqliteStore(":memory:");
  onTestFinished(() => real.close());
  const commits: string[][] = [];
  async function watched(lease, seq, records) {
    await real.append(lease, seq, records);
    const intents = records.flatMap(({ type, facts }) => (type === "call.started" ? facts.call : []));
    if (intents.length > 0 && commits.push(intents) === 1) onIntents(h);
  }
  const h = await harness([], { model, store: { ...real, append: watched }, ...setup });
  const result = await h.run();
  expect(await replay(await recordingOf(real, { tenant: "default", session: result.session }))).toHaveProperty(
    "divergence",
    undefined,
  );
  const trace = await traceOf(real, await real.findSession({ tenant: "default", session: result.session }));
  return { ...h, ...result, commits, trace };
}

test("writes to different files share a commit, and one that depends on an earlier one waits for it", async () => {
  const h = await queued(
    `${write("a", "1\n")}${write("b", "2\n")}${edit("a", "1", "one")}${append("B", "3\n")}${append("b", "4\n")}Done.`,
  );
  expect(h.commits).toEqual([["c1", "c2"], ["c3", "c4"], ["c5"]]);
  expect([h.read("a"), h.read("b"), h.status]).toEqual(["one\n", "2\n4\n", "done"]);
});

test("a call that fails as it lands keeps those that were stored with it from landing", async () => {
  const reply = `${write("a", "1\n")}First.\n${write("b", "2\n")}Second.\n${write("c", "3\n")}`;
  const h = await queued(reply, {}, ({ put }) => put("b", "the user's\n"));
  expect([h.commits, h.outcomes]).toEqual([[["c1", "c2", "c3"]], ["ok", "failed", "skipped"]]);
  expect([h.list(), h.read("b")]).toEqual([["a", "b"], "the user's\n"]);
  expect(h.trace.runs[0].rounds[0].calls.map(({ startedAt }) => startedAt !== undefined)).toEqual([true, true, false]);
  expect(h.shown).toContain("First.");
  expect(h.shown).not.toContain("Second.");
});

test("a call that needs approval is asked about only after those before it have landed", async () => {
  const seen = [];
  const policy = { mode: "edit", rules: [{ id: "ask-c", path: "c", decision: "ask" }] };
  let folder: { list(): string[] };
  const onApproval = () => Boolean(seen.push(folder.list()));
  const h = await queued(
    `${write("a", "1\n")}${write("b", "2\n")}${write("c", "3\n")}Done.`,
    { policy, onApproval },
    (own) => {
      folder = own;
    },
  );
  expect([seen, h.outcomes]).toEqual([[["a", "b"]], ["ok", "ok", "ok"]]);
});
