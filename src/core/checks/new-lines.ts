import { stripVTControlCharacters } from "node:util";

const TIMESTAMP = /\d{4}-\d\d-\d\d[T ][\d:_.]+Z?/g;
const DURATION = /[([]?\b\d+(?:\.\d+)? ?(?:[nµm]?s|m|min|seconds?)\b[)\]]?/g;
/** Digits inside a name, as in `TS2322` or `page2.ts`, tell one finding from another and are kept. */
const NUMBER = /\b(?:0x[\da-f]+|\d+)\b/gi;
const TALLY = /(?:^|[\s(])# (?:passed|passing|failed|failing|skipped|(?:error|warning|problem|file|test)s?)\b/i;
const PASSING_TEST = /^(?:[✓✔√]|ok\b|PASS\b)|(?: PASSED\b|\.\.\. ok$)/;
export const FAILURE = /error|fail|not ok|[✖✗×]|^\s*\d+\) /i;

/**
 * The lines of a failure's output that an earlier failure did not have, or had fewer of. An edit moves old findings to
 * other lines and changes the totals, so numbers and times are left out of the comparison.
 */
export function newLines(output: string, earlier: string): string[] {
  const unmatched = new Map<string, number>();
  for (const form of linesOf(earlier).map(formOf)) unmatched.set(form, (unmatched.get(form) ?? 0) + 1);
  return withoutPassingTests(linesOf(output)).filter((line) => {
    const form = formOf(line);
    if (!/\p{L}/u.test(form) || TALLY.test(form)) return false;
    const left = unmatched.get(form) ?? 0;
    unmatched.set(form, left - 1);
    return left <= 0;
  });
}

/** Also without the headings above them, and without TAP's comments and the details that it gives of a pass. */
function withoutPassingTests(lines: string[]): string[] {
  const isTap = lines.some((line) => /^\s*(?:not )?ok \d/.test(line));
  const kept: string[] = [];
  let passIndent = Infinity;
  for (const line of lines) {
    const indent = indentOf(line);
    if (indent < 0 || (isTap && indent > passIndent && !/^\s*not ok/.test(line))) continue;
    passIndent = PASSING_TEST.test(formOf(line)) ? indent : Infinity;
    if (isTap && line[indent] === "#") continue;
    if (passIndent === Infinity) kept.push(line);
    else if (!isTap) dropHeadings(kept, indent);
  }
  return kept;
}

/** Removes the last lines while each is indented less than the one below it, as nested suites' names are. */
function dropHeadings(lines: string[], indentBelow: number): void {
  const line = lines.at(-1);
  if (line === undefined || indentOf(line) >= indentBelow || FAILURE.test(line)) return;
  lines.pop();
  dropHeadings(lines, indentOf(line));
}

function indentOf(line: string): number {
  return line.search(/\S/);
}

function linesOf(output: string): string[] {
  return stripVTControlCharacters(output).split(/\r?\n/);
}

/** Rules and columns are padded to fit what stands beside them, so a run of one mark counts as one. */
function formOf(line: string): string {
  return line
    .replace(TIMESTAMP, "")
    .replace(DURATION, "")
    .replace(NUMBER, "#")
    .replace(/([^\p{L}\d])\1+/gu, "$1")
    .trim();
}
