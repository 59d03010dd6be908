import { FINISH } from "../control-tools.ts";
import type { CutCause } from "../journal/conversation-records.ts";
import type { ModelCall, RoundState, RunState } from "../journal/rounds.ts";
import { finishMessage } from "./progress.ts";

// The model writes "I have saved the file" before it knows, so prose is shown only once the calls before it have
// succeeded. The lane applies this rule as a response streams, and the server applies it to a stored round.

/** These discard the prose that leads up to the first call they stop, as well as that call. */
const CUTS_OF_PROSE: CutCause[] = ["blind", "refusal"];

/** True if no prose written after this call may be shown, for now or for good. */
export function holdsBackProse(round: RoundState, { number, settlement, pending }: ModelCall): boolean {
  if (!settlement || pending || settlement.prediction === "missed") return true;
  if (settlement.blocks && (settlement.outcome !== "ok" || settlement.halts)) return true;
  return round.cuts.some(({ cause, from }) => number >= (CUTS_OF_PROSE.includes(cause) ? from - 1 : from));
}

/**
 * In a run whose answer has a schema, any prose may turn out to be an attempt that is rejected. Only what leads up to
 * more work, and holds no JSON, is sure not to be.
 */
export function isNarration(prose: string, nextTool: string): boolean {
  return nextTool !== FINISH && !prose.includes("{");
}

function narrationIn(prose: string, { calls }: RoundState): string {
  let end = 0;
  for (const { proseBefore, tool } of calls) {
    if (proseBefore > prose.length || !isNarration(prose.slice(end, proseBefore), tool)) break;
    end = proseBefore;
  }
  return prose.slice(0, end);
}

/** The answer that has matched the run's schema, less what has been shown of it. Nothing for any other ending. */
export function acceptedAnswer(run: RunState, { status, text }: { status: string; text: string }): string {
  const last = run.rounds.at(-1);
  if (!run.answerSchema || !last || status !== "done") return "";
  const shown = releasedProse(last, run).trimStart();
  return text.startsWith(shown) ? text.slice(shown.length) : text;
}

/** All that may be shown of a round whose response has ended, apart from an `acceptedAnswer`. */
export function releasedProse(round: RoundState, run?: RunState): string {
  const prose = round.end?.prose ?? "";
  const holder = round.calls.find((call) => holdsBackProse(round, call));
  if (run?.answerSchema) return narrationIn(prose.slice(0, holder?.proseBefore), round);
  return holder ? prose.slice(0, holder.proseBefore) : prose + closingProse(round);
}

/** The message of the round's `finish` call, unless the prose has said just that. */
export function closingProse(round: RoundState): string {
  const message = finishMessage(round) ?? "";
  return message === round.end?.prose.trim() ? "" : message;
}
