import type { SessionContext } from "../context.ts";
import { LegatoError } from "../errors.ts";
import { alwaysShownIn, type SummedUp, sumUp } from "../generated.ts";
import type { UndoState } from "../journal/entities.ts";
import type { SessionState } from "../journal/state.ts";
import { loadBlobs, reversed } from "./landing.ts";
import { abandonRun } from "./recovery.ts";
import { finishInterruptedUndo, type Problems, startUndo, withWorkspaceLock } from "./undo.ts";
import { planTakingBack, planUndo, type UndoPlan, undosInForce, whyNotUndoable } from "./undo-plan.ts";

export interface RollbackOptions {
  /** Keep this call and those before it. By default none is kept. */
  to?: string;
  /** Take the last rollback back, instead. */
  undo?: boolean;
  dryRun?: boolean;
  /** Overwrite files that someone else has changed too. Their contents are saved first. */
  force?: boolean;
}

export interface RollbackResult {
  session: string;
  /** After a `conflict` or a `preview`, nothing has changed. */
  status: "done" | "conflict" | "preview";
  /** The calls undone; with `undo`, the calls that stand again. */
  calls: string[];
  /** `generated`: a command made it and git ignores it, so the diff leaves it out. */
  files: { path: string; action: "restore" | "create" | "remove"; generated?: boolean }[];
  /** One line for those, with which the diff ends. */
  generated?: string;
  conflicts: string[];
  notUndone: { call: string; tool: string; target: string; reason: string }[];
  diff: string;
}

export async function rollback(session: SessionContext, options: RollbackOptions): Promise<RollbackResult> {
  const { state } = session.journal;
  const kept = options.to === undefined ? 0 : state.calls.get(options.to)?.number;
  if (kept === undefined) {
    const known = state.calls.size > 0 ? `Its calls are c1 to c${state.calls.size}.` : "It has made none.";
    throw new LegatoError("usage", `Session ${session.lease.session} has no call ${options.to}. ${known}`);
  }
  if (options.undo && options.to) throw new LegatoError("usage", "Give either a call to go back to or undo, not both.");

  const finished = options.dryRun ? undefined : await finishSameCommand(session, options);
  if (!options.dryRun) await abandonRun(session, "rollback");
  // Going on would take back a second rollback.
  if (finished && options.undo) return finished;

  const result = await withWorkspaceLock(session, async () => {
    const earlier = options.undo ? lastRollback(session) : undefined;
    const plan = earlier ? planTakingBack(session, earlier) : planUndo(session, kept + 1);
    // Loading these first shows that no snapshot is missing while nothing has changed yet.
    const blobs = new Map([...plan.blobs, ...(await loadBlobs(session, plan.changes))]);
    const status = plan.conflicts.length > 0 && !options.force ? "conflict" : options.dryRun ? "preview" : "done";
    const goesAhead = status === "done" && (earlier || isNews(plan, state));
    // Asked first, since the rollback may remove a `.gitignore`.
    const summedUp = summedUpFor(session, plan);
    const problems = goesAhead ? await startUndo(session, plan, { reverts: earlier?.undo }, blobs) : new Map();
    return report(session, { ...plan, ...summedUp, blobs }, problems, status);
  });
  return finished && result.status === "done" ? merged(finished, result, state) : result;
}

/** Completes whatever undo a crash interrupted, and reports it if the user is only asking for it again. */
async function finishSameCommand(session: SessionContext, options: RollbackOptions) {
  const { undo, problems } = (await finishInterruptedUndo(session)) ?? {};
  if (!undo || !problems || undo.round || Boolean(undo.reverts) !== Boolean(options.undo)) return undefined;
  const blobs = await loadBlobs(session, [...undo.changes, ...reversed(undo.changes)]);
  const plan = { ...undo, blobs, conflicts: [] };
  return report(session, { ...plan, ...summedUpFor(session, plan) }, problems, "done");
}

/** Someone else's change is always shown, since going ahead would overwrite it. */
function summedUpFor({ journal, workspace }: SessionContext, plan: Pick<UndoPlan, "changes" | "conflicts">): SummedUp {
  return sumUp(plan.changes, new Set([...alwaysShownIn(journal.state), ...plan.conflicts]), workspace?.ignored);
}

function lastRollback({ journal, lease }: SessionContext): UndoState {
  const last = undosInForce(journal.state).findLast((undo) => undo.round === undefined);
  if (!last) throw new LegatoError("usage", `Session ${lease.session} has no rollback to take back.`);
  return last;
}

/** A rollback that only finds again what cannot be undone is not recorded, or it would be the one to be taken back. */
function isNews({ calls, restores, left }: UndoPlan, state: SessionState): boolean {
  const told = new Set(undosInForce(state).flatMap((undo) => undo.left));
  return calls.length + restores.length > 0 || left.some((call) => !told.has(call) && !state.call(call).undo);
}

function report(
  session: SessionContext,
  { calls, left, changes, blobs, conflicts, shown, generated }: Omit<UndoPlan, "restores" | "unreachable"> & SummedUp,
  problems: Problems,
  status: RollbackResult["status"],
): RollbackResult {
  const { journal, lease, workspace } = session;
  const staying = [...left, ...problems.keys()].map((id) => journal.state.call(id));
  const shownPaths = new Set(shown.map(({ path }) => path));
  const diff = workspace && shown.length > 0 && workspace.describe({ changes: shown, blobs }, "person");
  return {
    session: lease.session,
    status,
    calls: calls.filter((call) => !problems.has(call)),
    files: changes.map(({ path, before, after }) => ({
      path,
      action: !after ? "remove" : before ? "restore" : "create",
      ...(!shownPaths.has(path) && { generated: true }),
    })),
    ...(generated && { generated }),
    conflicts,
    notUndone: staying
      .sort((a, b) => a.number - b.number)
      .map((call) => ({
        call: call.call,
        tool: call.intent?.tool ?? call.tool,
        target: call.settlement?.target ?? "",
        reason: problems.get(call.call) ?? whyNotUndoable(session, call) ?? "one of its files cannot be read or saved",
      })),
    diff: [diff, generated].filter(Boolean).join("\n"),
  };
}

function merged(first: RollbackResult, second: RollbackResult, state: SessionState): RollbackResult {
  const byNumber = (a: string, b: string) => state.call(a).number - state.call(b).number;
  const retried = new Set([...second.calls, ...second.notUndone.map(({ call }) => call)]);
  return {
    ...first,
    ...second,
    calls: [...new Set([...first.calls, ...second.calls])].sort(byNumber),
    files: [...new Map([...first.files, ...second.files].map((file) => [file.path, file])).values()],
    notUndone: [...second.notUndone, ...first.notUndone.filter(({ call }) => !retried.has(call))],
    diff: [first.diff, second.diff].filter(Boolean).join("\n"),
  };
}
