import { FINISH } from "../control-tools.ts";
import type { RunError, RunStatus } from "../journal/conversation-records.ts";
import type { RunResult } from "../journal/events.ts";
import type { ModelCall, RoundState, RunState } from "../journal/rounds.ts";
import type { Limits } from "../limits.ts";
import { listOf, plural } from "../text.ts";
import { callWords } from "../wording/calls.ts";
import { checkMessages } from "../wording/checks.ts";
import { hookMessages } from "../wording/hooks.ts";
import { historyWords } from "../wording/receipts.ts";
import { hasUnmadeCall, proseOfExample } from "./unmade-calls.ts";

const MOST_OVERFLOWS = 4;
/** How Legato and chat templates introduce what a tool returned, unless a sentence about that tag follows. */
const STARTS_AS_A_RESULT =
  /^(?:<(?:tool|function)_(?:response|result|output)s?>(?! (?:is|and|tags?) )|<data \w+>|\[Legato receipts\])/;

export type RunEnding = Pick<RunResult, "status" | "text" | "error" | "output">;

/** How the run ends, now that its last round has drained; nothing if the model is to be asked again. */
export function endingOf(run: RunState, limits: Limits): RunEnding | undefined {
  const last = attemptOf(run).at(-1);
  const refused = attemptOf(run)
    .flatMap((round) => round.calls)
    .filter((call) => call.settlement?.unattended);
  const stopped = (status: RunStatus, error: RunError): RunEnding => ({ status, text: "", error });
  const orNeedsApproval = (ending: RunEnding): RunEnding =>
    refused.length === 0 ? ending : { ...ending, status: "needs-approval", error: approvalNeeded(refused) };

  const overflows = inARow(run, (round) => round.end?.error?.code === "overflow");
  const mayCompact = overflows > 0 && overflows <= MOST_OVERFLOWS;
  if (last?.end?.error && last.end.stop === "failed" && !mayCompact) return stopped("failed", last.end.error);
  if (last?.end?.error && last.end.stop === "refusal") return stopped("failed", withWhatLanded(last.end.error, last));
  if (last && isFinal(last, run)) return orNeedsApproval(finalEnding(run));
  if (last?.end?.error && inARow(run, brokeOffIdle) > limits.maxReconnects) return stopped("failed", last.end.error);
  if (inARow(run, failed) >= limits.maxFailedRounds) {
    const message = `The model failed ${plural(limits.maxFailedRounds, "round")} in a row (maxFailedRounds).${lastFailure(run)}`;
    return orNeedsApproval(stopped("stuck", { code: "maxFailedRounds", message }));
  }
  if (repeatsInARow(run) >= limits.maxRepeats) {
    const message = `The model repeated the same calls with the same results for ${plural(limits.maxRepeats, "round")} (maxRepeats).`;
    return orNeedsApproval(stopped("stuck", { code: "maxRepeats", message }));
  }
  if (run.rounds.length >= limits.maxRounds) {
    const message = `The run reached its limit of ${plural(limits.maxRounds, "round")} (maxRounds).`;
    return stopped("over-budget", { code: "maxRounds", message });
  }
  return undefined;
}

/** How a run ends that has only the one round: it is done if everything that the reply asked for was done. */
export function endingOfReply(run: RunState): RunEnding {
  const [round] = run.rounds;
  if (!round)
    return { status: "failed", text: "", error: { code: "not-applied", message: "The reply was never read." } };
  const text = answerOf(run);
  const refused = round.calls.filter((call) => call.settlement?.unattended);
  if (refused.length > 0) return { status: "needs-approval", text: "", error: approvalNeeded(refused) };
  const fellShort = round.calls.some(({ settlement }) => settlement?.outcome !== "ok" && settlement?.blocks);
  const dropped = round.cuts.some(({ cause }) => cause !== "blind");
  if (!fellShort && !dropped && round.nearMisses.length === 0 && !round.end?.error) return { status: "done", text };
  return {
    status: "failed",
    text: "",
    error: round.end?.error ?? { code: "not-applied", message: "Some of the reply did not run." },
  };
}

/** The model has had its say. The run is done, unless it has left one of the project's checks failing. */
function finalEnding(run: RunState): RunEnding {
  const [text, { failing }] = [finalTextOf(run), run.checks];
  const { refusal } = run.hooks;
  if (refusal) return { status: "failed", text, error: { code: "hook", message: hookMessages.stillRefuses(refusal) } };
  if (!failing) return { status: "done", text };
  const message = checkMessages.stillFails(failing.settlement?.target ?? "", failing.id);
  return { status: "failed", text, error: { code: "check", message } };
}

