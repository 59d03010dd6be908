import { posix } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Prediction } from "../../core/ending.ts";
import { expectationWords } from "../../core/wording/commands.ts";
import { type Entry, type FileChange, sameEntry } from "../../core/workspace.ts";
import type { FileEdits } from "../../policy/commands/index.ts";
import type { FileWorkspace } from "../../workspace/index.ts";

/** What the model says that a command will do. */
export interface Expectation {
  expect?: "success" | "failure";
  expect_output?: string;
}

/** `why` is for the model, where the exit code and the output would not show what was unexpected. */
export interface Finding {
  prediction: Prediction;
  why?: string;
}

interface Ended {
  /** `null` if a signal ended it. */
  code: number | null;
  output: string;
}

/** From here up, a shell reports that it could not run a program, or that a signal ended one. */
const FIRST_SHELL_ERROR = 126;
/** Inside a pipe, a missing program may leave only this trace. */
const NOT_FOUND = /^\S*sh: .*command not found$/m;

export function hasExpectation({ expect, expect_output }: Expectation): boolean {
  return Boolean(expect || expect_output);
}

/** Without these options, `npm test | tail` and `npm test; echo done` exit with 0 whatever the tests do. */
export function withHonestExitCode(command: string, expectation: Expectation): string {
  if (!hasExpectation(expectation) || process.platform === "win32") return command;
  return `set ${expectation.expect === "failure" ? "-o" : "-eo"} pipefail; ${command}`;
}

export function checkExpectation({ expect, expect_output = "" }: Expectation, ended: Ended, steps: number): Finding {
  const { code, output } = ended;
  const hasFailed = code !== null && code > 0 && code < FIRST_SHELL_ERROR && !NOT_FOUND.test(output);
  if (expect === "failure" && !hasFailed) return missed(expectationWords.noFailure(code === 0));
  if (expect !== "failure" && code !== 0) return missed(steps > 1 ? expectationWords.stopsEarly : undefined);
  const plain = (text: string) => stripVTControlCharacters(text).replaceAll("\r\n", "\n");
  return plain(output).includes(plain(expect_output))
    ? { prediction: "held" }
    : missed(expectationWords.lacks(expect_output));
}

/** A command that only changes files is expected to succeed, to print nothing, and to change something. */
export function checkFileEdits({ inPlace }: FileEdits, { code, output }: Ended, changes: FileChange[]): Finding {
  if (code !== 0 || output.trim() !== "") return missed();
  const changed = changes.flatMap(({ path, before, after }) => (sameEntry(before, after) ? [] : posix.basename(path)));
  if (changed.length === 0) return missed(expectationWords.changedNothing);
  const unchanged = inPlace.find((path) => !changed.includes(posix.basename(path)));
  return unchanged ? missed(expectationWords.unchanged(unchanged)) : { prediction: "held" };
}

/** Where no overlay shows what a command changed, the paths that it names are compared before and after. */
export function watchPaths(workspace: FileWorkspace, paths: string[]): () => FileChange[] {
  const entryAt = (path: string): Entry | null => {
    try {
      return workspace.entry(workspace.resolve(path, "read"));
    } catch {
      // A word that is no path in the workspace, such as sed's script, shows no change.
      return null;
    }
  };
  const before = paths.map(entryAt);
  return () => paths.map((path, index) => ({ path, before: before[index] ?? null, after: entryAt(path) }));
}

function missed(why?: string): Finding {
  return { prediction: "missed", why };
}
