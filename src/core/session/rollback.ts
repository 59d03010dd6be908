import type { HeldSession } from "../conversation/context.ts";
import { LegatoError } from "../errors.ts";
import { UNNAMED } from "../executor/approval.ts";
import { withWorkspaceLock } from "../executor/locks.ts";
import { loadBlobs, reversed } from "../executor/snapshots.ts";
import type { Call, UndoState } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { Consent } from "../journal/call-records.ts";
import { isModelCall } from "../journal/rounds.ts";
import { abandonRun } from "../loop/interrupted.ts";
import { cancelJobs } from "../loop/jobs.ts";
import { skipPending } from "../loop/pending.ts";
import { asRepaired, repairFiles } from "../recovery/power-cut.ts";
import { recordRefusal } from "../undo/permission.ts";
import { planTakingBack, planUndo, type UndoPlan, undosInForce } from "../undo/plan.ts";
import { previewIdOf, stalePreview } from "../undo/preview.ts";
import { merged, type RollbackResult, report, summedUpFor } from "../undo/rollback-report.ts";
import { finishInterruptedUndo, refusalsOf, startUndo } from "../undo/undo.ts";
import { type FileChange, sameEntry } from "../workspace.ts";
import { closeOutsideCalls } from "./outside-recovery.ts";

export type { RollbackResult };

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

interface Proposal {
  plan: UndoPlan;
  /** The rollback that it takes back. */
  earlier?: UndoState;
  dropped: string[];
  previewId: string;
}

export async function rollback(session: HeldSession, options: RollbackOptions): Promise<RollbackResult> {
  const { journal, calls: log } = session;
  const kept = options.to === undefined ? 0 : log.all.get(options.to)?.number;
  if (kept === undefined) {
    const known = log.all.size > 0 ? `Its calls are c1 to c${log.all.size}.` : "It has made none.";
    throw new LegatoError("usage", `Session ${session.lease.session} has no call ${options.to}. ${known}`);
  }
  if (options.undo && options.to) throw new LegatoError("usage", "Give either a call to go back to or undo, not both.");

  const proposeChecked = async () => {
    const proposal = await propose(await asRepaired(session), kept, options.undo);
    if (options.previewId !== undefined && options.previewId !== proposal.previewId) throw stalePreview(session);
    return proposal;
  };
  const isUndoing = log.undos.some(({ applied }) => applied === undefined);
  const isDropped = (call: Call) => !options.undo && call.number > kept;
  const hasOpenCalls = log.open.size > 0 || [...log.jobs].some(isDropped);
  const isAtRest = !isUndoing && (!session.conversation.run || session.conversation.run.end) && !hasOpenCalls;
  if (options.dryRun || isAtRest)
    return withWorkspaceLock(session, async () => attempt(session, await proposeChecked(), options));

  // Closing unfinished work changes the session, so whatever would stop the rollback is looked for first.
  const looksFirst = !isUndoing || options.previewId !== undefined;
  const seen = looksFirst ? await withWorkspaceLock(session, proposeChecked) : undefined;
  if (seen && !isUndoing) {
    // Until a call that a crash interrupted is settled, its files can look like someone else's edits.
    const force =
      options.force || [...log.open].some(({ intent }) => intent?.plan ?? intent?.snapshot ?? intent?.child);
    const tried = await attempt(session, seen, { force }, false);
    if (tried.status !== "preview") return tried;
  }
  await repairFiles(session, true);
  const finished = await finishSameCommand(session, options);
  await abandonRun(session, "rollback");
  skipPending(session, "rollback", isDropped);
  await closeOutsideCalls(session, isDropped);
  await cancelJobs(session, session.principal.user ?? "user", isDropped);
  await journal.commit();
  // Going on would take back a second rollback.
  if (finished && options.undo) return finished;

  const result = await withWorkspaceLock(session, async () => {
    const proposal = await propose(session, kept, options.undo);
    if (seen && options.previewId !== undefined && !doesNoMoreThan(proposal.plan, seen.plan))
      throw stalePreview(session, "Its unfinished work was closed, which showed more to undo.");
    return attempt(session, { ...(seen ?? proposal), plan: proposal.plan, earlier: proposal.earlier }, options);
  });
  return finished ? merged(finished, result, log) : result;
}

