import manifest from "../../package.json" with { type: "json" };
import { digest } from "../core/digest.ts";
import type { Checkpoint, Checkpoints, Lease, SessionKey } from "../core/store.ts";
import { type Driver, damagedStore, type Sql } from "./driver.ts";
import type { Leases } from "./leases.ts";
import { OF_SESSION } from "./sessions.ts";

/** For the states that one store keeps in memory, in bytes. */
export const MOST_MEMORY = 128 * 1024 * 1024;

/** A session has one checkpoint. Each part is a transaction of its own, so that other writers need not wait for all. */
export async function writeCheckpoint(
  driver: Driver,
  leases: Leases,
  lease: Lease,
  checkpoint: Checkpoint,
  parts: Iterable<string>,
): Promise<void> {
  const { tenant, session } = lease;
  const { seq, hash, version } = checkpoint;
  let [part, sum] = [0, firstSum(lease, checkpoint)];
  for (const text of parts) {
    const bytes = Buffer.from(text);
    sum = digest(sum + digest(bytes));
    await driver.transaction("housekeeping", async (sql) => {
      // An erasure deposes the writer, so no part can be written after one.
      await leases.lockHeld(sql, lease);
      if (part === 0) await removeCheckpoint(sql, lease);
      await sql.run(
        `INSERT INTO legato_checkpoints (tenant, session, part, seq, hash, version, digest, bytes)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
        ...[tenant, session, part, seq, hash, version, sum, bytes],
      );
    });
    part++;
  }
}

export async function readCheckpoint(
  sql: Pick<Driver, "all" | "place">,
  key: SessionKey,
): ReturnType<Checkpoints["read"]> {
  const rows = await sql.all<Checkpoint & { part: number; digest: string; size: number }>(
    `SELECT part, seq, hash, version, digest, length(bytes) AS size FROM legato_checkpoints
     WHERE ${OF_SESSION} ORDER BY part`,
    key.tenant,
    key.session,
  );
  const [first] = rows;
  if (!first) return undefined;

  async function* parts(sum: string) {
    for (const row of rows) {
      const select = `SELECT bytes FROM legato_checkpoints WHERE ${OF_SESSION} AND part = ?`;
      const [found] = await sql.all<{ bytes: Uint8Array }>(select, key.tenant, key.session, row.part);
      sum = digest(sum + digest(found?.bytes ?? ""));
      if (sum !== row.digest) throw damagedStore(sql.place, `has a garbled checkpoint of session ${key.session}`);
      yield new TextDecoder().decode(found?.bytes);
    }
  }
  const { seq, hash, version } = first;
  const size = rows.reduce((total, row) => total + row.size, 0);
  return { seq, hash, version, size, parts: parts(firstSum(key, first)) };
}

export async function removeCheckpoint(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
  await sql.run(`DELETE FROM legato_checkpoints WHERE ${OF_SESSION}`, tenant, session);
}

/** Each part's digest follows from this, so a checkpoint is good only for its own session, record and release. */
function firstSum({ tenant, session }: SessionKey, { seq, hash, version }: Checkpoint): string {
  return digest(JSON.stringify([tenant, session, seq, hash, version, manifest.version]));
}
