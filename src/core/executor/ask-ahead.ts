import { LegatoError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import type { GateContext } from "./context.ts";
import { pathsOf } from "./effects.ts";
import { assess, validate } from "./prepare.ts";
import { recordQuestion } from "./question.ts";
import { verdictOn } from "./verdict.ts";

const MOST_ASKED_AHEAD = 100;

/**
 * Stores the questions that the calls behind a parked one will raise, so that one sitting can answer them all. It stops
 * at the first call whose preview might depend on one that has not run. Each still passes the whole gate in its turn.
 */
export async function askAhead(context: GateContext, waiting: Call[]): Promise<void> {
  const changed = new Set<string>();
  let afterUnknownChanges = false;
  try {
    for (const call of waiting.slice(0, MOST_ASKED_AHEAD)) {
      if (call.overlay) return;
      const prepared = await assess(context, await validate(context, call, context.requestOf(call, context.tools)));
      const files =
        prepared.plan?.changes
          .filter(({ before, after }) => before || after?.kind !== "folder")
          .map(({ path }) => path) ?? [];
      const paths = [...files, ...pathsOf(prepared.effects)];
      const runsCommand = prepared.effects.some(({ kind }) => kind === "command");
      // What a command does depends on files, such as package.json, that it does not name.
      if (runsCommand && (afterUnknownChanges || changed.size > 0)) return;
      if (prepared.plan && (afterUnknownChanges || paths.some((path) => changed.has(path)))) return;
      if (prepared.risk !== "read") for (const path of paths) changed.add(path);
      afterUnknownChanges ||= runsCommand;

      const verdict = await verdictOn(context, prepared);
      if (verdict.decision === "deny" || prepared.revealed !== prepared.args) return;
      if (verdict.decision === "ask" && !call.approval) await recordQuestion(context, prepared, verdict);
    }
  } catch (error) {
    // Whatever is wrong with the call, the gate will find and report it when its turn comes.
    if (error instanceof LegatoError) throw error;
  }
}
