import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "tsdown";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Link } from "../../src/tools/mcp/link.ts";
import { smallText } from "../../src/workspace/sandbox/host-paths.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { temporaryFolder } from "../support/harness.ts";
import { machine } from "./sandbox-support.ts";
import { cleanEnv, httpServer, listed, listen, patiently, plainServer, source, tool, withServers } from "./support.ts";

const isAlive = (pid: string) => /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid]).stdout.toString());

/** A wrapper whose child ignores both SIGTERM and the end of its input. It notes any earlier child that still runs. */
function wrapped(then: string, ...args: string[]) {
  const folder = temporaryFolder({ pids: "", overlaps: "" });
  const script = `
    for pid in $(cat pids); do ps -o stat= -p $pid | grep -v Z >> overlaps; done
    (trap '' TERM; exec sleep 120 >/dev/null 2>&1) &
    echo $! >> pids
    ${then}`;
  const pids = () => folder.read("pids").split("\n").filter(Boolean);
  return {
    config: { command: "sh", args: ["-c", script, ...args], cwd: folder.root },
    pids,
    living: () => pids().filter(isAlive),
    overlaps: () => folder.read("overlaps"),
  };
}

test("a server that never finishes its handshake blocks nothing, never runs twice, and is not left", async () => {
  const server = wrapped("wait");
  const h = await withServers({ servers: { s: server.config }, startTimeoutMs: 50 }, ["Done."]);
  expect((await h.run()).shown).toBe("Done.");
  await expect.poll(server.living, patiently).toHaveLength(1);
  await h.runtime.close();
  await expect.poll(server.living, patiently).toEqual([]);

  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const changed = source({ servers: { s: { ...server.config, env: { CHANGED: "1" } } }, idleTimeoutMs: 100 });
  const problems = [];
  while (server.pids().length < 7) {
    problems.push(...(await listed(changed)).problems);
    vi.setSystemTime(Date.now() + 2000);
    await sleep(20);
  }
  await changed.close();
  expect(problems).toEqual(["MCP server s is unavailable: it was silent for 0.1 s."]);
  expect(server.overlaps()).toBe("");
  await expect.poll(server.living, patiently).toEqual([]);
});

test("retries back off, and after five the server rests for ten minutes", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const seconds = [];
  const { url } = await listen((_request, response) => {
    seconds.push(Date.now() / 1000);
    response.writeHead(401).end();
  });
  const link = new Link(
    "s",
    { url },
    { env: { LEGATO_HOME: temporaryFolder().root }, startTimeoutMs: 40_000, idleTimeoutMs: 40_000, report() {} },
  );
  for (let second = 0; second < 700; second++) {
    vi.setSystemTime(second * 1000);
    await link.refresh(new AbortController().signal);
    await link.work;
  }
  expect(seconds).toEqual([0, 1, 3, 7, 15, 31, 631]);
});

describe("in a program of its own", () => {
  const cache = join(import.meta.dirname, "../../node_modules/.cache");
  let outDir: string;
  beforeAll(async () => {
    mkdirSync(cache, { recursive: true });
    outDir = mkdtempSync(join(cache, "mcp-"));
    const entry = join(import.meta.dirname, "../../src/tools/mcp/index.ts");
    await build({ config: false, entry, outDir, dts: false, fixedExtension: true, logLevel: "error" });
  });
  afterAll(() => rmSync(outDir, { recursive: true, force: true }));

  test.each(["close", "forget", "exit", "stay"])("it ends, and no server outlives it (%s)", async (ending) => {
    const { command, args } = plainServer({ tools: [tool("a")] });
    const server = wrapped('echo noise >&2; "$0" "$@"', command, ...args);
    const overHttp = ending === "close" && {
      older: (await httpServer("older")).config,
      newer: (await httpServer("newer")).config,
    };
    const servers = JSON.stringify({ s: server.config, ...overHttp });
    const program = [join(import.meta.dirname, "host.mjs"), join(outDir, "index.mjs"), servers, ending];
    const host = spawn(process.execPath, program, { env: cleanEnv });
    onTestFinished(() => void host.kill("SIGKILL"));
    const [ended, stderr] = [once(host, "exit"), host.stderr.toArray()];
    expect(Number((await once(host.stdout, "data"))[0])).toBeGreaterThan(0);
    if (ending === "stay") {
      expect(server.living()).toHaveLength(1);
      host.kill("SIGKILL");
    }
    expect(await ended).toEqual(ending === "stay" ? [null, "SIGKILL"] : [0, null]);
    expect((await stderr).join("")).toBe("");
    expect(server.pids()).toHaveLength(1);
    await expect.poll(server.living, patiently).toEqual([]);
  });

  describeBubblewrap("with a confined server", () => {
    test.each(["forget", "stay"])("it ends, and not even a daemon of the server's outlives it (%s)", async (ending) => {
      const { cwd, env } = machine();
      const mark = randomUUID();
      const script = `setsid sh -c 'while :; do sleep 1; done' ${mark} & exec "$0" server.mjs`;
      const servers = JSON.stringify({
        s: { command: "sh", args: ["-c", script, process.execPath], sandbox: { read: ["."] } },
      });
      const program = [join(import.meta.dirname, "host.mjs"), join(outDir, "index.mjs"), servers, ending];
      const host = spawn(process.execPath, program, { cwd, env });
      onTestFinished(() => void host.kill("SIGKILL"));
      const ended = once(host, "exit");
      const commandLineOf = (id: string) => smallText(`/proc/${id}/cmdline`);
      const living = () => readdirSync("/proc").filter((id) => commandLineOf(id).includes(mark));
      expect(Number((await once(host.stdout, "data"))[0])).toBe(1);
      if (ending === "stay") {
        await expect.poll(() => living().some((id) => commandLineOf(id).endsWith(`\0${mark}\0`)), patiently).toBe(true);
        host.kill("SIGKILL");
      }
      expect(await ended).toEqual(ending === "stay" ? [null, "SIGKILL"] : [0, null]);
      await expect.poll(living, patiently).toEqual([]);
    });
  });
});
