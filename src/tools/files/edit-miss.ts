import { ToolError } from "../../core/errors.ts";
import { QuotingError } from "../../core/executor/quotations.ts";
import { head, tail } from "../../core/text.ts";
import { editProblems } from "../../core/wording/files.ts";
import { countNewlines } from "../../workspace/lines.ts";

const maxSearchedChars = 4_000_000;
const maxQuotedChars = 3000;
const maxLineChars = 1000;
const marginChars = 100;
/** A passage that shares less than this of the sought text would only mislead. */
const leastSharedFraction = 0.4;
const hashBits = 18;

/** Guessing at a near match could edit the wrong thing. Quoting it lets the model repair the call without a read. */
export function missedEdit(path: string, text: string, sought: string): ToolError {
  const unquoted = editProblems.noMatch(path);
  const message = Math.max(text.length, sought.length) <= maxSearchedChars && quoteNearest(path, text, sought);
  return message ? new QuotingError(message, path, unquoted) : new ToolError(unquoted);
}

function quoteNearest(path: string, text: string, sought: string): string | undefined {
  const [looseText, looseSought] = [loosely(text), loosely(sought).trim()];
  if (looseSought === "") return undefined;
  const exact = looseText.indexOf(looseSought);
  const found = exact >= 0 ? { start: exact, end: exact + looseSought.length } : nearest(looseText, looseSought);
  if (!found) return undefined;

  const first = countNewlines(looseText, 0, found.start);
  const count = Math.max(countNewlines(looseText, found.start, found.end - 1), countNewlines(looseSought)) + 1;
  const lines = text
    .replace(/\n$/, "")
    .split("\n", first + count)
    .slice(first);
  const passage = lines.join("\n");
  if (exact >= 0 && passage.length <= maxQuotedChars) return editProblems.nearMatch(path, first + 1, passage);

  // Of a long passage, the part worth quoting is where it starts to differ.
  const soughtLines = new Set(sought.split("\n"));
  const firstDifferent = lines.findIndex((line) => !soughtLines.has(line));
  const skipped = passage.length <= maxQuotedChars ? 0 : Math.max(0, firstDifferent - 1);
  const quoted: string[] = [];
  for (let at = skipped, room = maxQuotedChars; at < lines.length && room > 0; at++) {
    const line = nearestPartOf(lines[at] ?? "", sought);
    quoted.push(`${first + at + 1}|${line}`);
    room -= line.length + 1;
  }
  return editProblems.nearest(path, quoted);
}

function nearestPartOf(line: string, sought: string): string {
  if (line.length <= maxLineChars) return line;
  const start = Math.max(0, (nearest(line, sought)?.start ?? 0) - marginChars);
  const rest = tail(line, line.length - start);
  return `${start > 0 ? "…" : ""}${head(rest, maxLineChars)}${rest.length > maxLineChars ? "…" : ""}`;
}

/** The stretch of `text`, no longer than `sought`, that shares the most trigrams with it. It takes one pass. */
function nearest(text: string, sought: string): { start: number; end: number } | undefined {
  const width = sought.length - 2;
  if (width < 1) return undefined;
  const wanted = new Int32Array(2 ** hashBits);
  for (let at = 0; at < width; at++) add(wanted, trigramAt(sought, at), 1);

  const lacking = wanted.slice();
  let [shared, most, last] = [0, 0, 0];
  for (let at = 0; at < text.length - 2; at++) {
    if (at >= width && add(lacking, trigramAt(text, at - width), 1) > 0) shared--;
    if (add(lacking, trigramAt(text, at), -1) >= 0) shared++;
    if (shared > most) [most, last] = [shared, at];
  }
  if (most < width * leastSharedFraction) return undefined;
  let start = Math.max(0, last - width + 1);
  while (!wanted[trigramAt(text, start)]) start++;
  return { start, end: last + 3 };
}

function trigramAt(text: string, at: number): number {
  const mixed = (text.charCodeAt(at) * 257 + text.charCodeAt(at + 1)) * 257 + text.charCodeAt(at + 2);
  return Math.imul(mixed, 0x9e3779b1) >>> (32 - hashBits);
}

/** Gives the new count. */
function add(counts: Int32Array, index: number, amount: number): number {
  counts[index] = (counts[index] ?? 0) + amount;
  return counts[index];
}

/** Without spacing, and with plain punctuation. Every line stays where it is. */
function loosely(text: string): string {
  return text
    .normalize("NFKC")
    .replace(/[^\S\n]|\p{Cf}/gu, "")
    .replace(/[‘’‚]/g, "'")
    .replace(/[“”„]/g, '"')
    .replace(/[\p{Pd}−]/gu, "-");
}
