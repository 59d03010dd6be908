import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import type { Environment } from "../../core/environment.ts";
import { commandWords } from "../../core/wording/commands.ts";
import { attempt } from "../../system/errors.ts";
import type { Exit, Running } from "./backend.ts";

interface ProcessTree {
  shell: ChildProcess;
  /** Signals the shell and everything that it started. True if there was anything to signal. */
  kill(signal: "SIGTERM" | "SIGKILL"): boolean;
}

/** A process may fork while its relatives are being killed. */
const maxKillPasses = 5;
/** For the last output to arrive, if something that could not be killed holds the pipe. */
const drainMs = 250;

/** Runs a command outside any namespace, and ends whatever it leaves running. */
export async function startShell(
  command: string,
  cwd: string,
  env: Environment,
  onOutput: (chunk: Buffer) => void,
): Promise<Running> {
  const { shell, kill } = spawnTree(command, cwd, env);
  const streams = [shell.stdout, shell.stderr];
  for (const stream of streams) stream?.on("data", onOutput);
  const exit = new Promise<Exit>((resolve) => {
    shell.once("exit", (code, signal) => {
      const notes = kill("SIGKILL") ? [commandWords.childrenEnded] : [];
      const drain = setTimeout(() => streams.map((stream) => stream?.destroy()), drainMs);
      shell.once("close", () => {
        clearTimeout(drain);
        resolve({ code, signal, connected: [], notes });
      });
    });
  });
  await once(shell, "spawn");
  return { exit, kill };
}

/** Starts a command with no input, in a process group of its own. */
function spawnTree(command: string, cwd: string, env: Environment): ProcessTree {
  if (process.platform === "win32") {
    const shell = spawn(command, { cwd, env, shell: true, stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
    const kill = () => {
      if (shell.pid === undefined || shell.exitCode !== null) return false;
      return spawnSync("taskkill", ["/pid", String(shell.pid), "/t", "/f"], { windowsHide: true }).status === 0;
    };
    return { shell, kill };
  }

  // A daemon leaves its process group, but not its resource limits. Linux no longer enforces the one on file locks,
  // so a random value there marks every descendant, and can be read without opening anyone's environment.
  const mark = String(randomInt(2 ** 30, 2 ** 31 - 1));
  const program = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
  // One pipe for both streams keeps their lines in the order printed.
  const launcher = 'ulimit -S -x "$1" 2>/dev/null; exec "$0" -c "$2" 2>&1';
  const shell = spawn(program, ["-c", launcher, program, mark, command], {
    cwd,
    env,
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });

  function kill(signal: "SIGTERM" | "SIGKILL"): boolean {
    const group = shell.pid;
    if (group === undefined) return false;
    const hadGroup = attempt(() => process.kill(-group, signal));
    // A second SIGTERM would tell many programs to skip their clean-up.
    if (signal !== "SIGKILL" || process.platform !== "linux") return hadGroup;
    const killed = new Set<number>();
    for (let pass = 0; pass < maxKillPasses; pass++) {
      const strays = markedProcesses(mark).filter((pid) => !killed.has(pid));
      if (strays.length === 0) break;
      for (const pid of strays) {
        killed.add(pid);
        attempt(() => process.kill(pid, signal));
      }
    }
    return hadGroup || killed.size > 0;
  }
  return { shell, kill };
}

function markedProcesses(mark: string): number[] {
  const marked = new RegExp(`^Max file locks +${mark} `, "m");
  const found: number[] = [];
  attempt(() => {
    for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
      attempt(() => {
        if (marked.test(readFileSync(`/proc/${pid}/limits`, "latin1"))) found.push(Number(pid));
      });
    }
  });
  return found;
}
