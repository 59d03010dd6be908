import type { Tally } from "../policy.ts";
import type { LedgerRow, Store } from "../store.ts";
import type { SessionContext } from "./context.ts";

/** The rows that span sessions. Each is written with the record that gives rise to it. */
const WAITING = "approval";
const JOB = "job";
const totalNamed = (name: string) => `total ${name}`;

export function waitingRow({ lease }: SessionContext, call: string, isWaiting: boolean): LedgerRow {
  return { name: WAITING, key: `${lease.session} ${call}`, value: isWaiting ? call : null };
}

export async function sessionsWaiting(store: Store, tenant: string): Promise<string[]> {
  return [...new Set((await store.readLedger(tenant, WAITING)).map((row) => row.session))];
}

export function jobRow({ lease }: SessionContext, call: string, isRunning: boolean): LedgerRow {
  return { name: JOB, key: `${lease.session} ${call}`, value: isRunning ? call : null };
}

export async function sessionsWithJobs(store: Store, tenant: string): Promise<string[]> {
  return [...new Set((await store.readLedger(tenant, JOB)).map((row) => row.session))];
}

/** An amount of `null` takes the call's tally back. */
export function tallyRow(
  { identity, clock }: SessionContext,
  call: string,
  tally: Pick<Tally, "name"> & Partial<Tally>,
): LedgerRow {
  const expiresAt = tally.keepMs === undefined ? undefined : clock.now() + tally.keepMs;
  return { name: totalNamed(tally.name), key: `${identity} ${call}`, value: tally.amount ?? null, expiresAt };
}

/** Leaves out `call` itself, which an interrupted attempt may have counted already. */
export async function totalOf(session: SessionContext, call: string, name: string, windowMs: number): Promise<number> {
  const { journal, store, lease, clock, identity } = session;
  await journal.commit();
  const rows = await store.readLedger(lease.tenant, totalNamed(name), clock.now() - windowMs);
  return rows.reduce((sum, { key, value }) => (key === `${identity} ${call}` ? sum : sum + Number(value)), 0);
}
