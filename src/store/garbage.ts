import type { SessionKey, StoreSize } from "../core/store.ts";
import { contentsLock } from "./contents.ts";
import type { Driver } from "./driver.ts";
import type { Leases } from "./leases.ts";
import { removeExpired } from "./ledger.ts";
import { OF_SESSION } from "./sessions.ts";

export function deleteSession(driver: Driver, leases: Leases, key: SessionKey): Promise<{ records: number }> {
  return driver.transaction("durable", async (sql) => {
    const { fence } = await leases.lockFree(sql, key);
    const deleteFrom = (table: string) => sql.run(`DELETE FROM ${table} WHERE ${OF_SESSION}`, key.tenant, key.session);
    const records = await deleteFrom("legato_records");
    await deleteFrom("legato_blob_uses");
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
    return sql.all<{ size: number }>(
      `DELETE FROM legato_contents WHERE tenant = ? AND hash IN (
         SELECT hash FROM legato_contents WHERE tenant = ?
         EXCEPT SELECT content FROM legato_records WHERE tenant = ?
         EXCEPT SELECT hash FROM legato_blob_uses WHERE tenant = ?)
       RETURNING length(bytes) AS size`,
      tenant,
      tenant,
      tenant,
      tenant,
    );
  });
  await driver.shrink();
  return { contents: removed.length, bytes: removed.reduce((sum, { size }) => sum + size, 0) };
}

export async function size(driver: Driver, tenant: string): Promise<StoreSize> {
  const [row] = await driver.all<{ records: number | null; contents: number | null }>(
    `SELECT (SELECT sum(octet_length(envelope)) FROM legato_records WHERE tenant = ?) AS records,
       (SELECT sum(length(bytes)) FROM legato_contents WHERE tenant = ?) AS contents`,
    tenant,
    tenant,
  );
  return { storedBytes: (row?.records ?? 0) + (row?.contents ?? 0), diskBytes: await driver.diskBytes() };
}
