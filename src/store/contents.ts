import { systemClock } from "../core/clock.ts";
import { digest } from "../core/digest.ts";
import { inTurns } from "../core/pacing.ts";
import type { Blobs } from "../core/workspace.ts";
import { BYTE_TABLES, type ByteTable, fetchByHash, saveByHash } from "./by-hash.ts";
import { hashesIn, LONGEST_PIECE, parseOutline, splitBlob } from "./chunking.ts";
import { type Driver, damagedStore, type Transaction } from "./driver.ts";

/** Appends share this lock and `reclaim` takes it alone, so content never goes just as a record starts to use it. */
export const contentsLock = (tenant: string) => `contents ${tenant}`;

type Fetched = Uint8Array | "missing" | "altered";

/** A record's content stays whole, so that one join reads it with its record. */
export function rowsByTable(contents: Blobs, blobs: Blobs): Record<ByteTable, Blobs> {
  const rows: Record<ByteTable, Blobs> = {
    legato_contents: new Map(contents),
    legato_outlines: new Map(),
    legato_pieces: new Map(),
  };
  for (const [hash, bytes] of blobs) {
    if (bytes.length <= LONGEST_PIECE) rows.legato_contents.set(hash, bytes);
    else rows.legato_outlines.set(hash, splitBlob(bytes, rows.legato_pieces));
  }
  return rows;
}

export async function saveContents(sql: Transaction, tenant: string, rows: Record<ByteTable, Blobs>): Promise<void> {
  for (const table of BYTE_TABLES) await saveByHash(sql, table, tenant, rows[table]);
}

export async function fetchBlob(driver: Driver, tenant: string, hash: string): Promise<Fetched> {
  const fetchFrom = async (table: ByteTable) => (await fetchByHash(driver, table, tenant, [hash])).get(hash);
  const whole = await fetchFrom("legato_contents");
  if (whole && digest(whole) === hash) return whole;
  const outline = await fetchFrom("legato_outlines");
  if (!outline) return whole === undefined && outline === undefined ? "missing" : "altered";
  const blob = await assemble(driver, tenant, outline);
  return typeof blob === "string" || digest(blob) === hash ? blob : "altered";
}

export async function readBlob(driver: Driver, tenant: string, hash: string): Promise<Uint8Array | undefined> {
  const blob = await fetchBlob(driver, tenant, hash);
  if (blob === "altered") throw damagedStore(driver.place, `is damaged (blob ${hash} was altered)`);
  // A plain view, because one driver gives a Buffer and another does not.
  return blob === "missing" ? undefined : new Uint8Array(blob.buffer, blob.byteOffset, blob.length);
}

/** Most files are small enough to be stored whole, and those are fetched many to a statement. */
export async function readBlobs(driver: Driver, tenant: string, hashes: string[]): Promise<Blobs> {
  const stored = await fetchByHash(driver, "legato_contents", tenant, hashes);
  const blobs: Blobs = new Map();
  const others: string[] = [];
  await inTurns(systemClock, hashes, (hash) => {
    const whole = stored.get(hash);
    if (whole && digest(whole) === hash) blobs.set(hash, whole);
    else others.push(hash);
  });
  for (const hash of others) {
    const bytes = await readBlob(driver, tenant, hash);
    if (bytes) blobs.set(hash, bytes);
  }
  return blobs;
}

async function assemble(driver: Driver, tenant: string, outline: Uint8Array): Promise<Fetched> {
  let { depth, hashes } = parseOutline(outline);
  for (; ; depth--) {
    const found = await fetchByHash(driver, "legato_pieces", tenant, new Set(hashes));
    const pieces: Uint8Array[] = [];
    for (const hash of hashes) {
      const piece = found.get(hash);
      if (piece === undefined) return "missing";
      // The blob's own hash vouches for the last level.
      if (piece === null || (depth > 0 && digest(piece) !== hash)) return "altered";
      pieces.push(piece);
    }
    if (depth === 0) return Buffer.concat(pieces);
    hashes = hashesIn(Buffer.concat(pieces));
  }
}

/** The pieces that none of the tenant's outlines leads to. A list that many blobs share is read once. */
export async function unusedPieces(sql: Transaction, tenant: string): Promise<string[]> {
  const levels: Set<string>[] = [];
  const note = (depth: number, hashes: string[]) => {
    levels[depth] ??= new Set();
    for (const hash of hashes) levels[depth].add(hash);
  };
  const outlines = await sql.all<{ bytes: unknown }>("SELECT bytes FROM legato_outlines WHERE tenant = ?", tenant);
  for (const { bytes } of outlines) {
    if (!(bytes instanceof Uint8Array)) continue;
    const { depth, hashes } = parseOutline(bytes);
    note(depth, hashes);
  }
  for (let depth = levels.length - 1; depth > 0; depth--) {
    const lists = await fetchByHash(sql, "legato_pieces", tenant, levels[depth] ?? []);
    for (const list of lists.values()) if (list) note(depth - 1, hashesIn(list));
  }
  const stored = await sql.all<{ hash: string }>("SELECT hash FROM legato_pieces WHERE tenant = ?", tenant);
  return stored.map(({ hash }) => hash).filter((hash) => !levels.some((level) => level.has(hash)));
}
