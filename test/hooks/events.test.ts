import { rmSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { eventually } from "../server/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { launch } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { AGENTS, hooked, patch } from "./support.ts";

const NO_PUSH = { id: "no-push", command: "git push", decision: "deny", reason: "Pushes go through review." };
const NO_DB = { id: "no-db", risk: "write", path: "db/**", decision: "deny" };
const DEPLOY = { id: "deploy", command: "make deploy", decision: "ask" };

describe.each(AGENTS)("%s", (agent) => {
  test("one policy denies its commands, edits, reads and MCP calls, and leaves the rest to the agent", async () => {
    const large = { id: "large", tool: "mcp__shop__refund", when: "args.amount > 100.0", decision: "deny" };
    const h = await hooked(agent, { rules: [NO_PUSH, NO_DB, large] }, { ".env": "TOKEN=1", "sub/a": "" });
    const { command, write, read, mcp } = h.shape;
    expect(await h.before(command("ls && git -C . push origin"))).toMatchObject({
      decision: "deny",
      reason: expect.stringContaining("Pushes go through review."),
    });
    const denied = [
      write(h.path("db/1.sql"), "x"),
      read(".env"),
      mcp({ amount: 500 }),
      command("legato approve a c1"),
      command("legato tools add ./t.mjs"),
      command("legato catalogue approve abc"),
    ];
    for (const call of denied) expect(await h.decisionOn(call), JSON.stringify(call)).toBe("deny");
    expect(await h.decisionOn(write("../db/1.sql", "x"), [], { cwd: h.path("sub") })).toBe("deny");
    expect(await h.decisionOn(command("echo x > ../db/1.sql"), [], { cwd: h.path("sub") })).toBe("deny");
    for (const call of [write("a.md", "x"), command("git status"), mcp({ amount: 5 })])
      expect(await h.decisionOn(call)).toBe("pass");
  });

  test("its edits are blamed on it and rolled back, and its command is on record as unconfined", async () => {
    const h = await hooked(agent, {}, { "a.md": "one\n" });
    const edit = await h.before(h.shape.edit(h.path("a.md"), "one", "two"));
    // Hooks of parallel calls run side by side.
    const [write, command] = await Promise.all([
      h.before(h.shape.write("new/b.md", "b\n")),
      h.before(h.shape.command("make")),
    ]);
    h.put("a.md", "two\n");
    h.put("new/b.md", "b\n");
    for (const { code, stdout } of await Promise.all([edit.done(), write.done(), command.done()]))
      expect([code, stdout]).toEqual([0, ""]);

    expect(await h.text("blame", "a.md:1")).toContain(`from ${agent}`);
    expect(await h.text("show", h.session)).toContain("run by the agent, not confined by Legato");
    expect(await h.text("sessions")).toContain(`(calls from ${agent})`);
    expect((await h.legato(["replay", h.session])).code).toBe(0);
    expect(await h.text("rollback", h.session)).toContain("its agent ran it, outside the sandbox");
    expect([h.read("a.md"), h.has("new")]).toEqual(["one\n", false]);
  });

  test("a question that only another person may answer is denied in time, and its yes serves one later call", async () => {
    const h = await hooked(agent, { rules: [{ ...DEPLOY, selfApproval: false }] });
    const deploy = (...flags: string[]) => h.before(h.shape.command("make deploy"), flags);
    expect(await deploy("--wait", "1")).toMatchObject({
      decision: "deny",
      reason: expect.stringContaining("waits for approval"),
    });
    expect(
      (await h.legato(["approve", h.session, "c1", "--as", "ops", "--args", '{"command":"ls"}'])).stderr,
    ).toContain("cannot be changed");

    const waiting = deploy();
    await h.legato(["approve", h.session, "c1", "--as", "ops"]);
    expect((await waiting).decision).toBe("pass");
    expect((await deploy("--wait", "1")).decision).toBe("deny");
    await h.legato(["deny", h.session, "c2", "--note", "Not today."]);
    expect((await deploy()).reason).toContain("Not today.");
  });

  test("whatever breaks blocks the call, and an unknown event changes nothing", async () => {
    const h = await hooked(agent);
    const blocks = { code: 2, stdout: "", stderr: expect.stringContaining("it was not run") };
    const [before, tool_name] = [h.shape.events.before, h.shape.write("a", "a")[0]];
    for (const input of ["", "{", "[]", "{}", h.payloadOf(before), h.payloadOf(before, { tool_name, tool_input: {} })])
      expect(await h.legato(["hook", agent], { input }), input).toMatchObject(blocks);
    const input = h.payloadOf(before, { tool_name: "Other", tool_input: {} });
    expect(await h.legato(["hook", agent], { input, env: { LEGATO_HOME: h.path("legato.yaml") } })).toMatchObject(
      blocks,
    );

    h.put("legato.yaml", "rules: [");
    expect((await h.before(h.shape.command("ls"))).reason).toContain("legato.yaml");
    expect(await h.decisionOn(h.shape.command("ls"), ["--observe"])).toBe("broken");
    for (const event of ["Stop", "PermissionRequest", "constructor"])
      expect(await h.send(event)).toMatchObject({ code: 0, stdout: "", stderr: "" });
  });
});

test("a hook whose input never ends blocks the call before the agent would give up", async () => {
  const h = await hooked("codex");
  expect(await h.legato(["hook", "codex", "--wait", "1"], { input: null })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("out of time"),
  });
});

