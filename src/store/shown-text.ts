import type { Lease, SessionKey, ShownPiece } from "../core/store.ts";
import type { Driver, Sql } from "./driver.ts";
import type { Leases } from "./leases.ts";
import { OF_SESSION } from "./sessions.ts";

/** It does not wait for the disk, since a reader waits for it many times a second. */
export function addShown(driver: Driver, leases: Leases, lease: Lease, round: number, pieces: ShownPiece[]) {
  const { tenant, session } = lease;
  return driver.transaction("housekeeping", async (sql) => {
    await leases.lockHeld(sql, lease);
    await sql.run(
      `INSERT INTO legato_shown (tenant, session, place, round, pieces)
       VALUES (?, ?, (SELECT coalesce(max(place), 0) + 1 FROM legato_shown WHERE ${OF_SESSION}), ?, ?)`,
      ...[tenant, session, tenant, session, round, JSON.stringify(pieces)],
    );
  });
}

export async function readShown(sql: Pick<Sql, "all">, { tenant, session }: SessionKey, round: number, afterBatch = 0) {
  const query = `SELECT place, pieces FROM legato_shown WHERE ${OF_SESSION} AND round = ? AND place > ? ORDER BY place`;
  const rows = await sql.all<{ place: number; pieces: string }>(query, tenant, session, round, afterBatch);
  return rows.flatMap(({ place, pieces }) =>
    (JSON.parse(pieces) as ShownPiece[]).map((piece) => ({ ...piece, batch: place })),
  );
}

export async function removeShown(sql: Sql, { tenant, session }: SessionKey): Promise<void> {
  await sql.run(`DELETE FROM legato_shown WHERE ${OF_SESSION}`, tenant, session);
}
