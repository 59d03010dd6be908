import type { SessionKey, StoreSize } from "../core/store.ts";
import { BYTE_TABLES, type ByteTable } from "./by-hash.ts";
import { contentsLock, unusedPieces } from "./contents.ts";
import type { Driver, Sql, Transaction } from "./driver.ts";
import type { Leases } from "./leases.ts";
import { removeExpired } from "./ledger.ts";
import { checkNoJob, jobsLock, removeJob } from "./server-rows.ts";
import { OF_SESSION } from "./sessions.ts";

export function deleteSession(driver: Driver, leases: Leases, key: SessionKey): Promise<{ records: number }> {
  return driver.transaction("durable", async (sql) => {
    await sql.lock(jobsLock(key.tenant), "exclusive");
    const { fence } = await leases.lockFree(sql, key);
    await checkNoJob(sql, key);
    await removeJob(sql, key);
    const deleteFrom = (table: string) => sql.run(`DELETE FROM ${table} WHERE ${OF_SESSION}`, key.tenant, key.session);
    const records = await deleteFrom("legato_records");
    await deleteFrom("legato_blob_uses");
    await deleteFrom("legato_checkpoints");
    await deleteFrom("legato_sessions");
    // If the name is used again, its fences start above those that old writers may still carry.
    await sql.run("UPDATE legato_store SET fence_floor = ? WHERE fence_floor < ?", fence, fence);
    return { records };
  });
}

export async function reclaim(
  driver: Driver,
  tenant: string,
  now: number,
): Promise<{ contents: number; bytes: number }> {
  await driver.transaction("durable", (sql) => removeExpired(sql, tenant, now));
  const removed = await driver.transaction("durable", async (sql) => {
    await sql.lock(contentsLock(tenant), "exclusive");
    return removeUnused(sql, tenant);
  });
  await driver.shrink();
  return removed;
}

/** The caller must hold the tenant's contents lock alone. */
export async function removeUnused(sql: Transaction, tenant: string): Promise<{ contents: number; bytes: number }> {
  const remove = (table: ByteTable, hashes: string[]) =>
    sql.all<{ size: number }>(
      // IS TRUE makes PostgreSQL go through the list once, however few rows it believes the table to have.
      `DELETE FROM ${table} WHERE tenant = ? AND (hash IN (SELECT value FROM ${sql.dialect.jsonStrings})) IS TRUE
       RETURNING length(bytes) AS size`,
      tenant,
      JSON.stringify(hashes),
    );
  const whole = await remove("legato_contents", await unreferenced(sql, "legato_contents", tenant));
  const outlines = await remove("legato_outlines", await unreferenced(sql, "legato_outlines", tenant));
  const pieces = await remove("legato_pieces", await unusedPieces(sql, tenant));
  const bytes = [...whole, ...outlines, ...pieces].reduce((sum, { size }) => sum + size, 0);
  return { contents: whole.length + outlines.length, bytes };
}

async function unreferenced(sql: Sql, table: ByteTable, tenant: string): Promise<string[]> {
  const rows = await sql.all<{ hash: string }>(
    `SELECT hash FROM ${table} WHERE tenant = ?
     EXCEPT SELECT content FROM legato_records WHERE tenant = ?
     EXCEPT SELECT hash FROM legato_blob_uses WHERE tenant = ?`,
    tenant,
    tenant,
    tenant,
  );
  return rows.map(({ hash }) => hash);
}

export async function size(driver: Driver, tenant: string): Promise<StoreSize> {
  const sums = [
    "sum(octet_length(envelope)) AS size FROM legato_records",
    ...[...BYTE_TABLES, "legato_checkpoints"].map((table) => `sum(length(bytes)) AS size FROM ${table}`),
  ];
  const rows = await driver.all<{ size: number | null }>(
    sums.map((sum) => `SELECT ${sum} WHERE tenant = ?`).join(" UNION ALL "),
    ...sums.map(() => tenant),
  );
  return { storedBytes: rows.reduce((sum, { size }) => sum + (size ?? 0), 0), diskBytes: await driver.diskBytes() };
}
