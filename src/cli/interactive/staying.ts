import { isGitRecord } from "../../core/paths.ts";
import { plural } from "../../core/text.ts";
import { callsOf } from "../../trace/index.ts";
import type { Trace, TraceCall } from "../../trace/model.ts";
import type { Conversation } from "./conversation.ts";

// What going back leaves as it is: git's commits, and the changes that another branch of the conversation made.

const GIT_COMMIT = /(^|[;&|(\n])\s*git(\s+-[cC]\s+\S+)*\s+commit\b/;

export function changesStand({ changes, undone, restored, outcome, observed }: TraceCall): boolean {
  return changes.length > 0 && !undone && !restored && (outcome === "ok" || observed === true);
}

/** The paths whose changes by these calls a rollback could put back. */
export function pathsChangedBy(calls: TraceCall[]): string[] {
  const paths = calls.filter(changesStand).flatMap(({ changes }) => changes.map(({ path }) => path));
  return [...new Set(paths)].filter((path) => !isGitRecord(path));
}

export function madeCommit({ outcome, staged, exitCode, target, changes }: TraceCall): boolean {
  if (outcome !== "ok" || staged) return false;
  const wrote = (name: string) => changes.some(({ path }) => isGitRecord(path) && path.endsWith(name));
  // Outside the overlay no changes are recorded, and only the command's words can tell.
  return (wrote("/COMMIT_EDITMSG") && wrote("/logs/HEAD")) || (!exitCode && GIT_COMMIT.test(target ?? ""));
}

/** Nothing, if these calls made no commit. */
export function commitWarning(calls: TraceCall[]): string | undefined {
  const { length } = calls.filter(madeCommit);
  if (length === 0) return undefined;
  return length === 1
    ? "The git commit made since then stays. `git reset` removes it."
    : `The git commits of ${plural(length, "command")} since then stay. \`git reset\` removes them.`;
}

/** What this session's sources, and the forks that the user has left, changed without it and never put back. */
export async function pathsOfOtherBranches(conversation: Conversation, own: Trace): Promise<string[]> {
  const family = new Map([[own.session, own]]);
  for (const { forkedFrom } of family.values()) {
    const source = forkedFrom && (await conversation.trace(forkedFrom));
    if (source) family.set(source.session, source);
  }
  for (const session of conversation.left) {
    const fork = family.has(session) ? undefined : await conversation.trace(session);
    if (fork?.forkedFrom && family.has(fork.forkedFrom)) family.set(session, fork);
  }
  // A fork has copies of its source's calls, and then gives the next ids to calls of its own.
  const keyOf = ({ call, receivedAt }: TraceCall) => `${call} ${receivedAt}`;
  const calls = [...family.values()].flatMap((trace) => callsOf(trace));
  const accountedFor = new Set([...callsOf(own), ...calls.filter((call) => !changesStand(call))].map(keyOf));
  return pathsChangedBy(calls.filter((call) => !accountedFor.has(keyOf(call))));
}
