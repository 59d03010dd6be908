import { LegatoError } from "../core/errors.ts";
import { type Lease, type NewRecord, TOMBSTONE } from "../core/store.ts";
import { appendToAdminLog } from "./admin-log.ts";
import { hasManyBlobs, saveAgainIfReclaimed, saveBlobsFirst } from "./blob-batches.ts";
import { contentsLock, rowsByTable, saveContents } from "./contents.ts";
import type { Driver, Sql } from "./driver.ts";
import { type Draft, detach, seal, unfit } from "./envelope.ts";
import type { Leases, LockedSession } from "./leases.ts";
import { ledgerChanges, writeLedger } from "./ledger.ts";
import { insertRecords } from "./record-rows.ts";
import { OF_SESSION } from "./sessions.ts";
import { removeShown } from "./shown-text.ts";

export async function append(
  driver: Driver,
  leases: Leases,
  lease: Lease,
  expectedSeq: number,
  records: NewRecord[],
): Promise<void> {
  if (records.some(({ type }) => type === TOMBSTONE)) throw unfit(TOMBSTONE, "only an erasure writes one");
  // Bodies are hashed and cut before the transaction, so that other writers do not wait for it.
  const ahead = hasManyBlobs(records) ? await saveBlobsFirst(driver, leases, lease, records) : undefined;
  const { drafts, contents, blobs } = detach(records, ahead);
  const bodies = rowsByTable(contents, blobs);
  const ledger = ledgerChanges(records);
  return driver.transaction("durable", async (sql) => {
    if (ahead || contents.size + blobs.size > 0) await sql.lock(contentsLock(lease.tenant), "shared");
    const row = await leases.lockHeld(sql, lease);
    if (row.seq !== expectedSeq) {
      if (await isRepeat(sql, row, expectedSeq, drafts)) return;
      const finding = `is at record ${row.seq}, but its writer expected ${expectedSeq}`;
      throw new LegatoError("lease-lost", `Session ${lease.session} ${finding}. Resume it to carry on from there.`);
    }

    const sealed = seal(row, row.workspace_id, { seq: row.seq, hash: row.head }, drafts);
    const last = sealed.at(-1);
    if (!last) return;
    await saveContents(sql, lease.tenant, bodies);
    if (ahead) await saveAgainIfReclaimed(sql, lease.tenant, ahead);
    await insertRecords(sql, lease, sealed);
    if (records.some(({ type }) => type === "round.ended")) await removeShown(sql, lease);
    await writeLedger(sql, lease, row.seq + 1, ledger);
    for (const { adminLog, time } of records) if (adminLog) await appendToAdminLog(sql, lease.tenant, adminLog, time);
    // Appending renews the lease too, since a busy writer can starve the timer.
    await sql.run(
      `UPDATE legato_sessions SET seq = ?, head = ?, updated_at = ?, expires_at = ? WHERE ${OF_SESSION}`,
      last.envelope.seq,
      last.hash,
      Math.floor(last.envelope.time),
      leases.expiry(row),
      lease.tenant,
      lease.session,
    );
  });
}

/** Whether exactly these records are the session's last: their commit went through, and its answer was lost. */
async function isRepeat(sql: Sql, row: LockedSession, expectedSeq: number, drafts: Draft[]): Promise<boolean> {
  if (row.seq !== expectedSeq + drafts.length) return false;
  const [before] = await sql.all<{ hash: string }>(
    `SELECT hash FROM legato_records WHERE ${OF_SESSION} AND seq = ?`,
    row.tenant,
    row.session,
    expectedSeq,
  );
  const sealed = seal(row, row.workspace_id, { seq: expectedSeq, hash: before?.hash ?? null }, drafts);
  return sealed.at(-1)?.hash === row.head;
}
