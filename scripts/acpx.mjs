// Drives the built `legato acp` with acpx, a real headless ACP client. The model is scripted. acpx needs Node 22 or later.
// Give the folder of an installed acpx, or else it is installed into the cache.
import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startScriptedProvider } from "../dist/testing.js";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const PACKAGE = "acpx@0.19.1";
const write = (path) => `<act:write_file path="${path}">\nhello\n</act:write_file>\n`;

function installAcpx() {
  const cache = join(homedir(), ".cache", "legato", "acpx");
  mkdirSync(cache, { recursive: true });
  const { status } = spawnSync("npm", ["install", "--prefix", cache, "--ignore-scripts", PACKAGE], {
    stdio: "inherit",
  });
  assert.equal(status, 0);
  return join(cache, "node_modules", "acpx");
}

async function until(condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); await sleep(50))
    assert.ok(Date.now() < deadline, `Gave up waiting for ${condition}`);
}

/** A new home and project, with acpx set up to start Legato on a model that gives these replies. */
async function inProject(replies, check) {
  const top = mkdtempSync(join(tmpdir(), "legato-acpx-"));
  const [home, project] = [join(top, "home"), join(top, "project")];
  for (const folder of [home, project]) mkdirSync(folder);
  const provider = await startScriptedProvider({ replies });
  const words = [process.execPath, CLI, "acp", "-m", "compatible/scripted", "--base-url", provider.url];
  const agent = words.map((word) => JSON.stringify(word)).join(" ");
  const env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, LEGATO_HOME: join(home, "legato") };
  const node = (...args) =>
    new Promise((done) => {
      const child = execFile(process.execPath, args, { cwd: project, env, timeout: 60_000 }, (error, stdout, stderr) =>
        done({ failed: Boolean(error), stdout, all: stdout + stderr }),
      );
      child.stdin.end();
    });
  const acpx = (...args) => node(ACPX, "--agent", agent, "--format", "json", "--ttl", "5", ...args);
  const file = (name) => (existsSync(join(project, name)) ? readFileSync(join(project, name), "utf8") : undefined);
  try {
    await check({ acpx, file, provider, legato: (...args) => node(CLI, ...args) });
  } finally {
    // This ends the process that acpx keeps for a session, and the agent with it.
    await acpx("sessions", "close");
    await provider.close();
    rmSync(top, { recursive: true, force: true });
  }
}

const CHECKS = {
  "approves a write, and is shown its diff": () =>
    inProject([`${write("a.txt")}Saved.`], async ({ acpx, file }) => {
      const { failed, all } = await acpx("--approve-all", "exec", "Write a.txt.");
      assert.equal(failed, false, all);
      assert.match(all, /"session\/request_permission".*"type":"diff"/);
      assert.match(all, /"stopReason":"end_turn"/);
      assert.equal(file("a.txt"), "hello\n");
    }),
  "refuses a write": () =>
    inProject([write("a.txt"), "Left alone."], async ({ acpx, file, provider }) => {
      const { all } = await acpx("--deny-all", "exec", "Write a.txt.");
      assert.match(all, /"status":"failed"/);
      assert.match(provider.requests[1].text, /denied/);
      assert.equal(file("a.txt"), undefined);
    }),
  "approves a write, cancels the rest, and goes on in the same session": () =>
    inProject(
      [[`${write("a.txt")}<act:write_file path="b.txt">\nhalf`, { until: () => false }], "Still here."],
      async ({ acpx, file, provider, legato }) => {
        await acpx("sessions", "new");
        const turn = acpx("--approve-all", "prompt", "Write both files.");
        await until(() => file("a.txt"));
        await acpx("cancel");
        assert.match((await turn).all, /"stopReason":"cancelled"/);
        assert.equal(file("b.txt"), undefined);
        assert.match((await legato("sessions", "--json")).stdout, /"status":"cancelled"/);
        assert.match((await acpx("prompt", "Are you there?")).all, /Still here\./);
        assert.match(provider.requests[1].raw, /Write both files\./);
      },
    ),
  "accepts a plan, and has it carried out": () =>
    inProject(["1. Write a.txt.", `${write("a.txt")}Saved.`], async ({ acpx, file }) => {
      await acpx("sessions", "new");
      await acpx("set-mode", "plan");
      const { all } = await acpx("--approve-all", "prompt", "Plan a.txt.");
      assert.match(all, /"kind":"switch_mode".*"current_mode_update"/s);
      assert.equal(file("a.txt"), "hello\n");
    }),
};

assert.ok(Number.parseInt(process.versions.node, 10) >= 22, "acpx needs Node 22 or later.");
const folder = resolve(process.argv[2] ?? installAcpx());
const { version, bin } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
const ACPX = join(folder, bin.acpx);
for (const [name, check] of Object.entries(CHECKS)) {
  const failure = await check().catch((error) => error);
  console.log(
    `${failure ? "FAILED" : "ok"}: acpx ${version} ${name}${failure ? `\n${failure.message.slice(0, 3000)}` : ""}`,
  );
  if (failure) process.exitCode = 1;
}
