import { posix } from "node:path";
import { messageOf } from "../core/errors.ts";
import type { Field } from "../core/field.ts";
import type { RunStatus } from "../core/journal/conversation-records.ts";
import type { JsonObject } from "../core/json.ts";
import { LARGEST_LIMIT } from "../core/limits.ts";
import type { Outcome } from "../core/tool.ts";
import { globProblem, pathGlobProblem } from "../policy/globs.ts";

const CHECK_TIMEOUT_MS = 120_000;
const LONGEST_TIMEOUT_MS = 86_400_000;
const STATUSES: RunStatus[] = ["done", "failed", "stuck", "needs-approval", "over-budget"];
const OUTCOMES: Outcome[] = ["ok", "invalid", "denied", "failed", "skipped", "incomplete", "unknown"];
const FILE_STATES = ["exists", "absent", "unchanged"] as const;

export interface TextExpectation {
  equals?: string;
  contains: string[];
  lacks: string[];
  matches: RegExp[];
  minWords?: number;
  json?: unknown;
  sha256?: string;
}

export type FileExpectation = (typeof FILE_STATES)[number] | TextExpectation;

export interface CallPattern {
  /** A name or a glob. */
  tool: string;
  /** A glob for any path that the call names. */
  path?: string;
  /** Text within its command. */
  command?: string;
  args?: JsonObject;
  outcome?: Outcome;
  times?: number;
}

export interface Expectations {
  status: RunStatus;
  answer?: TextExpectation;
  files: Map<string, FileExpectation>;
  /** Globs for the only paths that may change. */
  changesOnly?: string[];
  check?: { command: string; timeoutMs: number };
  calls: CallPattern[];
  forbid: (CallPattern & { field: Field })[];
  /** Calls in which a tool of the suite's own may throw. */
  mayFail: CallPattern[];
  maxRounds?: number;
  maxCost?: { dollars: number; field: Field };
}

export function readExpectations(field: Field): Expectations {
  const { status, answer, files, changesOnly, check, calls, forbid, mayFail, maxRounds, maxCost } = someKeys(field, [
    "status",
    "answer",
    "files",
    "changesOnly",
    "check",
    "calls",
    "forbid",
    "mayFail",
    "maxRounds",
    "maxCost",
  ]);
  if (files?.entries().length === 0) files.fail("files is empty, so it checks nothing. Name a file.");
  return {
    status: status?.choice(STATUSES) ?? "done",
    answer: answer && readText(answer),
    files: new Map(
      files
        ?.entries()
        .map(([path, file]) => [
          pathOf(path, file),
          typeof file.value === "string" ? file.choice(FILE_STATES) : readText(file),
        ]),
    ),
    changesOnly: changesOnly?.texts(pathGlobProblem),
    check: check && readCheck(check),
    calls: calls?.items().map((item) => readCallPattern(item, ["outcome", "times"])) ?? [],
    forbid: forbid?.items().map((item) => ({ ...readCallPattern(item, ["outcome"]), field: item })) ?? [],
    mayFail: mayFail?.items().map((item) => readCallPattern(item, [])) ?? [],
    maxRounds: maxRounds?.count(LARGEST_LIMIT),
    maxCost: maxCost && { dollars: maxCost.dollars(), field: maxCost },
  };
}

export function readCallPattern(field: Field, more: ("outcome" | "times")[]): CallPattern {
  if (typeof field.value === "string") return { tool: field.text(globProblem) };
  const { tool, path, command, args, outcome, times } = someKeys(field, ["tool", "path", "command", "args", ...more]);
  return {
    tool: tool?.text(globProblem) ?? "*",
    path: path?.text(pathGlobProblem),
    command: command?.text(),
    args: args && (Object.fromEntries(args.entries().map(([name, { value }]) => [name, value])) as JsonObject),
    outcome: outcome?.choice(OUTCOMES),
    times: times?.count(LARGEST_LIMIT),
  };
}

function readText(field: Field): TextExpectation {
  const fields = someKeys(field, ["equals", "contains", "lacks", "matches", "minWords", "json", "sha256"]);
  const pieces = (list?: Field) => {
    if (list?.items().length === 0) list.fail(`${list.name} is empty, so it checks nothing. Give it a value.`);
    return list?.items().filter((item) => item.text()) ?? [];
  };
  return {
    equals: fields.equals && exactText(fields.equals),
    contains: pieces(fields.contains).map(exactText),
    lacks: pieces(fields.lacks).map(exactText),
    matches: pieces(fields.matches).map(expressionOf),
    minWords: fields.minWords?.count(LARGEST_LIMIT),
    json: fields.json?.value,
    sha256: fields.sha256?.text((hash) => (/^[\da-f]{64}$/.test(hash) ? undefined : "is not 64 hexadecimal digits")),
  };
}

function expressionOf(field: Field): RegExp {
  try {
    return new RegExp(exactText(field), "m");
  } catch (error) {
    return field.fail(`${messageOf(error)}. Correct it, or use contains for plain text.`);
  }
}

function readCheck(field: Field): Expectations["check"] {
  if (typeof field.value === "string") return { command: field.text(), timeoutMs: CHECK_TIMEOUT_MS };
  const { command, timeout } = field.keys(["command", "timeout"]);
  return {
    command: command?.text() ?? field.fail("check has no command. Add one."),
    timeoutMs: timeout ? timeoutOf(timeout) : CHECK_TIMEOUT_MS,
  };
}

function someKeys<Key extends string>(field: Field, known: Key[]) {
  const fields = field.keys(known);
  if (Object.keys(fields).length === 0) field.fail(`${field.name} is empty. Use some of: ${known.join(", ")}.`);
  return fields;
}

export function timeoutOf(field: Field): number {
  return field.durationMs() <= LONGEST_TIMEOUT_MS ? field.durationMs() : field.fail("timeout must be at most 24h.");
}

/** Text whose spaces and newlines matter, and that may be empty. */
export function exactText(field: Field): string {
  return typeof field.value === "string" ? field.value : field.text();
}

export function pathOf(given: string, field: Field): string {
  const path = posix.normalize(given).replace(/\/$/, "");
  if (!/^$|^\/|^[a-z]:\/|^\.\.?(\/|$)|[\\\0]/i.test(path)) return path;
  return field.fail(`${JSON.stringify(given)} is not a path inside the folder. Write it as in docs/a.md.`);
}
