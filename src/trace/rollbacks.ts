import type { Call } from "../core/journal/call.ts";
import type { CallLog } from "../core/journal/call-log.ts";
import { effectsOf, undosInForce } from "../core/undo/plan.ts";

/** Where a session's calls stand after its rollbacks. It is a whole rollback if `kept` and `left` are empty. */
export interface RollbackSummary {
  undone: string[];
  /** Calls with an effect that came before the point that was gone back to. */
  kept: string[];
  /** Calls that were to be undone, and whose effect stands, or part of it. */
  left: string[];
}

/** Nothing, unless a person's rollback with a number above `afterUndo` is in force. `tried`: what the last set out to undo. */
export function rollbackIn(log: CallLog, tried: string[], afterUndo = 0): RollbackSummary | undefined {
  const undos = undosInForce(log).filter(({ round }) => round === undefined);
  if (!undos.some(({ undo }) => undo > afterUndo)) return undefined;
  const standing = effectsOf(log, (call) => !leftNoTrace(call)).effects.map(({ id }) => id);
  const undone = new Set(undos.flatMap(({ calls }) => calls));
  const meantToGo = new Set([...tried, ...undos.flatMap(({ left }) => left)]);
  return {
    undone: [...log.all.keys()].filter((id) => undone.has(id)),
    kept: standing.filter((id) => !meantToGo.has(id)),
    left: standing.filter((id) => meantToGo.has(id)),
  };
}

/** A confined command that changed no file and reached no host, such as a run of the tests. */
function leftNoTrace({ intent, settlement }: Call): boolean {
  const usedNetwork = settlement?.sideEffects?.some(({ kind }) => kind === "network");
  return Boolean(intent?.contained && !intent.plan && !settlement?.changes?.length && !usedNetwork);
}
