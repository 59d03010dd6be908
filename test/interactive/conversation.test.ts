import { statSync } from "node:fs";
import { visibleWidth } from "@mariozechner/pi-tui";
import { describe, expect, test } from "vitest";
import { edit, untilHangUp, write } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

const KEY = "dummy-key-0123456789";

describe.skipIf(noTmux)("in a real terminal", () => {
  test("a whole task: a file attached, calls shown live, approvals, a diff, an undo, and the way back", async () => {
    let [isOpen, mayFinish] = [false, false];
    const t = await terminal(
      [
        [
          "## Plan\n\nI will **mend** the notes:\n\n- one\n- two\n\n",
          '<act:write_file path="第一章.md">\n# 开始 🎉\n',
          // Progress is reported by the first piece that is read 200 ms or more after the call opened.
          { until: () => isOpen },
          { waitMs: 250 },
          "more\n",
          { until: () => mayFinish },
          "</act:write_file>\n",
          edit("notes.md", "draft", "final"),
          edit("notes.md", "absent", "x"),
        ],
        [{ call: "run_command", args: { command: "rm -rf build" } }],
        "| 名字 | n |\n|---|---|\n| 你好 🎉 | 1 |\n| ab | 22 |\n\nAll done.",
      ],
      { files: { "notes.md": "draft\n", "build/a": "a" } },
    );
    await t.send(`echo before; legato ${t.model} --context-window 100000`);
    await t.idle();
    await t.type("Mend @not");
    await t.see("→ notes.md");
    await t.keys("Tab");
    await t.send("please");
    await t.see(/write_file.* · receiving/);
    isOpen = true;
    const streaming = await t.see(/write_file 第一章\.md · receiving \d+ characters/);
    expect(streaming).toMatch(/Plan\n\n {2}I will mend the notes:\n\n {2}- one/);
    expect(t.provider.requests[0].text).toMatch(/notes\.md[\s\S]*draft[\s\S]*Mend @notes\.md please/);

    mayFinish = true;
    await t.see("2. Yes, and allow writes for this session");
    expect(await t.text("-e")).toContain("\x1b[32m+# 开始 🎉");
    await t.answer("2");
    expect(await t.see(/rm -rf build\n[\s\S]*• .*\n[\s\S]*Allow this\?/)).toMatch(
      /✓ edit_file notes\.md[\s\S]*✗ edit_file/,
    );
    await t.answer("n");
    const done = await t.idle("All done");
    expect(done).not.toMatch(/act:|<old_text/);
    expect(done).toMatch(/ask, writes allowed\s+context [\d.]+k\/100k \(\d%\) · no price$/);
    const table = done.split("\n").filter((line) => /[│┌└]/.test(line));
    expect([table.length, new Set(table.map(visibleWidth)).size]).toEqual([5, 1]);
    expect([t.read("notes.md"), t.has("build/a")]).toEqual(["final\n", true]);

    await t.send("/diff");
    await t.idle("› /diff.*-draft\\n  \\+final");
    await t.send("/cost");
    await t.idle("1 run, 3 requests, 4 calls");
    await t.send("/tools");
    await t.idle("read_file +built-in +read");
    await t.send("/undo");
    await t.see(/-final\n {2}\+draft[\s\S]*Put 2 paths back/);
    expect(t.read("notes.md")).toBe("final\n");
    await t.answer("y");
    await t.idle("Undid 2 calls");
    expect([t.read("notes.md"), t.has("第一章.md")]).toEqual(["draft\n", false]);

    await t.send("/new");
    await t.idle("new session.*");
    await t.send("/resume");
    await t.see(/❯ 1\. Mend @notes\.md please/);
    await t.keys("Enter");
    await t.idle("write_file 第一章.md · undone.*This is session");
    await t.keys("C-d");
    expect(await t.see("exit 0")).toMatch(/\nbefore\n[\s\S]*legato --session \w+/);
  });

  test("typing steers a run, keys typed ahead answer no question, and Esc interrupts", async () => {
    let mayAsk = false;
    const t = await terminal([
      ["Starting.", untilHangUp],
      [{ until: () => mayAsk }, write("a.md", "a\n"), "Written."],
      ["Going on \x1b]0;title\x07\x1b[2J", untilHangUp],
      "Finished.",
    ]);
    await t.send(`legato ${t.model} Write something`);
    await t.see("Starting.");
    await t.send("Make it short");
    await t.eventually(() => expect(t.provider.requests[1]?.text).toContain("Make it short"));

    await t.type("may");
    mayAsk = true;
    await t.see("Allow this?");
    await t.type("y12");
    await t.see("› mayy12");
    expect(t.has("a.md")).toBe(false);
    await t.keys("C-c");
    await t.see("❯");
    await t.type("you should not");
    await t.see("› you should not");
    await t.keys("C-c");
    await t.answer("5");
    await t.see("What should it do instead?");
    await t.send("Call it\x04 b.md");
    await t.see("Going on ␛]0;title␇␛[2J");
    expect([t.has("a.md"), t.provider.requests[2].text]).toEqual([false, expect.stringContaining("Call it b.md")]);

    await t.keys("Escape");
    await t.idle("Interrupted");
    await t.send("/resume");
    await t.answer("1");
    await t.see("Carry it on?");
    await t.keys("y");
    await t.idle("Finished");
  });

  test("a command shows while it runs, a block taller than the window is printed once, and /compact frees context", async () => {
    const lines = Array.from({ length: 80 }, (_, index) => `line ${index} of a long listing`);
    const command = "sleep 1; echo slept";
    const replies = [
      [{ call: "run_command", args: { command } }],
      `\`\`\`\n${lines.join("\n")}\n\`\`\`\nListed.`,
      "Ok.",
      "A summary.",
    ];
    const t = await terminal(replies, { rows: 12, delayMs: 10 });
    await t.send(`legato ${t.model} --mode auto "List it"`);
    await t.see(`run_command ${command} · running`);
    const shown = await t.idle("Listed");
    expect(shown.match(/line \d+ of a long listing/g)).toEqual(lines);
    expect(shown.match(/^─/gm)).toHaveLength(2);
    await t.send("Thanks");
    const contextAfter = async (words: string) => /context ([\d.]+)k/.exec(await t.idle(words))?.[1];
    const before = Number(await contextAfter("Ok"));
    await t.send("/compact");
    expect(Number(await contextAfter("Compacted the history"))).toBeLessThan(before);
  });

  test("once writes are allowed a rule still asks, and Esc withdraws its question", async () => {
    const files = { "rules.yaml": 'rules: [{ id: careful, path: "db/**", risk: write, decision: ask }]' };
    const t = await terminal([[write("a.md", "a"), write("b.md", "b"), write("db/c.sql", "c"), "Done."]], { files });
    await t.send(`legato ${t.model} --policy rules.yaml Write`);
    await t.answer("2");
    expect(await t.see(/rule careful asks[\s\S]*Allow this/)).not.toContain("allow writes for this session");
    await t.keys("Escape");
    await t.idle("db/c.sql · skipped.*Interrupted");
    expect(["a.md", "b.md", "db/c.sql"].map(t.has)).toEqual([true, true, false]);
  });

  test("a narrow window with no colour takes several lines and a paste, and keeps history without secrets", async () => {
    const long = "一二三四五六七八九十".repeat(5);
    const t = await terminal([`**${long}** and \`code\``], { columns: 36, env: { NO_COLOR: "1", MY_TOKEN: KEY } });
    await t.send(`clear; legato ${t.model}`);
    await t.see("Say what to do");
    await t.type(`one ${KEY}`);
    await t.keys("C-j");
    await t.paste("two\nthree\u202e");
    await t.see("three<U+202E>");
    expect(t.provider.requests).toEqual([]);
    await t.keys("Enter");
    const shown = await t.see(/`code`[\s\S]*Say what to do/);
    expect(t.provider.requests[0].text).toContain(`\none ${KEY}\ntwo\nthree<U+202E>`);
    expect(shown.replace(/\s/g, "")).toContain(long);
    expect(await t.text("-e")).not.toContain("\x1b[");
    expect(await t.text("-J")).not.toMatch(/^.{37}/m);

    await t.tmux("resize-window", "-x", "28");
    await t.see(/^─{27}$/m);
    expect((await t.text()).match(/^─/gm)).toHaveLength(2);
    await t.type("unsent");
    await t.keys("C-c", "C-c");
    await t.see("exit 0");
    await t.send(`clear; legato ${t.model} -c`);
    await t.see(/^(?![\s\S]*exit 0\s*$)[\s\S]*Say what to do/);
    await t.keys("Up");
    await t.see(/─\n› one \[secret:MY_TOKEN\]\n {2}two/);
    const [file] = t.home.list().filter((name) => name.startsWith("history/"));
    expect(t.home.read(file)).not.toContain(KEY);
    expect(statSync(t.home.path(file)).mode & 0o777).toBe(0o600);
  });
});
