import { LegatoError, messageOf } from "../errors.ts";
import type { SessionContext } from "../executor/context.ts";
import { requireWorkspace } from "../executor/effects.ts";
import { withWorkspaceLock } from "../executor/locks.ts";
import type { Problem, UndoState } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { Facts } from "../journal/records.ts";
import { betweenPasses } from "../pacing.ts";
import { applyChanges, classifyChanges, sweepLeftovers } from "../recovery/landing.ts";
import { flushFiles } from "../recovery/power-cut.ts";
import { listOf } from "../text.ts";
import { noticeWords } from "../wording/receipts.ts";
import type { Blobs } from "../workspace.ts";
import { refusedUndos, runOwnUndo } from "./own-undo.ts";
import { type Ruling, recordRefusal, refusedRestores, type UndoRequest } from "./permission.ts";
import { cannotBeTakenBack, UNREACHABLE, type UndoPlan, whyNotUndoable } from "./plan.ts";

/** Why some of the calls that an undo set out to change are still as they were. */
export type Problems = ReadonlyMap<string, Problem>;

/** What stops and policy forbid of a plan. Each effect is judged again just before it is made. */
export async function refusalsOf(session: SessionContext, request: UndoRequest, plan: UndoPlan): Promise<Ruling[]> {
  const all = [
    ...(await refusedRestores(session, request, plan)),
    ...(await refusedUndos(session, request, plan.calls)),
  ];
  return [...new Map(all.map((refusal) => [refusal.call, refusal])).values()];
}

/** Records the plan, then carries it out. The caller has held the workspace lock since it was made. */
export function startUndo(
  session: SessionContext,
  { calls, left, restores, changes, blobs, unreachable }: UndoPlan,
  reason: Pick<Facts<"undo.started">, "round" | "reverts" | "request">,
  atHand = blobs,
): Promise<Problems> {
  const { journal, principal } = session;
  const facts = {
    undo: session.calls.undos.length + 1,
    calls,
    left,
    restores,
    changes,
    ...(unreachable.length > 0 && { unreachable }),
    ...reason,
  };
  journal.record({ type: "undo.started", actor: reason.round ? "legato" : (principal.user ?? "user"), facts, blobs });
  return carryOut(session, facts, atHand);
}

/** Completes an undo that a crash interrupted. A path that someone has changed since is left as they have it. */
export async function finishInterruptedUndo(session: SessionContext) {
  const open = session.calls.undos.at(-1);
  if (!open || open.applied !== undefined) return undefined;
  // The state's own list shrinks to the calls that were undone.
  const undo = { ...open };
  return { undo, problems: await withWorkspaceLock(session, () => carryOut(session, undo)) };
}

export function tellNotUndone({ journal }: SessionContext, { calls, left }: Pick<UndoPlan, "calls" | "left">): void {
  const text = noticeWords.notUndone(listOf([...calls, ...left]));
  journal.record({ type: "notice", facts: { kind: "undo" }, content: { text } });
}

/** Does whatever remains of a recorded undo, and is safe to repeat. */
async function carryOut(session: SessionContext, undo: UndoState, atHand?: Blobs): Promise<Problems> {
  const { journal } = session;
  // Whoever finishes an interrupted undo does so for those who asked for it.
  const { request = { principal: session.principal, consents: [] } } = undo;
  await journal.commit();
  const refusals = await refusedRestores(session, request, undo);
  // Files that are half restored are worse than either state, so a restore that has begun is finished.
  if (refusals[0] && !(await hasBegun(session, undo))) {
    recordRefusal(session, "policy", refusals);
    return giveUp(session, undo, refusals[0].reason);
  }
  try {
    await restoreFiles(session, undo, atHand);
  } catch (error) {
    if (error instanceof LegatoError) throw error;
    return giveUp(session, undo, messageOf(error));
  }

  const problems = new Map<string, Problem>();
  for (const id of undo.calls.toReversed()) {
    const call = session.calls.get(id);
    const problem = undo.reverts ? cannotBeTakenBack(call) : await runOwnUndo(session, request, call);
    if (problem) problems.set(id, problem);
  }
  const calls = undo.calls.filter((id) => !problems.has(id));
  const text = told(undo, calls, session.calls, [...undo.left, ...problems.keys()]);
  const left = undo.left.map((id) => whyNotUndoable(session, session.calls.get(id)) ?? UNREACHABLE);
  const incomplete = [...left, ...problems.values()].some(({ outcome }) => outcome !== "irreversible") || undefined;
  journal.record({ type: "undo.ended", facts: { undo: undo.undo, applied: true, calls, incomplete } });
  journal.record({ type: "notice", facts: { kind: "undo" }, content: { text } });
  await journal.commit();
  return problems;
}

async function restoreFiles(session: SessionContext, { undo, changes }: UndoState, atHand?: Blobs): Promise<void> {
  if (changes.length === 0) return;
  const workspace = requireWorkspace(session.workspace);
  await sweepLeftovers(session);
  await applyChanges(session, (await classifyChanges(workspace, changes)).pending, `u${undo}`, atHand);
  await flushFiles(session);
}

/** An undo that has changed nothing is closed. One that is half done stays open, so that nothing is built on it. */
async function giveUp(session: SessionContext, undo: UndoState, cause: string): Promise<Problems> {
  const { journal } = session;
  const failure = new LegatoError(
    "rollback-failed",
    `The rollback stopped: ${cause} Remove the cause and run it again.`,
  );
  if (await hasBegun(session, undo)) throw failure;
  if (undo.changes.length > 0) await flushFiles(session);
  journal.record({ type: "undo.ended", facts: { undo: undo.undo, applied: false, calls: [] } });
  if (undo.round) tellNotUndone(session, undo);
  await journal.commit();
  // No user asked for this one, so the run goes on, and the model deals with what stands.
  if (undo.round) return new Map(undo.calls.map((call) => [call, { outcome: "failed", reason: cause }]));
  throw failure;
}

async function hasBegun({ workspace, clock }: SessionContext, { changes }: UndoState): Promise<boolean> {
  for (const [index, change] of changes.entries()) {
    await betweenPasses(clock, index);
    // What cannot even be read is someone else's doing.
    const found = await classifyChanges(requireWorkspace(workspace), [change]).catch(() => undefined);
    if (found?.made.length) return true;
  }
  return false;
}

function told({ reverts, round, changes, restores }: UndoState, calls: string[], log: CallLog, left: string[]) {
  if (reverts) return noticeWords.rollbackReverted(listOf(restores.length > 0 ? restores : calls));
  const inDoubt = left.filter((call) => log.get(call).undo === "started");
  const standing = left.filter((call) => !inDoubt.includes(call));
  return [
    round === undefined && noticeWords.rolledBack,
    calls.length > 0 && noticeWords.undone(listOf(calls), listOf(changes.map((change) => change.path))),
    standing.length > 0 && noticeWords.notUndone(listOf(standing)),
    inDoubt.length > 0 && noticeWords.perhapsUndone(listOf(inDoubt)),
  ]
    .filter(Boolean)
    .join(" ");
}
