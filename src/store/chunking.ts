import { digest } from "../core/digest.ts";
import type { Blobs } from "../core/workspace.ts";

// Content-defined chunking: a large blob is split where its own bytes say, so two versions share most of their pieces.

/** A blob no longer than this is stored whole. */
export const LONGEST_PIECE = 16_384;
const SHORTEST_PIECE = 1024;
/** Past the shortest length, one place in 2 ** this ends a piece. */
const BOUNDARY_BITS = 12;
const HASH_BYTES = 32;
const LONGEST_LIST = 128 * HASH_BYTES;
const SHORTEST_LIST = 4 * HASH_BYTES;
const USUAL_LIST_HASHES = 16;

/** Arbitrary, but with other numbers new pieces would no longer match stored ones. */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => {
  const first = Math.imul(byte + 1, 0x9e3779b1);
  const second = Math.imul(first ^ (first >>> 15), 0x85ebca6b);
  return Math.imul(second ^ (second >>> 13), 0xc2b2ae35);
});

/**
 * Adds a blob's pieces to `pieces`, and gives its outline: a byte for the depth, then hashes. At depth 0 those name the
 * blob's own pieces. A long list of hashes is cut up in turn, one level deeper, so an edit rewrites little of it.
 */
export function splitBlob(blob: Uint8Array, pieces: Blobs): Uint8Array {
  let list = listPieces(blob, endOfPiece, pieces);
  let depth = 0;
  for (; list.length > USUAL_LIST_HASHES * HASH_BYTES; depth++) list = listPieces(list, endOfList, pieces);
  return Buffer.concat([Uint8Array.of(depth), list]);
}

export function parseOutline(outline: Uint8Array): { depth: number; hashes: string[] } {
  return { depth: outline[0] ?? 0, hashes: hashesIn(outline.subarray(1)) };
}

export function hashesIn(list: Uint8Array): string[] {
  const bytes = Buffer.from(list.buffer, list.byteOffset, list.length);
  return Array.from({ length: Math.ceil(list.length / HASH_BYTES) }, (_, index) =>
    bytes.toString("hex", index * HASH_BYTES, (index + 1) * HASH_BYTES),
  );
}

function listPieces(bytes: Uint8Array, endOf: (bytes: Uint8Array, start: number) => number, pieces: Blobs): Buffer {
  const hashes: string[] = [];
  for (let start = 0; start < bytes.length; ) {
    const piece = bytes.subarray(start, endOf(bytes, start));
    const hash = digest(piece);
    pieces.set(hash, piece);
    hashes.push(hash);
    start += piece.length;
  }
  return Buffer.from(hashes.join(""), "hex");
}

/** A gear hash depends on the last 32 bytes alone, so after an insertion the boundaries fall where they did before. */
function endOfPiece(bytes: Uint8Array, start: number): number {
  const limit = Math.min(bytes.length, start + LONGEST_PIECE);
  let rolling = 0;
  for (let at = start + SHORTEST_PIECE; at < limit; at++) {
    rolling = ((rolling << 1) + (GEAR[bytes[at] as number] as number)) | 0;
    if (rolling >>> (32 - BOUNDARY_BITS) === 0) return at + 1;
  }
  return limit;
}

function endOfList(list: Uint8Array, start: number): number {
  const limit = Math.min(list.length, start + LONGEST_LIST);
  for (let end = start + SHORTEST_LIST; end < limit; end += HASH_BYTES) {
    if ((list[end - 1] as number) % USUAL_LIST_HASHES === 0) return end;
  }
  return limit;
}
