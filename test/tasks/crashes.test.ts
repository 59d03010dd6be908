import { expect, onTestFinished, test } from "vitest";
import { LegatoError } from "../../src/core/errors.ts";
import { createRuntime } from "../../src/index.ts";
import { overridden } from "../../src/system/overridden.ts";
import { append, finished, harness } from "../support/harness.ts";
import { task } from "./support.ts";

/** Like a model, each agent goes by what it is shown of its own work, and so repeats nothing of that. */
function reply({ body }) {
  const messages = body.messages.filter(({ role }) => role !== "system");
  const name = ["ALPHA", "BETA", "LEFT", "RIGHT"].find((word) => JSON.stringify(messages[0]).includes(word)) ?? "ROOT";
  const said = JSON.stringify(messages.filter(({ role }) => role === "assistant"));
  const steps = {
    ROOT: { "root line": append("log.md", "root line\n"), ALPHA: task("ALPHA", true) },
    ALPHA: {
      "alpha line": append("log.md", "alpha line\n"),
      BETA: task("BETA", true),
      LEFT: task("LEFT"),
      RIGHT: task("RIGHT"),
    },
    BETA: { "beta line": append("log.md", "beta line\n") },
  }[name];
  const left = Object.entries(steps ?? {}).flatMap(([mark, piece]) => (said.includes(mark) ? [] : piece));
  return left.length > 0 ? left : "Done.";
}

/** Runs the tree on a store that takes only so many commits, which is all that a crash leaves of a journal. */
async function crashedAfter(commits: number) {
  const h = await harness(reply, { subagents: true, files: { "log.md": "start\n" } });
  let left = commits;
  const store = overridden(h.store, {
    append: (...args) =>
      left-- > 0 ? h.store.append(...args) : Promise.reject(new LegatoError("lease-lost", "It crashed.")),
  });
  const doomed = createRuntime({ ...h.options, store });
  onTestFinished(() => doomed.close());
  await finished(doomed.run("Go.", { session: "s" })).catch(() => {});
  return { ...h, hasCrashed: left < 0 };
}

test.each(["resumed", "rolled back at once"])("a tree that crashes at any commit can be %s", async (way) => {
  for (let commits = 1; ; commits++) {
    const h = await crashedAfter(commits);
    if (!h.hasCrashed) return expect(commits).toBeGreaterThan(15);
    if (way === "resumed") {
      const { status } = await finished(h.runtime.resume("s"));
      expect([commits, status, h.read("log.md")]).toEqual([
        commits,
        "done",
        "start\nroot line\nalpha line\nbeta line\n",
      ]);
    }
    const { status } = await h.runtime.rollback("s");
    expect([commits, status, h.list(), h.read("log.md")]).toEqual([commits, "done", ["log.md"], "start\n"]);
  }
});
