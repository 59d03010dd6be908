import type { SessionContext } from "../executor/context.ts";
import type { Scope } from "../executor/quotas.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { RunError } from "../journal/conversation-records.ts";
import type { Model } from "../model.ts";
import type { Price } from "../price.ts";
import type { LedgerRow } from "../store.ts";

/** A session, with the conversation that says what it has spent. */
export interface Spender extends SessionContext {
  conversation: Conversation;
  relatives?(): Spender[];
}

/** A bound on tokens or dollars. A day's is shared by all of a tenant's sessions, or by all of one user's runs. */
export interface SpendLimit {
  scope: Scope;
  perUser?: boolean;
  measure: "tokens" | "cost";
  most: number;
  /** The code of the error when it ends a run. */
  code: "maxTokens" | "maxCost" | "budget";
  /** Where it was set, for the user to go and raise it. */
  source: string;
}

/** A request that is about to be sent. */
export interface Need {
  /** Legato's estimate, corrected by what the provider has counted so far. */
  inputTokens: number;
  /** The output limit that it would carry with no budget, if that is known. */
  outputTokens?: number;
  price?: Price;
}

export interface Reservation {
  /** The output that there is room for. Absent if no budget applies. */
  allowance?: number;
  /** These go with the record that starts the request. */
  ledger?: LedgerRow[];
}

export interface Budget {
  priceOf(model: string): Price | undefined;
  /**
   * Calls `start`, which records the request, and commits that before any other run can take the same room.
   * Gives the reason instead if there is none.
   */
  reserve(session: Spender, need: Need, start: (reservation: Reservation) => void): Promise<RunError | undefined>;
}

export function needOf(
  { conversation, budget, model }: Spender & { budget: Budget; model: Model },
  estimate: number,
  wanted: number | undefined,
): Need {
  return {
    inputTokens: Math.ceil(estimate * conversation.tokenScale),
    outputTokens: wanted ?? model.defaultOutputTokens,
    price: budget.priceOf(model.id),
  };
}

/** The codes of the errors with which a budget ends a run. */
export function isBudgetError({ code }: RunError): boolean {
  return code === "maxTokens" || code === "maxCost" || code === "budget";
}

/** No model's response is taken to be longer, when its own limit is unknown. */
export const MOST_OUTPUT_TOKENS = 128_000;

/** The limit to send: the one that was wanted, unless the allowance is less than it, or than the model's own. */
export function outputLimit(wanted: number | undefined, need: Need, allowance = Infinity): number | undefined {
  return allowance < (need.outputTokens ?? MOST_OUTPUT_TOKENS) ? allowance : wanted;
}