test("Claude Code asks its own user, and is spared its own question only by a trusted rule that names the whole call", async () => {
  const h = await hooked("claude-code", { rules: [DEPLOY, { id: "tests", command: "make test", decision: "allow" }] });
  const { command } = h.shape;
  expect(await h.before(command("make deploy"))).toMatchObject({
    decision: "ask",
    reason: expect.stringContaining("deploy"),
  });
  expect(await h.text("show", h.session)).toContain("rule deploy asked, in the agent's own prompt");
  expect(await h.decisionOn(command("make deploy"), ["--approvals", "deny"])).toBe("deny");
  expect(await h.decisionOn(command("make test"))).toBe("pass");
  expect((await h.before(command("make deploy"))).reason).toContain("legato trust");
  await h.legato(["trust"]);
  expect(await h.decisionOn(command("make test"))).toBe("allow");
  for (const more of ["make test && ./other", "make test; cat /etc/hosts", "make test > out.txt"])
    expect(await h.decisionOn(command(more)), more).toBe("pass");
  expect((await h.legato(["replay", h.session, "--policy", "legato.yaml", "--json"])).last().different).toEqual([]);
});

test("an allow rule spares no question about leaving the project or Claude Code's sandbox", async () => {
  const h = await hooked("claude-code", { rules: [{ id: "all", tool: ["Bash", "Write"], decision: "allow" }] });
  await h.legato(["trust"]);
  const calls = [
    h.shape.write("a.md", ""),
    h.shape.write(temporaryFolder().path(".bashrc"), ""),
    ["Bash", { command: "make" }],
    ["Bash", { command: "make", dangerouslyDisableSandbox: true }],
  ];
  expect(await Promise.all(calls.map((call) => h.decisionOn(call)))).toEqual(["allow", "pass", "allow", "pass"]);
});

test.each([
  ["claude-code", "NotebookEdit", { notebook_path: "a.ipynb", new_source: "" }],
  ["claude-code", "PowerShell", { command: "dir" }],
  ["codex", "view_image", { path: "a.png" }],
  ["gemini", "read_many_files", { include: ["a.md"] }],
  ["gemini", "mcp_shop_refund", {}, {}, { mcp_context: { server_name: "shop", tool_name: "refund" } }],
])("a rule may use the name that %s has for %s", async (agent, ...call) => {
  const h = await hooked(agent, { rules: [{ id: "no", tool: call[0], decision: "deny" }] });
  expect([await h.decisionOn(call), await h.decisionOn(h.shape.write("b.md", ""))]).toEqual(["deny", "pass"]);
});

test("a denial that rests on a computed word says so", async () => {
  const h = await hooked("codex", { rules: [{ id: "no-force", command: "git push --force", decision: "deny" }] });
  expect((await h.before(h.shape.command("git push origin $BRANCH"))).reason).toContain("because $BRANCH could");
  expect((await h.before(h.shape.command("git push -f origin $BRANCH"))).reason).not.toContain("because");
});

test("Gemini CLI may not search for the file that it edits", async () => {
  const h = await hooked("gemini", { rules: [NO_DB] }, { "db/1.sql": "a" });
  expect(await h.before(h.shape.edit("1.sql", "a", "b"))).toMatchObject({
    decision: "deny",
    reason: expect.stringContaining("absolute path"),
  });
});

