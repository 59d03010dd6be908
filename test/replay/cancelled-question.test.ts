import { expect, test } from "vitest";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { finished, harness, write } from "../support/harness.ts";

test("a run replays that was steered during a question, and cancelled when the question was put again", async () => {
  const cancel = new AbortController();
  const answers = [() => run.steer("Any news?"), () => cancel.abort()];
  const onApproval = () => new Promise(() => answers.shift()());
  const h = await harness([write("a", "1\n"), "Not yet."], { policy: { mode: "ask" }, onApproval });
  const run = h.runtime.run("Write it.", { session: "s", abortSignal: cancel.signal });
  expect(await finished(run)).toMatchObject({ status: "cancelled", outcomes: ["skipped"] });
  expect((await replay(await recordingOf(h.store, { tenant: "default", session: "s" }))).divergence).toBeUndefined();
});
