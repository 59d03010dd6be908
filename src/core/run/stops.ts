import { type Conclusion, concluded } from "../gate/settle.ts";
import { type CallState, firstCut, type RoundState } from "../journal/entities.ts";
import { callWords } from "../wording/calls.ts";

/** The conclusion of a call that lies behind a cut. Half a call is left incomplete, so that it can be continued. */
export function stoppedByCut(round: RoundState, call: CallState): Conclusion | undefined {
  const cut = firstCut(round);
  if (!cut || call.number < cut.from) return undefined;
  const canContinue = call.arrival === "partial" && cut.cause !== "blind" && cut.cause !== "refusal";
  return concluded(canContinue ? "incomplete" : "skipped", callWords.skipped(cut.cause));
}

export function unfinished(round: RoundState, call: CallState): Conclusion {
  if (call.arrival === "malformed") return concluded("invalid", call.problem ?? "");
  return concluded("incomplete", callWords.incomplete(call === round.calls.at(-1) ? round.end?.stop : "end"));
}

/** A failed read is only a result, and so is a last call that the provider, not the model, broke off. */
export function endsTheRound(round: RoundState, call: CallState): boolean {
  const { outcome, risk, blocks } = call.settlement ?? {};
  if (outcome === "ok" || !blocks) return false;
  if (outcome === "incomplete") return call !== round.calls.at(-1) || round.end === undefined;
  if (outcome === "skipped" && round.halted) return false;
  return outcome === "invalid" || risk !== "read";
}
