import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { sqliteStore } from "../../src/index.ts";
import { rootOnlyPaths } from "../../src/workspace/sandbox/bubblewrap/root-only.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { launch } from "../support/cli.ts";
import { edit, harness, write } from "../support/harness.ts";
import { tempFolder } from "../workspace/folders.ts";
import { sessionOn } from "./session.ts";
import { MARKER } from "./shell.ts";

const repository = "cd app; git init -qb main; git add -A; git commit -qm first --allow-empty";
const grep = '<act:grep pattern="dummy"/>\n';
const command = (text: string) => `<act:run_command>\n${text}\n</act:run_command>\n`;

describeBubblewrap("what read_file may not read comes out no other way", () => {
  const home = { "app/hr/pay.csv": `ada,${MARKER}\n`, "app/hr/AGENTS.md": MARKER, "app/a.txt": "dummy text\n" };
  const ways = [
    '<act:read_file path="hr/pay.csv"/>\n',
    grep,
    command("cat hr/*; git log -p"),
    edit("hr/pay.csv", "ada,dummy-secret-0000", "x"),
    '<act:copy_file source="hr" destination="copy"/>\n',
    '<act:move_file source="hr/pay.csv" destination="moved.csv"/>\n',
    command("cat copy/* moved.csv"),
  ];

  test.each([
    ["a deny with a condition on the context", { decision: "deny", path: "hr/**", when: 'context.team != "hr"' }],
    ["an ask", { decision: "ask", path: "hr/**", when: 'context.team != "hr"' }],
    [
      "a condition on the path",
      { decision: "deny", tool: "read_file", when: 'args.path.startsWith("hr/") && context.team != "hr"' },
    ],
  ])("%s", async (_, rule) => {
    const policy = { rules: [{ id: "hr", ...rule }] };
    const { reply, person, provider } = await sessionOn({ home, prepare: repository, policy, guidance: true });
    person.approves = false;
    for (const way of ways) await reply(way, { context: { team: "sales" } });
    expect(JSON.stringify(provider.requests)).toContain("a.txt:1:dummy text");
    expect(JSON.stringify(provider.requests)).not.toContain(MARKER);
    for (const way of [grep, command("cat hr/pay.csv"), command("git log -p")])
      expect((await reply(way, { context: { team: "hr" } })).told).toContain(`ada,${MARKER}`);
  });

  test("the host's authorize holds for what grep finds", async () => {
    const authorize = ({ effects }) => !effects.some(({ path }) => path?.startsWith("hr/"));
    const { reply } = await sessionOn({ home, policy: { authorize } });
    expect((await reply(grep)).told).toMatch(/<data \w+>\na\.txt:1:dummy text\n<\/data/);
  });

  test("a conflict shows no diff of such a file", async () => {
    const rules = [
      { id: "unread", decision: "deny", tool: "read_file", path: "hr/**", role: "guest" },
      { id: "look", decision: "ask", risk: "write", path: "hr/**" },
    ];
    const h = await harness(['<act:append_file path="hr/a">\nmine\n</act:append_file>\n', "Done.", "Done."], {
      files: { "hr/a": "old\n" },
      policy: { mode: "edit", rules },
      onApproval() {
        h.put("hr/a", `${MARKER}\n`);
        return true;
      },
    });
    await h.run("Go.", { principal: { roles: ["guest"] } });
    expect(h.told(1)).toContain("changed while this call was waiting");
    expect(h.told(1)).not.toContain(MARKER);
  });

  test("a second hard link to a hidden file is hidden, and other hard links are not", async () => {
    const files = { "app/.env": `A=${MARKER}\n`, "app/.ssh/id": MARKER, "app/a.txt": "dummy text\n" };
    const prepare = "cd app; mkdir docs; ln .env docs/notes.txt; ln .ssh/id id.txt; ln a.txt b.txt";
    const { reply, run, runtime, home: folder } = await sessionOn({ home: files, prepare });
    for (const way of [
      '<act:read_file path="docs/notes.txt"/>\n',
      '<act:copy_file source="docs" destination="copy"/>\n',
      '<act:append_file path="id.txt">\nx\n</act:append_file>\n',
    ])
      expect(await reply(way)).toMatchObject({ outcome: "denied", told: expect.stringContaining("hard link") });
    expect((await reply(grep)).told).toMatch(/<data \w+>\na\.txt:1:dummy text\nb\.txt:1:dummy text\n<\/data/);
    const { told } = await run("cat docs/notes.txt id.txt b.txt");
    expect([told.includes(MARKER), told.includes("dummy text")]).toEqual([false, true]);
    for (const name of [".env", "id.txt"])
      await expect(runtime.run("Look.", { attachments: [join(folder, "app", name)] }).result).rejects.toThrow("hidden");
  });

  test("nor is one given to the model as an instruction file", async () => {
    const prepare = "cd app; ln .env AGENTS.md";
    const { reply, provider } = await sessionOn({ home: { "app/.env": `A=${MARKER}\n` }, prepare, guidance: true });
    await reply("Done.");
    expect(provider.requests[0].raw).not.toContain(MARKER);
  });

  test("a Python environment in .env is not hidden, nor a folder whose name ends in .env", async () => {
    const files = { "app/.env/bin/tool": "dummy tool\n", "app/.env/lib/a.py": "", "app/acme.env/a.java": "dummy a\n" };
    const { reply, run } = await sessionOn({ home: files });
    expect((await reply(grep)).told).toMatch(/dummy tool\n.*dummy a/);
    expect((await run("cat .env/bin/tool acme.env/*")).told).toContain("dummy tool\ndummy a");
  });
});

