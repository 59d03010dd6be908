import type { RunContext, SessionContext } from "../context.ts";
import { statusOf } from "../gate/approval.ts";
import { passGate } from "../gate/gate.ts";
import { type Conclusion, concluded, settle } from "../gate/settle.ts";
import type { CallState, RunState } from "../journal/entities.ts";
import { firstPending, isDue, unsettledCalls } from "../journal/pending.ts";
import type { CutCause, RunError } from "../journal/records.ts";
import type { SessionState } from "../journal/state.ts";
import { afterSecondAttempt } from "../recovery/second-attempt.ts";
import { REDACTED } from "../redaction.ts";
import { lackingSecrets } from "../secrets.ts";
import { listOf } from "../text.ts";
import { callWords } from "../wording/calls.ts";
import { pendingWords } from "../wording/pending.ts";
import { hearSteering } from "./steering.ts";
import { endsTheRound, stoppedByCut } from "./stops.ts";

// A call that has asked for approval belongs to its session. When new words move the conversation on, it becomes
// pending: it leaves the lane, and passes the gate between two later rounds, once it has been answered.

/**
 * The calls of the last round that outlast new words: each that has asked for approval, and those ahead of it, which it
 * may depend on. Redacted values die with the process, so no call that has them can wait.
 */
export function callsToKeep(state: SessionState): CallState[] {
  const { round, run } = state;
  if (!round || run?.dryRun) return [];
  const waiting = round.calls.filter((call) => !call.settlement && !stoppedByCut(round, call));
  const isRedacted = ({ args, edits }: CallState) => JSON.stringify([args, edits]).match(REDACTED);
  // Only the lane can tell whether a call in the answer repeats one in the reasoning.
  const hasDrafts = round.calls.some(({ form }) => form === "reasoning");
  const mayRepeat = (call: CallState, index: number) => hasDrafts && index > 0 && call.form !== "reasoning";
  const end = waiting.findIndex((call, index) => isRedacted(call) || mayRepeat(call, index));
  const able = end < 0 ? waiting : waiting.slice(0, end);
  return able.slice(0, able.findLastIndex((call) => call.approval) + 1);
}

/** The facts of a cut that stops every call of the last round that has no outcome, but those that are kept. */
export function cutBehind({ round, calls }: SessionState, kept: CallState[]): { from: number; pending?: string[] } {
  const last = kept.at(-1);
  if (last) return { from: last.number + 1, pending: kept.map(({ call }) => call) };
  return { from: round?.calls.find((call) => !call.settlement)?.number ?? calls.size + 1 };
}

/** Takes the pending calls that have been answered through the gate. */
export async function runAnswered(run: RunContext, chosen: (call: CallState) => boolean = () => true): Promise<void> {
  await runPending(run, (call) => chosen(call) && isDue(call, run.clock.now()));
}

/** Puts pending calls to the run's approver. True if the model now has something to hear: an outcome, or new words. */
export async function askAgain(run: RunContext, calls: CallState[]): Promise<boolean> {
  const { pending, inputs } = run.journal.state;
  const [waited, said] = [pending.size, inputs.length];
  await runPending(run, (call) => calls.includes(call) && inputs.length === said);
  return pending.size < waited || inputs.length > said;
}

async function runPending(run: RunContext, chosen: (call: CallState) => boolean): Promise<void> {
  const { journal, signal, steering } = run;
  const tried = new Set<CallState>();
  const next = () => firstPending(journal.state).find((one) => !tried.has(one) && chosen(one) && mayTakeUp(run, one));
  for (let call = next(); call && !signal.aborted; call = next()) {
    tried.add(call);
    // A successor looks for what this call leaves behind only if it finds a run open.
    await journal.commit();
    const interrupted = call.intent !== undefined;
    let isWithdrawn = false;
    if (steering) steering.listener = () => (isWithdrawn ||= hearSteering(run)?.withdraws === true);
    const stopped = () =>
      isWithdrawn || signal.aborted ? concluded("skipped", callWords.skipped("new-input")) : undefined;
    const passed = await passGate(run, call, { stopped, hold: (waiting) => waiting }).finally(() => {
      if (steering) steering.listener = undefined;
    });
    // A cancel ends this run, and is no answer to the call's question.
    if (typeof passed === "string" || (signal.aborted && passed.outcome === "skipped")) continue;
    if (run.beforeSettling) await run.beforeSettling(call.call);
    const conclusion = interrupted ? afterSecondAttempt(run, call, passed) : passed;
    settlePending(run, call, call.pending?.withdrawnByModel ? { ...conclusion, harmless: true } : conclusion);
    await journal.commit();
  }
}

