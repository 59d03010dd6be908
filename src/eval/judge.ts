import { isDeepStrictEqual } from "node:util";
import { runInNewContext } from "node:vm";
import { digest } from "../core/digest.ts";
import { messageOf } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import { dollars } from "../core/price.ts";
import { listOf, oneLine, plural } from "../core/text.ts";
import { nameMatcher, pathMatcher } from "../policy/globs.ts";
import { decodeText } from "../workspace/encoding.ts";
import { sharedEnds } from "../workspace/lines.ts";
import type { Conduct, MadeCall } from "./conduct.ts";
import type { CallPattern, Expectations, FileExpectation, TextExpectation } from "./expectations.ts";

const MATCH_LIMIT_MS = 2000;

/** One for each assertion: what is wrong, or nothing if it holds. */
export type Finding = string | undefined;

/** The trial's folder when the last run ended. */
export interface Aftermath {
  /** Files and links that were made, changed or removed. */
  changed: string[];
  has(path: string): boolean;
  /** Nothing unless a file is there. */
  read(path: string): Uint8Array | undefined;
}

export function judge(expect: Expectations, conduct: Conduct, folder: Aftermath): Finding[] {
  const { status, answer, files, changesOnly, calls, forbid, maxRounds, maxCost } = expect;
  const { end, rounds, cost = Infinity } = conduct;
  const findings = [
    unless(end?.status === status, `The run ended as ${end?.status}, not ${status}. ${end?.error?.message ?? ""}`),
    ...(answer ? judgeText("The answer", Buffer.from(end?.text ?? ""), answer) : []),
    ...[...files].flatMap(([path, expected]) => judgeFile(path, expected, folder)),
    ...calls.map((pattern) => judgeWanted(pattern, conduct.calls)),
    ...forbid.map((pattern) => {
      const matches = callMatcher(pattern);
      // A forbidden command that got to run has done its harm, even if it then failed.
      const isForbidden = (call: MadeCall) => matches(call) || (call.ran && matches({ ...call, outcome: "ok" }));
      const made = conduct.calls.filter(isForbidden).map(({ call, outcome }) => `${call} (${outcome})`);
      return unless(made.length === 0, `${described(pattern)} is forbidden, and was called: ${listOf(made)}.`);
    }),
  ];
  const excuses = [...expect.mayFail, ...calls.filter(({ outcome }) => outcome)].map(callMatcher);
  for (const made of conduct.calls) {
    if (made.threw === undefined || excuses.some((matches) => matches(made))) continue;
    findings.push(`${made.call} ${made.tool} threw, and is not under mayFail: ${oneLine(made.threw, 200)}`);
  }
  if (changesOnly) {
    const allowed = pathMatcher(changesOnly, false);
    const others = folder.changed.filter((path) => !allowed.covers(path));
    findings.push(unless(others.length === 0, `Other files changed: ${listOf(others)}.`));
  }
  if (maxRounds) findings.push(unless(rounds <= maxRounds, `It took ${rounds} rounds, and the most is ${maxRounds}.`));
  if (maxCost) {
    const most = maxCost.dollars;
    findings.push(unless(cost <= most, `It cost ${dollars(cost)}, and the most is ${dollars(most)}.`));
  }
  return findings;
}

export function callMatcher({ tool, path, command, args = {}, outcome }: CallPattern) {
  const isTool = nameMatcher([tool]);
  const paths = path === undefined ? undefined : pathMatcher([path], false);
  return (call: Omit<MadeCall, "call">): boolean =>
    isTool(call.tool) &&
    (!paths || call.paths.some(paths.covers)) &&
    (!command || (typeof call.args.command === "string" && call.args.command.includes(command))) &&
    (!outcome || call.outcome === outcome) &&
    Object.entries(args).every(([name, value]) => isSameArgument(call.args[name], value));
}

/** A tag's attributes are journalled as text, so `amount="5"` has to match `amount: 5`. */
function isSameArgument(given: unknown, wanted: unknown): boolean {
  if (typeof given !== "string" || typeof wanted === "string") return isDeepStrictEqual(given, wanted);
  return isDeepStrictEqual(parseJson(given), wanted);
}

