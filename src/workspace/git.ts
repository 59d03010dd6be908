import { spawnSync } from "node:child_process";
import type { Environment } from "../core/environment.ts";
import { findProgram, trustedPath } from "./sandbox/host-paths.ts";

export interface GitPlace {
  env: Environment;
  workspace: { root: string };
}

const LARGEST_OUTPUT_BYTES = 256 * 1024 * 1024;

/**
 * Asks git a question outside the sandbox, and gives nothing if git is missing or fails. A repository's monitor and
 * hooks are turned off. Its filters are not, so use only commands that read no file's contents.
 */
export function runGit(
  place: GitPlace,
  args: string[],
  { cwd = place.workspace.root, input }: { cwd?: string; input?: Uint8Array | string } = {},
): string | undefined {
  const program = findProgram(process.platform === "win32" ? "git.exe" : "git", trustedPath(place));
  if (!program) return undefined;
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = place.env;
  const inert = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];
  const { status, stdout } = spawnSync(program, [...inert, ...args], {
    cwd,
    input,
    env: { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_OPTIONAL_LOCKS: "0" },
    encoding: "utf8",
    maxBuffer: LARGEST_OUTPUT_BYTES,
    timeout: 10_000,
  });
  return status === 0 ? stdout : undefined;
}
