import { userDigest } from "../access.ts";
import { added, type Charge, DAY_MS, dayOf, NOTHING_SPENT, type Spend, spendOf } from "../journal/spending.ts";
import type { LedgerEntry, LedgerRow, Store } from "../store.ts";
import type { Principal } from "../tool.ts";
import type { Spender } from "./budget.ts";

// For the tenant, the ledger has one row for each session's spend in a day, and one for each request that is under way.
// A user's rows have names of their own, so that reading them takes no longer as the tenant grows.
const ofUser = (name: string, user?: Principal) => (user ? `${name} ${userDigest(user)}` : name);
const reservedBy = (user?: Principal) => ofUser("reserved", user);
const spentOn = (day: string, user?: Principal) => ofUser(`spent ${day}`, user);

/** A request that began this long before midnight may still be charged to the new day. */
const LONGEST_REQUEST_MS = 3_600_000;

/** Whoever started the run pays for it, even if someone else finds it interrupted and records its last request. */
export function payerOf({ conversation, principal }: Spender): Principal {
  return conversation.run?.principal ?? principal;
}

export function reservedRows(session: Spender, spend: Spend): LedgerRow[] {
  const row = { key: session.identity, value: { ...spend }, expiresAt: session.clock.now() + 2 * DAY_MS };
  return [reservedBy(), reservedBy(payerOf(session))].map((name) => ({ name, ...row }));
}

/** For the record that charges a request: what it came to takes the place of what was reserved for it. */
export function chargedRows(session: Spender, charge: Charge): LedgerRow[] {
  const { identity, clock, conversation } = session;
  const { run } = conversation;
  const [day, payer, expiresAt] = [dayOf(clock.now()), payerOf(session), clock.now() + 2 * DAY_MS];
  const after = (before = NOTHING_SPENT) => ({ ...added(before, spendOf(charge)) });
  return [
    { name: reservedBy(), key: identity, value: null },
    { name: reservedBy(payer), key: identity, value: null },
    { name: spentOn(day), key: identity, value: after(conversation.spending.on(day)), expiresAt },
    // By run, since a shared session's runs may each be another user's.
    { name: spentOn(day, payer), key: `${identity} ${run?.number}`, value: after(run?.spending.on(day)), expiresAt },
  ];
}

export interface DailySpend {
  spent: Spend;
  reserved: Spend;
  /** When the latest of those reservations was made. */
  reservedAt?: number;
}

/** The whole tenant's, unless a user is given. */
export async function dailySpend(store: Store, tenant: string, now: number, user?: Principal): Promise<DailySpend> {
  const since = Math.min(now - (now % DAY_MS), now - LONGEST_REQUEST_MS);
  // In this order, a request that ends between the two reads is counted twice rather than not at all.
  const reserved = await store.readLedger(tenant, reservedBy(user), since);
  const spent = await store.readLedger(tenant, spentOn(dayOf(now), user));
  return { spent: sumOf(spent), reserved: sumOf(reserved), reservedAt: reserved.at(-1)?.time };
}

function sumOf(rows: LedgerEntry[]): Spend {
  return rows.reduce((sum, { value }) => added(sum, value as unknown as Spend), NOTHING_SPENT);
}
