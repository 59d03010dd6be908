import { ADMIN_LOG, type AdminRecord } from "../core/admin-log.ts";
import type { Transaction } from "./driver.ts";
import { seal } from "./envelope.ts";
import { insertRecords } from "./record-rows.ts";
import { insertSession, OF_SESSION } from "./sessions.ts";

/**
 * Adds a record in the transaction that makes its change, so that neither is ever stored without the other. The chain
 * needs no lease: its row's lock puts writers in order.
 */
export async function appendToAdminLog(sql: Transaction, tenant: string, record: AdminRecord, time: number) {
  const key = { tenant, session: ADMIN_LOG };
  await insertSession(sql, key, null, time);
  const [head = { seq: 0, hash: null }] = await sql.all<{ seq: number; hash: string | null }>(
    `SELECT seq, head AS hash FROM legato_sessions WHERE ${OF_SESSION} ${sql.dialect.forUpdate}`,
    ...[tenant, ADMIN_LOG],
  );
  const { type, by: actor, via, facts } = record;
  const sealed = seal(key, null, head, [{ time, actor, type, facts: { ...facts, via }, content: null, blobs: [] }]);
  await insertRecords(sql, key, sealed);
  await sql.run(
    `UPDATE legato_sessions SET seq = ?, head = ?, updated_at = ? WHERE ${OF_SESSION}`,
    ...[head.seq + 1, sealed[0]?.hash ?? null, Math.floor(time), tenant, ADMIN_LOG],
  );
}
