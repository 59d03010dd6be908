import { userDigest } from "../access.ts";
import { added, type Charge, DAY_MS, dayOf, NOTHING_SPENT, type Spend, spendOf } from "../journal/spending.ts";
import type { DayTally, LedgerEntry, LedgerRow, Store } from "../store.ts";
import type { Principal } from "../tool.ts";
import type { Spender } from "./budget.ts";

// For the tenant, the ledger has one row for each session's spend in a day, and one for each request that is under way.
// A user's rows have names of their own, so that reading them takes no longer as the tenant grows.
const ofUser = (name: string, user?: Principal) => (user ? `${name} ${userDigest(user)}` : name);
const reservedBy = (user?: Principal) => ofUser("reserved", user);
const spentOn = (day: string, user?: Principal) => ofUser(`spent ${day}`, user);

/** A request that began this long before midnight may still be charged to the new day. */
const LONGEST_REQUEST_MS = 3_600_000;
/** How far the clocks of the machines that share a store may differ. */
const CLOCKS_APART_MS = 120_000;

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
  const spent = user
    ? sumOf(await store.readLedger(tenant, spentOn(dayOf(now), user)))
    : await spentByTenant(store, tenant, now, reserved);
  return { spent, reserved: sumOf(reserved), reservedAt: reserved.at(-1)?.time };
}

/** Reads only the rows that may have been stored since this process last looked. */
async function spentByTenant(store: Store, tenant: string, now: number, reserved: LedgerEntry[]): Promise<Spend> {
  const day = dayOf(now);
  const known = store.dayTallies?.get(tenant);
  const tally: DayTally =
    known?.day === day ? known : { day, bySession: new Map(), spent: NOTHING_SPENT, readAt: 0, reserved: [] };
  // A charge can be stored long after its time, but never before that of the reservation which it replaces.
  const standing = new Map(reserved.map(({ key, time }) => [key, time]));
  const replaced = tally.reserved.find(({ key, time }) => standing.get(key) !== time);
  const since = Math.min(tally.readAt, replaced?.time ?? Infinity) - CLOCKS_APART_MS;
  for (const { key, value } of await store.readLedger(tenant, spentOn(day), since)) {
    const [before, after] = [tally.bySession.get(key) ?? NOTHING_SPENT, value as unknown as Spend];
    // Spending only grows, so a smaller amount comes from a slower reading beside this one.
    if (after.tokens < before.tokens) continue;
    tally.bySession.set(key, after);
    tally.spent = added(tally.spent, { tokens: after.tokens - before.tokens, cost: after.cost - before.cost });
  }
  store.dayTallies?.set(tenant, Object.assign(tally, { readAt: now, reserved }));
  return tally.spent;
}

function sumOf(rows: LedgerEntry[]): Spend {
  return rows.reduce((sum, { value }) => added(sum, value as unknown as Spend), NOTHING_SPENT);
}
