import { type Call, changesMadeBy } from "../journal/call.ts";
import { type CheckLog, ranDirectly } from "../journal/check-log.ts";
import type { RoundState } from "../journal/rounds.ts";
import type { CheckArguments, ProjectCheck } from "../project-checks.ts";
import { isFolderChange, isTouch } from "../workspace.ts";
import { FILES } from "./command-line.ts";

/** True if the response ended by itself, and every change that it asked for has landed. */
export function isComplete({ end, cuts, calls, halted, nearMisses }: RoundState): boolean {
  if (end?.stop !== "end" || cuts.length > 0 || nearMisses.length > 0 || halted) return false;
  return calls.every(
    ({ arrival, settlement }) => arrival === "whole" && (settlement?.outcome === "ok" || settlement?.risk === "read"),
  );
}

/** A call that a cancel or a crash interrupted has found nothing out, so its check is still to be made. */
export function isConclusive({ settlement }: Call): boolean {
  return settlement !== undefined && settlement.outcome !== "skipped" && settlement.outcome !== "unknown";
}

export function argumentsOf({ args }: Call): CheckArguments {
  return args as CheckArguments;
}

/** The paths other than folders that a call changed. */
export function filesChangedBy(call: Call): string[] {
  return changesMadeBy(call).flatMap((change) => (isFolderChange(change) || isTouch(change) ? [] : change.path));
}

export interface Unchecked {
  files: string[];
  /** The last call that gave the check something to look at. */
  parent?: string;
}

/**
 * What a check has yet to look at, if anything. One that failed looks again after any change, since the remedy may lie
 * in a file that it does not match. Commands whose changes are not known count only `atEnd`, or each would set it off.
 */
export function uncheckedBy(
  check: ProjectCheck,
  { history, verdicts }: CheckLog,
  filesOf: (call: Call) => string[],
  atEnd: boolean,
): Unchecked | undefined {
  const takesFiles = check.run.includes(FILES);
  const files = new Set<string>();
  let [failures, isDue] = [[] as Call[], false];
  let parent: string | undefined;

  for (const entry of history) {
    if (entry !== "resumed" && entry.check) {
      if (entry.check !== check.id || entry.tool !== check.tool || !isConclusive(entry)) continue;
      for (const file of argumentsOf(entry).files ?? [...files]) files.delete(file);
      if (verdicts.get(entry.id) === "failed") failures.push(entry);
      isDue = files.size > 0;
      continue;
    }
    const call = entry === "resumed" ? undefined : entry;
    const isUnknown = call !== undefined && ranDirectly(call);
    if (isUnknown && !atEnd) continue;
    const changed = call && call.undo !== "done" ? filesOf(call).filter(check.matches) : [];
    if (changed.length === 0 && failures.length === 0 && (takesFiles || !isUnknown)) continue;
    for (const file of [...changed, ...failures.flatMap((failure) => argumentsOf(failure).files ?? [])])
      files.add(file);
    [failures, isDue, parent] = [[], true, call?.id ?? parent];
  }
  return isDue ? { files: [...files], parent } : undefined;
}