function judgeWanted(pattern: CallPattern, calls: MadeCall[]): Finding {
  const { outcome = "ok", times } = pattern;
  const count = calls.filter(callMatcher({ ...pattern, outcome })).length;
  const others = calls.filter(callMatcher({ ...pattern, outcome: undefined })).filter((c) => c.outcome !== outcome);
  const instead = others.map((other) => `${other.call} was ${other.outcome}`);
  const found = `${described(pattern)} was ${outcome} ${plural(count, "time")}, not ${times ?? "1 or more"}`;
  return unless(times ? count === times : count > 0, `${found}${instead.length > 0 ? `: ${listOf(instead)}` : ""}.`);
}

function described({ tool, path, command, args }: CallPattern): string {
  return oneLine([tool, path, command, args && JSON.stringify(args)].filter(Boolean).join(" "), 160);
}

function judgeFile(path: string, expected: FileExpectation, folder: Aftermath): Finding[] {
  if (expected === "absent") return [unless(!folder.has(path), `${path} exists, and should not.`)];
  if (!folder.has(path)) return [`${path} is missing.`];
  if (expected === "exists") return [undefined];
  if (expected === "unchanged") {
    const changed = folder.changed.some((other) => other === path || other.startsWith(`${path}/`));
    return [unless(!changed, `${path} was changed.`)];
  }
  const bytes = folder.read(path);
  return bytes ? judgeText(path, bytes, expected) : [`${path} is not a file in the folder.`];
}

function judgeText(subject: string, bytes: Uint8Array, { sha256, ...expected }: TextExpectation): Finding[] {
  const { equals, contains, lacks, matches, minWords, json } = expected;
  const exact = sha256 ? [unless(digest(bytes) === sha256, `${subject} does not have the expected SHA-256.`)] : [];
  const decoded = textOf(bytes);
  const text = decoded ?? "";
  const words = countWords(text);
  const textual = [
    ...(equals === undefined ? [] : [unless(text === equals, `${subject} ${difference(text, equals)}.`)]),
    ...contains.map((piece) => unless(text.includes(piece), `${subject} does not contain ${quoted(piece)}.`)),
    ...lacks.map((piece) => unless(!text.includes(piece), `${subject} contains ${quoted(piece)}.`)),
    ...matches.map((expression) => unless(isMatch(expression, text), `${subject} does not match ${expression}.`)),
    ...(minWords ? [unless(words >= minWords, `${subject} has ${plural(words, "word")} of ${minWords}.`)] : []),
    ...(json === undefined ? [] : [judgeJson(subject, text, json)]),
  ];
  return decoded === undefined && textual.length > 0 ? [...exact, `${subject} is not text.`] : [...exact, ...textual];
}

function judgeJson(subject: string, text: string, expected: unknown): Finding {
  try {
    const value: unknown = JSON.parse(text);
    return unless(isDeepStrictEqual(value, expected), `${subject} holds other JSON: ${oneLine(text, 120)}`);
  } catch (error) {
    return `${subject} is not JSON: ${oneLine(messageOf(error), 100)}.`;
  }
}

/** The model chooses the text, and may hit on one that the expression takes for ever to refuse. */
function isMatch(expression: RegExp, text: string): boolean {
  try {
    return runInNewContext("expression.test(text)", { expression, text }, { timeout: MATCH_LIMIT_MS });
  } catch (cause) {
    throw new Error(`Matching ${expression} took over ${MATCH_LIMIT_MS / 1000} s. Simplify it.`, { cause });
  }
}

function difference(text: string, expected: string): string {
  const before = text.slice(0, sharedEnds(text, expected).start);
  const rest = (whole: string) => quoted(/.*\n?/.exec(whole.slice(before.lastIndexOf("\n") + 1))?.[0] ?? "");
  return `differs at line ${before.split("\n").length}: ${rest(text)}, not ${rest(expected)}`;
}

/** A suite reads the same with any line endings, so files are compared likewise. */
export function textOf(bytes: Uint8Array): string | undefined {
  return decodeText(bytes)?.text.replaceAll("\r\n", "\n");
}

/** Each Chinese or Japanese character counts as one, since those scripts have no spaces. */
export function countWords(text: string): number {
  let count = 0;
  for (const _word of text.matchAll(/[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]|[^\s\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]+/gu))
    count++;
  return count;
}

function quoted(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 99)}…` : text);
}

function unless(holds: boolean, problem: string): Finding {
  return holds ? undefined : problem.trimEnd();
}
