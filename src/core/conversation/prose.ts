import type { CutCause } from "../journal/conversation-records.ts";
import type { ModelCall, RoundState } from "../journal/rounds.ts";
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

/** All that may be shown of a round whose response has ended. */
export function releasedProse(round: RoundState): string {
  const prose = round.end?.prose ?? "";
  const holder = round.calls.find((call) => holdsBackProse(round, call));
  return holder ? prose.slice(0, holder.proseBefore) : prose + closingProse(round);
}

/** The message of the round's `finish` call, unless the prose has said just that. */
export function closingProse(round: RoundState): string {
  const message = finishMessage(round) ?? "";
  return message === round.end?.prose.trim() ? "" : message;
}
