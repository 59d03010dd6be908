import { type Ending, shownOutcome } from "../core/ending.ts";
import { isCheckTool } from "../core/project-checks.ts";
import type { TraceCall, TraceRound, TraceRun } from "./model.ts";

export interface Failure {
  call: TraceCall;
  round: TraceRound;
}

const FAILED = ["invalid", "denied", "failed", "unknown", "incomplete"];

export function hasFailed(call: Ending): boolean {
  return FAILED.includes(shownOutcome(call));
}

/** Policy or a person said no. A path that leaves the workspace is denied with no verdict, as the model's mistake. */
export function isRefusal({ outcome, verdicts }: TraceCall): boolean {
  return outcome === "denied" && verdicts.some(({ decision }) => decision !== "allow");
}

/**
 * A run's failed calls, in order, without those that a later call repaired: by redoing it, doing the same thing or
 * changing the same path. A mistake, unlike a refusal, also counts as repaired if the next round opens with that tool succeeding.
 */
export function unrepairedFailures({ rounds }: TraceRun): Failure[] {
  if (!rounds.some(({ calls }) => calls.some(hasFailed))) return [];
  const failures: Failure[] = [];
  const achieved = new Set<string>();
  let nextRoundOpening: TraceCall | undefined;
  for (const round of rounds.toReversed()) {
    // Checks are left out: if one fails through the run's fault, the run ends with an error that says so.
    const calls = round.calls.filter(({ tool }) => !isCheckTool(tool));
    for (const call of calls.toReversed()) {
      const outcome = shownOutcome(call);
      const wasRedone = achieved.has(`call ${call.call}`);
      if (call.of && (wasRedone || outcome === "ok")) achieved.add(`call ${call.of}`);
      if (outcome === "ok") for (const aim of aimsOf(call)) achieved.add(aim);
      if (!hasFailed(call) || call.resolved === "applied" || wasRedone) continue;
      const isCorrectable = !isRefusal(call) && call.outcome !== "unknown";
      const wasCorrected = isCorrectable && corrects(nextRoundOpening, call);
      if (wasCorrected) achieved.add(aimsOf(call)[0] ?? "");
      else if (!aimsOf(call).some((aim) => achieved.has(aim))) failures.push({ call, round });
    }
    nextRoundOpening = calls.find(({ risk, tool }) => risk !== "read" && tool !== "finish") ?? nextRoundOpening;
  }
  return failures.reverse();
}

function corrects(next: TraceCall | undefined, failed: TraceCall): boolean {
  // An invalid call may not even have named a tool that exists.
  return (
    next !== undefined && shownOutcome(next) === "ok" && (next.tool === failed.tool || failed.outcome === "invalid")
  );
}

function aimsOf({ tool, target, paths, risk, changes, outcome }: TraceCall): string[] {
  const same = `${tool} ${target ?? paths.join()}`;
  if (risk === "read") return [same];
  // A file tool that fails its own checks has no verdict, so only its target names the path.
  const touched = outcome === "ok" ? changes.map(({ path }) => path) : [...paths, target];
  return [same, ...touched.map((path) => `path ${path}`)];
}
