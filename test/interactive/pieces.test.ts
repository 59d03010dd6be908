import { stripVTControlCharacters } from "node:util";
import { visibleWidth } from "@mariozechner/pi-tui";
import fc from "fast-check";
import { expect, test } from "vitest";
import { commandIn } from "../../src/cli/interactive/commands.ts";
import { Completion } from "../../src/cli/interactive/completion.ts";
import { mentionsIn } from "../../src/cli/interactive/mentions.ts";
import { markdownLines, Prose } from "../../src/cli/interactive/prose.ts";
import { RunView } from "../../src/cli/interactive/run-view.ts";
import { Meter, statusLines } from "../../src/cli/interactive/status-line.ts";
import { Theme } from "../../src/cli/interactive/theme.ts";
import { isSensitive } from "../../src/policy/sensitive.ts";
import { temporaryFolder } from "../support/harness.ts";

const theme = new Theme(true);

test("streamed Markdown falls into the same blocks however it arrives, and never inside a fence or a list item", () => {
  const blocks = ["# Title\n\n", "````md\n```\n\ncode\n````\n\n", "1. one\n\n   more\n\n", "The end"];
  const text = blocks.join("");
  for (const size of [1, 2, 7, text.length]) {
    const prose = new Prose();
    const pieces = text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [];
    expect([...pieces.flatMap((piece) => prose.add(piece)), prose.unfinished]).toEqual(blocks);
  }
});

