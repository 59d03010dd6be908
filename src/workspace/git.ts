import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { findProgram, trustedPath } from "./sandbox/host-paths.ts";

export interface GitPlace {
  env: Environment;
  workspace: { root: string };
}

const GIT_LIMITS = { maxBuffer: 256 * 1024 * 1024, timeout: 10_000 };

/**
 * How to start git outside the sandbox, or nothing if it is missing. A repository's monitor, hooks and lazy fetches are
 * turned off. Its filters are not, so turn them off too for a command that reads a file's contents.
 */
export function gitCommand(place: GitPlace, args: string[]) {
  const program = findProgram(process.platform === "win32" ? "git.exe" : "git", trustedPath(place));
  if (!program) return undefined;
  const { HOME, USERPROFILE, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = place.env;
  const inert = { GIT_OPTIONAL_LOCKS: "0", GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" };
  return {
    program,
    args: ["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", ...args],
    env: { HOME, USERPROFILE, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, ...inert },
  };
}

/** Asks git a question, and gives nothing if git is missing or fails. */
export function runGit(
  place: GitPlace,
  args: string[],
  { cwd = place.workspace.root, input, env }: { cwd?: string; input?: Uint8Array | string; env?: Environment } = {},
): string | undefined {
  const command = gitCommand(place, args);
  if (!command) return undefined;
  const { status, stdout } = spawnSync(command.program, command.args, {
    cwd,
    input,
    env: { ...command.env, ...env },
    encoding: "utf8",
    ...GIT_LIMITS,
  });
  return status === 0 ? stdout : undefined;
}

/** The same without blocking, in the workspace's root. */
export function askGit(
  place: GitPlace,
  args: string[],
  { input = "", timeoutMs = GIT_LIMITS.timeout } = {},
): Promise<string | undefined> {
  const command = gitCommand(place, args);
  if (!command) return Promise.resolve(undefined);
  const limits = { ...GIT_LIMITS, timeout: timeoutMs, killSignal: "SIGKILL" } as const;
  const options = { cwd: place.workspace.root, env: command.env, ...limits };
  return new Promise((resolve) => {
    const git = execFile(command.program, command.args, options, (error, out) => resolve(error ? undefined : out));
    // Git may exit without reading it all.
    git.stdin?.on("error", () => {}).end(input);
  });
}

export function isInRepository(folder: string): boolean {
  return existsSync(join(folder, ".git")) || (dirname(folder) !== folder && isInRepository(dirname(folder)));
}