test.each(AGENTS)("what the user saves while %s's prompt is open is not rolled back with its edit", async (agent) => {
  const h = await hooked(agent, {}, { "a.md": "one\r\nrest\r\n", "b.md": "one\nrest\n" });
  for (const [path, text] of Object.entries({ "a.md": "two\r\nrest\r\n", "b.md": "two\nrest\nmine\n" })) {
    const edit = await h.before(h.shape.edit(path, "one", "two"));
    h.put(path, text);
    await edit.done();
  }
  expect(await h.outcomes()).toEqual(["ok", "unknown"]);
  await h.legato(["rollback", h.session]);
  expect([h.read("a.md"), h.read("b.md")]).toEqual(["one\r\nrest\r\n", "two\nrest\nmine\n"]);
});

test("a conflict names the commands that may be behind it, and a rollback of nothing leaves the session done", async () => {
  const h = await hooked("codex", {}, { "a.md": "one\n" });
  await (await h.before(h.shape.command("make"))).done();
  await h.legato(["rollback", h.session]);
  expect(await h.text("sessions")).toContain(" done ");
  const edit = await h.before(h.shape.edit("a.md", "one", "two"));
  h.put("a.md", "two\n");
  await edit.done();
  await (await h.before(h.shape.command("prettier --write ."))).done();
  h.put("a.md", "Two.\n");
  expect((await h.legato(["rollback", h.session])).stderr.replace(/\s+/g, " ")).toMatch(/It may have been .*c3/);
});

test("a mode that is set holds, and so do the guards on settings and dangerous commands", async () => {
  const h = await hooked("claude-code");
  const { command, write } = h.shape;
  for (const call of [
    write("legato.yaml", ""),
    write(".claude/settings.local.json", ""),
    write(".git/hooks/pre-commit", ""),
    command("rm -rf /"),
  ])
    expect(await h.decisionOn(call), JSON.stringify(call)).toBe("ask");
  const decisions = async (mode) => {
    h.put("legato.yaml", `mode: ${mode}`);
    const calls = [command("ls"), ["TodoWrite", { todos: [] }], write("a.md", ""), command("make"), ["Unheard", {}]];
    return (await Promise.all(calls.map((call) => h.decisionOn(call)))).join(" ");
  };
  expect(await decisions("read-only")).toBe("pass pass deny deny deny");
  expect(await decisions("ask")).toBe("pass pass ask ask ask");
  expect(await decisions("edit")).toBe("pass pass pass ask ask");
});

test("a command that could get round a rule on paths asks, unless a rule names it, and a rule may use the agent's names", async () => {
  const rules = [
    NO_DB,
    { id: "tests", command: "make test", decision: "allow" },
    { id: "web", tool: "WebFetch", decision: "deny" },
  ];
  const h = await hooked("claude-code", { rules }, { "sub/a": "" });
  await h.legato(["trust"]);
  expect(await h.decisionOn(h.shape.command("sed -i s/a/b/ db/1.sql"))).toBe("ask");
  expect(await h.decisionOn(h.shape.command("make test | tail"))).toBe("pass");
  expect(await h.decisionOn(h.shape.command("make test"), [], { cwd: h.path("sub") })).toBe("pass");
  expect(await h.decisionOn(h.shape.command("ls"), [], { cwd: h.path("sub") })).toBe("pass");
  expect(await h.decisionOn(["WebFetch", { url: "https://example.com/", prompt: "Sum up" }])).toBe("deny");
});

