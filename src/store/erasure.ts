import { LegatoError } from "../core/errors.ts";
import { type Erasure, TOMBSTONE } from "../core/store.ts";
import { removeCheckpoint } from "./checkpoints.ts";
import { contentsLock } from "./contents.ts";
import type { Sql, Transaction } from "./driver.ts";
import { detach, seal } from "./envelope.ts";
import type { OpenStore } from "./extension.ts";
import { inStepsThatFit, shrink } from "./full-disk.ts";
import { freeUnused, type Removed, removeUnused } from "./garbage.ts";
import { findHead } from "./head.ts";
import type { LockedSession } from "./leases.ts";
import { removeTexts } from "./ledger.ts";
import { insertRecords } from "./record-rows.ts";
import { OF_SESSION } from "./sessions.ts";
import { removeShown } from "./shown-text.ts";

const CONTENT_TABLES = ["legato_contents", "legato_pieces", "legato_checkpoints", "legato_shown", "legato_ledger"];

/**
 * One transaction, so that a crash leaves neither a tombstone over live content nor lost content without one. On a disk
 * too full for that, the tombstones come first, and repeating the erasure finishes it.
 */
export async function erase(store: OpenStore, erasure: Erasure) {
  const { driver, extension } = store;
  const { tenant } = erasure;
  const afterTombstones = <Result>(work: (sql: Transaction) => Promise<Result>) =>
    driver.transaction("durable", async (sql) => {
      await addTombstones(sql, store, erasure);
      return work(sql);
    });
  let removed: Removed | undefined;
  try {
    const { contents, bytes } = await afterTombstones(async (sql) => {
      await detachContents(sql, erasure, Infinity);
      return removeUnused(sql, tenant);
    });
    removed = { contents, bytes };
  } catch (error) {
    if (!(await driver.recoverRoom?.(error))) throw error;
    await afterTombstones(async () => {});
  }
  try {
    if (!removed) {
      await inStepsThatFit(driver, (most) => afterTombstones((sql) => detachContents(sql, erasure, most)));
      removed = await freeUnused(driver, tenant);
    }
    if (erasure.rewrite) {
      // The rewrite needs room for a second copy of what is left.
      await shrink(driver);
      await driver.rewrite([...CONTENT_TABLES, ...(extension?.contentTables ?? [])]);
    }
  } catch (error) {
    if (!(error instanceof LegatoError)) throw error;
    await driver.recoverRoom?.(error);
    const rest = removed ? "and its content is deleted, but traces may stay" : "but its bytes stay";
    const finding = `The erasure is recorded, ${rest} in the database's files until you repeat it.`;
    throw new LegatoError(error.code, `${finding} ${error.message}`, { cause: error });
  }
  return removed;
}

async function addTombstones(
  sql: Transaction,
  { leases, extension }: OpenStore,
  { tenant, time, actor, sessions }: Erasure,
) {
  await sql.lock(contentsLock(tenant), "exclusive");
  await extension?.lock(sql, tenant);
  for (const { session, facts } of sessions) {
    const row = await leases.lockFree(sql, { tenant, session });
    if (!(await findHead(sql, row))?.isErased) await addTombstone(sql, row, { time, actor, facts });
    await removeCheckpoint(sql, row);
    await removeShown(sql, row);
    await removeTexts(sql, row);
    await extension?.eraseSession(sql, row);
  }
}

/** Unlinks at most `most` records from their contents and blobs. True once none is left. */
async function detachContents(sql: Sql, { tenant, sessions }: Erasure, most: number): Promise<boolean> {
  const limit = Math.min(most, Number.MAX_SAFE_INTEGER);
  let changed = 0;
  for (const { session } of sessions) {
    const values = [tenant, session, tenant, session];
    changed += await sql.run(
      `UPDATE legato_records SET content = NULL WHERE ${OF_SESSION} AND seq IN
       (SELECT seq FROM legato_records WHERE ${OF_SESSION} AND content IS NOT NULL ORDER BY seq LIMIT ?)`,
      ...values,
      limit - changed,
    );
    changed += await sql.run(
      `DELETE FROM legato_blob_uses WHERE ${OF_SESSION} AND (seq, hash) IN
       (SELECT seq, hash FROM legato_blob_uses WHERE ${OF_SESSION} LIMIT ?)`,
      ...values,
      limit - changed,
    );
  }
  return changed < limit;
}

/** `updated_at` stays, so that an erasure neither makes a session the latest nor prolongs its retention. */
async function addTombstone(sql: Sql, row: LockedSession, record: { time: number; actor: string; facts: object }) {
  const { drafts } = detach([{ ...record, type: TOMBSTONE }]);
  const sealed = seal(row, row.workspace_id, { seq: row.seq, hash: row.head }, drafts);
  await insertRecords(sql, row, sealed);
  const update = `UPDATE legato_sessions SET seq = seq + 1, head = ? WHERE ${OF_SESSION}`;
  await sql.run(update, sealed[0]?.hash ?? null, row.tenant, row.session);
}
