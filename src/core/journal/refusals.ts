import type { Withholding } from "./conversation-records.ts";
import type { RoundState } from "./rounds.ts";

/** The provider took the round's request, and answered it. */
export function isAccepted({ end, said }: RoundState): boolean {
  return end?.stop !== "refusal" && (said.length > 0 || end?.stop === "end");
}

/** What is left out of each model's requests because its provider refused it. */
export class Refusals {
  /** Something has been left out since the last request. */
  isAnswered = false;
  needsEpoch = false;
  private readonly withheld: { model: string; pieces: string[] }[] = [];
  /** Those past this many are guesses that no accepted request has borne out yet. */
  private confirmed = 0;

  withheldFrom(model: string): Set<string> {
    return new Set(this.withheld.flatMap((entry) => (entry.model === model ? entry.pieces : [])));
  }

  withhold(model: string, { pieces, newEpoch }: Withholding): void {
    this.withheld.push({ model, pieces });
    this.isAnswered = true;
    this.needsEpoch ||= newEpoch;
  }

  endRound(round: RoundState): void {
    if (isAccepted(round)) this.confirmed = this.withheld.length;
  }

  /** If the request was refused all the same, what was left out was not the cause, and comes back. */
  endRun(last: RoundState | undefined): void {
    if (last?.end?.refused && !this.isAnswered) this.withheld.length = this.confirmed;
  }
}
