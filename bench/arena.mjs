// Runs one contestant at a time, each in a process, home and workspace of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { here } from "./contestants.mjs";
import { checkFiles, PROFILE, startScriptedProvider } from "./legato.mjs";

/** Only there to end a contestant that hangs. */
const TIME_LIMIT_MS = 60_000;

const GUARD = ["--require", here("agents/loopback-only.cjs")];
const QUIET = {
  DO_NOT_TRACK: "1",
  PI_OFFLINE: "1",
  PI_SKIP_VERSION_CHECK: "1",
  PI_TELEMETRY: "0",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false",
};

/** Gives `work` a fresh place and provider. Counting tokens is slow, so it is off unless the script asks for it. */
export async function inArena(contestant, script, work) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "legato-bench-")));
  const [workspace, home] = [join(root, "workspace"), join(root, "home")];
  for (const folder of [workspace, home]) mkdirSync(folder);
  const askedAt = [];
  const replies = (request, index) => {
    askedAt.push(performance.now());
    return Array.isArray(script.replies) ? script.replies[index] : script.replies(request, index);
  };
  const provider = await startScriptedProvider({ countTokens: () => 1, ...script, replies });
  const env = {
    ...QUIET,
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    HOME: home,
    LEGATO_HOME: join(home, "legato"),
    // Shared, so that a program which caches its compiled code there finds it again.
    TMPDIR: tmpdir(),
  };

  function start(job, nodeFlags = [], timeout = TIME_LIMIT_MS) {
    const { args, input } = contestant.launch({ url: provider.url, tool: "write_file", ...job }, home);
    const folder = PROFILE && join(PROFILE, contestant.name.replace(/\W+/g, "-"));
    const profile = folder ? ["--cpu-prof", `--cpu-prof-dir=${folder}`] : [];
    const [startedAt, first] = [performance.now(), askedAt.length];
    const how = { cwd: workspace, env, timeout, killSignal: "SIGKILL" };
    const child = spawn(process.execPath, [...profile, ...GUARD, ...nodeFlags, ...args], how);
    child.stdin.on("error", () => {}).end(input);
    const exited = once(child, "exit").then(([code]) => ({ code, at: performance.now() }));
    const ended = Promise.all([exited, text(child.stderr), text(child.stdout)]).then(([{ code, at }, stderr]) => {
      if (code !== 0 && !child.killed) throw new Error(`It ended with ${code}: ${stderr.slice(-2000)}`);
      const ms = child.killed ? Number.POSITIVE_INFINITY : at - askedAt[first];
      return { killed: child.killed, startMs: askedAt[first] - startedAt, ms };
    });
    return { child, ended };
  }

  /** Runs to the end and checks the files. `ms` is from the first request to the exit, and infinite past the limit. */
  async function run(job, files, { weigh = false, giveUpAfterMs } = {}) {
    const result = await start(job, weigh ? ["--require", here("agents/peak-memory.cjs")] : [], giveUpAfterMs).ended;
    if (result.killed && !giveUpAfterMs) throw new Error(`It took over ${TIME_LIMIT_MS} ms.`);
    if (!result.killed && files) checkFiles(workspace, files);
    const refused = provider.requests.find((request) => request.rejected);
    if (refused) throw new Error(`The provider refused a request: ${refused.rejected}`);
    await Promise.all(provider.requests.map((request) => request.done));
    return result;
  }

  try {
    return await work({ root, workspace, home, provider, start, run });
  } catch (cause) {
    throw new Error(`${contestant.name} failed. ${cause.message}`, { cause });
  } finally {
    await provider.close();
    rmSync(root, { recursive: true, force: true });
  }
}

/**
 * Each contestant's samples. They take turns, in an order that reverses, so that a busy spell slows them alike. A peer
 * sits out once `isSettled(peer, samples)` says that more of its samples would change no verdict.
 */
export async function inTurns(contestants, repeats, sample, isSettled = () => false) {
  const samples = new Map(contestants.map((contestant) => [contestant, []]));
  for (let round = 0; round < repeats; round++) {
    for (const contestant of round % 2 ? contestants.toReversed() : contestants) {
      if (round > 0 && contestant.side === "peer" && isSettled(contestant, samples)) continue;
      samples.get(contestant).push(await sample(contestant, round));
    }
  }
  return samples;
}
