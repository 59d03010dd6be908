import type { SessionContext } from "../context.ts";
import { LegatoError, messageOf } from "../errors.ts";
import { timed } from "../gate/attempts.ts";
import { need, WorkspaceLock } from "../gate/effects.ts";
import { submittedBy } from "../gate/resubmit.ts";
import type { Facts } from "../journal/records.ts";
import { type CallState, mayHaveApplied, type UndoState } from "../journal/state.ts";
import { listOf } from "../text.ts";
import { noticeWords } from "../wording/receipts.ts";
import type { FileChange } from "../workspace.ts";
import { abandonRun, sweepLeftovers } from "./recovery.ts";
import { loadBlobs, planRestoration, type Restoration, standing } from "./restore.ts";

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
  files: { path: string; action: "restore" | "create" | "remove" }[];
  conflicts: string[];
  notUndone: { call: string; tool: string; target: string; reason: string }[];
  diff: string;
}

type Reason = Pick<Facts<"undo.started">, "round" | "reverts">;

export async function rollback(session: SessionContext, options: RollbackOptions): Promise<RollbackResult> {
  const { state } = session.journal;
  const kept = options.to === undefined ? 0 : state.calls.get(options.to)?.number;
  if (kept === undefined) {
    const known = state.calls.size > 0 ? `Its calls are c1 to c${state.calls.size}.` : "It has made none.";
    throw new LegatoError("usage", `Session ${session.lease.session} has no call ${options.to}. ${known}`);
  }
  if (options.undo && options.to) throw new LegatoError("usage", "Give either a call to go back to or undo, not both.");
  if (!options.dryRun) {
    await finishInterruptedUndo(session);
    await abandonRun(session, "rollback");
  }
  if (!options.undo) return undo(session, effectsFrom(session, kept + 1), {}, options);

  const applied = state.undos.filter((earlier) => earlier.applied && earlier.round === undefined);
  const last = applied.findLast(({ undo, reverts }) => !reverts && !applied.some((later) => later.reverts === undo));
  if (!last) throw new LegatoError("usage", `Session ${session.lease.session} has no rollback to take back.`);
  return undo(
    session,
    last.calls.map((id) => state.call(id)),
    { reverts: last.undo },
    options,
  );
}

/** A stray closing tag showed that a body was cut short, so that call and those after it should never have run. */
export async function undoShortBody(session: SessionContext): Promise<void> {
  const { run, undos } = session.journal.state;
  const round = run?.rounds.at(-1);
  const cut = round?.cuts.find(({ cause }) => cause === "stray-closer");
  if (!round || !cut || undos.some((earlier) => earlier.round === round.number)) return;
  const calls = effectsFrom(session, cut.from);
  if (calls.length === 0) return;
  const result = await undo(session, calls, { round: round.number }, {});
  if (result.status !== "conflict") return;
  const text = noticeWords.notUndone(listOf(calls.map((call) => call.call)));
  session.journal.record({ type: "notice", facts: { kind: "undo" }, content: { text } });
}

/** Completes an undo that a crash interrupted. A path that someone has changed since is left as they have it. */
export async function finishInterruptedUndo(session: SessionContext): Promise<void> {
  const open = session.journal.state.undos.at(-1);
  if (!open || open.applied !== undefined) return;
  const lock = new WorkspaceLock(session);
  try {
    await lock.take();
    await carryOut(session, open);
  } finally {
    await lock.release();
  }
}

function effectsFrom({ journal }: SessionContext, from: number): CallState[] {
  return [...journal.state.calls.values()].filter((call) => {
    if (call.number < from || !call.intent || call.undo === "done" || call.decision?.risk === "read") return false;
    return !call.settlement || mayHaveApplied(call) || Boolean(call.settlement.changes?.length);
  });
}

/** Nothing, if the call's effect is not a known change of files. */
function changesOf(call: CallState): FileChange[] | undefined {
  return call.intent?.plan?.changes ?? call.settlement?.changes;
}

async function undo(session: SessionContext, calls: CallState[], reason: Reason, options: RollbackOptions) {
  const { journal, workspace } = session;
  const reverted = journal.state.undos.find((earlier) => earlier.undo === reason.reverts);
  const history = reverted?.changes ?? calls.flatMap((call) => changesOf(call) ?? []);
  const lock = new WorkspaceLock(session);
  try {
    if (history.length > 0) await lock.take();
    const nothing: Restoration = { changes: [], blobs: new Map(), conflicts: [], unreachable: [] };
    const { changes, blobs, conflicts, unreachable } =
      history.length > 0 ? planRestoration(need(workspace), history) : nothing;
    const contents = new Map([...blobs, ...(await loadBlobs(session, changes))]);
    const isReachable = (call: CallState) => !changesOf(call)?.some(({ path }) => unreachable.includes(path));
    const undoable = calls.filter((call) => reverted || (isReachable(call) && !whyNotUndoable(session, call)));
    const blocked = conflicts.length > 0 && !options.force;
    const status = blocked ? "conflict" : options.dryRun ? "preview" : "done";

    let problems = new Map<string, string>();
    if (status === "done" && calls.length > 0) {
      const left = calls.filter((call) => !undoable.includes(call)).map((call) => call.call);
      const facts = {
        undo: journal.state.undos.length + 1,
        calls: undoable.map((call) => call.call),
        left,
        changes,
        ...reason,
      };
      journal.record({
        type: "undo.started",
        actor: reason.round ? "legato" : (session.principal.user ?? "user"),
        facts,
        blobs,
      });
      problems = await carryOut(session, facts);
    }
    const stays = (call: CallState) => !undoable.includes(call) || problems.has(call.call);
    return {
      session: session.lease.session,
      status,
      calls: calls.filter((call) => !stays(call)).map((call) => call.call),
      files: changes.map(({ path, before, after }) => ({
        path,
        action: !after ? "remove" : before ? "restore" : "create",
      })),
      conflicts,
      notUndone: calls.filter(stays).map((call) => ({
        call: call.call,
        tool: call.intent?.tool ?? call.tool,
        target: call.settlement?.target ?? "",
        reason: problems.get(call.call) ?? whyNotUndoable(session, call) ?? "one of its files cannot be read or saved",
      })),
      diff: workspace && changes.length > 0 ? workspace.describe({ changes, blobs: contents }) : "",
    } satisfies RollbackResult;
  } finally {
    await lock.release();
  }
}

