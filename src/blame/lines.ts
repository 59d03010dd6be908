import { diffArrays } from "diff";
import { decodeText } from "../workspace/encoding.ts";

/** Versions that differ in more lines than this are not compared. */
const MOST_CHANGED_LINES = 4000;

/** Nothing for a binary file. A change of encoding or line endings changes no line. */
export function linesOf(bytes: Uint8Array): string[] | undefined {
  const lines = decodeText(bytes)?.text.split(/\r?\n/);
  if (lines?.at(-1) === "") lines.pop();
  return lines;
}

/** Where line `index` of `newer` stood in `older`, counting from 0. */
export function earlierIndex(older: string[], newer: string[], index: number): number | "new" | "too-different" {
  const shortest = Math.min(older.length, newer.length);
  let start = 0;
  while (start < shortest && older[start] === newer[start]) start++;
  if (index < start) return index;
  let end = 0;
  while (end < shortest - start && older.at(-1 - end) === newer.at(-1 - end)) end++;
  if (index >= newer.length - end) return index + older.length - newer.length;

  const [removed, added] = [older.slice(start, older.length - end), newer.slice(start, newer.length - end)];
  if (!removed.includes(newer[index] ?? "")) return "new";
  const parts = diffArrays(removed, added, { maxEditLength: MOST_CHANGED_LINES });
  if (!parts) return "too-different";
  let [inOlder, inNewer] = [start, start];
  for (const part of parts) {
    if (!part.removed && index < inNewer + part.count) return part.added ? "new" : inOlder + index - inNewer;
    if (!part.added) inOlder += part.count;
    if (!part.removed) inNewer += part.count;
  }
  return "new";
}
