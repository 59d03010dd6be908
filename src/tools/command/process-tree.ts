import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { attempt } from "../../workspace/disk.ts";
import type { Environment } from "./environment.ts";

export interface ProcessTree {
  shell: ChildProcess;
  /** Signals the shell and everything that it started. */
  kill(signal: "SIGTERM" | "SIGKILL"): void;
}

/** A process may fork while its relatives are being killed. */
const maxKillPasses = 5;

/** Starts a command with no input, in a process group of its own. */
export function startShell(command: string, cwd: string, env: Environment): ProcessTree {
  if (process.platform === "win32") {
    const shell = spawn(command, { cwd, env, shell: true, stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
    const kill = () => {
      if (shell.pid === undefined || shell.exitCode !== null) return;
      spawnSync("taskkill", ["/pid", String(shell.pid), "/t", "/f"], { windowsHide: true });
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

  function kill(signal: "SIGTERM" | "SIGKILL"): void {
    const group = shell.pid;
    if (group === undefined) return;
    attempt(() => process.kill(-group, signal));
    // A second SIGTERM would tell many programs to skip their clean-up.
    if (signal !== "SIGKILL" || process.platform !== "linux") return;
    const killed = new Set<number>();
    for (let pass = 0; pass < maxKillPasses; pass++) {
      const strays = markedProcesses(mark).filter((pid) => !killed.has(pid));
      if (strays.length === 0) return;
      for (const pid of strays) {
        killed.add(pid);
        attempt(() => process.kill(pid, signal));
      }
    }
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