test("a command that names a hidden file or changes a settings file asks, and one that names a forbidden file is denied", async () => {
  const settings = {
    files: { hide: ["customers/"] },
    rules: [{ id: "hr", risk: "read", path: "hr/**", decision: "deny" }],
  };
  const files = { ".env": "", "sub/.env.local": "", "customers/a.csv": "", "hr/pay.md": "", "a.md": "" };
  const h = await hooked("claude-code", settings, files);
  symlinkSync(".env", h.path("innocent"));
  const expected = {
    ask: [
      "cat .env",
      "cat .en*",
      "cd sub && head '.env.local'",
      "node --env-file=.env a.js",
      "cat innocent",
      "sed -i d legato.yaml",
      "ENV_FILE=.env node a.js",
      "git add .env",
      "cp a.md .claude/settings.json",
      "cp a.md .git/hooks/pre-commit",
      "$HOME/.cargo/bin/cargo test",
    ],
    deny: ["cat customers/a.csv", "cp hr/*.md .", `rm ${h.home.path("legato.db")}`, "npx legato rollback s"],
    pass: [
      "cat a.md legato.yaml",
      "ls -l .env",
      "echo .env >> .gitignore",
      "wc *.md",
      "make 2>/dev/null",
      'git add legato.yaml && git commit -am "Ignore .env, and document legato.yaml"',
      `git commit -m "$(cat <<'EOF'\nIgnore .env\nEOF\n)"`,
      "git check-ignore .env",
      "tar cf a.tar --exclude .git --exclude=.env .",
    ],
  };
  for (const [decision, commands] of Object.entries(expected))
    for (const command of commands) expect(await h.decisionOn(h.shape.command(command)), command).toBe(decision);
});

test("paths outside the project are judged too, and a rollback says that it left them", async () => {
  const [h, other] = [
    await hooked("claude-code", { rules: [NO_DB] }, { "db/1.sql": "" }),
    temporaryFolder({ ".ssh/id_rsa": "key" }),
  ];
  symlinkSync(h.path("db"), other.path("link"));
  const { read, write } = h.shape;
  for (const call of [
    read(other.path(".ssh/id_rsa")),
    write(h.home.path("legato.yaml"), ""),
    write(other.path("link/1.sql"), ""),
  ])
    expect(await h.decisionOn(call), JSON.stringify(call)).toBe("deny");
  const plan = await h.before(write(other.path("plan.md"), "x"));
  other.put("plan.md", "x");
  await plan.done();
  expect([plan.decision, await h.text("rollback", h.session), other.has("plan.md")]).toEqual([
    "pass",
    expect.stringContaining("outside the workspace"),
    true,
  ]);
});

test("the rules are those of the project that the agent was started in, wherever it has gone since", async () => {
  const h = await hooked("codex", { rules: [NO_PUSH] }, { "sub/a": "" });
  const input = h.payloadOf("PreToolUse", {
    cwd: temporaryFolder().root,
    tool_name: "Bash",
    tool_input: { command: "git push" },
  });
  expect((await h.legato(["hook", "codex", "-C", "."], { input, cwd: h.path("sub") })).stdout).toContain('"deny"');
});

test("the user's own edit is never taken for a call that they refused, unless they say so", async () => {
  const h = await hooked("claude-code", {}, { "a.md": "one\n", "b.md": "one\n" });
  for (const path of ["a.md", "b.md"]) await h.before(h.shape.edit(path, "one", "two"));
  h.put("a.md", "mine\n");
  await h.send("SessionEnd");
  expect(await h.outcomes()).toEqual(["unknown", "skipped"]);
  await h.legato(["rollback", h.session]);
  expect(h.read("a.md")).toBe("mine\n");
  await h.legato(["resolve", h.session, "c1", "--applied"]);
  expect([(await h.legato(["rollback", h.session])).code, h.read("a.md")]).toEqual([0, "one\n"]);
});

test("edits of one file that are announced together each start from the one before", async () => {
  const h = await hooked("gemini", {}, { "a.md": "1\n" });
  const [first, second] = [
    await h.before(h.shape.edit("a.md", "1", "2")),
    await h.before(h.shape.edit("a.md", "2", "3")),
  ];
  h.put("a.md", "2\n");
  await first.done();
  h.put("a.md", "3\n");
  await second.done();
  await h.legato(["rollback", h.session, "--to", "c1"]);
  expect(h.read("a.md")).toBe("2\n");
});

test("a failure is recorded as the agent reports it, and what a file held is not kept", async () => {
  const h = await hooked("claude-code", {}, { "a.md": "" });
  const fail = async (call, error) => (await h.before(call)).done({ error }, "PostToolUseFailure");
  await fail(h.shape.command("make"), "Exit code 3\nNo rule.");
  await fail(h.shape.command("make"), "Interrupted by user");
  await fail(h.shape.edit("a.md", "x", "y"), "Not found");
  await (await h.before(h.shape.read("a.md"))).done();
  expect(await h.outcomes()).toEqual(["ok", "unknown", "failed", "ok"]);
  const shown = await h.text("show", h.session, "--json");
  expect([shown.includes('"exitCode":3'), shown.includes("what it holds")]).toEqual([true, false]);
});