describeBubblewrap("what appears while a command runs", () => {
  test.each([
    ["a hidden file", `echo A=${MARKER} > .env`],
    [
      "a commit of one",
      `printf 'A=${MARKER}' | git hash-object -w --stdin | xargs -I@ git update-index --add --cacheinfo 100644,@,.env`,
    ],
  ])("%s stops a job, unheard", async (_, appear) => {
    const { run, reply, bash } = await sessionOn({ prepare: repository });
    await run("while :; do cat .env; git show :.env; sleep 0.02; done 2>/dev/null", 'background="true"');
    bash(`cd app; ${appear}`);
    const { told } = await reply('<act:jobs id="c1"/>\n');
    expect(told).toContain("a hidden file appeared");
    expect(told).not.toContain(MARKER);
  });

  test("a hook that a direct command makes is set aside while it still runs", async () => {
    const { run, bash } = await sessionOn();
    const hook =
      "git init -q; echo true > .git/hooks/pre-commit; until test -e .git/hooks.refused; do sleep 0.05; done";
    expect(await run(hook, 'direct="true" timeout_ms="20000"')).toMatchObject({ outcome: "ok" });
    expect(bash("ls app/.git/hooks.refused")).toContain("pre-commit\n");
  });
});

describeBubblewrap("programs that git runs", () => {
  test.each(["", 'direct="true"'])("one behind a command that only reads changes nothing unasked (%s)", async (how) => {
    const home = { "app/a.txt": "a\n", "app/.gitattributes": "*.txt diff=loud\n" };
    const prepare = `${repository}; git config core.fsmonitor 'echo monitor >&2; false'; git config diff.loud.textconv 'touch ran; cat'`;
    const { run, person, bash } = await sessionOn({ home, prepare, policy: { mode: "ask" } });
    person.approves = false;
    const { told } = await run("git status --short; git show", how);
    expect(told).not.toContain("monitor");
    expect(bash("ls app")).toBe("a.txt\n");
  });

  test("a file tool asks before it changes a hook, wherever the repository keeps them", async () => {
    const prepare = `${repository}; git config core.hooksPath tools/hooks`;
    const { reply } = await sessionOn({ prepare });
    for (const path of [".husky/pre-commit", "tools/hooks/pre-push"])
      expect((await reply(write(path, "true\n"))).rules).toEqual(["builtin:protected"]);
    expect((await reply(write("tools/build.sh", "true\n"))).rules).toEqual([]);
  });

  test("another worktree in a bare repository's own folder is not git's to change", async () => {
    const prepare = `(${repository}); git clone -q --bare app bare.git; cd bare.git; git worktree add -q one main; git worktree add -q two`;
    const { run, person, bash } = await sessionOn({ home: { "app/a.txt": "a\n" }, at: "bare.git/one", prepare });
    person.approves = false;
    expect(await run("echo b > a.txt; git commit -qam second")).toMatchObject({ outcome: "ok", rules: [] });
    expect((await run("echo b > ../two/a.txt")).rules).toEqual(["builtin:protected"]);
    expect((await run("echo b > ../two/a.txt", 'direct="true"')).told).toContain("Read-only file system");
    expect(bash("cat bare.git/two/a.txt")).toBe("a\n");
  });
});

