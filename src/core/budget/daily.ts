import { added, type Charge, DAY_MS, dayOf, NOTHING_SPENT, type Spend, spendOf } from "../journal/spending.ts";
import type { LedgerEntry, LedgerRow, Store } from "../store.ts";
import type { Spender } from "./budget.ts";

/** The ledger has one row for each session's spend in a day, and one for each request that is under way. */
const RESERVED = "reserved";
const spentOn = (day: string) => `spent ${day}`;

/** A request that began this long before midnight may still be charged to the new day. */
const LONGEST_REQUEST_MS = 3_600_000;

export function reservedRow({ identity, clock }: Spender, spend: Spend): LedgerRow {
  return { name: RESERVED, key: identity, value: { ...spend }, expiresAt: clock.now() + 2 * DAY_MS };
}

/** For the record that charges a request: what it came to takes the place of what was reserved for it. */
export function chargedRows({ identity, clock, conversation }: Spender, charge: Charge): LedgerRow[] {
  const day = dayOf(clock.now());
  const value = { ...added(conversation.spending.on(day), spendOf(charge)) };
  return [
    { name: RESERVED, key: identity, value: null },
    { name: spentOn(day), key: identity, value, expiresAt: clock.now() + 2 * DAY_MS },
  ];
}

export interface DailySpend {
  spent: Spend;
  reserved: Spend;
  /** When the latest of those reservations was made. */
  reservedAt?: number;
}

export async function dailySpend(store: Store, tenant: string, now: number): Promise<DailySpend> {
  // In this order, a request that ends between the two reads is counted twice rather than not at all.
  const reserved = await store.readLedger(tenant, RESERVED, Math.min(now - (now % DAY_MS), now - LONGEST_REQUEST_MS));
  const spent = await store.readLedger(tenant, spentOn(dayOf(now)));
  return { spent: sumOf(spent), reserved: sumOf(reserved), reservedAt: reserved.at(-1)?.time };
}

function sumOf(rows: LedgerEntry[]): Spend {
  return rows.reduce((sum, { value }) => added(sum, value as unknown as Spend), NOTHING_SPENT);
}
