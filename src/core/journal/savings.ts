import { FINISH } from "../control-tools.ts";
import { costOf, type Price, ratesFor, roundedCost } from "../price.ts";
import type { CutCause } from "./conversation-records.ts";
import type { Facts } from "./records.ts";

/** What a conventional loop would have spent besides. `cost` is absent if a model had no price, and can be negative. */
export interface Saving {
  requests: number;
  inputTokens: number;
  cost?: number;
}

export interface Savings {
  estimated: true;
  /** Against a loop that makes one call in each round. */
  oneCallARound: Saving;
  /** Against one that batches calls as this run did, but has to report every batch to the model. */
  batched: Saving;
}

/** What the estimate reads of a round. All of it is in the records' facts, so it outlasts an erasure. */
export interface SpentRound extends Pick<Facts<"round.started">, "estimate" | "price"> {
  calls: SpentCall[];
  cuts: Pick<Facts<"round.cut">, "cause" | "tokensBehind">[];
  blocked?: boolean;
  end?: Pick<Facts<"round.ended">, "stop" | "usage">;
}

export interface SpentCall {
  settlement?: Pick<Facts<"call.settled">, "tool" | "outcome" | "tokens">;
  /** Present if it redid or continued another call, or another did so to it. */
  family?: unknown[];
}

/** A conventional loop would have lost as much to these. */
const CUTS_OF_ANY_LOOP: CutCause[] = ["cancel", "refusal", "new-input", "rollback", "review"];

/** The wrapping of one result in a request. */
const TOKENS_PER_RESULT = 10;

/**
 * Estimates the requests that each baseline would have added to these rounds of one run. A baseline is given a
 * perfect cache: it pays in full only for what is new since its request before.
 */
export function savingsOf(rounds: SpentRound[]): Savings {
  const isPriced = rounds.length > 0 && rounds.every(({ price }) => price);
  const [oneCallARound, batched] = [new Baseline(), new Baseline()];
  for (const round of rounds) {
    const inputTokens = round.end?.usage.inputTokens ?? round.estimate;
    const made = round.calls.filter(wasMade);
    const endsTheRun =
      round === rounds.at(-1) && round.end?.stop === "end" && !round.blocked && round.cuts.length === 0;
    // Otherwise this run makes a further request too, which carries the last call's result.
    const sizes = (endsTheRun ? made : made.slice(0, -1)).map(sizeOf);
    oneCallARound.add(inputTokens, sizes, round.price);
    if (endsTheRun && sizes.length > 0) batched.add(inputTokens, [sizes.reduce((a, b) => a + b)], round.price);
    const behindSurprise = wastedBySurprise(round);
    batched.spare(behindSurprise, inputTokens, round.price);
    // Going call by call, the model would have heard of a failure too before it wrote what was then thrown away.
    oneCallARound.spare(behindSurprise || writtenFor(wastedIn(round)), inputTokens, round.price);
  }
  return { estimated: true, oneCallARound: oneCallARound.saving(isPriced), batched: batched.saving(isPriced) };
}

function wasMade({ settlement }: SpentCall): boolean {
  return (
    settlement !== undefined && settlement.tool !== FINISH && !["skipped", "incomplete"].includes(settlement.outcome)
  );
}

function wastedIn({ calls, cuts: [cut] }: SpentRound): SpentCall[] {
  if (cut && CUTS_OF_ANY_LOOP.includes(cut.cause)) return [];
  // With no cut, a body is left incomplete by the output limit or a lost connection, which any loop would meet.
  const lost = cut ? ["skipped", "incomplete"] : ["skipped"];
  return calls.filter(({ settlement, family }) => settlement && lost.includes(settlement.outcome) && !family);
}

/** Either baseline would have waited for the result. What `redo` or `continue_call` took up again was not wasted. */
function wastedBySurprise({ calls, cuts }: SpentRound): number {
  const tokens = cuts.find(({ cause }) => cause === "surprise")?.tokensBehind ?? 0;
  return Math.max(0, tokens - writtenFor(calls.filter((call) => call.family && !wasMade(call))));
}

function writtenFor(calls: SpentCall[]): number {
  return calls.reduce((sum, { settlement }) => sum + (settlement?.tokens?.written ?? 0), 0);
}

function sizeOf({ settlement }: SpentCall): number {
  return (settlement?.tokens?.written ?? 0) + (settlement?.tokens?.returned ?? 0) + TOKENS_PER_RESULT;
}

class Baseline {
  private requests = 0;
  private inputTokens = 0;
  private cost = 0;

  /** One request for each of `growths`, each that much longer than the last. */
  add(firstInput: number, growths: number[], price: Price | undefined): void {
    let cachedTokens = firstInput;
    for (const growth of growths) {
      const inputTokens = cachedTokens + growth;
      this.requests++;
      this.inputTokens += inputTokens;
      if (price) this.cost += costOf({ inputTokens, cachedTokens, cacheWriteTokens: growth, outputTokens: 0 }, price);
      cachedTokens = inputTokens;
    }
  }

  /** Output that this baseline would not have paid for. */
  spare(outputTokens: number, inputTokens: number, price: Price | undefined): void {
    if (price) this.cost -= (outputTokens * ratesFor(price, inputTokens).output) / 1e6;
  }

  saving(isPriced: boolean): Saving {
    return {
      requests: this.requests,
      inputTokens: this.inputTokens,
      ...(isPriced && { cost: roundedCost(this.cost) }),
    };
  }
}