function withWhatLanded({ code, message }: RunError, round: RoundState): RunError {
  const landed = round.calls.flatMap(({ id, settlement }) =>
    settlement?.outcome === "ok" && settlement.risk !== "read"
      ? `${id} ${settlement.tool} ${settlement.target}`.trim()
      : [],
  );
  return {
    code,
    message: `${message} ${landed.length > 0 ? `Already applied: ${listOf(landed)}.` : "Nothing from it was applied."}`,
  };
}

function approvalNeeded(refused: ModelCall[]): RunError {
  const why = refused[0]?.settlement?.summary?.replace(callWords.unattended(""), " ") ?? "";
  const calls = refused.slice(0, 5).map((call) => `${call.id} ${call.settlement?.tool}`);
  return {
    code: "needs-approval",
    message: `Nobody could be asked to approve ${calls.join(", ")} (${refused[0]?.decision?.rule ?? refused[0]?.approval?.rule}).${why}`,
  };
}

/** The message of the round's last call, if that is a `finish` that succeeded. */
export function finishMessage(round: RoundState): string | undefined {
  const last = round.calls.at(-1);
  const finished = last?.tool === FINISH && last.settlement?.outcome === "ok";
  return finished ? String(last.args.message ?? "").trim() : undefined;
}

export function repeatsInARow(run: RunState): number {
  return inARow(run, ({ calls, steered }) => !steered && calls.length > 0 && calls.every((call) => !call.novel));
}

function isFinal(round: RoundState, run: RunState): boolean {
  if (round.cuts.length > 0 || round.blocked || round.steered) return false;
  if (hasUnmadeCall(run) || lackOfAnswer(run)) return false;
  return finishMessage(round) !== undefined || (round.end?.stop === "end" && !round.end.endsOnCall);
}

/**
 * Why the last response, which made no call, is no answer either. Even after work that succeeded, an empty one is no
 * sign that the task is over: it is also what arrives when a server drops a call that it cannot parse.
 */
export function lackOfAnswer(run: RunState): "empty" | "madeUp" | undefined {
  const last = run.rounds.at(-1);
  if (!last || !endedWithoutCalls(last)) return undefined;
  const answer = answerOf(run);
  // A small model repeats the stand-in that its history has for a response that was cut.
  if (answer === "" || answer === historyWords.nothingSaid) return "empty";
  return STARTS_AS_A_RESULT.test(answer) ? "madeUp" : undefined;
}

function endedWithoutCalls({ end, calls }: RoundState): boolean {
  return end?.stop === "end" && calls.length === 0;
}

function lastFailure(run: RunState): string {
  if (hasUnmadeCall(run))
    return " It wrote a call in a form that does not run. Try another flow, or check that the server parses this model's tool calls.";
  const lack = lackOfAnswer(run);
  if (lack === "madeUp") return " It wrote a tool's result itself, in place of a call or an answer.";
  return lack ? " Its last reply was empty, or held only reasoning." : "";
}

function finalTextOf(run: RunState): string {
  const [example, answer] = [proseOfExample(run), answerOf(run)];
  return example && !answer.includes(example) ? `${example}\n\n${answer}` : answer;
}

/** An answer that the output limit or a break split across rounds is still one answer. */
function answerOf(run: RunState): string {
  const rounds = run.rounds;
  const last = rounds.at(-1);
  const message = last && finishMessage(last);
  if (message) return message;
  const stops = ["length", "paused", "ahead", "over-budget", "interrupted", "silent", "crashed"];
  const isSplit = ({ end, calls, steered }: RoundState) =>
    calls.length === 0 && stops.includes(end?.stop ?? "") && !steered;
  const start = rounds.findLastIndex((round) => round !== last && !isSplit(round)) + 1;
  const pieces = rounds.slice(start).map((round) => round.end?.prose ?? "");
  return pieces.join("").trim();
}

function advanced({ calls }: RoundState): boolean {
  return calls.some(({ settlement, grew }) => grew || (settlement?.outcome === "ok" && settlement.risk !== "read"));
}

function brokeOffIdle(round: RoundState): boolean {
  return (
    (round.end?.stop === "interrupted" || round.end?.stop === "silent") &&
    round.end.error?.code !== "suspended" &&
    !advanced(round)
  );
}

function failed(round: RoundState): boolean {
  if (advanced(round) || round.steered) return false;
  if (round.cuts.some(({ cause }) => cause !== "blind" && cause !== "surprise" && cause !== "job")) return true;
  if (round.calls.length > 0) return round.calls.every((call) => call.arrival !== "whole");
  // A reply with no calls that does not end the run was no answer, or left a call unmade.
  if (round.nearMisses.length > 0 || endedWithoutCalls(round)) return true;
  return round.end?.stop === "length" && round.end.prose.trim() === "";
}

function attemptOf(run: RunState): RoundState[] {
  return run.rounds.slice(run.attemptStart);
}

function inARow(run: RunState, test: (round: RoundState) => boolean): number {
  const rounds = attemptOf(run);
  return rounds.length - 1 - rounds.findLastIndex((round) => !test(round));
}
