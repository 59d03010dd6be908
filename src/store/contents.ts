import { digest } from "../core/digest.ts";
import type { Blobs } from "../core/workspace.ts";
import { type Driver, damagedStore, insertRows, type Transaction } from "./driver.ts";

/** Appends share this lock and `reclaim` takes it alone, so content never goes just as a record starts to use it. */
export const contentsLock = (tenant: string) => `contents ${tenant}`;

export async function saveContents(sql: Transaction, tenant: string, contents: Blobs): Promise<void> {
  // In a fixed order, so that two appends of the same new contents cannot deadlock.
  const sorted = [...contents].sort(([a], [b]) => (a < b ? -1 : 1));
  const rows = sorted.map(([hash, bytes]) => [tenant, hash, bytes]);
  const inserted = await insertRows(sql, "legato_contents (tenant, hash, bytes)", rows, "ON CONFLICT DO NOTHING");
  if (inserted === rows.length) return;
  // Some were there already, and a new snapshot must not rest on a copy that has gone bad.
  for (const [hash, bytes] of sorted) {
    await sql.run(
      `UPDATE legato_contents SET bytes = given.bytes FROM (SELECT CAST(? AS ${sql.dialect.bytesType}) AS bytes) AS given
       WHERE tenant = ? AND hash = ? AND legato_contents.bytes <> given.bytes`,
      bytes,
      tenant,
      hash,
    );
  }
}

export async function fetchBlob(driver: Driver, tenant: string, hash: string) {
  const select = "SELECT bytes FROM legato_contents WHERE tenant = ? AND hash = ?";
  const [row] = await driver.all<{ bytes: unknown }>(select, tenant, hash);
  if (!row) return "missing";
  return row.bytes instanceof Uint8Array && digest(row.bytes) === hash ? row.bytes : "altered";
}

export async function readBlob(driver: Driver, tenant: string, hash: string): Promise<Uint8Array | undefined> {
  const blob = await fetchBlob(driver, tenant, hash);
  if (blob === "altered") throw damagedStore(driver.place, `is damaged (blob ${hash} was altered)`);
  // A plain view, because one driver gives a Buffer and another does not.
  return blob === "missing" ? undefined : new Uint8Array(blob.buffer, blob.byteOffset, blob.length);
}
