import type { Conversation } from "../journal/conversation.ts";
import type { ResponsePart } from "../journal/conversation-records.ts";
import type { Facts } from "../journal/records.ts";
import type { ModelCall } from "../journal/rounds.ts";
import type { Charge } from "../journal/spending.ts";
import type { TokenUsage } from "../model.ts";
import { costOf, type Price, ratesFor, roundedCost } from "../price.ts";
import type { LedgerRow } from "../store.ts";
import { estimateTokens, weighTokens } from "../tokens.ts";
import type { Spender } from "./budget.ts";
import { chargedRows } from "./daily.ts";

/** The facts and the ledger rows of a record that ends a request. */
export function charged(session: Spender, usage: TokenUsage, price: Price | undefined) {
  const charge: Charge = { usage, cost: price && costOf(usage, price) };
  const ledger: LedgerRow[] = chargedRows(session, charge);
  return { charge, ledger };
}

export function tokensIn(said: ResponsePart[]): number {
  const weigh = (piece: ResponsePart) =>
    "text" in piece ? weighTokens(piece.text) : piece.type === "call" ? weighTokens(piece.name + piece.arguments) : 0;
  return Math.ceil(said.reduce((sum, piece) => sum + weigh(piece), 0));
}

/** A call's share of the spend: the output from the call before it to its own end, and its result as input, once. */
export function shareOf(
  { round }: Conversation,
  call: ModelCall,
  observation: string,
): Pick<Facts<"call.settled">, "tokens" | "cost"> {
  if (!round) return {};
  const before = round.calls[call.number - (round.calls[0]?.number ?? 0) - 1];
  const written = tokensIn(round.said.slice(before?.saidLength ?? 0, call.saidLength));
  const tokens = { written, returned: estimateTokens(observation) };
  const rates = round.price && ratesFor(round.price, round.estimate);
  return { tokens, cost: rates && roundedCost((written * rates.output + tokens.returned * rates.input) / 1e6) };
}