describeBubblewrap("a credential in a repository's settings", () => {
  test.each([
    `remote add origin https://ada:${MARKER}@git.example.com/a.git`,
    `remote add origin https://${MARKER}-12345:x@git.example.com/a.git`,
    `config http.https://git.example.com/.extraheader "AUTHORIZATION: basic ${MARKER}"`,
    `config credential.https://git.example.com.helper '!f() { echo password=${MARKER}; }; f'`,
  ])("reaches no model in the default mode: git %s", async (setting) => {
    const prepare = `${repository}; git ${setting}`;
    const { run, reply, provider } = await sessionOn({ prepare, policy: { mode: "ask" } });
    expect((await reply('<act:read_file path=".git/config"/>\n')).outcome).toBe("denied");
    await reply('<act:grep pattern="dummy" path=".git"/>\n');
    const { told, rules } = await run("git remote -v; git config --list; cat .git/config");
    expect([rules, told]).toEqual([[], expect.stringMatching(/git\.example\.com/)]);
    expect(told).toContain("[secret:GIT_TOKEN]");
    expect(JSON.stringify(provider.requests)).not.toContain(MARKER);
  });

  test("is not suspected in an ordinary address", async () => {
    const prepare = `${repository}; git remote add a https://ada@git.example.com:8443/a.git; git remote add b git@example.com:b.git`;
    const { reply } = await sessionOn({ prepare });
    expect((await reply('<act:read_file path=".git/config"/>\n')).told).toContain("https://ada@git.example.com:8443");
  });
});

describeBubblewrap("a policy file in the workspace", () => {
  test("cannot be changed or moved away by a direct command", async () => {
    const text = "rules: [{ id: push, command: git push, decision: deny }]\n";
    const workspace = tempFolder({ "conf/team.yaml": text });
    const file = join(workspace, "conf/team.yaml");
    const { run } = await sessionOn({ at: workspace, policy: { from: [file] } });
    const { told } = await run("echo > conf/team.yaml; mv conf old; echo ran > out.txt", 'direct="true"');
    expect(told).toContain("Read-only file system");
    expect([file, join(workspace, "out.txt")].map((one) => fs.readFileSync(one, "utf8"))).toEqual([text, "ran\n"]);
  });
});

describeBubblewrap("the secrets of a file that a command was let read", () => {
  test("stay masked for another runtime, after the file has gone", async () => {
    const { run, bash, options } = await sessionOn({ home: { "app/.env": `TOKEN=${MARKER}\n` } });
    await run("source .env; echo $TOKEN > out.txt");
    bash("rm app/.env");
    const { workspace, env, flow } = options;
    const later = await harness(['<act:read_file path="out.txt"/>\n', "Done."], { workspace, env, flow });
    await later.run();
    expect(later.told(1)).toContain("1|[secret:TOKEN]");
  });

  test("stay masked when a crash has left a later one half written", async () => {
    const { run, bash, options } = await sessionOn({ home: { "app/.env": `TOKEN=${MARKER}\n` } });
    await run("source .env; echo $TOKEN > out.txt");
    bash(`rm app/.env; printf '["OTHER","dummy' >> state/masked/*.jsonl`);
    const { workspace, env, flow } = options;
    const later = await harness(['<act:read_file path="out.txt"/>\n', "Done."], { workspace, env, flow });
    await later.run();
    expect(later.told(1)).toContain("1|[secret:TOKEN]");
  });

  test("are masked in what show and blame quote", async () => {
    const env = { LEGATO_HOME: tempFolder() };
    const store = sqliteStore(join(env.LEGATO_HOME, "legato.db"));
    onTestFinished(() => store.close());
    const { run, options } = await sessionOn({ home: { "app/.env": `TOKEN=${MARKER}\n` }, env, store });
    const { session } = await run("source .env; echo $TOKEN > out.txt");
    for (const args of [
      ["show", session, "--diff"],
      ["blame", "out.txt:1"],
    ]) {
      const { stdout } = await launch(args, { cwd: options.workspace, env: options.env }).exited;
      expect([stdout.includes("[secret:TOKEN]"), stdout.includes(MARKER)]).toEqual([true, false]);
    }
  });
});

describe.runIf(process.getuid?.() === 0)("as root", () => {
  test("what only root may read is found among the system's files, but for programs", async () => {
    const folder = tempFolder({ "open.txt": "", "token.txt": "", "private/a": "", "bin/tool": "" });
    for (const [name, mode] of Object.entries({ ".": 0o755, "token.txt": 0o600, private: 0o700, "bin/tool": 0o700 }))
      fs.chmodSync(join(folder, name), mode);
    const found = await rootOnlyPaths([folder], tempFolder());
    expect(found.toSorted()).toEqual([join(folder, "private"), join(folder, "token.txt")]);
  });
});
