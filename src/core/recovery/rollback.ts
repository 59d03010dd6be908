import type { SessionContext } from "../context.ts";
import { LegatoError } from "../errors.ts";
import { alwaysShownIn, type SummedUp, sumUp } from "../generated.ts";
import type { UndoState } from "../journal/entities.ts";
import type { SessionState } from "../journal/state.ts";
import { type FileChange, sameEntry } from "../workspace.ts";
import { loadBlobs, reversed } from "./landing.ts";
import { previewIdOf, stalePreview } from "./preview.ts";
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
  /** From the result that a person was shown. If the rollback would now do anything else, it throws `stale-preview`. */
  previewId?: string;
}

export interface RollbackResult {
  session: string;
  /**
   * After a `preview`, a `conflict` or `refused`, nothing has changed. `incomplete`: some call in `notUndone` has an undo
   * that is not known to have worked.
   */
  status: "done" | "incomplete" | "refused" | "conflict" | "preview";
  /** Names exactly this rollback: its calls, its paths and their present contents. Give it back to confirm. */
  previewId: string;
  /** The calls undone; with `undo`, the calls that stand again. */
  calls: string[];
  /** `generated`: a command made it and git ignores it, so the diff leaves it out. */
  files: { path: string; action: "restore" | "create" | "remove"; generated?: boolean }[];
  /** One line for those, with which the diff ends. */
  generated?: string;
  conflicts: string[];
  /** What a stop or a rule forbids. One entry is enough to refuse the whole rollback. */
  refused: { call: string; tool: string; target: string; rule: string; reason: string }[];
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

  const planNow = () => proposal(session, kept, options.undo);
  const check = async (proposed: Proposal) => {
    if (options.previewId !== undefined && options.previewId !== proposed.previewId) throw stalePreview(session);
    return proposed;
  };
  // Closing unfinished work changes the session, so the preview is checked before that.
  const isUnfinished = (state.run && !state.run.end) || state.undos.some(({ applied }) => applied === undefined);
  const isBound = options.previewId !== undefined && !options.dryRun;
  const seen = isBound && isUnfinished ? await check(await withWorkspaceLock(session, planNow)) : undefined;

  const finished = options.dryRun ? undefined : await finishSameCommand(session, options);
  if (!options.dryRun) await abandonRun(session, "rollback");
  // Going on would take back a second rollback.
  if (finished && options.undo) return finished;

  const result = await withWorkspaceLock(session, async () => {
    const proposed = await planNow();
    const { plan, earlier, previewId } = proposed;
    if (!seen) await check(proposed);
    else if (!isWithin(proposed, seen)) throw stalePreview(session, "Its unfinished work was closed, and no more.");
    // Loading these first shows that no snapshot is missing while nothing has changed yet.
    const blobs = new Map([...plan.blobs, ...(await loadBlobs(session, plan.changes))]);
    const status = plan.conflicts.length > 0 && !options.force ? "conflict" : options.dryRun ? "preview" : "done";
    const goesAhead = status === "done" && (earlier || isNews(plan, state));
    // Asked first, since the rollback may remove a `.gitignore`.
    const summedUp = summedUpFor(session, plan);
    const problems = goesAhead ? await startUndo(session, plan, { reverts: earlier?.undo }, blobs) : new Map();
    return report(session, { ...plan, ...summedUp, blobs }, problems, status, previewId);
  });
  return finished && ["done", "incomplete"].includes(result.status) ? merged(finished, result, state) : result;
}

/** Completes whatever undo a crash interrupted, and reports it if the user is only asking for it again. */
async function finishSameCommand(session: SessionContext, options: RollbackOptions) {
  const { undo, problems } = (await finishInterruptedUndo(session)) ?? {};
  if (!undo || !problems || undo.round || Boolean(undo.reverts) !== Boolean(options.undo)) return undefined;
  const blobs = await loadBlobs(session, [...undo.changes, ...reversed(undo.changes)]);
  const plan = { ...undo, blobs, conflicts: [] };
  return report(session, { ...plan, ...summedUpFor(session, plan) }, problems, "done", options.previewId ?? "");
}

interface Proposal {
  plan: UndoPlan;
  /** The rollback that it takes back. */
  earlier?: UndoState;
  previewId: string;
}

async function proposal(session: SessionContext, kept: number, takesBack = false): Promise<Proposal> {
  const { state } = session.journal;
  const earlier = takesBack ? lastRollback(session) : undefined;
  const plan = earlier ? planTakingBack(session, earlier) : planUndo(session, kept + 1);
  const { calls, left, restores, conflicts, unreachable, changes } = plan;
  // A call or a run that came since counts even if it has changed nothing yet, because the rollback would end it.
  const position = [state.run?.number, state.calls.size, state.undos.length, earlier?.undo];
  const previewId = await previewIdOf(session, [position, calls, left, restores, conflicts, unreachable], changes);
  return { plan, earlier, previewId };
}

/** True if it undoes no call, touches no path and overwrites no contents beyond those that were seen. */
function isWithin({ plan, earlier }: Proposal, seen: Proposal): boolean {
  const [calls, conflicts] = [new Set(seen.plan.calls), new Set(plan.conflicts)];
  const contents = new Map(seen.plan.changes.map(({ path, before }) => [path, before]));
  const wasSeen = ({ path, before }: FileChange) =>
    contents.has(path) && (!conflicts.has(path) || sameEntry(before, contents.get(path) ?? null));
  return (
    earlier?.undo === seen.earlier?.undo && plan.calls.every((call) => calls.has(call)) && plan.changes.every(wasSeen)
  );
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
  previewId: string,
): RollbackResult {
  const { journal, lease, workspace } = session;
  const staying = [...left, ...problems.keys()].map((id) => journal.state.call(id));
  const shownPaths = new Set(shown.map(({ path }) => path));
  const diff = workspace && shown.length > 0 && workspace.describe({ changes: shown, blobs }, "person");
  return {
    session: lease.session,
    status: status === "done" && problems.size > 0 ? "incomplete" : status,
    previewId,
    refused: [],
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