test("a Codex patch is judged file by file, as a whole, and once even when it is written as a command", async () => {
  const h = await hooked("codex", { rules: [NO_DB] }, { "sub/old.md": "old\n", "sub/gone.md": "gone\n" });
  const refused = patch("*** Add File: a.md", "+a", "*** Update File: sub/old.md", "  *** Move to: db/old.md");
  expect(await h.decisionOn(["apply_patch", { command: refused }])).toBe("deny");
  expect(await h.outcomes()).toEqual(["skipped", "denied"]);

  const text = patch(
    "*** Update File: old.md",
    "*** Move to: new.md",
    "@@",
    "-old",
    "+new",
    "*** Delete File: gone.md",
  );
  expect(
    await h.decisionOn(h.shape.command(`cd sub && apply_patch <<'EOF'\n${text}\nEOF`), [], { tool_use_id: "outer" }),
  ).toBe("pass");
  const inner = await h.before(["apply_patch", { command: text }, "Exit code: 0\n"], [], {
    parent_tool_use_id: "outer",
    cwd: h.path("sub"),
  });
  for (const path of ["sub/old.md", "sub/gone.md"]) rmSync(h.path(path));
  h.put("sub/new.md", "new\n");
  await inner.done();
  expect(await h.outcomes()).toEqual(["skipped", "denied", "ok", "ok"]);
  await h.legato(["rollback", h.session]);
  expect(h.list()).toEqual(["legato.yaml", "sub", "sub/gone.md", "sub/old.md"]);

  const smuggled = `apply_patch <<'EOF'\n${text}\nEOF\necho x > db/1.sql\nEOF`;
  expect(await h.decisionOn(h.shape.command(smuggled))).toBe("deny");
});

test("one approval lets only one of two identical calls that wait go ahead", async () => {
  const h = await hooked("gemini", { rules: [DEPLOY] });
  const both = [1, 2].map(() => h.decisionOn(h.shape.command("make deploy"), ["--wait", "5"]));
  await eventually(async () => expect((await h.legato(["approve", h.session, "c1"])).code).toBe(0));
  expect((await Promise.all(both)).sort()).toEqual(["deny", "pass"]);
});

test("--observe answers nothing, records what would have been decided, and still takes snapshots", async () => {
  const h = await hooked("codex", { rules: [NO_DB, DEPLOY] });
  const write = await h.before(h.shape.write("db/1.sql", "x\n"), ["--observe"]);
  h.put("db/1.sql", "x\n");
  await write.done();
  expect([write.decision, await h.decisionOn(h.shape.command("make deploy"), ["--observe"])]).toEqual(["pass", "pass"]);
  expect(await h.text("show", h.session)).toMatch(
    /observed only: rule no-db would deny.*observed only: rule deploy would ask/,
  );
  h.put("legato.yaml", "");
  await h.legato(["rollback", h.session]);
  expect(h.has("db")).toBe(false);
});

describeBubblewrap("--confine", () => {
  test.each(AGENTS)(
    "has %s run a command in the sandbox, where rules see its changes and a rollback undoes them",
    async (agent) => {
      const h = await hooked(agent, { rules: [NO_DB] }, { "sub/a.md": "it's one\n" });
      async function run(command: string) {
        const { output } = await h.before(h.shape.command(command), ["--confine"], { cwd: h.path("sub") });
        const { updatedInput, tool_input = updatedInput } = output.hookSpecificOutput;
        const env = { HOME: h.home.root, LEGATO_HOME: h.home.root };
        return launch(["-c", tool_input.command], { cwd: h.path("sub"), env, command: ["sh"] }).exited;
      }
      expect(await run(`sed -i "s/it's one/two/" a.md; cat a.md; exit 3`)).toMatchObject({
        code: 3,
        stdout: expect.stringMatching(/^two\n/),
      });
      expect(await run("mkdir ../db && cp a.md ../db")).toMatchObject({
        code: 126,
        stderr: expect.stringContaining("no-db"),
      });
      expect(await h.decisionOn(h.shape.command("ls"), ["--confine"])).toBe("pass");
      expect([h.read("sub/a.md"), h.has("db")]).toEqual(["two\n", false]);
      await h.legato(["rollback", h.session]);
      expect(h.read("sub/a.md")).toBe("it's one\n");
    },
  );
});
