import { LegatoError } from "../core/errors.ts";
import type { Deletion, SessionKey, StoreSize } from "../core/store.ts";
import { appendToAdminLog } from "./admin-log.ts";
import { BYTE_TABLES, type ByteTable } from "./by-hash.ts";
import { contentsLock, unusedPieces } from "./contents.ts";
import type { Driver, Sql, Transaction } from "./driver.ts";
import type { OpenStore } from "./extension.ts";
import { inStepsThatFit, shrink } from "./full-disk.ts";
import { removeExpired, removeSessionGrants } from "./ledger.ts";
import { findSession, OF_SESSION } from "./sessions.ts";

/** In the order in which they are emptied. The first record goes first, so a partly deleted session reads as damaged. */
const SESSION_TABLES = {
  legato_checkpoints: "part",
  legato_shown: "place",
  legato_records: "seq",
  legato_blob_uses: "seq, hash",
};

export interface Removed {
  contents: number;
  bytes: number;
}

/** One transaction, unless the disk is too full for that. */
export async function deleteSession(
  store: OpenStore,
  key: SessionKey,
  options: Deletion = {},
): Promise<{ records: number }> {
  const { driver } = store;
  let records = 0;
  await inStepsThatFit(driver, async (most) => {
    const step = await driver.transaction("durable", (sql) => deleteRows(sql, store, key, options, most));
    records += step.records;
    return step.isDone;
  }).catch((error) => {
    if (records === 0 || !(error instanceof LegatoError)) throw error;
    const finding = `Session ${key.session} is partly deleted, and unusable until you delete it again.`;
    throw new LegatoError(error.code, `${finding} ${error.message}`, { cause: error });
  });
  return { records };
}

async function deleteRows(
  sql: Transaction,
  { leases, extension }: OpenStore,
  key: SessionKey,
  { unusedSince = Infinity, hasExpired }: Deletion,
  most: number,
) {
  await extension?.lock(sql, key.tenant);
  const { fence, seq, head, now } = await leases.lockFree(sql, key);
  if (((await findSession(sql, key))?.updatedAt ?? 0) > unusedSince)
    throw new LegatoError("session-busy", `Session ${key.session} has been used again, so it is kept.`);
  await extension?.checkDeletable(sql, key);
  const ofSession = [key.tenant, key.session];
  let records = 0;
  for (const [table, order] of Object.entries(SESSION_TABLES)) {
    const all = `FROM ${table} WHERE ${OF_SESSION}`;
    const first = `DELETE ${all} AND (${order}) IN (SELECT ${order} ${all} ORDER BY ${order} LIMIT ?)`;
    const deleted = await (most === Infinity
      ? sql.run(`DELETE ${all}`, ...ofSession)
      : sql.run(first, ...ofSession, ...ofSession, most));
    if (table === "legato_records") records = deleted;
    if (deleted === most) return { records, isDone: false };
  }
  await extension?.deleteSession(sql, key);
  await removeSessionGrants(sql, key);
  await sql.run(`DELETE FROM legato_sessions WHERE ${OF_SESSION}`, ...ofSession);
  const facts = { session: key.session, seq, head };
  if (hasExpired) await appendToAdminLog(sql, key.tenant, { type: "session.expired", by: "legato", facts }, now);
  // If the name is used again, its fences start above those that old writers may still carry.
  await sql.run("UPDATE legato_store SET fence_floor = ? WHERE fence_floor < ?", fence, fence);
  return { records, isDone: true };
}

export async function reclaim(driver: Driver, tenant: string, now: number): Promise<Removed> {
  const removed = await freeUnused(driver, tenant);
  await driver.transaction("durable", (sql) => removeExpired(sql, tenant, now));
  await shrink(driver);
  return removed;
}

/** Removes the contents that no record uses, and gives their space back. */
export async function freeUnused(driver: Driver, tenant: string): Promise<Removed> {
  const total = { contents: 0, bytes: 0 };
  await inStepsThatFit(driver, async (most) => {
    const { contents, bytes, rows } = await driver.transaction("durable", async (sql) => {
      await sql.lock(contentsLock(tenant), "exclusive");
      return removeUnused(sql, tenant, most);
    });
    total.contents += contents;
    total.bytes += bytes;
    return rows < most;
  });
  await shrink(driver);
  return total;
}

/** The caller must hold the tenant's contents lock alone. */
export async function removeUnused(sql: Transaction, tenant: string, most = Infinity) {
  const remove = (table: ByteTable, hashes: string[]) =>
    sql.all<{ size: number }>(
      // IS TRUE makes PostgreSQL go through the list once, however few rows it believes the table to have.
      `DELETE FROM ${table} WHERE tenant = ? AND (hash IN (SELECT value FROM ${sql.dialect.jsonStrings})) IS TRUE
       RETURNING length(bytes) AS size`,
      tenant,
      JSON.stringify(hashes.slice(0, most)),
    );
  const whole = await remove("legato_contents", await unreferenced(sql, "legato_contents", tenant));
  const outlines = await remove("legato_outlines", await unreferenced(sql, "legato_outlines", tenant));
  const pieces = await remove("legato_pieces", await unusedPieces(sql, tenant));
  const rows = [...whole, ...outlines, ...pieces];
  const bytes = rows.reduce((sum, { size }) => sum + size, 0);
  return { contents: whole.length + outlines.length, bytes, rows: rows.length };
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
