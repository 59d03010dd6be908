import { describe, expect, test } from "vitest";
import { untilHangUp, write } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

const todo = (list: string) => `<act:todo>\n${list}\n</act:todo>\n`;

describe.skipIf(noTmux)("planning in a real terminal", () => {
  test("a plan changes nothing until it is accepted, can be edited first, and its to-do list stays in view", async () => {
    const t = await terminal(
      [
        write("early.md", "no"),
        "1. Write a.md\n2. Write b.md",
        [
          todo("[>] Write a.md\n[ ] Write c.md") + write("a.md", "a"),
          todo("[x] Write a.md\n[>] Write c.md") + write("c.md", "c"),
          untilHangUp,
        ],
      ],
      { files: { "edit.sh": 'sed s/b.md/c.md/ "$1" > "$1.new"; mv "$1.new" "$1"' }, env: { EDITOR: "sh edit.sh" } },
    );
    await t.send(`legato ${t.model}`);
    await t.idle();
    for (const mode of ["edit", "auto", "plan"]) {
      await t.keys("BTab");
      await t.see(`scripted · ${mode}`);
    }
    await t.send("Add the notes");
    await t.see(/early\.md · denied[\s\S]*Carry out this plan\?/);
    await t.answer("4");
    await t.see(/as you edited it:[\s\S]*2\. Write c\.md/);
    await t.answer("2");
    await t.see(/✓ write_file c\.md.*\n\n +≡ To do · 1 of 2 done\n +\[>\] Write c\.md\n\n.*Esc interrupts/);
    expect(t.provider.requests[2].text).toMatch(
      /Mode: edit[\s\S]*as I have edited it:\n\n1\. Write a\.md\n2\. Write c\.md/,
    );
    expect(["early.md", "a.md"].map(t.has)).toEqual([false, true]);

    await t.keys("BTab");
    await t.see("edit, then auto from the next run");
    await t.keys("C-d");
    await t.see("exit 0");
    await t.send(`clear; legato ${t.model} -c`);
    await t.idle("did not finish \\(cancelled\\)\\.\\s+≡ To do · 1 of 2 done\\s+\\[x\\] Write a.md");
  });

  test("an edited plan that is not accepted goes with the next message, once", async () => {
    const t = await terminal(["1. Write b.md", "2. Test b.md", "3. Ship", "4. Rest"], {
      files: { "edit.sh": 'sed s/b.md/c.md/ "$1" > "$1.new"; mv "$1.new" "$1"' },
      env: { EDITOR: "sh edit.sh" },
    });
    await t.send(`legato ${t.model}`);
    await t.idle();
    await t.send("/mode plan");
    await t.send("Plan it");
    await t.answer("4");
    await t.see(/1\. Write c\.md[\s\S]*❯/);
    await t.send("Add tests");
    await t.see(/2\. Test b\.md[\s\S]*❯/);
    expect(t.provider.requests[1].text).toMatch(/as the user edited it.*\n1\. Write c\.md[\s\S]*Add tests/);
    await t.keys("4");
    await t.see(/2\. Test c\.md[\s\S]*❯/);
    await t.keys("Escape");
    await t.idle("Test c\\.md.*goes with your next message");
    await t.send("Also ship");
    await t.see(/3\. Ship[\s\S]*❯/);
    await t.send("Then rest");
    await t.see("4. Rest");
    expect(t.provider.requests[3].raw.match(/\w+ c\.md/g)).toEqual(["Write c.md", "Test c.md"]);
  });

  test("modes that settings cap are skipped, a message refuses a plan, and a read-only start can go higher", async () => {
    const t = await terminal(["1. One way", "1. Another way", write("a.md", "a"), "Done."], {
      files: { "org.yaml": "mode: edit" },
      env: { LEGATO_ORG_POLICY: "org.yaml" },
    });
    await t.send(`legato ${t.model} --mode read-only`);
    await t.idle();
    await t.keys("BTab", "BTab", "BTab");
    await t.see("scripted · plan");
    await t.send("Plan it");
    expect(await t.see("❯")).not.toContain("auto mode");
    await t.send("Think again");
    await t.see(/Another way[\s\S]*❯/);
    await t.keys("2");
    await t.eventually(() => expect(t.has("a.md")).toBe(true));
  });
});
