import type { Environment } from "../core/environment.ts";
import { askGit, isInRepository } from "./git.ts";
import type { FileWorkspace } from "./index.ts";

/** The run waits for this, so in a very large repository it goes without the counts. */
const TIMEOUT_MS = 1000;

export interface GitState {
  /** Absent if HEAD is detached. */
  branch?: string;
  /** Within the workspace. */
  counts?: { changed: number; untracked: number };
}

/** Nothing, if git cannot say. Nobody has vouched for the repository, so its filters and submodules are left out. */
export async function gitStateOf(workspace: FileWorkspace, env: Environment): Promise<GitState | "none" | undefined> {
  if (!isInRepository(workspace.root)) return "none";
  const git = (...args: string[]) => askGit({ env, workspace }, args, { timeoutMs: TIMEOUT_MS });
  const [head, keys] = await Promise.all([
    git("branch", "--show-current"),
    git("config", "--list", "--name-only", "-z"),
  ]);
  if (head === undefined) return undefined;
  const branch = head.trim() || undefined;
  const filters = keys?.split("\0").filter((key) => key.startsWith("filter."));
  // `-c` cannot name every key, and a filter that stayed on would run.
  if (!filters?.every((key) => /^[\w.-]+$/.test(key))) return { branch };
  const status = await git(
    ...filters.flatMap((key) => ["-c", `${key}=`]),
    ...["status", "--porcelain", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal", "--", "."],
  );
  if (status === undefined) return { branch };
  const entries = status.split("\n").filter(Boolean);
  const untracked = entries.filter((entry) => entry.startsWith("??")).length;
  return { branch, counts: { changed: entries.length - untracked, untracked } };
}