async function propose(session: HeldSession, kept: number, takesBack = false): Promise<Proposal> {
  const { calls: log } = session;
  const earlier = takesBack ? lastRollback(session) : undefined;
  const plan = await (earlier ? planTakingBack(session, earlier) : planUndo(session, (call) => call.number > kept));
  // Closing a parked run drops its waiting calls too, whichever call the rollback goes back to.
  const isDropped = (call: Call) =>
    isModelCall(call) && !call.pending
      ? call.approval
      : !takesBack && call.number > kept && (call.approval || !call.intent);
  const dropped = [...log.open].filter(isDropped).map(({ id }) => id);
  // A call or a run that came since counts even if it has changed nothing yet.
  const position = [session.conversation.run?.number, log.all.size, log.undos.length, earlier?.undo];
  const facts = [position, dropped, plan.calls, plan.left, plan.restores, plan.conflicts, plan.unreachable];
  return { plan, earlier, dropped, previewId: await previewIdOf(session, facts, plan.changes) };
}

/** Judges a proposal and, if nothing is in its way and it `mayStart`, carries it out. */
async function attempt(
  session: HeldSession,
  { plan, earlier, dropped, previewId }: Proposal,
  { dryRun, force }: RollbackOptions,
  mayStart = !dryRun,
): Promise<RollbackResult> {
  const { journal, principal, oversight, clock, calls: log } = session;
  // Loading these first shows that no snapshot is missing while nothing has changed yet.
  const blobs = await loadBlobs(session, [...plan.changes, ...reversed(plan.changes)], plan.blobs);
  // Asked first, since the rollback may remove a `.gitignore`.
  const shown = { ...plan, ...(await summedUpFor(session, plan)), blobs };
  const findings = { previewId, dropped, takesBack: earlier !== undefined };
  const isInConflict = plan.conflicts.length > 0 && !force;

  const by = principal.user ?? UNNAMED;
  const { roles, via } = principal;
  const own: Consent = { previewId, by, mayApprove: oversight?.mayApprove !== false, roles, via, at: clock.now() };
  const request = { principal, consents: [...log.consents.filter((other) => other.previewId === previewId), own] };
  const refusals = await refusalsOf(session, request, { ...plan, calls: earlier ? [] : plan.calls });
  if (refusals.length > 0) {
    if (!dryRun) recordRefusal(session, by, refusals, isInConflict ? undefined : own);
    await journal.commit();
    return report(session, shown, { ...findings, status: "refused", refusals });
  }
  if (isInConflict || !mayStart)
    return report(session, shown, { ...findings, status: isInConflict ? "conflict" : "preview" });

  const reason = { reverts: earlier?.undo, request };
  const problems = earlier || isNews(plan, log) ? await startUndo(session, plan, reason, blobs) : undefined;
  return report(session, shown, { ...findings, status: "done", problems });
}

/** True if it undoes no call, touches no path and overwrites no contents beyond those that were seen. */
function doesNoMoreThan(plan: UndoPlan, seen: UndoPlan): boolean {
  const [calls, conflicts] = [new Set(seen.calls), new Set(plan.conflicts)];
  const contents = new Map(seen.changes.map(({ path, before }) => [path, before]));
  const wasSeen = ({ path, before }: FileChange) =>
    contents.has(path) && (!conflicts.has(path) || sameEntry(before, contents.get(path) ?? null));
  return plan.calls.every((call) => calls.has(call)) && plan.changes.every(wasSeen);
}

/** Completes whatever undo a crash interrupted, and reports it if the user is only asking for it again. */
async function finishSameCommand(session: HeldSession, { undo: takesBack = false, previewId = "" }: RollbackOptions) {
  const { undo, problems } = (await finishInterruptedUndo(session)) ?? {};
  if (!undo || !problems || undo.round || Boolean(undo.reverts) !== takesBack) return undefined;
  const blobs = await loadBlobs(session, [...undo.changes, ...reversed(undo.changes)]);
  const plan = { ...undo, blobs, conflicts: [] };
  const findings = { status: "done", previewId, takesBack, problems } as const;
  return report(session, { ...plan, ...(await summedUpFor(session, plan)) }, { ...findings, dropped: [] });
}

function lastRollback({ calls, lease }: HeldSession): UndoState {
  const last = undosInForce(calls).findLast((undo) => undo.round === undefined);
  if (!last) throw new LegatoError("usage", `Session ${lease.session} has no rollback to take back.`);
  return last;
}

/** A rollback that only finds again what cannot be undone is not recorded, or it would be the one to be taken back. */
function isNews({ calls, restores, left }: UndoPlan, log: CallLog): boolean {
  const told = new Set(undosInForce(log).flatMap((undo) => undo.left));
  return calls.length + restores.length > 0 || left.some((call) => !told.has(call) && !log.get(call).undo);
}