function whyNotUndoable(session: SessionContext, call: CallState): string | undefined {
  if (call.undo === "started") return "its undo was interrupted, and may or may not have happened";
  const tool = session.tools.get(call.intent?.tool ?? "");
  if (tool && "execute" in tool && tool.undo && mayHaveApplied(call)) {
    if (tool.version !== call.intent?.version) return "its tool has changed since";
    return call.settlement?.outcome === "ok" || call.resolvedApplied
      ? undefined
      : "nobody knows whether it took effect";
  }
  if (call.intent?.plan || (changesOf(call) && call.decision?.risk === "write")) return undefined;
  return changesOf(call) ? "only the files that it declared were restored" : "its tool offers no undo";
}

/** Does whatever remains of a recorded undo, and is safe to repeat. Gives the reasons why some calls still stand. */
async function carryOut(session: SessionContext, undo: UndoState): Promise<Map<string, string>> {
  const { journal } = session;
  await journal.commit();
  try {
    if (undo.changes.length > 0) await restoreFiles(session, undo);
  } catch (error) {
    if (error instanceof LegatoError) throw error;
    journal.record({ type: "undo.ended", facts: { undo: undo.undo, applied: false, calls: [] } });
    await journal.commit();
    throw new LegatoError(
      "rollback-failed",
      `The rollback stopped: ${messageOf(error)} Remove the cause and run it again.`,
    );
  }

  const problems = new Map<string, string>();
  for (const id of undo.calls.toReversed()) {
    const problem = await runOwnUndo(session, journal.state.call(id), undo.reverts !== undefined);
    if (problem) problems.set(id, problem);
  }
  const calls = undo.calls.filter((id) => !problems.has(id));
  journal.record({ type: "undo.ended", facts: { undo: undo.undo, applied: true, calls } });
  journal.record({
    type: "notice",
    facts: { kind: "undo" },
    content: { text: told(undo, calls, [...undo.left, ...problems.keys()]) },
  });
  await journal.commit();
  return problems;
}

async function restoreFiles(session: SessionContext, { undo, changes }: UndoState): Promise<void> {
  const workspace = need(session.workspace);
  sweepLeftovers(session);
  const { pending } = standing(workspace, changes);
  const set = {
    changes: pending,
    blobs: await loadBlobs(session, [...pending, ...pending.map((c) => ({ ...c, after: c.before }))]),
  };
  const staged = workspace.stage(set, session.identity, `u${undo}-${session.lease.fence}`);
  try {
    staged.commit();
  } finally {
    staged.discard();
  }
  await workspace.sync();
}

/** Runs a custom tool's `undo`, at most once. Gives the reason if the call is not as the undo wants it. */
async function runOwnUndo(session: SessionContext, call: CallState, reverting: boolean): Promise<string | undefined> {
  const { journal, tools } = session;
  if (reverting) return call.ownUndoRan ? "its tool's undo cannot be taken back" : undefined;
  if (call.undo === "done") return undefined;
  const problem = whyNotUndoable(session, call);
  const tool = tools.get(call.intent?.tool ?? "");
  if (problem || !tool || !("execute" in tool) || !tool.undo || !mayHaveApplied(call)) return problem;

  const { args } = submittedBy(call, { state: journal.state, tools });
  journal.record({ type: "call.undoing", facts: { call: call.call } });
  await journal.commit();
  const failure = await timed(session, call.call, tool, async (context) =>
    tool.undo?.(await tool.validate(args), context),
  ).then(
    () => undefined,
    (error: unknown) => ({ problem: `its undo failed: ${messageOf(error)}` }),
  );
  journal.record({ type: "call.undone", facts: { call: call.call, undone: !failure }, content: failure });
  await journal.commit();
  return failure?.problem;
}

function told({ reverts, round, changes }: UndoState, calls: string[], left: string[]): string {
  if (reverts) return noticeWords.rollbackReverted(listOf(calls));
  return [
    round === undefined && noticeWords.rolledBack,
    calls.length > 0 && noticeWords.undone(listOf(calls), listOf(changes.map((change) => change.path))),
    left.length > 0 && noticeWords.notUndone(listOf(left)),
  ]
    .filter(Boolean)
    .join(" ");
}
