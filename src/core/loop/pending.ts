import { type HeldSession, type ReplyContext, withGivenTo } from "../conversation/context.ts";
import { firstPending, isDue } from "../conversation/waiting.ts";
import { statusOf } from "../executor/approval.ts";
import type { Client } from "../executor/executor.ts";
import { afterSecondAttempt } from "../executor/executor.ts";
import { mayFollow } from "../executor/job-check.ts";
import { PENDING } from "../executor/result.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { CutCause, RunError } from "../journal/conversation-records.ts";
import type { ModelCall, RunState } from "../journal/rounds.ts";
import { REDACTED } from "../redaction.ts";
import { listOf } from "../text.ts";
import { jobWords } from "../wording/jobs.ts";
import { pendingWords } from "../wording/pending.ts";
import { MODEL, settleModelCall } from "./settle-call.ts";
import { approverUntilSteered, recordSteering } from "./steer.ts";
import type { ModelCallResult } from "./stops.ts";
import { endsTheRound, screenModelCall, skipped, stoppedByCut } from "./stops.ts";

// A call that has asked for approval belongs to its session. When new words move the conversation on, it becomes
// pending: it leaves the lane, and passes the gate between two later rounds, once it has been answered.

/**
 * The calls of the last round that outlast new words: each that has asked for approval, and those ahead of it, which it
 * may depend on. Redacted values die with the process, so no call that has them can wait. Nor can a sub-agent.
 */
export function callsToKeep(conversation: Conversation): ModelCall[] {
  const { round, run } = conversation;
  if (!round || run?.dryRun) return [];
  const waiting = round.calls.filter((call) => !call.settlement && !call.job && !stoppedByCut(round, call));
  const isRedacted = ({ args, edits }: ModelCall) => JSON.stringify([args, edits]).match(REDACTED);
  // Only the lane can tell whether a call in the answer repeats one in the reasoning.
  const hasDrafts = round.calls.some(({ form }) => form === "reasoning");
  const mayRepeat = (call: ModelCall, index: number) => hasDrafts && index > 0 && call.form !== "reasoning";
  const end = waiting.findIndex((call, index) => isRedacted(call) || mayRepeat(call, index) || call.intent?.child);
  const able = end < 0 ? waiting : waiting.slice(0, end);
  return able.slice(0, able.findLastIndex((call) => call.approval) + 1);
}

/** The facts of a cut that stops every call of the last round that has no outcome, but those that are kept. */
export function cutBehind(
  { conversation: { round }, calls }: HeldSession,
  kept: ModelCall[],
): { from: number; pending?: string[] } {
  const last = kept.at(-1);
  if (last) return { from: last.number + 1, pending: kept.map(({ id }) => id) };
  return { from: round?.calls.find((call) => !call.settlement && !call.job)?.number ?? calls.all.size + 1 };
}

/** Takes the pending calls that have been answered through the gate. */
export async function runAnswered(run: ReplyContext, chosen: (call: ModelCall) => boolean = () => true): Promise<void> {
  await runPending(run, (call) => chosen(call) && isDue(call, run.clock.now()));
}

/** Puts pending calls to the run's approver. True if the model now has something to hear: an outcome, or new words. */
export async function askAgain(run: ReplyContext, calls: ModelCall[]): Promise<boolean> {
  const { pending, inputs } = run.conversation;
  const [waited, said] = [pending.size, inputs.length];
  await runPending(run, (call) => calls.includes(call) && inputs.length === said);
  return pending.size < waited || inputs.length > said;
}

async function runPending(run: ReplyContext, chosen: (call: ModelCall) => boolean): Promise<void> {
  const { journal, conversation, signal, steering } = run;
  const gate = { ...run, approver: approverUntilSteered(run) };
  const tried = new Set<ModelCall>();
  const next = () => firstPending(conversation).find((one) => !tried.has(one) && chosen(one) && mayRun(run, one));
  for (let call = next(); call && !signal.aborted; call = next()) {
    tried.add(call);
    // Recovery looks for what this call leaves behind only if it finds a run open.
    await journal.commit();
    let isWithdrawn = false;
    if (steering) steering.listener = () => (isWithdrawn ||= recordSteering(run)?.withdraws === true);
    try {
      await run.executor.submit(
        withGivenTo(gate, call),
        call,
        clientOfPending(run, call, () => isWithdrawn),
      );
    } finally {
      if (steering) steering.listener = undefined;
    }
    await journal.commit();
  }
}

