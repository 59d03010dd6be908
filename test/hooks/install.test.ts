import { chmodSync, lstatSync, statSync, symlinkSync } from "node:fs";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { cliHarness, launch } from "../support/cli.ts";
import { AGENTS, hooked, SHAPES } from "./support.ts";

const FILES = { "claude-code": ".claude/settings.json", codex: ".codex/hooks.json", gemini: ".gemini/settings.json" };
const THEIRS = { matcher: "Bash", hooks: [{ type: "command", command: "./lint.sh" }] };

test.each(AGENTS)(
  "the command that is installed for %s governs it, and blocks the call if it cannot even start",
  async (agent) => {
    const h = await hooked(agent, { rules: [{ id: "no", command: "git push", decision: "deny" }] });
    expect((await h.legato(["hook", "install", agent, "--wait", "110"])).stdout).toMatch(/^\+.*"command"/m);
    const [{ command, timeout }] = parse(h.home.read(FILES[agent])).hooks[SHAPES[agent].events.before][0].hooks;
    expect(timeout).toBe(agent === "gemini" ? 120_000 : 120);

    const [tool_name, tool_input] = h.shape.command("git push");
    const input = h.payloadOf(h.shape.events.before, { tool_name, tool_input });
    const run = (text: string) =>
      launch(["-c", text], { cwd: h.root, env: { LEGATO_HOME: h.home.root }, input, command: ["sh"] }).exited;
    expect((await run(command)).stdout).toContain('"deny"');
    expect(await run(command.replace("cli.js", "gone.js"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("not run"),
    });

    await h.legato(["hook", "uninstall", agent]);
    expect(h.home.has(FILES[agent])).toBe(false);
  },
);

test("a project's hooks name its policy file from its root, and none outside it", async () => {
  const h = await hooked("claude-code", {}, { "sub/team.yaml": "rules: [{ id: no, command: make, decision: deny }]" });
  const install = (file) => h.legato(["hook", "install", "claude-code", "--project", "--policy", file]);
  h.home.put("mine.yaml", "");
  expect((await install(h.home.path("mine.yaml"))).stderr).toContain("outside the project");
  await install(h.path("sub/team.yaml"));
  expect(h.read(FILES["claude-code"])).toContain("--policy sub/team.yaml");
  const [tool_name, tool_input] = h.shape.command("make");
  const input = h.payloadOf("PreToolUse", { tool_name, tool_input });
  const args = ["hook", "claude-code", "--policy", "sub/team.yaml"];
  expect((await h.legato(args, { input, cwd: h.path("sub") })).stdout).toContain('"deny"');
});

const pretty = (indent: string | number) =>
  `${JSON.stringify({ model: "opus", hooks: { PreToolUse: [THEIRS] }, env: { A: "é" } }, null, indent)}\n`;

test.each([
  ["two spaces", pretty(2)],
  ["tabs", pretty("\t")],
  ["CRLF and a BOM", `\ufeff${pretty(4).replaceAll("\n", "\r\n")}`],
  ["comments and no hooks", '{\n  // Mine.\n  "model": "opus"\n}\n'],
])("settings with %s keep the rest, take the hooks once, and are put back as they were", async (_name, text) => {
  const h = await cliHarness();
  h.home.put("dotfiles/claude.json", text);
  h.home.put(".claude/other", "");
  chmodSync(h.home.path("dotfiles/claude.json"), 0o600);
  const file = h.home.path(FILES["claude-code"]);
  symlinkSync(h.home.path("dotfiles/claude.json"), file);
  const [read, hook] = [
    () => h.home.read(FILES["claude-code"]),
    (...args) => h.legato(["hook", ...args, "claude-code"]),
  ];

  expect((await hook("install", "--dry-run")).stdout).toContain("PostToolUse");
  expect(read()).toBe(text);
  await hook("install", "--observe");
  await hook("install");
  expect((await hook("install")).stdout).toContain("needs no change");
  const settings = parse(read().replace(/^\ufeff/, ""));
  expect(settings).toMatchObject({ model: "opus", hooks: { PostToolUseFailure: [{}] } });
  expect(settings.hooks.PreToolUse).toMatchObject([
    ...(text.includes("lint") ? [THEIRS] : []),
    { hooks: [{ onFailure: "block" }] },
  ]);

  await hook("uninstall");
  expect([read(), lstatSync(file).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([text, true, 0o600]);
});

test.each([
  ['{\n"model": }', "line 2"],
  ["[]", "an object"],
  ['{"hooks": {"PreToolUse": {}}}', "not a list"],
])("settings that read %j are left alone", async (text, cause) => {
  const h = await cliHarness([], { files: { ".claude/settings.json": text } });
  expect(await h.legato(["hook", "install", "claude-code", "--project"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(cause),
  });
  expect(h.read(".claude/settings.json")).toBe(text);
});

test("a project's settings name no path of this machine, and no database's URL", async () => {
  const h = await cliHarness([]);
  const env = { LEGATO_DATABASE_URL: "postgres://ada:dummy-password@127.0.0.1/legato" };
  await h.legato(["hook", "install", "codex", "--project"], { env });
  expect(parse(h.read(FILES.codex)).hooks.PostToolUse[0].hooks[0].command).toBe("legato hook codex -C .");
});