test("whatever a model or a tool writes fits the window, and holds no command but our own styles", () => {
  const pieces = [
    "汉字",
    "🎉",
    "👩‍👩‍👧",
    "word ",
    "\n",
    "\t",
    "\r",
    "\x1b]0;x\x07",
    "\x1b[2J",
    "\x9b",
    "\u202e",
    "&#27;",
    "**",
    "`",
    "> ",
    "- ",
    "[a](http://b)",
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((parts) => parts.join(""));
  const property = fc.property(text, fc.integer({ min: 20, max: 100 }), (words, width) => {
    const lines: string[] = [];
    const view = new RunView({ width, print: (more) => lines.push(...more), gap() {} }, theme);
    view.prompt(words);
    view.show({ type: "text", text: words });
    view.show({ type: "call.opened", call: "c1", tool: words });
    view.show({ type: "call.running", call: "c1", message: words });
    view.show({ type: "call.output", call: "c1", tail: words });
    view.show({
      type: "task.event",
      call: "c2",
      session: "s~c2",
      event: { type: "call.output", call: "c1", tail: words },
    });
    lines.push(...view.live(width, "·"));
    view.settled({ tool: "todo", target: "", outcome: "ok", summary: "", todos: [{ text: words, status: "pending" }] });
    view.settled({ tool: "run_command", target: words, outcome: "ok", exitCode: 2, summary: words, output: words });
    view.expand();
    view.show({ type: "call.settled", call: "c1", tool: words, target: words, outcome: "failed", summary: words });
    view.show({ type: "notice", kind: "tools", message: words });
    for (const line of lines) {
      expect(visibleWidth(line)).toBeLessThanOrEqual(width);
      expect(line.replaceAll("\x1b", "ESC").replace(/ESC\[[\d;]*m/g, "")).not.toMatch(/ESC|[\p{Cc}\u202e]/u);
    }
  });
  fc.assert(property, { seed: 8, numRuns: 150 });
});

test("a link shows where it leads, and Markdown too deep to parse is shown as it is", () => {
  expect(markdownLines("[docs](http://example.com)", 80, new Theme(false))).toEqual(["  docs (http://example.com)"]);
  expect(markdownLines(`${">".repeat(15_000)} end`, 80, theme).at(-1)).toContain("end");
});

test("marks that carry meaning are not taken for Markdown's own", () => {
  const shown = (text: string) => markdownLines(text, 80, new Theme(false)).map((line) => line.trim());
  for (const text of ["- [ ] open\n- [x] done", "2*3*4 in __init__.py", "`a*b*c` and `__all__`", "~~not~~ this"])
    expect(shown(text)).toEqual(text.split("\n"));
  expect(shown("**bold**, *slanted* ![plan](http://a/b.png)")).toEqual(["bold, slanted !plan (http://a/b.png)"]);
});

test.each([
  ["**注意：**前两章", "<b>注意：</b>前两章"],
  ["见**「序」**和**（附录）**里", "见<b>「序」</b>和<b>（附录）</b>里"],
  ["**注意：**API 变了", "<b>注意：</b>API 变了"],
  ["これは*「大事」*です", "これは<i>「大事」</i>です"],
  ["**참고:**이것", "<b>참고:</b>이것"],
  ['好，**“引文”**。再说，**"b"**', '好，<b>“引文”</b>。再说，<b>"b"</b>'],
  ["先说：**重点**，再说：**次要**", "先说：<b>重点</b>，再说：<b>次要</b>"],
  ["`**注意：**前` 和 3*（4+5）*6", "**注意：**前 和 3*（4+5）*6"],
  ["用**`a：**前`**来", "用<b>a：**前</b>来"],
])("%s is shown as %s", (text, expected) => {
  const tags = { "[1m": "<b>", "[22m": "</b>", "[3m": "<i>", "[23m": "</i>" };
  const [line] = markdownLines(text, 80, new Theme(true));
  const [start, ...styled] = line.trim().split("\x1b");
  expect(start + styled.map((part) => part.replace(/^\[\d+m/, (code) => tags[code] ?? "")).join("")).toBe(expected);
});

test("a call is one line, from receiving to its outcome", () => {
  const printed: string[] = [];
  const view = new RunView({ width: 80, print: (more) => printed.push(...more), gap() {} }, new Theme(false));
  const call = { tool: "write_file", target: "a.md" };
  for (const id of ["c1", "c2"]) {
    view.show({ type: "call.opened", call: id, ...call });
    view.show({ type: "call.progress", call: id, ...call, characters: 1200 });
  }
  view.show({ type: "call.received", call: "c1", tool: call.tool, args: { path: "a.md" } });
  expect(view.live(80, "·")).toEqual([
    "",
    "  · write_file a.md · running",
    "  · write_file a.md · receiving 1,200 characters",
  ]);
  view.show({ type: "call.settled", call: "c1", ...call, outcome: "failed", summary: "It exists." });
  view.show({ type: "call.settled", call: "c2", ...call, outcome: "skipped", summary: "Behind c1." });
  expect([view.live(80, "·"), printed]).toEqual([
    [],
    ["  ✗ write_file a.md · failed: It exists.", "  - write_file a.md · skipped"],
  ]);
});

test("the status line keeps every figure in a narrow window", () => {
  const meter = Object.assign(new Meter(), { context: 50_400, cost: 0.25, roundsSaved: 9 });
  const lines = (width: number) =>
    statusLines({ model: "a/b", mode: "ask", window: 200_000, meter }, width, theme).map(stripVTControlCharacters);
  expect(lines(62)).toEqual(["  a/b · ask    context 50k/200k (25%) · $0.25 · 9 rounds saved"]);
  expect(lines(26)).toEqual(["  a/b · ask", "  context 50k/200k (25%)", "  $0.25 · 9 rounds saved"]);
  meter.roundsSaved = 0;
  expect(lines(62)).toEqual(["  a/b · ask    context 50k/200k (25%) · $0.25 · 0 rounds saved"]);
  expect(lines(45)).toEqual(["  a/b · ask    context 50k/200k (25%) · $0.25"]);
});

test.each(["not ok 2 adds", "FAIL a.test.ts > adds", "a.ts(1,1): error TS2322: no", "TypeError: no", "✖ adds"])(
  "a failed command shows %j once, whether or not its last lines hold it",
  (failure) => {
    for (const passes of [2, 20]) {
      const printed: string[] = [];
      const view = new RunView({ width: 80, print: (more) => printed.push(...more), gap() {} }, new Theme(false));
      const output = `ok 1 prints FAIL\n${failure}\n${"ok\n".repeat(passes)}# fail 1`;
      view.settled({ tool: "run_command", target: "t", outcome: "ok", exitCode: 2, summary: "exit code 2", output });
      expect(printed.filter((line) => line === `    │ ${failure}`)).toHaveLength(1);
    }
  },
);

test("a sub-agent's call has a line if it was refused, and none if it only read", () => {
  const printed: string[] = [];
  const view = new RunView({ width: 80, print: (more) => printed.push(...more), gap() {} }, new Theme(false));
  for (const outcome of ["ok", "denied"] as const) {
    const event = {
      type: "call.settled",
      call: "c1",
      tool: "read_file",
      target: "a",
      outcome,
      summary: "No.",
    } as const;
    view.show({ type: "task.event", call: "c1", session: "s~c1", event });
  }
  expect(printed).toEqual(["  ✗ sub-agent read_file a · denied: No."]);
});

test("@ attaches only files that a tool could read, and completes only those", async () => {
  const files = { "a.md": "", "b c.md": "", "笔记.md": "", ".env": "", "state/legato.db": "", ".gitignore": "state\n" };
  const [folder, outside] = [temporaryFolder(files), temporaryFolder({ x: "" }).path("x")];
  const text = `See @a.md, @"b c.md" 和@笔记.md。 me@a.md @types/node @.env @state/legato.db @${outside}`;
  expect(mentionsIn(text, folder.root, { LEGATO_HOME: folder.path("state") }, isSensitive)).toEqual({
    attached: ["a.md", "b c.md", "笔记.md"],
    refused: [".env", "state/legato.db", outside],
  });
  const offered = await new Completion(async () => [], folder.root, isSensitive).getSuggestions(["@"], 0, 1);
  expect(offered?.items.map(({ value }) => value)).toEqual(["@.gitignore", "@a.md", '@"b c.md"', "@笔记.md"]);
});

test("an unknown slash command is not sent, and a path is", async () => {
  const read = (text: string) => commandIn(text, async () => []);
  await expect(read("/udno")).rejects.toThrow("Did you mean /undo?");
  await expect(read("/undo all")).rejects.toThrow("/undo takes nothing");
  for (const text of ["/tmp", "/deploy to staging", "/constructor x"])
    await expect(read(text)).rejects.toThrow("There is no command");
  for (const text of ["/tmp is full", "/etc/hosts looks wrong", "/nowhere/x", "/* a comment */"])
    expect(await read(text)).toBeUndefined();
});
