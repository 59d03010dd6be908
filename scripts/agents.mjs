// Puts the real Codex, Gemini CLI and Claude Code under Legato's hooks. The model is scripted. Linux only.
import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startScriptedProvider } from "../dist/testing.js";
import { HOSTS } from "./agents/hosts.mjs";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
// Codex will not keep its state in the temporary folder.
const CACHE = join(homedir(), ".cache", "legato", "agents");
const [ISOLATED, ...named] =
  process.argv[2] === "--isolated" ? process.argv.slice(2) : [undefined, ...process.argv.slice(2)];
const chosen = named.length > 0 ? named : Object.keys(HOSTS);
const RULES = [
  { id: "no-touch", command: "touch forbidden", decision: "deny", reason: "That file is not yours." },
  { id: "ask-first", command: "touch asked", decision: "ask" },
];

function run(program, args, options) {
  return new Promise((resolve) => {
    const child = execFile(program, args, { timeout: 120_000, ...options }, (error, stdout, stderr) =>
      resolve({ failed: Boolean(error), stdout, stderr }),
    );
    child.stdin.end();
  });
}

/** A new home and project, in which the agent's model makes these calls, one in each response. */
async function session(agent, flags, calls, check) {
  const top = mkdtempSync(join(CACHE, "run-"));
  const [home, project, host] = [join(top, "home"), join(top, "project"), HOSTS[agent]];
  const script = calls(host, project).flat();
  const replies = ({ tools }) => (tools.length > 0 && script.length > 0 ? [script.shift()] : "Done.");
  const provider = await startScriptedProvider({ replies });
  const put = (path, text) => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  };
  mkdirSync(home);
  for (const [name, text] of Object.entries(host.files(provider.url))) put(join(home, name), text);
  put(join(project, "legato.yaml"), JSON.stringify({ rules: RULES }));
  put(join(project, "a.txt"), "one\n");
  const options = { cwd: project, env: { PATH: process.env.PATH, HOME: home, ...host.env(provider.url) } };
  const legato = (...args) => run(process.execPath, [CLI, ...args], options);
  try {
    assert.equal((await legato("hook", "install", agent, ...flags)).failed, false);
    await check({
      ...{ legato, home, put },
      start: () => run(host.program(join(CACHE, "node_modules")), host.args(flags.includes("--confine")), options),
      has: (name) => existsSync(join(project, name)),
      read: () => readFileSync(join(project, "a.txt"), "utf8"),
      told: () => provider.requests.at(-1).raw,
      id: async () => JSON.parse((await legato("sessions", "--json")).stdout)[0].session,
    });
  } finally {
    await provider.close();
    rmSync(top, { recursive: true, force: true });
  }
}

const CHECKS = {
  "is denied a command by our rule, and has an edit blamed and rolled back": (agent) =>
    session(
      agent,
      [],
      (host, project) => [host.command("touch forbidden"), host.edit(join(project, "a.txt"), "one", "two")],
      async ({ start, has, read, told, legato, id }) => {
        await start();
        assert.deepEqual([has("forbidden"), read()], [false, "two\n"]);
        assert.match(told(), /That file is not yours/);
        assert.match((await legato("blame", "a.txt:1")).stdout, new RegExp(`from ${agent}`));
        assert.equal((await legato("rollback", await id())).failed, false);
        assert.equal(read(), "one\n");
      },
    ),
  "does not run a call that asks while nobody answers": (agent) =>
    session(
      agent,
      ["--wait", "2"],
      (host) => [host.command("touch asked"), host.command("touch other")],
      async ({ start, has }) => {
        await start();
        assert.deepEqual([has("asked"), has("other")], [false, true]);
      },
    ),
  "waits in the hook for an answer from the inbox": (agent) =>
    session(
      agent,
      ["--approvals", "park"],
      (host) => [host.command("touch asked")],
      async ({ start, has, legato, id }) => {
        const running = start();
        for (let tries = 0; !(await legato("approvals", "--json")).stdout.includes("ask-first"); await sleep(500))
          assert.ok(++tries < 60, "No question came.");
        assert.equal(has("asked"), false);
        await legato("approve", await id(), "c1");
        await running;
        assert.equal(has("asked"), true);
      },
    ),
  "runs nothing if the hook is killed": (agent) =>
    session(
      agent,
      [],
      (host) => [host.command("touch other")],
      async ({ start, has, told, home, put }) => {
        const file = [".codex/hooks.json", ".gemini/settings.json", ".claude/settings.json"]
          .map((name) => join(home, name))
          .find(existsSync);
        put(join(home, "cli.js"), 'process.kill(process.pid, "SIGKILL");');
        put(file, readFileSync(file, "utf8").replaceAll(CLI, join(home, "cli.js")));
        await start();
        assert.equal(has("other"), false);
        assert.match(told(), /Legato could not check this call/);
      },
    ),
  "has a command confined, and rolled back": (agent) =>
    session(
      agent,
      ["--confine"],
      (host) => [host.command("sed -i 's/one/two/' a.txt")],
      async ({ start, read, legato, id }) => {
        await start();
        assert.equal(read(), "two\n");
        await legato("rollback", await id());
        assert.equal(read(), "one\n");
      },
    ),
};

if (!ISOLATED) {
  const unknown = chosen.find((agent) => !HOSTS[agent]);
  assert.ok(!unknown, `There is no agent ${unknown}. Name some of ${Object.keys(HOSTS).join(", ")}.`);
  mkdirSync(CACHE, { recursive: true });
  const packages = chosen.map((agent) => HOSTS[agent].package);
  assert.equal(
    spawnSync("npm", ["install", "--prefix", CACHE, "--ignore-scripts", ...packages], { stdio: "inherit" }).status,
    0,
  );
  // A network namespace of their own leaves the agents nothing but loopback to reach.
  const unshare = [...(process.getuid() === 0 ? [] : ["--map-root-user"]), "--net"];
  const inside = [
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
    process.execPath,
    process.argv[1],
    "--isolated",
    ...chosen,
  ];
  process.exit(spawnSync("unshare", [...unshare, ...inside], { stdio: "inherit" }).status ?? 1);
}
for (const agent of chosen) {
  for (const [name, check] of Object.entries(CHECKS)) {
    const failure = await check(agent).catch((error) => error);
    console.log(
      `${failure ? "FAILED" : "ok"}: ${HOSTS[agent].package} ${name}${failure ? `\n${failure.message.slice(0, 1000)}` : ""}`,
    );
    if (failure) process.exitCode = 1;
  }
}
