import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { builtInPolicy } from "../../src/tools/mcp/sandbox.ts";
import { findSandboxRuntime } from "../../src/workspace/sandbox/sandbox-runtime.ts";
import { startConfined } from "../../src/workspace/sandbox/server/index.ts";
import { startInSandboxRuntime } from "../../src/workspace/sandbox/server/sandbox-runtime.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { confined, machine, use } from "./sandbox-support.ts";
import { installed, listed, listen, source } from "./support.ts";

const gitIn =
  (place) =>
  (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], place);

describeBubblewrap("a confined server", () => {
  test("the filesystem server works in its grant, and cannot read beyond it whatever its own arguments allow", async () => {
    const { home, env, cwd } = machine({ "project/docs/a.md": "granted", "project/b.md": "no", "diary.txt": "no" });
    const args = [installed("server-filesystem"), "/"];
    const tools = source({ servers: { fs: { command: "node", args, sandbox: { write: ["docs"] } } }, env, cwd });
    const { tools: found, problems } = await listed(tools);
    expect(problems).toEqual([]);
    const call = (name: string, input: object) =>
      use(
        found.find((tool) => tool.name === `mcp__fs__${name}`),
        input,
      ).catch((error) => error.message);

    expect(await call("read_text_file", { path: home.path("project/docs/a.md") })).toContain("granted");
    await call("write_file", { path: home.path("project/docs/new.md"), content: "made" });
    expect(home.read("project/docs/new.md")).toBe("made");
    for (const path of ["project/b.md", "diary.txt"])
      expect(await call("read_text_file", { path: home.path(path) })).toContain("ENOENT");
    expect(await call("write_file", { path: home.path("project/c.md"), content: "lost" })).toMatch(
      /EROFS.*\nThe MCP server fs is sandboxed, so what is outside its grant/,
    );
    expect(
      await call("edit_file", { path: home.path("project/docs/a.md"), edits: [{ oldText: "absent", newText: "" }] }),
    ).toMatch(/^Could not find(?!.*sandboxed)/s);
  });

  test("with no grant it has its own code and variables, a private home and /tmp, and nothing else", async () => {
    const place = machine({ "project/a.txt": "no", "diary.txt": "no", ".local/share/legato/legato.db": "no" });
    const env = { ...place.env, USER: "me", OTHER_TOKEN: "dummy-not-granted" };
    const { run, write } = await confined({ ...place, env }, {}, { env: { OWN_TOKEN: "dummy-granted-value" } });

    expect(await run('return [fs.readdirSync("."), fs.readdirSync(process.env.HOME)]')).toEqual([
      ["server.mjs"],
      ["project"],
    ]);
    const names = await run("return Object.keys(process.env).filter((name) => !/proxy/i.test(name))");
    expect(names.sort()).toEqual(["HOME", "NODE_OPTIONS", "OWN_TOKEN", "PATH", "PWD", "SHLVL", "TMPDIR", "_"]);
    const programs =
      'return fs.readdirSync("/proc").filter(Number).map((id) => fs.readFileSync("/proc/" + id + "/cmdline", "utf8"))';
    expect(await run(programs)).toEqual(["bash", "socat", "server.mjs"].map((name) => expect.stringContaining(name)));
    expect([await write("/tmp/scratch"), await write(place.home.path("notes")), await write("server.mjs")]).toEqual([
      "written",
      "written",
      "EROFS",
    ]);
    expect(fs.existsSync(place.home.path("notes"))).toBe(false);
  });

  test("in a granted folder, protected paths are read-only, and secrets, sockets and symlinks lead nowhere", async () => {
    const guarded = ["legato.yaml", "legato.lock", ".mcp.json", "vendor/a.txt"];
    const place = machine({
      ...Object.fromEntries(guarded.map((name) => [`project/${name}`, "{}"])),
      "project/.env": "TOKEN=dummy-hidden-value",
      "diary.txt": "no",
    });
    const git = gitIn(place);
    git("init", "-q");
    git("add", "-f", ".env");
    git("commit", "-qm", "first");
    fs.symlinkSync("../diary.txt", place.home.path("project/link"));
    const service = createServer().listen(place.home.path("project/s.sock"));
    onTestFinished(() => void service.close());
    const { run, read, write } = await confined(place, { write: ["."], read: ["vendor"] });

    expect(await write("new.txt")).toBe("written");
    for (const path of [...guarded, ".git/hooks/pre-commit", ".git/config"])
      expect(await write(path), path).toBe("EROFS");
    expect(await run('fs.renameSync(".git", "moved")')).toBe("EBUSY");
    expect(await read(".env")).toMatch(/^# Hidden/);
    const shown = await run(
      'return String(require("child_process").spawnSync("git", ["cat-file", "-p", "HEAD:.env"]).stdout)',
    );
    expect(shown).toMatch(/hidden/i);
    expect(shown).not.toContain("dummy-hidden-value");
    expect(await read("link")).toBe("ENOENT");
    expect(await run('await require("events").once(require("net").connect("s.sock"), "connect")')).toMatch(/^E/);
  });

  test("a secret or a protected file that is saved while it runs is covered before the next call", async () => {
    const place = machine({ "project/legato.yaml": "{}" });
    const { read, write } = await confined(place, { write: ["."] });
    fs.writeFileSync(place.home.path("project/.env"), "TOKEN=dummy-hidden-value");
    expect(await read(".env")).toMatch(/^# Hidden/);

    fs.writeFileSync(place.home.path("draft"), "mode: ask");
    fs.renameSync(place.home.path("draft"), place.home.path("project/legato.yaml"));
    expect(await write("legato.yaml")).toBe("EROFS");
  });

  test("it cannot plant a hook in a hooks folder that is missing, even one that is named while it runs", async () => {
    const place = machine();
    const git = gitIn(place);
    git("init", "-q");
    git("config", "core.hooksPath", "tools/hooks");
    const { run } = await confined(place, { write: ["."] });
    const plant = (folder: string) =>
      run(`fs.mkdirSync("${folder}", { recursive: true }); fs.writeFileSync("${folder}/pre-commit", "")`);
    expect(await plant("tools/hooks")).toBe("EROFS");
    expect(await run('fs.renameSync("tools", "moved")')).toBe("EBUSY");

    git("config", "core.hooksPath", ".githooks");
    expect(await plant(".githooks")).toBe("EROFS");
  });

  test("a linked worktree's hooks and another agent's settings are read-only", async () => {
    const place = machine({ "project/.husky/pre-commit": "", "project/.claude/settings.json": "{}" });
    const git = gitIn(place);
    git("init", "-q");
    git("add", "-f", ".");
    git("commit", "-qm", "first");
    git("worktree", "add", "-q", "../linked");
    git("config", "core.hooksPath", ".husky/_");
    const { write } = await confined({ ...place, cwd: place.home.path("linked") }, { write: ["."] });
    expect([await write(".husky/pre-commit"), await write(".claude/settings.json")]).toEqual(["EROFS", "EROFS"]);
  });

  test.each([
    ["git config include.path ../team.gitconfig", "could create", "team.gitconfig"],
    ["ln -s ../../check.sh .git/hooks/pre-commit", "could create", "check.sh"],
    ["mkdir real && ln -s real hooks && git config core.hooksPath hooks", "could replace the symlink", "hooks"],
    ["echo {} > team.yaml && ln -s team.yaml legato.yaml", "could replace the symlink", "legato.yaml"],
  ])("it does not start if it could supply what git or policy reads: %s", async (setUp, cause, path) => {
    const place = machine({ "project/out/a": "" });
    execFileSync("sh", ["-c", `git init -q && mkdir -p .git/hooks && ${setUp}`], place);
    const { problems } = await confined(place, { write: ["."] });
    expect(problems).toEqual([expect.stringContaining(`${cause} ${place.cwd}/${path},`)]);
    expect((await confined(place, { read: ["."], write: ["out"] })).problems).toEqual([]);
  });

  test("a socket that appears while it runs is covered before the next call", async () => {
    const place = machine();
    const { run } = await confined(place, { read: ["."] });
    const service = createServer((socket) => socket.destroy()).listen(place.home.path("project/s.sock"));
    onTestFinished(() => void service.close());
    await once(service, "listening");
    const connect = 'await require("events").once(require("net").connect("s.sock"), "connect"); return "connected"';
    expect(await run(connect)).toMatch(/^E/);
  });

  test("a folder in the state can be read, and the rest of the state stays hidden under a wider grant", async () => {
    const place = machine({
      ".local/share/legato/servers/a/code.txt": "code",
      ".local/share/legato/legato.db": "no",
      ".local/x": "x",
    });
    for (const wider of [[], ["~/.local"]]) {
      const { read, write } = await confined(place, { read: [`${place.state}/servers/a`, ...wider] });
      expect(await read(`${place.state}/servers/a/code.txt`)).toBe("code");
      expect(await write(`${place.state}/servers/a/code.txt`)).toBe("EROFS");
      expect(await read(`${place.state}/legato.db`)).toBe("ENOENT");
    }
  });

  test("fetch and http reach a granted host, and the user is told of one that was refused", async () => {
    const strays = [];
    const granted = new URL((await listen((_request, response) => response.end("hello"))).url);
    const other = new URL((await listen((request, response) => response.end(String(strays.push(request.url))))).url);
    const { run, tools } = await confined(machine(), { hosts: [granted.host] });

    expect(await run(`return (await fetch("${granted}")).text()`)).toBe("hello");
    const get = `const [answer] = await require("events").once(require("http").get("${granted}"), "response");`;
    expect(await run(`${get} return String(await answer.toArray())`)).toBe("hello");
    await run(`await fetch("${other}")`);
    expect(await run(`await require("events").once(require("net").connect(${granted.port}), "connect")`)).toBe(
      "ECONNREFUSED",
    );
    expect(strays).toEqual([]);
    expect((await listed(tools)).problems).toEqual([
      `MCP server s was refused the host ${other.host}. If it should reach it, add it to hosts in the server's sandbox.`,
    ]);
  });

  test("a package runner keeps its downloads from one start to the next, but not under another grant", async () => {
    const place = machine({ "tools/uvx": `#!/bin/sh\nexec "${process.execPath}" server.mjs` });
    fs.chmodSync(place.home.path("tools/uvx"), 0o755);
    const count =
      'const file = process.env.XDG_CACHE_HOME + "/starts"; fs.appendFileSync(file, "x"); return fs.statSync(file).size';
    const counts = [];
    for (const read of [["."], ["."], ["server.mjs"]])
      counts.push(await (await confined(place, { read }, { command: "../tools/uvx" })).run(count));
    expect(counts).toEqual([1, 2, 1]);
  });

  test("sandbox-runtime, the backend for macOS, holds it to the same grant", async () => {
    const { home, env, cwd } = machine({
      "project/docs/a.md": "granted",
      "project/docs/.env": "A=dummy-hidden-value",
      "project/b.md": "no",
    });
    const script = `const fs = require("fs");
      const read = (path) => { try { return fs.readFileSync(path, "utf8"); } catch { return ""; } };
      fs.writeFileSync(process.argv[1] + "/new.md", process.env.OWN);
      console.log(JSON.stringify(["a.md", ".env", "../b.md"].map((name) => read(process.argv[1] + "/" + name))));`;
    const request = {
      command: process.execPath,
      args: ["-e", script, home.path("project/docs")],
      env: { OWN: "made" },
    };
    const surroundings = { cwd, base: cwd, hostEnv: env, policy: builtInPolicy(cwd), onRefused() {}, onStopped() {} };
    const server = await startConfined({ ...request, ...surroundings, grant: { write: ["docs"] } }, (...launch) =>
      startInSandboxRuntime(findSandboxRuntime(), ...launch),
    );
    onTestFinished(server.stop);
    const [output, errors] = await Promise.all([server.leader.stdout.toArray(), server.leader.stderr.toArray()]);
    expect(String(output).trim(), String(errors)).toBe('["granted","",""]');
    expect(home.read("project/docs/new.md")).toBe("made");
  });
});
