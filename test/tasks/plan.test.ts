import { expect, test } from "vitest";
import { todosIn } from "../../src/core/todos.ts";
import { finished, harness, write } from "../support/harness.ts";

const todo = (list: string) => `<act:todo>\n${list}\n</act:todo>\n`;

test("a plan changes nothing, even when it is resumed, and the next run is told that it may", async () => {
  const attempt = `${write("a.md", "a\n")}Done.`;
  const h = await harness([{ status: 400 }, attempt, "1. Write a.md.", attempt]);
  const { session } = await finished(h.runtime.run("Add a.md.", { plan: true }));
  const plan = await finished(h.runtime.resume(session));
  expect([plan.outcomes, plan.text, h.told(0)]).toEqual([
    ["denied"],
    "1. Write a.md.",
    expect.stringContaining("Mode: plan"),
  ]);
  await h.run("Go ahead.", { session });
  expect([h.told(3), h.has("a.md")]).toEqual([expect.stringContaining("Mode: edit"), true]);
});

test("keeping a to-do list costs no request, and the list outlasts compaction", async () => {
  const work = `${todo("[>] Write a\n[ ] Tell the moon")}${write("a.md", "word ".repeat(3000))}${todo("[x] Write a\n[ ] Tell the moon")}Half way.`;
  const h = await harness([work, "Still here.", "A summary.", "Going on."], { todos: true });
  const { session, rounds, calls } = await h.run();
  expect([rounds, calls[2].todos]).toEqual([
    1,
    [
      { text: "Write a", status: "completed" },
      { text: "Tell the moon", status: "pending" },
    ],
  ]);
  await h.run("And?", { session });
  expect(await h.runtime.compact(session)).toBeDefined();
  await h.run("Go on.", { session });
  expect(h.provider.requests.at(-1).raw).toContain("stands as follows.]\\n[x] Write a\\n[ ] Tell the moon");
});

test.each([
  ["- [x] a\r\n- [ ] b\r\n", ["completed", "pending"]],
  ["1. [X] a\n2) [~] b\n\n3. c", ["completed", "in_progress", "pending"]],
  ["[] a\n  * [>] b", ["pending", "in_progress"]],
  ["", []],
])("a list may be written as %j", (list, statuses) => {
  expect(todosIn(list)).toEqual(statuses.map((status, at) => ({ text: "abc"[at], status })));
});
