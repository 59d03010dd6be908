import fs from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { createRuntime } from "../../src/index.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { finished, scripted } from "../support/harness.ts";
import { contentsOf, tempFolder } from "../workspace/folders.ts";
import { sessionOn } from "./session.ts";
import { MARKER, systemPath } from "./shell.ts";

const branches = `cd app; git init -qb main; echo {} > .mcp.json; echo a > a.txt; git add -A; git commit -qm first
  git checkout -qb next; echo '{ "a": 1 }' > .mcp.json; echo b > a.txt; git commit -qam second; git checkout -q main`;

describeBubblewrap("where the sandbox must differ", () => {
  test("a path that commands cannot see is blamed on Legato, and a person can let one command read it", async () => {
    const { run, home } = await sessionOn({ home: { "data/table.csv": "a,b\n", "data/.env": `A=${MARKER}` } });
    const path = join(home, "data/table.csv");
    expect((await run("cat ~/data/table.csv")).told).toContain(
      `Legato's sandbox does not show ${path}. To ask the user for access, run it again with read="${path}"`,
    );
    expect((await run("cat ~/data/absent.csv")).told).not.toContain("Legato's sandbox");

    const { told, asked } = await run("cat ../data/table.csv ../data/.env; touch ../data/x", 'read="../data"');
    expect(asked).toMatchObject([{ rule: "builtin:read", reason: expect.stringContaining(join(home, "data")) }]);
    expect(told).toMatch(/a,b\n[\s\S]*Read-only file system/);
    expect(told).not.toContain(MARKER);
    expect((await run("cat ~/data/table.csv")).told).not.toContain("a,b");
  });

  test("the approver sees where a link leads, and nobody can open Legato's state or the machine's services", async () => {
    const home = { "private/notes": "mine", "state/credentials.json": MARKER };
    const { run, home: folder } = await sessionOn({ home, prepare: "ln -s ../private app/docs" });
    expect((await run("ls docs/", 'read="docs"')).asked[0].reason).toContain(join(folder, "private"));
    for (const read of ["~", "~/state", "~/state/credentials.json"])
      expect((await run("base64 ~/state/cred* ~/private/notes", `read="${read}"`)).told).not.toContain(btoa(MARKER));
    for (const read of ["/", "/proc/1", "/run"]) expect((await run("true", `read="${read}"`)).outcome).toBe("invalid");
  });

  test("a folder that a person lets a command read keeps its hidden files and its sockets", async () => {
    const home = {
      "other/legato.yaml": "files: { hide: hr }\n",
      "other/hr/pay.csv": MARKER,
      "other/deep/.env": MARKER,
      "other/notes": "plain",
    };
    const { run, home: folder } = await sessionOn({ home });
    const server = createServer((client) => client.end(MARKER)).listen(join(folder, "other/service"));
    onTestFinished(() => void server.close());
    const { told } = await run("cd ../other; cat notes deep/.e* hr/*; socat -u UNIX:service -", 'read="../other"');
    expect([told.includes("plain"), told.includes(MARKER)]).toEqual([true, false]);
    expect((await run("cat ../other/hr/*", 'read="../other/hr/pay.csv"')).told).not.toContain(MARKER);
  });

  test.each([
    ["an old", branches, ""],
    ["a new", "", "git init -q; "],
  ])(
    "in %s repository, what a person approves while a job runs is still there when it ends",
    async (_, prepare, init) => {
      const { run, reply, bash } = await sessionOn({ prepare });
      await run("sleep 600", 'background="true"');
      await run(`${init}mkdir -p .husky/_; echo true > .husky/pre-commit; git config core.hooksPath .husky/_`);
      bash("echo 'mode: ask' > app/legato.yaml");
      await reply('<act:jobs id="c1" stop="true"/>\n');
      expect(bash("cd app; find . -name '*.refused'; git config core.hooksPath")).toBe(".husky/_\n");
    },
  );

  test("a job cannot change git's settings, even after git has replaced that file, and hears why", async () => {
    const { run, reply } = await sessionOn({ prepare: branches });
    await run("until [ -e go ]; do sleep 0.02; done; echo '[core]pager=x' >> .git/config", 'background="true"');
    await run("git config user.name Other");
    await run("touch go");
    const state = async () => (await reply("<act:jobs/>\n")).told;
    await expect.poll(state, { timeout: 20_000 }).toContain("Exit code 1");
    expect((await reply('<act:jobs id="c1"/>\n')).told).toMatch(/Read-only[\s\S]*a job cannot change .git/);
  });

  test("the hooks that the user runs in every repository run here too", async () => {
    const prepare = `${branches}; chmod +x ~/hooks/*; git config --global core.hooksPath '~/hooks'`;
    const { run } = await sessionOn({ home: { "hooks/pre-commit": "#!/bin/sh\necho refused; exit 1\n" }, prepare });
    expect((await run("git commit --allow-empty -m x")).told).toMatch(/exit code 1[\s\S]*refused/);
  });

  test("a write that went to a private folder is not passed off as the user's", async () => {
    const { run, home } = await sessionOn();
    expect((await run("mkdir ../sibling; echo x > /tmp/scratch")).told).toContain(
      `In Legato's sandbox ${home}/sibling is private`,
    );
    expect(fs.existsSync(join(home, "sibling"))).toBe(false);
  });

  test("a protected change waits for a person, lands whole or not at all, and can be rolled back", async () => {
    const { run, bash, person, runtime } = await sessionOn({ prepare: branches });
    const state = () => bash("cd app; git branch --show-current; cat a.txt .mcp.json");
    person.approves = false;
    expect((await run("git checkout -q next")).outcome).toBe("denied");
    expect(state()).toBe("main\na\n{}\n");

    person.approves = true;
    const { asked, session } = await run("git checkout -q next");
    expect(asked).toMatchObject([{ rule: "builtin:protected", scope: undefined }]);
    expect([asked[0].reason, asked[0].preview]).toEqual([
      expect.stringContaining(".mcp.json"),
      expect.stringContaining('+{ "a": 1 }'),
    ]);
    expect(state()).toBe('next\nb\n{ "a": 1 }\n');
    await runtime.rollback(session);
    expect(bash("cat app/.mcp.json")).toBe("{}\n");
  });

  test("no allow rule lifts that question, and it outlasts the process", async () => {
    const policy = { mode: "auto", approvals: "park", rules: [{ id: "all", decision: "allow", path: "**" }] };
    const { run, bash, options } = await sessionOn({ prepare: branches, policy });
    const { status, session } = await run(
      "mkdir .husky; echo true > .husky/pre-commit; git config core.hooksPath .husky",
    );
    expect([status, bash("ls -A app")]).toEqual(["needs-approval", ".git\n.mcp.json\na.txt\n"]);

    const later = createRuntime({ ...options, model: (await scripted({ replies: ["Done."] })).model() });
    onTestFinished(() => later.close());
    expect(await later.approvals.list()).toMatchObject([
      { rule: "builtin:protected", reason: expect.stringContaining(".git/config") },
    ]);
    await later.approvals.approve(session, "c1");
    expect((await finished(later.resume(session))).outcomes).toEqual(["ok"]);
    expect(bash("cd app; git config core.hooksPath")).toBe(".husky\n");
  });

  test("one command runs unconfined after a yes, which no rule or grant can stand in for", async () => {
    const policy = { rules: [{ id: "all", decision: "allow", tool: "run_command" }] };
    const { run, home, person } = await sessionOn({ policy, env: { DUMMY_API_KEY: MARKER } });
    const { asked, told } = await run('echo "[$DUMMY_API_KEY]" | tee ~/made', 'unconfined="true"');
    expect(asked).toMatchObject([{ rule: "builtin:unconfined", scope: undefined }]);
    expect([told, fs.readFileSync(join(home, "made"), "utf8")]).toEqual([
      expect.stringContaining("rollback will not cover"),
      "[]\n",
    ]);
    person.approves = false;
    expect((await run("rm ~/made", 'unconfined="true"')).outcome).toBe("denied");
    await run("rm ~/made");
    expect(fs.existsSync(join(home, "made"))).toBe(true);
  });

  test("the manual's rules refuse those requests unasked", async () => {
    const page = fs.readFileSync(join(import.meta.dirname, "../../docs/sandbox.md"), "utf8");
    const { run } = await sessionOn({ prepare: branches, policy: parse(/```yaml\n([^`]*)/.exec(page)[1]) });
    for (const [command, attributes] of [
      ["ls", 'unconfined="true"'],
      ["ls", 'read="~"'],
      ["git checkout next"],
      ["git config core.pager x"],
    ])
      expect(await run(command, attributes), command).toMatchObject({ outcome: "denied", rules: [] });
    expect((await run("git commit --allow-empty -m x")).outcome).toBe("ok");
  });

  test("read-only mode forbids that, and so can an organisation", async () => {
    const { run } = await sessionOn({ policy: { mode: "read-only" } });
    expect(await run("ls", 'unconfined="true"')).toMatchObject({ outcome: "denied", rules: [] });

    const file = join(tempFolder({ "org.yaml": "sandbox: auto\nmode: auto\n" }), "org.yaml");
    const cli = await cliHarness(['<act:run_command unconfined="true">\nls\n</act:run_command>\n', "Done."]);
    await cli.legato(["run", ...cli.model, "--flow", "text", "--mode", "auto", "Go."], {
      env: { LEGATO_ORG_POLICY: file },
    });
    expect(cli.provider.requests[1].text).toContain("the organisation lets no command run outside the sandbox");
  });

  test("on a server, commands get nothing of the machine, and no approver can change that", async () => {
    const home = tempFolder({
      "all/package.json": '{ "workspaces": ["*"] }',
      "all/other/notes": MARKER,
      "all/app/": "",
      ".cargo/registry/private": MARKER,
    });
    const before = contentsOf(join(home, "all"));
    const commands = ['unconfined="true"', 'read="../other"', ""].map(
      (attributes) =>
        `<act:run_command ${attributes}>\ncat ../other/notes ~/.cargo/registry/private\n</act:run_command>\n`,
    );
    const provider = await scripted({ replies: [...commands, "Done."] });
    const env = { PATH: systemPath, HOME: home, LEGATO_HOME: join(home, "state") };
    const options = { model: provider.model(), workspace: join(home, "all/app"), env, onApproval: () => true };
    const runtime = wireRuntime({ ...options, flow: "text", policy: { mode: "auto" } }, { mustConfine: true });
    onTestFinished(() => runtime.close());
    expect((await finished(runtime.run("Go."))).outcomes).toEqual(["denied", "denied", "ok"]);
    expect(provider.requests.at(-1).text).not.toMatch(/dummy-secret|does not show/);
    expect(contentsOf(join(home, "all"))).toEqual(before);
  });

  test("a user who signs commits hears that this one is unsigned", async () => {
    const { run } = await sessionOn({ prepare: `${branches}; git config --global commit.gpgsign true` });
    expect((await run("git commit -q --allow-empty -m x")).told).toMatch(/: ok\n[\s\S]*unsigned/);
  });
});
