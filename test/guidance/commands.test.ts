import { linkSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { findCommands, promptOf } from "../../src/guidance/commands.ts";
import { isSensitive } from "../../src/policy/sensitive.ts";
import { temporaryFolder } from "../support/harness.ts";

function setUp(files: Record<string, string | Uint8Array>, own: Record<string, string> = {}) {
  const [project, home] = [temporaryFolder(files), temporaryFolder(own)];
  const env = { HOME: home.root, LEGATO_HOME: home.path("settings") };
  const hides = (path: string) => isSensitive(path) || path.startsWith("private/");
  return { project, home, find: () => findCommands({ env, workspace: project.root, hides, reserved: ["undo"] }) };
}

test("the nearest command of a name is kept, folders become prefixes, and a command comes before a skill", () => {
  const { find } = setUp(
    {
      ".legato/commands/a.md": "nearest",
      ".claude/commands/a.md": "further",
      ".claude/commands/git/pr.md": "# Open a request",
      ".claude/commands/notes.txt": "no command",
      ".claude/skills/b/SKILL.md": "---\ndescription: skill\n---\nx",
    },
    { "settings/commands/a.md": "mine", "settings/commands/b.md": "mine", ".claude/commands/c.md": "theirs" },
  );
  const { commands, warnings } = find();
  expect(commands.map(({ name, description }) => `${name}: ${description}`)).toEqual([
    "a: nearest",
    "git:pr: Open a request",
    "b: mine",
    "c: theirs",
  ]);
  expect(warnings).toEqual([]);
});

test("a BOM, CRLF or UTF-16 changes nothing", () => {
  const text = "---\ndescription: 修复: it\nargument-hint: [id] [why]\n---\nFix $1\nnow\n";
  const utf16 = Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
  for (const content of [text, `\ufeff${text}`, text.replaceAll("\n", "\r\n"), utf16, Buffer.from(utf16).swap16()]) {
    expect(setUp({ ".claude/commands/fix.md": content }).find()).toEqual({
      commands: [{ name: "fix", description: "修复: it", argumentHint: "[id] [why]", body: "Fix $1\nnow" }],
      warnings: [],
    });
  }
});

test("a wrong file gets one line with its cause, and no link reaches a hidden file", () => {
  const shelf = ".claude/commands";
  const { project, home, find } = setUp(
    {
      [`${shelf}/undo.md`]: "mine",
      [`${shelf}/two words.md`]: "x",
      [`${shelf}/quote.md`]: '---\ndescription: "open\n---\nx',
      ...{ ".env": "KEY=1", "private/plan.md": "hidden" },
    },
    { ".ssh/id_rsa": "key", "elsewhere.md": "fine", [`${shelf}/.keep`]: "" },
  );
  symlinkSync(project.path(".env"), project.path(`${shelf}/env.md`));
  linkSync(project.path(".env"), project.path(`${shelf}/hard.md`));
  symlinkSync(home.path("elsewhere.md"), project.path(`${shelf}/out.md`));
  symlinkSync(project.path("private/plan.md"), project.path(`${shelf}/plan.md`));
  symlinkSync(home.path(".ssh/id_rsa"), home.path(`${shelf}/ssh.md`));
  symlinkSync(home.path("elsewhere.md"), home.path(`${shelf}/dotfile.md`));
  const { commands, warnings } = find();
  expect(commands.map(({ name }) => name)).toEqual(["dotfile"]);
  expect(warnings.map((line) => /([^/]+)\.md is left out: ([^.(]+)/.exec(line)?.slice(1).join(": ")).sort()).toEqual([
    "env: it leads to a file that may hold secrets",
    "hard: policy hides it",
    "out: it is a link that leads outside the project",
    "plan: policy hides it",
    "quote: its front matter is not valid YAML ",
    "ssh: it leads to a file that may hold secrets",
    "two words: its name cannot be typed",
    "undo: /undo is a built-in command",
  ]);
});

test("arguments are filled in once, as they were typed", () => {
  const prompt = (body: string, given: string) => promptOf({ name: "x", description: "", body }, given);
  expect(prompt("$2, $1, [$3] for $10: $ARGUMENTS", `$2 "a $& b"`)).toBe(`a $& b, $2, [] for $10: $2 "a $& b"`);
  expect([prompt("Review", ""), prompt("Review", "a.ts")]).toEqual(["Review", "Review\n\nArguments: a.ts"]);
});
