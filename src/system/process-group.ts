import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import type { Socket } from "node:net";
import type { Environment } from "../core/environment.ts";
import { attempt } from "./errors.ts";
import { settlesWithin } from "./waiting.ts";

const AFTER_INPUT_ENDS_MS = 500;
const AFTER_SIGNAL_MS = 1000;

/** `read` returns when our end of the pipe closes, which the kernel sees to however we die. */
const KEEPER = 'read line; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

export interface ProcessGroup {
  leader: ChildProcessWithoutNullStreams;
  /** Ends the leader and all that it started: by closing its input, then SIGTERM, then SIGKILL. */
  stop(): Promise<void>;
}

/** Starts a program in a process group that cannot outlive this process, and does not keep it alive either. */
export function startGroup(command: string, args: string[], cwd: string, env: Environment): ProcessGroup {
  const hasGroups = process.platform !== "win32";
  const leader = spawn(command, args, { cwd, env, detached: hasGroups, windowsHide: true });
  const { pid } = leader;
  if (pid === undefined) return { leader, stop: async () => {} };

  const keeper = hasGroups ? startKeeper(pid) : undefined;
  const kill = (signal: NodeJS.Signals) => {
    if (hasGroups) attempt(() => process.kill(-pid, signal));
    else if (leader.exitCode === null) spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"], { windowsHide: true });
  };
  return groupOf(leader, kill, () => keeper?.kill("SIGKILL"));
}

/** `kill` signals all that the leader started. `cleanUp` runs once they have gone. */
export function groupOf(
  leader: ChildProcessWithoutNullStreams,
  kill: (signal: "SIGTERM" | "SIGKILL") => void,
  cleanUp: () => unknown,
): ProcessGroup {
  const pipes = leader.stdio as unknown as Socket[];
  for (const handle of [leader, ...pipes]) handle.unref();
  // The pipes close only when the program behind a wrapper has gone too.
  const closed = new Promise((resolve) => leader.once("close", resolve));

  async function stop(): Promise<void> {
    leader.stdin.end();
    await settlesWithin(closed, AFTER_INPUT_ENDS_MS);
    kill("SIGTERM");
    await settlesWithin(closed, AFTER_SIGNAL_MS);
    kill("SIGKILL");
    await settlesWithin(closed, AFTER_SIGNAL_MS);
    for (const pipe of pipes) pipe.destroy();
    await cleanUp();
  }
  let stopping: Promise<void> | undefined;
  return { leader, stop: () => (stopping ??= stop()) };
}

function startKeeper(group: number): ChildProcess {
  const keeper = spawn("/bin/sh", ["-c", KEEPER, "legato-mcp-keeper", String(group)], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin" },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // An image with no shell still runs servers. They then have only the end of their input to go by.
  keeper.on("error", () => {});
  keeper.unref();
  (keeper.stdin as Socket | null)?.unref();
  return keeper;
}
