import { LegatoError } from "../core/errors.ts";
import { type Erasure, TOMBSTONE } from "../core/store.ts";
import { insertRecords } from "./append.ts";
import { removeCheckpoint } from "./checkpoints.ts";
import { contentsLock } from "./contents.ts";
import type { Driver, Sql } from "./driver.ts";
import { detach, seal } from "./envelope.ts";
import { removeUnused } from "./garbage.ts";
import { findHead } from "./head.ts";
import type { Leases, LockedSession } from "./leases.ts";
import { removeTexts } from "./ledger.ts";
import { jobsLock, removeJob, removeMentions } from "./server-rows.ts";
import { OF_SESSION } from "./sessions.ts";

/** One transaction, so that a crash leaves neither a tombstone over live content nor lost content without one. */
export async function erase(driver: Driver, leases: Leases, erasure: Erasure) {
  const { tenant, time, actor } = erasure;
  const removed = await driver.transaction("durable", async (sql) => {
    await sql.lock(contentsLock(tenant), "exclusive");
    await sql.lock(jobsLock(tenant), "exclusive");
    for (const { session, facts } of erasure.sessions) {
      const row = await leases.lockFree(sql, { tenant, session });
      if (!(await findHead(sql, row))?.isErased) await addTombstone(sql, row, { time, actor, facts });
      await sql.run(
        `UPDATE legato_records SET content = NULL WHERE ${OF_SESSION} AND content IS NOT NULL`,
        tenant,
        session,
      );
      await sql.run(`DELETE FROM legato_blob_uses WHERE ${OF_SESSION}`, tenant, session);
      await removeCheckpoint(sql, row);
      await removeTexts(sql, row);
      await removeJob(sql, row);
      await removeMentions(sql, row);
    }
    return removeUnused(sql, tenant);
  });
  try {
    if (erasure.rewrite) await driver.rewrite();
  } catch (error) {
    if (!(error instanceof LegatoError)) throw error;
    const finding = "The erasure is recorded, but its bytes stay in the database's files until you repeat it.";
    throw new LegatoError(error.code, `${finding} ${error.message}`, { cause: error });
  }
  return removed;
}

/** `updated_at` stays, so that an erasure neither makes a session the latest nor prolongs its retention. */
async function addTombstone(sql: Sql, row: LockedSession, record: { time: number; actor: string; facts: object }) {
  const { drafts } = detach([{ ...record, type: TOMBSTONE }]);
  const sealed = seal(row, row.workspace_id, { seq: row.seq, hash: row.head }, drafts);
  await insertRecords(sql, row, sealed);
  const update = `UPDATE legato_sessions SET seq = seq + 1, head = ? WHERE ${OF_SESSION}`;
  await sql.run(update, sealed[0]?.hash ?? null, row.tenant, row.session);
}
