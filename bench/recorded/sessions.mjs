// Reads recorded shell sessions, and classes each command by its text alone.
import { createReadStream } from "node:fs";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import { createGunzip } from "node:zlib";

const TEST_RUNNER = /(^|[ /])(pytest|py\.test|runtests\.py|unittest|tox|nosetests|bin\/test|manage\.py test)( |$)/;
const SCRIPT_RUNNER = /^(python[\d.]*|node|bash|sh|\.\/\S+)( |$)/;
const FAILED_TESTS = /^FAILED\b|\b[1-9]\d* failed\b/m;

/** Each session's steps, with `kind`: `edit` if Legato takes it to only change files, `test`, `script` or `other`. */
export async function readSessions(file, source) {
  const sessions = [];
  for await (const line of createInterface({ input: createReadStream(file).pipe(createGunzip()) })) {
    const { task, steps } = JSON.parse(line);
    sessions.push({ task, steps: steps.map((step) => classed(step, source)) });
  }
  return sessions;
}

function classed(step, { analyseCommand, fileEditsOf, mayHideFailure }) {
  // A reply with no command was answered with a complaint, which this stands in for.
  const command = step.command?.trim() || "false";
  const analysis = analyseCommand(command, { readFile: () => undefined });
  const edits = fileEditsOf(analysis);
  const runs = (pattern) => analysis.parts.some(({ words }) => pattern.test(words.join(" ")));
  const kindOf = () => {
    if (edits && !analysis.destroys) return "edit";
    if (analysis.destroys || mayHideFailure(command, analysis)) return "other";
    return runs(TEST_RUNNER) ? "test" : runs(SCRIPT_RUNNER) ? "script" : "other";
  };
  const kind = kindOf();
  // A pipe may have hidden the failure from the recording, but would not from a call with `expect`.
  const exit = step.exit === 0 && kind === "test" && FAILED_TESTS.test(step.output) ? 1 : (step.exit ?? 1);
  const changes = edits ? [...new Set(["edited", ...edits.inPlace.map((path) => basename(path))])] : [];
  return { ...step, command, kind, exit, changes };
}
