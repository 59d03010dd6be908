import type { HeldSession } from "../conversation/context.ts";
import { asData } from "../conversation/receipts.ts";
import { outputOf } from "../executor/settle.ts";
import type { Call } from "../journal/call.ts";
import type { CheckFinding } from "../journal/check-log.ts";
import { FORMAT } from "../project-checks.ts";
import { head, oneLine } from "../text.ts";
import { checkMessages, checkWords } from "../wording/checks.ts";
import { argumentsOf } from "./due.ts";
import { FAILURE, newLines } from "./new-lines.ts";

const MOST_CHARS_OF_NEW_LINES = 6000;
const LINES_FOR_A_PERSON = 5;
/** What a shell exits with when it cannot find a program, or cannot execute it. */
const NOT_STARTED = [126, 127];
/** Launchers that cannot find a program exit with 1, as a check that fails does. */
const NOT_INSTALLED =
  /^npm (?:error|ERR!) (?:code E(?!LIFECYCLE)|could not determine executable|npx canceled|Missing script)|^\S*python[\d.]*: No module named/m;

export function hasPassed({ settlement }: Call): boolean {
  return settlement?.outcome === "ok" && !settlement.exitCode;
}

function didNotStart({ settlement }: Call): boolean {
  const { exitCode = 0, observation = "" } = settlement ?? {};
  return NOT_STARTED.includes(exitCode) || (exitCode > 0 && NOT_INSTALLED.test(observation));
}

/**
 * Records whose fault it is that a check did not pass, and what the model and the user are told of it. `baseline` is the
 * same check on the workspace as it was before the run, if that could be had.
 */
export async function recordFinding(
  session: HeldSession,
  call: Call,
  baseline: Call | undefined,
  effect: CheckFinding["effect"],
): Promise<void> {
  const { outcome, observation = "", summary = "" } = call.settlement ?? {};
  const name = checkWords.name(call.tool === FORMAT, oneLine(argumentsOf(call).command, 100));
  const record = (check: Omit<CheckFinding, "call">, message: string, text = "") => {
    session.journal.record({
      type: "notice",
      facts: { kind: "check", check: { call: call.id, ...check } },
      content: { text, message },
    });
  };
  if (outcome !== "ok") return record({ verdict: "not-run" }, checkMessages.notRun(name, summary));

  const before = baseline?.settlement?.outcome === "ok" ? baseline : undefined;
  const codeBefore = before && (before.settlement?.exitCode ?? 0);
  // A program that could be started before the run was lost to the run's own changes.
  if (didNotStart(call) && didNotStart(before ?? call))
    return record({ verdict: "not-run" }, checkMessages.notRun(name, oneLine(observation, 300)));

  const textOf = async (one: Call) => String(await outputOf(session, one));
  const added = before && codeBefore ? newLines(await textOf(call), await textOf(before)) : undefined;
  if (added?.length === 0) return record({ verdict: "old" }, checkMessages.old(name));

  const output = added ? head(added.join("\n"), MOST_CHARS_OF_NEW_LINES) : observation.trimEnd();
  const lead = added ? checkWords.failedAnew(name, call.id) : checkWords.failed(name, call.id);
  const lines = output.split("\n").filter((line) => line.trim() !== "");
  const firstFailure = lines.findIndex((line) => FAILURE.test(line));
  const first = firstFailure < LINES_FOR_A_PERSON ? lines : lines.slice(firstFailure);
  record(
    { verdict: "failed", effect },
    [checkMessages.failed(name), ...first.slice(0, LINES_FOR_A_PERSON).map((line) => oneLine(line, 200))].join("\n"),
    `${lead}\n${asData(output)}`,
  );
}
