import { digest } from "../core/digest.ts";
import { LegatoError } from "../core/errors.ts";
import { SESSION_GRANTS } from "../core/executor/grants.ts";
import { type Json, parseObject } from "../core/json.ts";
import type { Lease, LedgerEntry, NewRecord, SessionKey } from "../core/store.ts";
import { type Driver, damagedStore, insertRows, type Sql } from "./driver.ts";
import { toJson, unfit } from "./envelope.ts";
import { OF_SESSION } from "./sessions.ts";

const LONGEST_TEXT = 4096;

/** What an append does to one row. Without an `entry` it deletes it. */
export interface LedgerChange {
  name: string;
  key: string;
  entry: string | undefined;
  time: number;
  expiresAt: number | null;
  /** Its record's place in the append, from 0. */
  record: number;
  /** Its place among that record's rows. */
  place: number;
}

/** Names and keys are indexed by hash: PostgreSQL cannot index long text, and no driver carries a NUL. */
const idOf = (text: string) => digest(JSON.stringify(text));

const wholeTime = (time: number) =>
  Math.min(Math.max(Math.floor(time), Number.MIN_SAFE_INTEGER), Number.MAX_SAFE_INTEGER);

/** The last change to each row, in a fixed order, so that two appends to the same rows cannot deadlock. */
export function ledgerChanges(records: NewRecord[]): LedgerChange[] {
  const changes = new Map<string, LedgerChange>();
  for (const [record, { type, time, ledger = [] }] of records.entries()) {
    for (const [place, { name, key, value, expiresAt }] of ledger.entries()) {
      if (Math.max(name.length, key.length) > LONGEST_TEXT) {
        throw unfit(type, `a ledger name or key is longer than ${LONGEST_TEXT} characters`);
      }
      if (Number.isNaN(expiresAt)) throw unfit(type, "a ledger row expires at NaN");
      const change = {
        name: idOf(name),
        key: idOf(key),
        entry: value === null ? undefined : toJson({ name, key, value }, type),
        time: wholeTime(time),
        expiresAt: expiresAt === undefined ? null : wholeTime(Math.ceil(expiresAt)),
        record,
        place,
      };
      changes.set(change.name + change.key, change);
    }
  }
  return [...changes].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, change]) => change);
}

export async function writeLedger(sql: Sql, lease: Lease, firstSeq: number, changes: LedgerChange[]): Promise<void> {
  const { tenant, session } = lease;
  for (const { name, key, entry, time, expiresAt, record, place } of changes) {
    if (entry === undefined) {
      await sql.run("DELETE FROM legato_ledger WHERE tenant = ? AND name_hash = ? AND key_hash = ?", tenant, name, key);
      continue;
    }
    await insertRows(
      sql,
      "legato_ledger (tenant, name_hash, key_hash, entry, written_at, session, seq, place, expires_at)",
      [[tenant, name, key, entry, time, session, firstSeq + record, place, expiresAt]],
      `ON CONFLICT (tenant, name_hash, key_hash) DO UPDATE SET entry = excluded.entry, written_at = excluded.written_at,
       session = excluded.session, seq = excluded.seq, place = excluded.place, expires_at = excluded.expires_at`,
    );
  }
}

export async function readLedger(driver: Driver, tenant: string, name: string, since: number): Promise<LedgerEntry[]> {
  if (Number.isNaN(since)) throw new LegatoError("usage", "The ledger cannot be read since NaN. Give a time.");
  const rows = await driver.all<{ entry: string; written_at: number; session: string }>(
    `SELECT entry, written_at, session FROM legato_ledger WHERE tenant = ? AND name_hash = ? AND written_at >= ?
     ORDER BY written_at, session, seq, place`,
    tenant,
    idOf(name),
    wholeTime(since),
  );
  return rows.map(({ entry, written_at, session }) => {
    const parsed = parseEntry(entry);
    // Leaving the row out would lower a running total.
    if (!parsed) throw damagedStore(driver.place, `is damaged (a ledger row of session ${session} is garbled)`);
    return { ...parsed, time: written_at, session };
  });
}

export async function removeExpired(sql: Sql, tenant: string, now: number): Promise<void> {
  await sql.run("DELETE FROM legato_ledger WHERE tenant = ? AND expires_at <= ?", tenant, wholeTime(now));
}

/** Other rows outlive their session. */
export async function removeSessionGrants(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
  await sql.run(
    `DELETE FROM legato_ledger WHERE ${OF_SESSION} AND name_hash = ?`,
    tenant,
    session,
    idOf(SESSION_GRANTS),
  );
}

/** Amounts stay, since erasing a session must not buy room under a limit. */
export async function removeTexts(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
  const rows = await sql.all<{ name_hash: string; key_hash: string; entry: string }>(
    `SELECT name_hash, key_hash, entry FROM legato_ledger WHERE ${OF_SESSION}`,
    tenant,
    session,
  );
  const remove = `DELETE FROM legato_ledger WHERE ${OF_SESSION} AND name_hash = ? AND key_hash = ?`;
  for (const { name_hash, key_hash, entry } of rows) {
    if (holdsText(parseEntry(entry)?.value ?? entry)) await sql.run(remove, tenant, session, name_hash, key_hash);
  }
}

function holdsText(value: Json): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(holdsText) : typeof value === "string";
}

function parseEntry(text: string): Pick<LedgerEntry, "key" | "value"> | undefined {
  const { key, value } = parseObject(text) ?? {};
  return typeof key === "string" && value !== undefined ? { key, value } : undefined;
}
