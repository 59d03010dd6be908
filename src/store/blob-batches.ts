// The files of a large change are stored in short transactions ahead of their record, so that other writers get turns.
// Until the record follows, nothing refers to them: after a crash they are only garbage.
import type { Lease, NewRecord } from "../core/store.ts";
import type { Blobs } from "../core/workspace.ts";
import { absentHashes } from "./by-hash.ts";
import { contentsLock, rowsByTable, saveContents } from "./contents.ts";
import type { Driver, Transaction } from "./driver.ts";
import { checkBlob } from "./envelope.ts";
import type { Leases } from "./leases.ts";

const BATCH = { blobs: 1024, bytes: 2 * 1024 * 1024 };

export const hasManyBlobs = (records: NewRecord[]) => records.some(({ blobs }) => (blobs?.size ?? 0) > BATCH.blobs);

/** Gives the blobs that it has checked and stored. */
export async function saveBlobsFirst(
  driver: Driver,
  leases: Leases,
  lease: Lease,
  records: NewRecord[],
): Promise<Blobs> {
  const saved: Blobs = new Map();
  for (const { type, blobs = new Map() } of records) {
    for (const batch of batchesOf(blobs)) {
      for (const [hash, bytes] of batch) {
        checkBlob(type, hash, bytes);
        saved.set(hash, bytes);
      }
      const rows = rowsByTable(new Map(), batch);
      await driver.transaction("durable", async (sql) => {
        await sql.lock(contentsLock(lease.tenant), "shared");
        // An erasure deposes the writer, so nothing can be stored after one.
        await leases.lockHeld(sql, lease);
        await saveContents(sql, lease.tenant, rows);
      });
    }
  }
  return saved;
}

/** A `reclaim` may have come between the blobs and their record. The caller holds the tenant's contents lock. */
export async function saveAgainIfReclaimed(sql: Transaction, tenant: string, saved: Blobs): Promise<void> {
  const absent = await absentHashes(sql, tenant, [...saved.keys()]);
  const blobs: Blobs = new Map(absent.map((hash) => [hash, saved.get(hash) as Uint8Array]));
  for (const batch of batchesOf(blobs)) await saveContents(sql, tenant, rowsByTable(new Map(), batch));
}

/** In the order of their hashes, so that each batch rewrites only its own stretch of the index. */
function* batchesOf(blobs: Blobs): Generator<Blobs> {
  let [batch, size]: [Blobs, number] = [new Map(), 0];
  for (const hash of [...blobs.keys()].sort()) {
    const bytes = blobs.get(hash) as Uint8Array;
    batch.set(hash, bytes);
    size += bytes.length;
    if (batch.size < BATCH.blobs && size < BATCH.bytes) continue;
    yield batch;
    [batch, size] = [new Map(), 0];
  }
  if (batch.size > 0) yield batch;
}
