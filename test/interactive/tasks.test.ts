import { describe, expect, test } from "vitest";
import { Meter } from "../../src/cli/interactive/status-line.ts";
import type { RunEvent } from "../../src/core/journal/events.ts";
import { untilHangUp, write } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

const task = (prompt: string, write = false) => ({ call: "task", args: { prompt, write } });

test("a sub-agent's requests count towards the cost, and not towards the context", () => {
  const round = (inputTokens: number) =>
    ({ type: "round.ended", usage: { inputTokens, outputTokens: 0 }, cost: 0.5 }) as RunEvent;
  const within = (event: RunEvent): RunEvent => ({ type: "task.event", call: "c1", session: "s~c1", event });
  const meter = new Meter();
  for (const event of [round(100), within(round(900)), within(within(round(900)))]) meter.count(event);
  expect([meter.context, meter.cost]).toEqual([100, 1.5]);
});

describe.skipIf(noTmux)("sub-agents in a real terminal", () => {
  test("two work side by side, one asks, and /diff, /undo and /resume see one session", async () => {
    let mayReport = false;
    const search = (name: string) => [
      [{ call: "read_file", args: { path: `${name}.md` } }],
      [{ until: () => mayReport }, `Found ${name}.`],
    ];
    const scripts = {
      "Look for apples": search("apples"),
      "Look for pears": search("pears"),
      "Write the list": [write("list.md", "fruit\n"), "Listed."],
    };
    const parent = [[task("Look for apples"), task("Look for pears")], [task("Write the list", true)], "All done."];
    const t = await terminal(
      ({ raw }) => {
        const own = Object.entries(scripts).find(([prompt]) => raw.includes(`last message.]\\n${prompt}`));
        return (own?.[1] ?? parent).shift() ?? "";
      },
      { files: { "apples.md": "a", "pears.md": "p" } },
    );
    await t.send(`legato ${t.model} Survey the fruit`);
    await t.see(
      /task Look for apples · 1 call\n +↳ read_file apples\.md\n.*task Look for pears · 1 call\n +↳ read_file pears/,
    );
    mayReport = true;
    await t.see(/write_file list\.md[\s\S]*Allow this\?/);
    await t.answer("y");
    expect(await t.idle("✓ sub-agent write_file list\\.md.*All done")).not.toContain("sub-agent read_file");

    await t.send("/diff");
    await t.idle("› /diff.*\\+fruit");
    await t.send("/undo");
    await t.answer("y");
    await t.idle("Undid");
    expect(t.has("list.md")).toBe(false);
    await t.send("/resume");
    expect(await t.see(/❯ 1\. Survey the fruit/)).not.toMatch(/~c\d/);
  });

  test("a call whose question Esc withdraws has a line", async () => {
    const t = await terminal([[task("Write the list", true)], write("list.md", "fruit\n")]);
    await t.send(`legato ${t.model} Delegate`);
    await t.answer("Escape");
    expect(await t.idle("Interrupted")).toMatch(/sub-agent write_file list\.md · (skipped|denied)/);
  });

  test("one that Esc stops reads as stopped", async () => {
    const t = await terminal([[task("Dig")], ["Digging", untilHangUp]]);
    await t.send(`legato ${t.model} Delegate`);
    await t.see("↳ writing");
    await t.keys("Escape");
    expect(await t.idle("Interrupted")).toContain("■ task Dig · stopped");
  });
});
