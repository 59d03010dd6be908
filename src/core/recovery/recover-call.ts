import { messageOf, ToolError } from "../errors.ts";
import { reconcile } from "../executor/attempts.ts";
import type { SessionContext } from "../executor/context.ts";
import { requireWorkspace } from "../executor/effects.ts";
import { withChanges } from "../executor/execute.ts";
import { withWorkspaceLock } from "../executor/locks.ts";
import { requestIfAny } from "../executor/request.ts";
import type { CallResult } from "../executor/result.ts";
import { reversed } from "../executor/snapshots.ts";
import type { Call } from "../journal/call.ts";
import { callWords } from "../wording/calls.ts";
import type { FileChange } from "../workspace.ts";
import { sameEntry } from "../workspace.ts";
import { applyChanges, classifyChanges, differInFolderMode } from "./landing.ts";
import { holdsRedacted, storedInput } from "./stored-input.ts";

/**
 * Finds out what became of a call that started and never settled. Gives nothing if it left no effect, or if it
 * `mayRunAgain` and that is safe either way.
 */
export async function recoverCall(
  session: SessionContext,
  call: Call,
  mayRunAgain: boolean,
): Promise<CallResult | undefined> {
  const { intent } = call;
  if (intent?.child) return mayRunAgain ? undefined : session.tasks?.end(session, call);
  const plan = intent?.plan;
  // A dry run's layer died with its process, and is rebuilt from the calls that settled.
  if (plan?.onLayer) return undefined;
  // A plan that changes nothing always seems to have landed, even if its turn never came.
  const isBehind = [...session.calls.open].find((other) => other.intent?.plan && other.caller === call.caller) !== call;
  if (isBehind && plan?.changes.every(({ before, after }) => sameEntry(before, after))) return undefined;
  if (plan) return withWorkspaceLock(session, () => reconcileFiles(session, call, plan.changes));
  if (call.decision?.risk === "read" || intent?.contained || call.overlay) return undefined;

  const unknown = (why: string) => withChanges(session, call, { outcome: "unknown", output: why });
  if (call.check) return unknown(callWords.interrupted);
  const request = requestIfAny(session, call);
  const tool = request?.tool;
  if (!request || !tool || !("execute" in tool) || tool.version !== intent?.version) {
    return unknown(callWords.toolGone(intent?.tool ?? call.tool));
  }
  const isWhole = !holdsRedacted(session.redactor.reveal(request.args));
  const interrupted = isWhole ? callWords.interrupted : callWords.interruptedRedacted;
  if (tool.recovery === "repeat" && isWhole && mayRunAgain) return undefined;
  if (tool.recovery === "never" || !tool.reconcile) return unknown(interrupted);

  const ask = async () => {
    const { input, guarded, checkUnread } = await storedInput(session, call, request);
    // The tool may look the call up by the user that it was made for, whoever is asking now.
    const answer = await reconcile({ ...session, principal: call.caller.principal }, call.id, tool, input, guarded);
    checkUnread();
    return answer;
  };
  const found = await ask().catch(() => "unknown" as const);
  if (found === "unknown") return unknown(interrupted);
  return found === "not-applied" ? undefined : withChanges(session, call, { ...found, outcome: "ok" });
}

/** A plan has either landed whole, or is put back so that it can be made again. The contents say which. */
async function reconcileFiles(
  session: SessionContext,
  call: Call,
  changes: FileChange[],
): Promise<CallResult | undefined> {
  try {
    const { made, pending, foreign } = await classifyChanges(requireWorkspace(session.workspace), changes);
    if (foreign[0]) return { outcome: "unknown", output: callWords.changedSinceInterruption(foreign[0].path) };
    const landed = pending.every(({ before, after }) => differInFolderMode(before, after));
    await applyChanges(session, landed ? pending : reversed(made), `${call.id}-recovery`);
    return landed ? { outcome: "ok", output: "", summary: callWords.reconciled } : undefined;
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    return { outcome: "unknown", output: `${callWords.interrupted} ${messageOf(error)}` };
  }
}
