import type { Blobs } from "../core/workspace.ts";
import { insertRows, type Transaction } from "./driver.ts";

/** Each of these holds `bytes` by tenant and hash. */
export const BYTE_TABLES = ["legato_contents", "legato_outlines", "legato_pieces"] as const;
export type ByteTable = (typeof BYTE_TABLES)[number];

const HASHES_PER_STATEMENT = 256;

/** A missing row is left out. One that holds anything but bytes is damaged, and gives `null`. */
export async function fetchByHash(
  sql: Pick<Transaction, "all" | "dialect">,
  table: ByteTable,
  tenant: string,
  hashes: Iterable<string>,
) {
  const found = new Map<string, Uint8Array | null>();
  // A subquery for each hash, because with IN or a join PostgreSQL may scan all the tenant's rows for each batch.
  const select = `SELECT value AS hash, (SELECT bytes FROM ${table} WHERE tenant = ? AND hash = value) AS bytes
     FROM ${sql.dialect.jsonStrings}`;
  for (const batch of batchesOf([...hashes])) {
    const rows = await sql.all<{ hash: string; bytes: unknown }>(select, tenant, JSON.stringify(batch));
    for (const { hash, bytes } of rows) if (bytes !== null) found.set(hash, bytes instanceof Uint8Array ? bytes : null);
  }
  return found;
}

/** Those of these hashes that name neither whole content nor an outline. It reads no bytes. */
export async function absentHashes(sql: Transaction, tenant: string, hashes: string[]): Promise<string[]> {
  const rowIn = (table: ByteTable) => `(SELECT 1 FROM ${table} WHERE tenant = ? AND hash = value)`;
  const select = `SELECT value AS hash FROM ${sql.dialect.jsonStrings}
     WHERE ${rowIn("legato_contents")} IS NULL AND ${rowIn("legato_outlines")} IS NULL`;
  const absent: string[] = [];
  for (const batch of batchesOf(hashes)) {
    const rows = await sql.all<{ hash: string }>(select, JSON.stringify(batch), tenant, tenant);
    absent.push(...rows.map(({ hash }) => hash));
  }
  return absent;
}

/** Writes only what is missing or differs, since a new snapshot must not rest on a copy that has gone bad. */
export async function saveByHash(sql: Transaction, table: ByteTable, tenant: string, wanted: Blobs): Promise<void> {
  const replace = `ON CONFLICT (tenant, hash) DO UPDATE SET bytes = excluded.bytes WHERE ${table}.bytes <> excluded.bytes`;
  // In a fixed order, so that two appends of the same new contents cannot deadlock.
  for (const batch of batchesOf([...wanted].sort(([a], [b]) => (a < b ? -1 : 1)))) {
    const hashes = batch.map(([hash]) => hash);
    const stored = await fetchByHash(sql, table, tenant, hashes);
    const rows = batch.flatMap(([hash, bytes]) => {
      const copy = stored.get(hash);
      return copy && Buffer.compare(copy, bytes) === 0 ? [] : [[tenant, hash, bytes]];
    });
    await insertRows(sql, `${table} (tenant, hash, bytes)`, rows, replace);
  }
}

function* batchesOf<T>(items: T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += HASHES_PER_STATEMENT) {
    yield items.slice(start, start + HASHES_PER_STATEMENT);
  }
}
