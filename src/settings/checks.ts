import { FILES, placeholderProblem } from "../core/checks/command-line.ts";
import type { Field } from "../core/field.ts";
import { pathGlobProblem } from "../policy/globs.ts";
import { LONGEST_CHECK_MS } from "../tools/command/check-tools.ts";

const LONGEST_COMMAND = 10_000;

/** A check or a formatter. */
export interface CheckOptions {
  /** It runs once a file that matches one of these globs has changed. */
  path: string | string[];
  /** A shell command. `{files}` stands for the changed files, which a formatter otherwise gets at the end. */
  run: string;
  /** Default two minutes. */
  timeoutMs?: number;
}

export function readChecks(field: Field): CheckOptions[] {
  return field.items().map((item) => readEntry(item, "check"));
}

export function readFormatters(field: Field): CheckOptions[] {
  return field.items().map((item) => readEntry(item, "formatter"));
}

/** A formatter's command, with the place for its files. */
export function withFiles(run: string): string {
  return run.includes(FILES) ? run : `${run} ${FILES}`;
}

/** For whoever is asked to trust it. */
export function describeCheck({ path, run }: CheckOptions): string {
  return `${run} (after changes to ${[path].flat().join(", ")})`;
}

function readEntry(item: Field, kind: "check" | "formatter"): CheckOptions {
  const example = `as in { path: "**/*.ts", run: "${kind === "check" ? "npx tsc --noEmit" : "npx prettier --write"}" }`;
  if (typeof item.value === "string") item.fail(`a ${kind} needs a path and a command to run, ${example}.`);
  const { path, run, timeoutMs } = item.keys(["path", "run", "timeoutMs"]);
  const globs = path?.texts(pathGlobProblem) ?? [];
  if (globs.length === 0) item.fail(`a ${kind} needs a path, which says after which changes it runs, ${example}.`);
  if (!run) return item.fail(`a ${kind} needs a command to run, ${example}.`);
  return {
    path: globs,
    run: run.text((text) => commandProblem(text) ?? placeholderProblem(kind === "check" ? text : withFiles(text))),
    ...(timeoutMs && { timeoutMs: timeoutMs.count(LONGEST_CHECK_MS) }),
  };
}

export function commandProblem(command: string): string | undefined {
  if (command.length > LONGEST_COMMAND) return `is over the limit of ${LONGEST_COMMAND} characters. Put it in a script`;
  if (/^[“”‘’„]/.test(command)) return "is in curly quotes. Use straight ones";
  return /[\0\u00a0\u200b\u2060\ufeff]/.test(command) ? "holds an invisible character. Type it again" : undefined;
}
