import { isCheckTool } from "../core/project-checks.ts";
import { type Failure, hasFailed, isRefusal, unrepairedFailures } from "./failures.ts";
import type { Cause, OutsideCalls, TraceCall, TraceRound, TraceRun } from "./model.ts";

type Whose = Cause["whose"];
type FailedCall = { call: TraceCall; round?: TraceRound };

const PROVIDER_STOPS = ["failed", "interrupted", "silent", "refusal"];
const WHOSE_ERROR: Record<string, Whose> = {
  answer: "model",
  check: "model",
  maxResponseChars: "model",
  maxCallsPerRound: "model",
  contextWindow: "budget",
  overflow: "budget",
  "tool-gone": "tool",
};

/** The first thing that led to a run's bad end, or that a run which is done left undone. */
export function causeOf(run: TraceRun): Cause | undefined {
  const failures = unrepairedFailures(run);
  const last = run.rounds.at(-1);
  const ending = (whose: Whose, otherwise: string, round = last): Cause => ({
    whose,
    round: round?.round,
    message: run.error?.message ?? otherwise,
  });

  switch (run.status) {
    case "unfinished":
      return undefined;
    case "done":
      return fromCall(failures.find(({ call }) => call.risk !== "read" && call.outcome !== "incomplete"));
    case "cancelled": {
      if (run.cancelledBy)
        return { whose: "user", round: last?.round, message: `${run.cancelledBy} cancelled the run.` };
      const crashed = run.events.findLast(({ kind }) => kind === "crash" || kind === "resume")?.kind === "crash";
      return ending("user", crashed ? "The run crashed, and was not resumed." : "The run was given up.");
    }
    case "needs-approval":
      return fromCall(awaitingApproval(run)) ?? ending("policy", "A call needed approval.");
    case "stuck":
      return fromCall(persisting(failures, last)[0]) ?? ending("model", "The model made no progress.");
    case "over-budget": {
      // A failure is blamed for the spent budget only if it recurred in several rounds.
      const repeated = persisting(failures, last);
      const recurs = new Set(repeated.map(({ round }) => round)).size > 1;
      return (recurs ? fromCall(repeated[0]) : undefined) ?? ending("budget", "The run reached a limit.");
    }
    case "failed": {
      const whose = WHOSE_ERROR[run.error?.code ?? ""];
      if (whose) return ending(whose, "");
      const broken = run.rounds[run.rounds.findLastIndex(({ stop = "" }) => !PROVIDER_STOPS.includes(stop)) + 1];
      if (broken)
        return { whose: "provider", round: broken.round, message: broken.error?.message ?? "The request failed." };
      if (run.error && run.error.code !== "not-applied") return ending("provider", "");
      return fromCall(failures[0]) ?? ending("model", "The run failed.");
    }
    default:
      return run.status satisfies never;
  }
}

/** Why each failed outside call failed. Only its caller knows whether a later call repaired it. */
export function causesOutside(groups: OutsideCalls[]): Cause[] {
  const failed = groups
    .flatMap(({ calls }) => calls)
    .filter((call) => hasFailed(call) && !isCheckTool(call.tool) && call.resolved !== "applied");
  return failed.flatMap((call) => fromCall({ call }) ?? []);
}

function awaitingApproval({ rounds, pauses }: TraceRun): Failure | undefined {
  const calls = rounds.flatMap((round) => round.calls.map((call) => ({ call, round })));
  const since = pauses.at(-1)?.to ?? 0;
  const wasRefused = ({ verdicts, settledAt = 0 }: TraceCall) =>
    verdicts.at(-1)?.decision === "unattended" && settledAt >= since;
  return calls.find(({ call }) => call.outcome === "waiting") ?? calls.find(({ call }) => wasRefused(call));
}

/** The failures in the unbroken line of failing rounds with which the run ends. */
function persisting(failures: Failure[], last: TraceRound | undefined): Failure[] {
  const failing = new Set(failures.map(({ round }) => round.round));
  // A limit may cut the last round before its first call.
  let first = (last?.round ?? 0) + (last?.stop === "over-budget" ? 0 : 1);
  while (failing.has(first - 1)) first--;
  return failures.filter(({ round }) => round.round >= first && round.stop !== "over-budget");
}

function fromCall(failure: FailedCall | undefined): Cause | undefined {
  if (!failure) return undefined;
  const { call, round } = failure;
  const verdict = call.verdicts.at(-1);
  const what = [call.call, call.tool, call.target ?? call.paths[0]].filter(Boolean).join(" ");
  const why =
    call.outcome === "waiting"
      ? `the run stopped here for approval. ${verdict?.question?.reason ?? ""}`.trim()
      : (call.summary ?? call.outcome);
  const rule = verdict && verdict.decision !== "allow" ? ` (${verdict.rule})` : "";
  return { whose: whoseFailure(failure), round: round?.round, call: call.call, message: `${what}: ${why}${rule}` };
}

function whoseFailure({ call, round }: FailedCall): Whose {
  const verdict = call.verdicts.at(-1);
  if (verdict?.question?.answers.some(({ decision }) => decision === "deny")) return "user";
  if (call.outcome === "waiting" || isRefusal(call)) return verdict?.rule.startsWith("quota:") ? "budget" : "policy";
  if (call.outcome === "incomplete") return PROVIDER_STOPS.includes(round?.stop ?? "") ? "provider" : "model";
  // Nothing had started, or it only looked for a path that is not there: the model asked for what could not be done.
  const wasMistaken = call.startedAt === undefined || (call.risk === "read" && call.paths.length > 0);
  if (!wasMistaken && call.outcome !== "invalid") return "tool";
  return round ? "model" : "caller";
}