/**
 * A call runs only for the user who made it, with its tool, context and secrets at hand. Any run can record that it was
 * refused.
 */
function mayTakeUp({ principal, dryRun, tools, clock, hostContext, runSecrets }: RunContext, call: CallState): boolean {
  const status = call.approval && statusOf(call.approval, clock.now());
  if (status && status !== "waiting" && status !== "approved") return true;
  if (call.pending?.hasContext && hostContext === undefined) return false;
  if (lackingSecrets(call.pending?.secrets, runSecrets).length > 0) return false;
  return !dryRun && principal.user === call.pending?.principal.user && tools.has(call.approval?.tool ?? call.tool);
}

/** As in the lane, nothing runs behind a call that failed. */
export function settlePending(session: SessionContext, call: CallState, conclusion: Conclusion): void {
  const { state } = session.journal;
  settle(session, call, conclusion);
  if (!conclusion.harmless && !endsTheRound(state.roundOf(call), call)) return;
  const skipped = { ...concluded("skipped", callWords.skipped("failure")), harmless: conclusion.harmless };
  for (const other of [...state.pending.values()]) if (other.round === call.round) settle(session, other, skipped);
}

/** Gives up the pending calls that `chosen` picks. Recovery must have looked into any that had started. */
export function skipPending(session: SessionContext, cause: CutCause, chosen: (call: CallState) => boolean): void {
  for (const call of [...session.journal.state.pending.values()]) {
    const skipped = concluded("skipped", callWords.skipped(cause));
    if (chosen(call)) settle(session, call, call.intent ? afterSecondAttempt(session, call, skipped) : skipped);
  }
}

/** The pending calls that a run answers for: those that it made, or was started to follow up. */
export function pendingOf(state: SessionState, { number, followsUp }: RunState): CallState[] {
  return [...state.pending.values()].filter(
    ({ call, pending }) => pending?.run === number || followsUp?.includes(call),
  );
}

/**
 * The pending call that a resume should take up in a run of its own, if any. A run that ended early is resumed instead,
 * unless an answer has come.
 */
export function callToFollowUp(state: SessionState, now: number, canAsk: boolean): CallState | undefined {
  if (!state.run?.end) return undefined;
  const first = firstPending(state);
  return first.find((call) => isDue(call, now)) ?? (canAsk && isAtRest(state.run) ? first[0] : undefined);
}

/** What starts a run that follows up on a call, and on those of its response. */
export function followUpOf({ pending }: SessionState, { round }: CallState) {
  const followsUp = [...pending.values()].flatMap((call) => (call.round === round ? call.call : []));
  return { prompt: pendingWords.followUp(listOf(followsUp)), attachments: [], saw: [], followsUp };
}

/** The model has had its say, so a resume has nothing to ask it. */
export function isAtRest({ end }: RunState): boolean {
  return end?.status === "done" || end?.error?.code === "parked";
}

export function waitingError({ call, tool, approval }: CallState): RunError {
  const message = `${call} ${approval?.tool ?? tool} is waiting for approval. ${approval?.reason ?? ""}`;
  return { code: "parked", message: message.trim() };
}

/** For a run's result. */
export function waitingCalls(state: SessionState): { waiting?: string[] } {
  const waiting = unsettledCalls(state).flatMap(({ call, approval }) => (approval ? call : []));
  return waiting.length > 0 ? { waiting } : {};
}
