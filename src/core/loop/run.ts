import type { HeldSession, ReplyContext } from "../conversation/context.ts";
import { setupOf } from "../conversation/epoch.ts";
import type { RunEnding } from "../conversation/progress.ts";
import { acceptedAnswer, closingProse } from "../conversation/prose.ts";
import type { RunResult } from "../journal/events.ts";
import { resultOf, runStarted } from "../journal/events.ts";
import type { Content } from "../journal/records.ts";
import type { ModelCall, RunState } from "../journal/rounds.ts";
import { flushFiles, repairFiles } from "../recovery/power-cut.ts";
import { REVISION } from "../revision.ts";
import type { SeenFile } from "../tool.ts";
import { finishInterruptedUndo } from "../undo/undo.ts";
import { answerWords } from "../wording/answer.ts";
import { noticeWords } from "../wording/receipts.ts";
import type { Blobs } from "../workspace.ts";
import { runEndHooks } from "./end-hooks.ts";
import { abandonRun, finishInterruptedRound } from "./interrupted.ts";
import { callsToKeep, skipPending, waitingCalls, waitingError } from "./pending.ts";
import { SUSPENDED } from "./stream.ts";

// How a run begins and ends in the journal, whether a model answers it or its reply is pasted in.

/** `settings` is the host's own note of how the run was set up, kept so that it can set up a resume the same way. */
export type RunInput = Omit<Content<"run.started">, "answer"> & {
  /** Attachments that are files of the workspace, and their contents. */
  saw: SeenFile[];
  blobs?: Blobs;
  followsUp?: string[];
  messageId?: string;
};

export interface Resumption extends Content<"run.resumed"> {
  /** Who resumes it. The run goes on for whoever started it. */
  by?: string;
  via?: string;
}

/** The first event of a new run, or of one that is `resumed`. */
export function announceRun({ emit, lease, conversation, principal }: HeldSession, resumed?: RunState): void {
  const run = resumed?.number ?? (conversation.run?.number ?? 0) + 1;
  emit(runStarted(lease.session, { run, principal }, resumed !== undefined));
}

export function contentOf(
  { answerSchema }: ReplyContext,
  { prompt, surroundings, attachments, settings, scope }: RunInput,
): Content<"run.started"> {
  const answer = answerSchema && {
    schema: answerSchema.schema,
    request: answerWords.wanted(JSON.stringify(answerSchema.schema)),
  };
  return { prompt, surroundings, attachments, settings, answer, scope };
}

export async function recordRunStart(run: ReplyContext, input: RunInput): Promise<void> {
  const { journal, conversation, principal } = run;
  const { saw, blobs, followsUp, messageId } = input;
  await closeUnfinishedWork(run);
  const facts = {
    run: (conversation.run?.number ?? 0) + 1,
    principal,
    saw,
    dryRun: run.dryRun || undefined,
    setup: setupOf(run),
    revision: REVISION,
    followsUp,
    messageId,
  };
  journal.record({
    type: "run.started",
    actor: principal.user ?? "user",
    facts,
    content: contentOf(run, input),
    blobs,
  });
}

export async function closeUnfinishedWork(
  session: HeldSession,
  kept = callsToKeep(session.conversation),
): Promise<void> {
  await repairFiles(session, false);
  await finishInterruptedUndo(session);
  await abandonRun(session, "new-input", kept);
}

/** Records the resume, and finishes whatever the run was in the middle of. */
export async function recordResume(
  run: ReplyContext,
  last: RunState,
  { by, via, ...content }: Resumption,
): Promise<void> {
  const { journal, principal } = run;
  const hadEnded = last.end !== undefined;
  journal.record({
    type: "run.resumed",
    actor: by ?? principal.user ?? "user",
    facts: { run: last.number, principal, setup: setupOf(run), revision: REVISION, via },
    content,
  });
  await finishInterruptedUndo(run);
  if (hadEnded && last.rounds.length > 0)
    journal.record({ type: "notice", facts: { kind: "resumed" }, content: { text: noticeWords.resumed } });
  await finishInterruptedRound(run);
}

export const CANCELLED: RunEnding = {
  status: "cancelled",
  text: "",
  error: { code: "cancelled", message: "The run was cancelled." },
};

/** The run stays open, as after a crash, so that resuming it and abandoning it need nothing new. */
export async function parkRun(run: ReplyContext, call: ModelCall): Promise<RunResult> {
  const current = run.conversation.run as RunState;
  if (run.hooks?.length) await runEndHooks(run, { status: "needs-approval", text: "" });
  await flushFiles(run);
  run.journal.record({ type: "run.parked", facts: { run: current.number } });
  await run.journal.commit();
  const ending = { status: "needs-approval", text: "", error: waitingError(call) } as const;
  return resultOf(run.lease.session, current, { ...ending, ...waitingCalls(run.calls) });
}

export async function suspendRun(run: ReplyContext): Promise<RunResult> {
  const current = run.conversation.run as RunState;
  await flushFiles(run);
  await run.journal.commit();
  return resultOf(run.lease.session, current, { status: "cancelled", text: "", error: SUSPENDED });
}

export async function endRun(run: ReplyContext, ending: RunEnding): Promise<RunResult> {
  const current = run.conversation.run as RunState;
  const { status, text, error } = ending;
  const last = current.rounds.at(-1);
  const message = current.answerSchema ? acceptedAnswer(current, ending) : last && closingProse(last);
  if (message && text.endsWith(message)) run.emit({ type: "text", text: message });
  if (status === "done" && text === "" && current.rounds.every((round) => round.calls.length === 0)) {
    run.emit({ type: "notice", kind: "empty", message: "The model's reply was empty." });
  }
  if (status === "cancelled") skipPending(run, "cancel", (call) => call.run === current.number);
  if (run.hooks?.length) await runEndHooks(run, ending);
  await flushFiles(run);
  // A host names who cancelled by aborting with { by }.
  const via: string | undefined = status === "cancelled" ? run.signal.reason?.via : undefined;
  const by: unknown = status === "cancelled" && run.signal.reason?.by;
  const actor = typeof by === "string" ? { actor: by } : {};
  const facts = { run: current.number, status, ...waitingCalls(run.calls) };
  run.journal.record({ type: "run.ended", ...actor, facts: { ...facts, via }, content: { text, error } });
  await run.journal.commit();
  return {
    ...resultOf(run.lease.session, current, { ...ending, ...facts }),
    ...("output" in ending && { output: ending.output }),
  };
}
