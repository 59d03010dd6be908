import type { SessionContext } from "../executor/context.ts";
import { requireWorkspace } from "../executor/effects.ts";
import {
  type Call,
  changesMadeBy,
  hasOpenJob,
  isUnresolved,
  mayHaveApplied,
  type Problem,
  type UndoState,
} from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import { isGitRecord, isRestorable } from "../paths.ts";
import { planRestoration, type Restoration } from "../recovery/restore.ts";
import { listOf } from "../text.ts";
import type { FileChange } from "../workspace.ts";

/** What an undo would do, worked out without changing anything. */
export interface UndoPlan extends Restoration {
  calls: string[];
  /** Calls in range that cannot be undone. */
  left: string[];
  /** Calls whose file changes it covers, whether or not the rest of their effect can be undone. */
  restores: string[];
}

export const UNREACHABLE: Problem = { outcome: "failed", reason: "one of its files cannot be read or saved" };

/** The undos that went through and have not been taken back. */
export function undosInForce({ undos }: CallLog): UndoState[] {
  const applied = undos.filter((undo) => undo.applied);
  return applied.filter(({ undo, reverts }) => !reverts && !applied.some((later) => later.reverts === undo));
}

/** The chosen calls that have left something to undo, and the file changes of each that still stand. */
export function effectsOf(log: CallLog, isChosen: (call: Call) => boolean) {
  const restored = new Set(undosInForce(log).flatMap((undo) => undo.restores));
  const changesOf = (call: Call) => (restored.has(call.id) ? [] : changesMadeBy(call));
  const inRange = [...log.all.values()].filter(
    (call) => isChosen(call) && call.intent && (call.decision?.risk !== "read" || hasChildWithEffects(call)),
  );
  const stands = (call: Call) => mayHaveApplied(call) || (call.settlement?.child && call.undo !== "done");
  const effects = inRange.filter((call) => !call.settlement || stands(call) || changesOf(call).length > 0);
  effects.sort((a, b) => (a.startOrder ?? 0) - (b.startOrder ?? 0));
  return { effects, changesOf };
}

function hasChildWithEffects({ intent, settlement, args }: Call): boolean {
  if (!settlement) return Boolean(intent?.child && args.write);
  const { child, changes } = settlement;
  return Boolean(child && (changes ?? child.hasUndo ?? child.irreversible));
}

export async function planUndo(session: SessionContext, isChosen: (call: Call) => boolean): Promise<UndoPlan> {
  const { effects, changesOf } = effectsOf(session.calls, isChosen);
  const restoration = await restorationOf(session, effects.flatMap(changesOf));

  const plan: UndoPlan = { ...restoration, calls: [], left: [], restores: [] };
  const unreachable = new Set(restoration.unreachable);
  for (const call of effects) {
    const reachable = !changesOf(call).some(({ path }) => unreachable.has(path));
    if (reachable && changesOf(call).length > 0) plan.restores.push(call.id);
    (reachable && !whyNotUndoable(session, call) ? plan.calls : plan.left).push(call.id);
  }
  return plan;
}

export async function planTakingBack(
  session: SessionContext,
  { changes, calls, restores }: UndoState,
): Promise<UndoPlan> {
  return { ...(await restorationOf(session, changes)), calls, left: [], restores };
}

export const TOOL_NOT_LOADED = "its tool has an undo, but is not loaded here";

export function whyNotUndoable(session: SessionContext, call: Call): Problem | undefined {
  const { tools } = session;
  if (call.undo === "done") return undefined;
  if (call.undo === "started")
    return { outcome: "unknown", reason: "its undo was interrupted, and may or may not have happened" };
  if (hasOpenJob(call))
    return { outcome: "unknown", reason: "its job is running, and a rollback will try to cancel it" };
  if (call.hosted) return whyHostedNotUndoable(call);
  const name = call.intent?.tool ?? "";
  const { fork } = session.calls;
  const hasUndo = call.settlement?.child?.hasUndo ?? session.calls.tools.get(name)?.hasUndo;
  // Each branch would otherwise run the same undo.
  if (fork && call.number <= fork.calls && hasUndo)
    return { outcome: "irreversible", reason: `its tool's undo can run only in session ${fork.from}` };
  if (call.intent?.child) return whyTaskNotUndoable(call);
  const tool = tools.get(name);
  if (mayHaveApplied(call) || !call.settlement) {
    if (tool && "execute" in tool && tool.undo) {
      if (tool.version !== call.intent?.version) return { outcome: "failed", reason: "its tool has changed since" };
      // A rollback first asks the tool what became of a call that a crash interrupted.
      const canAsk = !call.settlement && tool.reconcile && tool.recovery !== "never";
      const isKnown = call.settlement?.outcome === "ok" || call.resolvedApplied || canAsk;
      return isKnown ? undefined : { outcome: "unknown", reason: "nobody knows whether it took effect" };
    }
    if (!tool && session.calls.tools.get(name)?.hasUndo) return { outcome: "failed", reason: TOOL_NOT_LOADED };
  }
  const reason = whyIrreversible(call);
  return reason === undefined ? undefined : { outcome: "irreversible", reason };
}

export function cannotBeTakenBack({ ownUndoRan }: Call): Problem | undefined {
  return ownUndoRan ? { outcome: "irreversible", reason: "its tool's undo cannot be taken back" } : undefined;
}

/** If the sub-agent used tools with an undo, running those shows what stands. */
function whyTaskNotUndoable({ settlement }: Call): Problem | undefined {
  if (!settlement)
    return { outcome: "unknown", reason: "its sub-agent has not ended, and a rollback will look for its changes" };
  const { session, hasUndo, irreversible } = settlement.child ?? {};
  if (hasUndo || !irreversible) return undefined;
  return {
    outcome: "irreversible",
    reason: `its files are restored, but ${listOf(irreversible)} of session ${session} cannot be undone`,
  };
}

function whyHostedNotUndoable(call: Call): Problem | undefined {
  const { intent, decision, settlement } = call;
  if (intent?.contained) return undefined;
  const ran = settlement?.outcome === "ok" ? "ran" : "may have run";
  if (decision?.risk !== "write")
    return { outcome: "irreversible", reason: `its agent ${ran} it, outside the sandbox` };
  if (!settlement || (settlement.unattributed && isUnresolved(call)))
    return { outcome: "unknown", reason: "some or all of the change may be someone else's" };
  return decision.paths.every(isRestorable)
    ? undefined
    : { outcome: "irreversible", reason: "it changed files outside the workspace, or git's own" };
}

function whyIrreversible(call: Call): string | undefined {
  const snapshotted = call.settlement?.changes !== undefined;
  if (call.settlement?.sideEffects?.some(({ kind }) => kind === "network") && call.overlay) {
    return "its files are restored, but it also used the network";
  }
  if (call.intent?.plan?.changes.some(({ path }) => isGitRecord(path)))
    return "its files are restored, but git's own records are left as they are";
  if (call.intent?.contained && !call.intent.plan) return undefined;
  const isCommand = call.intent?.tool === "run_command" || (call.check && !snapshotted);
  if (!call.intent?.plan && isCommand) return "it ran directly on the workspace";
  if (call.intent?.plan || (snapshotted && call.decision?.risk === "write")) return undefined;
  return snapshotted ? "only the files that it declared are restored" : "its tool offers no undo";
}

async function restorationOf({ workspace }: SessionContext, history: FileChange[]): Promise<Restoration> {
  if (history.length === 0) return { changes: [], blobs: new Map(), conflicts: [], unreachable: [] };
  return planRestoration(requireWorkspace(workspace), history);
}
