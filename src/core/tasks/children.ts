import type { HeldSession } from "../conversation/context.ts";
import type { SessionContext, Tasks } from "../executor/context.ts";
import type { CallResult } from "../executor/result.ts";
import { loadBlobs, reversed } from "../executor/snapshots.ts";
import { type Call, isUnresolved, type Problem } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { ChildReport } from "../journal/call-records.ts";
import { ranDirectly } from "../journal/check-log.ts";
import type { RunEvent } from "../journal/events.ts";
import { chargeOfRun } from "../journal/run-state.ts";
import { cancelJobs } from "../loop/jobs.ts";
import { closeUnfinishedWork } from "../loop/run.ts";
import { withSession } from "../session/hold.ts";
import { resolveCall } from "../session/resolve.ts";
import type { SessionInfo } from "../store.ts";
import { childOf, parentOf } from "../task-ids.ts";
import { listOf, oneLine, plural } from "../text.ts";
import type { UndoRequest } from "../undo/permission.ts";
import { effectsOf, whyNotUndoable } from "../undo/plan.ts";
import { finishInterruptedUndo, startUndo } from "../undo/undo.ts";
import { taskWords } from "../wording/tasks.ts";
import { type FileChange, isFolderChange, isTouch, sameEntry } from "../workspace.ts";

// A child is a session of its own. When it stops, its task's outcome takes over all that the parent needs of it: its
// file changes, its cost and its counts. So one rollback, one budget and one diff cover the whole tree.

export const tasks: Tasks = { end: endTask, undo: undoTask, resolve: resolveTask };

/** Holds a child for the same person, in the same workspace. */
export function withChild<Result>(
  parent: SessionContext,
  info: SessionInfo,
  work: (child: HeldSession) => Promise<Result>,
  emit: (event: RunEvent) => void = () => {},
): Promise<Result> {
  const { store, clock, tools, workspace, secrets, principal, forTools, runSecrets, oversight, signal } = parent;
  const parts = { store, clock, tools, workspace, secrets, principal, forTools, runSecrets, oversight, signal };
  const redactor = parent.redactor.within(parentOf(info.session)?.call ?? "");
  return withSession({ ...parts, callbacks: parent.callbacks, tasks, redactor, emit }, info, work);
}

export function findChild({ store, lease }: SessionContext, call: Call): Promise<SessionInfo | undefined> {
  return store.findSession({ tenant: lease.tenant, session: childOf(lease.session, call.id) });
}

/** The outcome of the task whose child's run has ended. */
export async function outcomeOf(child: HeldSession): Promise<CallResult> {
  const { calls, conversation, lease } = child;
  // Nobody would follow a job of its any further.
  await cancelJobs(child, "legato", () => true);
  const { effects, changesOf } = effectsOf(calls, () => true);
  const changes = merged(effects.flatMap(changesOf));
  const doubts = doubtsIn(calls);
  const lasting = effects.filter((call) => whyNotUndoable(child, call)?.outcome === "irreversible");
  const end = conversation.run?.end;
  const report: ChildReport = {
    session: lease.session,
    ...chargeOfRun(conversation.run),
    started: Object.fromEntries(calls.started),
    hasUndo: effects.some((call) => hasOwnUndo(calls, call)) || undefined,
    ranDirectly: effects.some(ranDirectly) || undefined,
    irreversible: lasting.length > 0 ? lasting.map(({ id, tool }) => `${id} ${tool}`) : undefined,
    unknown: doubts.length > 0 ? doubts.map(([request]) => request) : undefined,
  };

  const files = changes.filter((change) => !isFolderChange(change)).map(({ path }) => path);
  const isFileChange = ({ intent, overlay }: Call) => intent?.plan && !overlay;
  const made = effects.filter(
    (call) => (call.settlement?.outcome === "ok" || call.intent?.child) && !isFileChange(call),
  );
  const isDone = end?.status === "done";
  const lines = [
    end?.text,
    !isDone && taskWords.stopped(end?.error?.message),
    // Without its last message, nothing else would keep the parent from having these done again.
    !isDone && made.length > 0 && taskWords.made(listOf(made.map(describe))),
    files.length > 0 && taskWords.changed(listOf([...new Set(files)])),
    doubts.length > 0 && taskWords.inDoubt(listOf(doubts.map(([, call]) => describe(call)))),
  ];
  return {
    outcome: doubts.length > 0 ? "unknown" : isDone ? "ok" : "failed",
    output: lines.filter(Boolean).join("\n"),
    summary: isDone ? `${plural(calls.all.size, "call")}: ${oneLine(end.text, 100)}` : undefined,
    unattended: end?.status === "needs-approval",
    child: report,
    // The parent's record keeps the contents too, so it can be rolled back after the child has been deleted.
    ...(changes.length > 0 && { changes, blobs: await loadBlobs(child, [...changes, ...reversed(changes)]) }),
  };
}