function clientOfPending(run: ReplyContext, call: ModelCall, isWithdrawn: () => boolean): Client {
  // Set if an earlier attempt was interrupted.
  const earlierIntent = call.intent;
  return {
    // A cancel ends this run, and is no answer to the call's question.
    veto: () =>
      isWithdrawn() ? skipped("new-input") : run.signal.aborted && call.intent === earlierIntent ? PENDING : undefined,
    screen: (validated) => screenModelCall(run, call, validated),
    finish(result) {
      const harmless = call.approval?.answers.some(({ by, withdrawn }) => withdrawn && by === MODEL);
      if (result.outcome !== "pending") settlePending(run, call, { ...result, harmless });
    },
  };
}

/**
 * A call runs only for the user who made it, with its tool, context and secrets at hand. Any run can record that it was
 * refused.
 */
function mayRun(run: ReplyContext, call: ModelCall): boolean {
  const status = call.approval && statusOf(call.approval, run.clock.now());
  if (status && status !== "waiting" && status !== "approved") return true;
  const tool = run.tools.get(call.approval?.tool ?? call.tool);
  return !run.dryRun && mayFollow(run, call) && tool !== undefined && tool.leftOut !== "by-run";
}

/** As in the lane, nothing runs behind a call that failed, or that started a job. */
export function settlePending(session: HeldSession, call: ModelCall, result: ModelCallResult): void {
  const { conversation } = session;
  settleModelCall(session, call, result);
  if (!result.harmless && !endsTheRound(conversation.roundOf(call), call)) return;
  const behind = { ...skipped(call.job ? "job" : "failure"), harmless: result.harmless };
  for (const other of [...conversation.pending.values()])
    if (other.round === call.round) settleModelCall(session, other, behind);
}

/** Gives up the pending calls that `chosen` picks. Recovery must have looked into any that had started. */
export function skipPending(session: HeldSession, cause: CutCause, chosen: (call: ModelCall) => boolean): void {
  for (const call of [...session.conversation.pending.values()]) {
    if (chosen(call)) settleModelCall(session, call, afterSecondAttempt(session, call, skipped(cause)));
  }
}

/** The pending calls that a run answers for: those that it made, or was started to follow up. */
export function pendingOf(conversation: Conversation, { number, followsUp }: RunState): ModelCall[] {
  return [...conversation.pending.values()].filter(({ id, run }) => run === number || followsUp?.includes(id));
}

/**
 * The pending call that a resume should take up in a run of its own, if any. A run that ended early is resumed instead,
 * unless an answer has come.
 */
export function callToFollowUp(conversation: Conversation, now: number, canAsk: boolean): ModelCall | undefined {
  if (!conversation.run?.end) return undefined;
  const first = firstPending(conversation);
  return first.find((call) => isDue(call, now)) ?? (canAsk && isAtRest(conversation.run) ? first[0] : undefined);
}

/** What starts a run that follows up on a call, and on those of its response. */
export function followUpOf({ pending }: Conversation, { id, round, job }: ModelCall) {
  if (job) return { prompt: jobWords.followUp(id), attachments: [], saw: [], followsUp: [id] };
  const followsUp = [...pending.values()].flatMap((call) => (call.round === round ? call.id : []));
  return { prompt: pendingWords.followUp(listOf(followsUp)), attachments: [], saw: [], followsUp };
}

/** The model has had its say, so a resume has nothing to ask it. */
export function isAtRest({ end }: RunState): boolean {
  return end?.status === "done" || end?.error?.code === "parked";
}

export function waitingError({ id, tool, approval, intent }: ModelCall): RunError {
  if (intent?.child) return { code: "parked", message: `${id} ${tool} waits for approval in session ${intent.child}.` };
  const message = `${id} ${approval?.tool ?? tool} is waiting for approval. ${approval?.reason ?? ""}`;
  return { code: "parked", message: message.trim() };
}

/** For a run's result. */
export function waitingCalls({ open, jobs }: CallLog): { waiting?: string[]; jobs?: string[] } {
  const waiting = [...open].flatMap(({ id, approval }) => (approval ? id : []));
  return { ...(waiting.length > 0 && { waiting }), ...(jobs.size > 0 && { jobs: [...jobs].map(({ id }) => id) }) };
}
