import type { RunContext } from "../context.ts";
import { LegatoError } from "../errors.ts";
import type { CallState } from "../journal/entities.ts";
import { validate, verdictOn } from "./checks.ts";
import { assess } from "./gate.ts";
import { request } from "./question.ts";
import { submissionOf } from "./resubmit.ts";
import { requestHash } from "./settle.ts";

const MOST_ASKED_AHEAD = 100;

/**
 * Stores the questions that the calls behind a parked one will raise, so that one sitting can answer them all. It stops
 * at the first call whose preview might depend on one that has not run. Each still passes the whole gate in its turn.
 */
export async function askAhead(run: RunContext, waiting: CallState[]): Promise<void> {
  const changed = new Set<string>();
  let afterUnknownChanges = false;
  try {
    for (const call of waiting.slice(0, MOST_ASKED_AHEAD)) {
      if (call.arrival !== "whole" || call.staged) return;
      const submission = submissionOf(call, { state: run.journal.state, tools: run.tools });
      const checked = await assess(run, await validate(run, call, submission, requestHash(submission)));
      const files =
        checked.plan?.changes
          .filter(({ before, after }) => before || after?.kind !== "folder")
          .map(({ path }) => path) ?? [];
      const paths = [...files, ...checked.effects.flatMap((effect) => ("path" in effect ? effect.path : []))];
      const runsCommand = checked.effects.some(({ kind }) => kind === "command");
      // What a command does depends on files, such as package.json, that it does not name.
      if (runsCommand && (afterUnknownChanges || changed.size > 0)) return;
      if (checked.plan && (afterUnknownChanges || paths.some((path) => changed.has(path)))) return;
      if (checked.risk !== "read") for (const path of paths) changed.add(path);
      afterUnknownChanges ||= runsCommand;

      const verdict = await verdictOn(run, checked);
      if (verdict.decision === "deny" || checked.revealed !== checked.args) return;
      if (verdict.decision === "ask" && !call.approval) await request(run, checked, verdict);
    }
  } catch (error) {
    // Whatever is wrong with the call, the gate will find and report it when its turn comes.
    if (error instanceof LegatoError) throw error;
  }
}