async function endTask(session: SessionContext, call: Call): Promise<CallResult> {
  const info = await findChild(session, call);
  if (!info) return { outcome: "skipped", output: taskWords.neverStarted };
  return withChild(session, info, async (child) => {
    await closeUnfinishedWork(child, []);
    return outcomeOf(child);
  });
}

/** The parent has put the files back, and holds the workspace. This runs the undos of the child's own tools. */
async function undoTask(session: SessionContext, request: UndoRequest, call: Call): Promise<Problem | undefined> {
  const info = await findChild(session, call);
  if (!info) return { outcome: "irreversible", reason: "its sub-agent's session has been deleted" };
  return withChild(session, info, async (child) => {
    await finishInterruptedUndo({ ...child, workspace: undefined });
    const { effects } = effectsOf(child.calls, () => true);
    const left = new Map(effects.map((one) => [one.id, whyNotUndoable(child, one)]));
    const calls = effects.flatMap(({ id }) => (left.get(id) ? [] : id));
    for (const id of calls) left.delete(id);
    const plan = { calls, left: [...left.keys()], restores: [], changes: [], conflicts: [], unreachable: [] };
    const problems = [...(await startUndo(child, { ...plan, blobs: new Map() }, { request })), ...left];
    const [id, problem] = problems.find(([, one]) => one?.outcome !== "irreversible") ?? problems[0] ?? [];
    return problem && { ...problem, reason: `${id} of session ${info.session} stands: ${problem.reason}` };
  });
}

async function resolveTask(session: SessionContext, call: Call, applied: boolean): Promise<void> {
  const info = await findChild(session, call);
  if (!info) return;
  await withChild(session, info, async (child) => {
    for (const doubted of new Set(doubtsIn(child.calls).map(([, one]) => one)))
      await resolveCall(child, doubted.id, { applied });
  });
}

/** With the hashes of their requests. A command that was stopped may simply be run again. */
function doubtsIn({ unknown }: CallLog): [string, Call][] {
  return [...unknown].filter(([, call]) => isUnresolved(call) && call.settlement?.risk !== "execute");
}

function hasOwnUndo({ tools }: CallLog, { intent, settlement }: Call): boolean {
  return Boolean(settlement?.child?.hasUndo ?? tools.get(intent?.tool ?? "")?.hasUndo);
}

function describe({ tool, settlement }: Call): string {
  if (settlement?.child) return `${tool} (${settlement.observation})`;
  return `${tool} ${settlement?.target ?? ""}`.trim();
}

/** One change for each path. Where someone else changed it in between there are two, so that a rollback sees that. */
function merged(history: FileChange[]): FileChange[] {
  const [changes, latest] = [[] as FileChange[], new Map<string, FileChange>()];
  for (const change of history.filter((one) => !isTouch(one))) {
    const last = latest.get(change.path);
    if (last && sameEntry(last.after, change.before)) last.after = change.after;
    else latest.set(change.path, changes[changes.push({ ...change }) - 1] as FileChange);
  }
  return changes.filter(({ before, after }) => !sameEntry(before, after));
}
