import type { TokenUsage } from "../model.ts";
import { roundedCost } from "../price.ts";
import { NO_USAGE } from "../tokens.ts";

export interface Spend {
  /** Input and output together. */
  tokens: number;
  /** In dollars. What an unpriced model used is not in it. */
  cost: number;
}

export const NOTHING_SPENT: Spend = { tokens: 0, cost: 0 };

/** What one request came to. `cost` is absent if its model had no price. */
export interface Charge {
  usage: TokenUsage;
  cost?: number;
}

export function spendOf({ usage, cost = 0 }: Charge): Spend {
  return { tokens: usage.inputTokens + usage.outputTokens, cost };
}

export function added(a: Spend, b: Spend): Spend {
  return { tokens: a.tokens + b.tokens, cost: roundedCost(a.cost + b.cost) };
}

export const DAY_MS = 86_400_000;

/** Days are those of UTC, so that every machine agrees on them. */
export function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

/** What a run or a session has used so far. */
export class Spending {
  total = NOTHING_SPENT;
  private latest = { day: "", spend: NOTHING_SPENT };

  charge(charge: Charge, time: number): void {
    const day = dayOf(time);
    this.total = added(this.total, spendOf(charge));
    this.latest = { day, spend: added(this.on(day), spendOf(charge)) };
  }

  /** For what another session has been charged, which that one counts towards the day. */
  include(charge: Charge): void {
    this.total = added(this.total, spendOf(charge));
  }

  /** Only the latest day is kept, since no budget asks about an earlier one. */
  on(day: string): Spend {
    return this.latest.day === day ? this.latest.spend : NOTHING_SPENT;
  }
}

/** The sum of some requests. It has a cost only if every one that used anything had a price. */
export function totalCharge(charges: Charge[]): Charge {
  const usage = { ...NO_USAGE };
  for (const { usage: spent } of charges) {
    usage.inputTokens += spent.inputTokens;
    usage.cachedTokens += spent.cachedTokens;
    usage.outputTokens += spent.outputTokens;
    usage.estimated ||= spent.estimated;
    if (spent.cacheWriteTokens) usage.cacheWriteTokens = (usage.cacheWriteTokens ?? 0) + spent.cacheWriteTokens;
  }
  const isPriced =
    charges.some(({ cost }) => cost !== undefined) &&
    charges.every((charge) => charge.cost !== undefined || spendOf(charge).tokens === 0);
  return isPriced ? { usage, cost: roundedCost(charges.reduce((sum, { cost = 0 }) => sum + cost, 0)) } : { usage };
}
