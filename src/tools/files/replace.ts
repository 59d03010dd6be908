import { ToolError } from "../../core/errors.ts";
import { editProblems, fileProblems } from "../../core/wording/files.ts";
import { limits } from "../../workspace/limits.ts";
import { countNewlines, sharedEnds, usesCrlf, withLineEndings } from "../../workspace/lines.ts";
import { missedEdit } from "./edit-miss.ts";

const maxLocations = 8;

export const toLf = (text: string) => text.replaceAll("\r\n", "\n");

/** Replaces `oldText` and nothing else. LF in the arguments stands for either line ending. */
export function replaceText(
  path: string,
  text: string,
  oldText: string,
  newText: string,
  all: boolean,
): { text: string; count: number } {
  // A model that spells out carriage returns, and has them right, means them.
  const literal = oldText.includes("\r") && text.includes(oldText);
  const [haystack, needle] = literal ? [text, oldText] : [toLf(text), toLf(oldText)];
  const starts = all ? findAll(haystack, needle, needle.length) : findOnlyOne(path, haystack, needle);
  if (starts.length === 0) throw missedEdit(path, haystack, needle);
  const size = text.length + starts.length * (newText.length - needle.length);
  if (size > limits.fileBytes) throw new ToolError(fileProblems.tooLarge(path, size, limits.fileBytes));

  // What both arguments share is only context, and keeps its bytes even where line endings are mixed.
  const shared = sharedEnds(needle, newText);
  if (newText.includes("\r")) shared.start = shared.end = 0;
  const inserted = newText.slice(shared.start, newText.length - shared.end);
  const originalOffset = haystack.length === text.length ? (offset: number) => offset : offsetMapper(text);
  const crlfAt = lineEndingFinder(text);

  const pieces: string[] = [];
  let copied = 0;
  for (const start of starts) {
    const from = originalOffset(start + shared.start);
    pieces.push(text.slice(copied, from), withLineEndings(inserted, !literal && crlfAt(from)));
    copied = originalOffset(start + needle.length - shared.end);
  }
  return { text: pieces.join("") + text.slice(copied), count: starts.length };
}

function findAll(haystack: string, needle: string, stride: number, most = Number.POSITIVE_INFINITY): number[] {
  const starts: number[] = [];
  for (let at = haystack.indexOf(needle); at >= 0 && starts.length < most; at = haystack.indexOf(needle, at + stride)) {
    starts.push(at);
  }
  return starts;
}

/** Matches that overlap are just as ambiguous as separate ones. */
function findOnlyOne(path: string, haystack: string, needle: string): number[] {
  const starts = findAll(haystack, needle, 1, maxLocations + 1);
  if (starts.length < 2) return starts;
  const lines = starts.slice(0, maxLocations).map((start) => countNewlines(haystack, 0, start) + 1);
  throw new ToolError(editProblems.ambiguous(path, lines, starts.length > maxLocations));
}

/** Maps rising offsets in the LF form of `text` to offsets in `text`. */
function offsetMapper(text: string): (offset: number) => number {
  let dropped = 0;
  let nextCrlf = text.indexOf("\r\n");
  return (offset) => {
    while (nextCrlf >= 0 && nextCrlf < offset + dropped) {
      dropped++;
      nextCrlf = text.indexOf("\r\n", nextCrlf + 2);
    }
    return offset + dropped;
  };
}

/** Tells, for rising offsets, whether that line ends in CRLF. An unfinished last line follows the rest of the file. */
function lineEndingFinder(text: string): (offset: number) => boolean {
  const usual = usesCrlf(text);
  let lineEnd = text.indexOf("\n");
  return (offset) => {
    if (lineEnd >= 0 && lineEnd < offset) lineEnd = text.indexOf("\n", offset);
    return lineEnd < 0 ? usual : text[lineEnd - 1] === "\r";
  };
}
