import type { SessionContext } from "./context.ts";
import { digest } from "./digest.ts";
import type { CallState } from "./journal/entities.ts";
import { canonicalJson } from "./json.ts";
import type { Grant, Tally } from "./policy.ts";
import type { LedgerRow, Store } from "./store.ts";

/** The rows that span sessions. Each is written with the record that gives rise to it. */
const WAITING = "approval";
const GRANTS = "grant";
const totalNamed = (name: string) => `total ${name}`;

/** A yes that holds in every session of one user in one workspace. */
export interface StandingGrant extends Grant {
  id: string;
  user: string | null;
  workspace: string | null;
  by: string;
}

export function waitingRow({ lease }: SessionContext, call: string, isWaiting: boolean): LedgerRow {
  return { name: WAITING, key: `${lease.session} ${call}`, value: isWaiting ? call : null };
}

export async function sessionsWaiting(store: Store, tenant: string): Promise<string[]> {
  return [...new Set((await store.readLedger(tenant, WAITING)).map((row) => row.session))];
}

export function grantRow(
  { journal, workspaceRoot }: SessionContext,
  call: CallState,
  grant: Grant,
  by: string,
): LedgerRow {
  const scope = {
    ...grant,
    user: (call.pending ?? journal.state.run)?.principal.user ?? null,
    workspace: workspaceRoot,
  };
  const id = digest(canonicalJson(scope)).slice(0, 8);
  return { name: GRANTS, key: id, value: { ...scope, id, by } };
}

export function revokedRow(id: string): LedgerRow {
  return { name: GRANTS, key: id, value: null };
}

export async function standingGrants(store: Store, tenant: string) {
  const rows = await store.readLedger(tenant, GRANTS);
  return rows.map(({ value, session, time }) => ({ ...(value as unknown as StandingGrant), session, time }));
}

export async function grantsOf({ journal, store, lease, principal, workspaceRoot }: SessionContext): Promise<Grant[]> {
  const standing = await standingGrants(store, lease.tenant);
  const own = standing.filter((grant) => grant.user === (principal.user ?? null) && grant.workspace === workspaceRoot);
  return [...journal.state.grants, ...own];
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
