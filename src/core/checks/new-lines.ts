import { stripVTControlCharacters } from "node:util";

const TIMESTAMP = /\d{4}-\d\d-\d\d[T ][\d:_.]+Z?/g;
const DURATION = /[([]?\b\d+(?:\.\d+)? ?(?:[nµm]?s|m|min|seconds?)\b[)\]]?/g;
/** Digits inside a name, as in `TS2322` or `page2.ts`, tell one finding from another and are kept. */
const NUMBER = /\b(?:0x[\da-f]+|\d+)\b/gi;
const TALLY = /(?:^|[\s(])# (?:passed|passing|failed|failing|skipped|(?:error|warning|problem|file|test)s?)\b/i;
const PASSING_TEST = /^(?:[✓✔√]|ok\b|PASS\b)|(?: PASSED\b|\.\.\. ok$)/;

/**
 * The lines of a failure's output that an earlier failure did not have, or had fewer of. An edit moves old findings to
 * other lines and changes the totals, so numbers and times are left out of the comparison.
 */
export function newLines(output: string, earlier: string): string[] {
  const unmatched = new Map<string, number>();
  for (const form of linesOf(earlier).map(formOf)) unmatched.set(form, (unmatched.get(form) ?? 0) + 1);
  return linesOf(output).filter((line) => {
    const form = formOf(line);
    if (!/\p{L}/u.test(form) || TALLY.test(form) || PASSING_TEST.test(form)) return false;
    const left = unmatched.get(form) ?? 0;
    unmatched.set(form, left - 1);
    return left <= 0;
  });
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
