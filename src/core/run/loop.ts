import { sleep } from "../clock.ts";
import { makeRoom, type NextRound, reasonItCannotFit } from "../context/compaction.ts";
import type { RunContext, SessionContext } from "../context.ts";
import type { CallState, RunState } from "../journal/entities.ts";
import { type RunResult, resultOf } from "../journal/events.ts";
import type { RecordShapes, RunError } from "../journal/records.ts";
import { inputsOf } from "../journal/run-state.ts";
import type { SessionState } from "../journal/state.ts";
import type { JsonObject } from "../json.ts";
import { flushFiles, repairFiles } from "../recovery/power-cut.ts";
import { abandonRun, finishInterruptedRound } from "../recovery/recovery.ts";
import { undoShortBody } from "../recovery/short-body.ts";
import { finishInterruptedUndo } from "../recovery/undo.ts";
import { REVISION } from "../revision.ts";
import { isBudgetError } from "../spend/budget.ts";
import { listOf } from "../text.ts";
import type { Sighting } from "../tool.ts";
import { answerWords } from "../wording/compaction.ts";
import { noticeWords } from "../wording/receipts.ts";
import type { Blobs } from "../workspace.ts";
import { checkAnswer } from "./answer.ts";
import { pinsGone, setupOf, startEpochIfChanged } from "./epoch.ts";
import { giveFolderInstructions } from "./folder-instructions.ts";
import {
  askAgain,
  callsToKeep,
  isAtRest,
  pendingOf,
  runAnswered,
  skipPending,
  waitingCalls,
  waitingError,
} from "./pending.ts";
import { type Ending, endingOf, endingOfReply, finishMessage } from "./progress.ts";
import { playRound } from "./round.ts";
import { hearSteering } from "./steering.ts";
import { SUSPENDED } from "./stream.ts";
import { canWithhold, withholdRefused } from "./withholding.ts";

const RECONNECT_WAIT_MS = 500;

const MOST_WRONG_ANSWERS = 2;
const OUTAGES = ["unavailable", "interrupted", "idleTimeoutMs"];

/** `settings` is the host's own note of how the run was set up, kept so that it can set up a resume the same way. */
export type RunInput = Omit<RecordShapes["run.started"]["content"], "answer"> & {
  /** Attachments that are files of the workspace, and their contents. */
  saw: Sighting[];
  blobs?: Blobs;
  followsUp?: string[];
};

export async function startRun(given: RunContext, { saw, blobs, followsUp, ...input }: RunInput): Promise<RunResult> {
  const { journal, principal, lease, answerSchema } = given;
  const number = (journal.state.run?.number ?? 0) + 1;
  given.emit({ type: "run.started", session: lease.session, run: number });
  const run = await withCurrentOffer(given);
  const answer = answerSchema && {
    schema: answerSchema.schema,
    request: answerWords.wanted(JSON.stringify(answerSchema.schema)),
  };
  const content = { ...input, answer };
  const error = reasonItCannotFit(run, inputsOf(content));
  if (error) return resultOf(lease.session, undefined, { status: "failed", text: "", error });

  journal.open(run.tools);
  await closeUnfinishedWork(run);
  const facts = {
    run: number,
    principal,
    saw,
    dryRun: run.dryRun || undefined,
    setup: setupOf(run),
    revision: REVISION,
    followsUp,
  };
  journal.record({ type: "run.started", actor: principal.user ?? "user", facts, content, blobs });
  giveFolderInstructions(
    run,
    saw.map(({ path }) => path),
  );
  return carryOn(run);
}

export async function closeUnfinishedWork(session: SessionContext): Promise<void> {
  await repairFiles(session, false);
  await finishInterruptedUndo(session);
  await abandonRun(session, "new-input", callsToKeep(session.journal.state));
}

/** Picks the session's last run up where its journal ends. One that has had its say stays as it ended. */
export async function resumeRun(
  given: RunContext,
  last: RunState,
  settings: JsonObject,
  actor = given.principal.user ?? "user",
  surroundings?: string,
): Promise<RunResult> {
  const { journal, principal, lease } = given;
  const { end } = last;
  given.emit({ type: "run.started", session: lease.session, run: last.number, resumed: true });
  await repairFiles(given, true);
  if (end && isAtRest(last)) {
    await finishInterruptedUndo(given);
    return {
      ...resultOf(lease.session, last, { ...end, waiting: undefined, ...waitingCalls(journal.state) }),
      ...(given.answerSchema && end.text && (await checkAnswer(given.answerSchema, end.text))),
    };
  }
  const run = await withCurrentOffer(given);
  const error = reasonItCannotResume(run);
  if (error) return resultOf(lease.session, last, { status: "failed", text: "", error });

  journal.open(run.tools);
  journal.record({
    type: "run.resumed",
    actor,
    facts: { run: last.number, principal, setup: setupOf(run), revision: REVISION },
    content: { settings, surroundings },
  });
  await finishInterruptedUndo(run);
  if (end && last.rounds.length > 0) {
    journal.record({ type: "notice", facts: { kind: "resumed" }, content: { text: noticeWords.resumed } });
  }
  await finishInterruptedRound(run);
  if (end && run.approver) await askAgain(run, [...journal.state.pending.values()]);
  return carryOn(run);
}

/** A waiting call is left waiting, rather than spoiled, if the version of the tool that it was written for is gone. */
function reasonItCannotResume(run: RunContext): RunError | undefined {
  const waiting = run.journal.state.round?.calls.filter((call) => !call.settlement && !call.pending) ?? [];
  // What became of a call that had started is worth finding out first, with or without its tool.
  if (waiting.some((call) => call.intent)) return undefined;
  const needed = pinsGone(run).filter((pin) =>
    waiting.some((call) => pin.startsWith(`${call.approval?.tool ?? call.tool}@`)),
  );
  if (needed.length === 0) return undefined;
  const remedy = "Register that version and resume again, or withdraw them.";
  return {
    code: "tool-gone",
    message: `Calls are waiting for ${listOf(needed)}, which is no longer registered. ${remedy}`,
  };
}

async function withCurrentOffer(run: RunContext): Promise<RunContext> {
  return { ...run, ...(await run.currentOffer()) };
}

/** The loop. Every decision in it is read from the journal, so it is the same after a crash as before. */
async function carryOn(given: RunContext): Promise<RunResult> {
  const { journal, signal, emit } = given;
  const current = journal.state.run as RunState;
  for (let run = given; ; ) {
    const parked = journal.state.round?.calls.find((call) => !call.settlement && !call.pending);
    if (parked) return parkRun(run, current, parked);
    await undoShortBody(run);
    if (journal.state.pending.size > 0) await runAnswered(run);
    hearSteering(run);
    giveFolderInstructions(run);
    let ending = run.singleRound
      ? endingOfReply(current)
      : await withAnswerChecked(run, current, endingOf(current, run.limits));
    const owed = pendingOf(journal.state, current);
    if (owed[0] && (ending?.status === "done" || hasNothingToTell(journal.state, current))) {
      if (run.approver && (await askAgain(run, owed))) continue;
      ending = { text: "", ...ending, status: "needs-approval", error: waitingError(owed[0]) };
    }
    if (signal.aborted && ending?.status !== "done") return endRun(run, current, cancelled);

    const broke = current.rounds.length > current.attemptStart ? journal.state.round?.end?.error : undefined;
    if (ending?.error && OUTAGES.includes(ending.error.code) && run.fallbacks.length > 0)
      run = takenOver(run, ending.error);
    else if (ending && !canWithhold(run)) return endRun(run, current, ending);
    else if (broke && OUTAGES.includes(broke.code)) {
      emit({ type: "notice", kind: "retry", message: `${broke.message} Carrying on from what had arrived.` });
      await sleep(run.clock, RECONNECT_WAIT_MS, signal);
    }

    if (run.suspend?.aborted && !signal.aborted) return suspendRun(run, current);

    run = await withCurrentOffer(run);
    hearSteering(run);
    let next = await prepareRound(run);
    // A fallback whose window is too small is passed over too.
    while (
      "code" in next &&
      run.fallbacks.length > 0 &&
      (OUTAGES.includes(next.code) || (run.model !== given.model && !isBudgetError(next)))
    ) {
      run = takenOver(run, next);
      next = await prepareRound(run);
    }
    if (signal.aborted) return endRun(run, current, cancelled);
    const error = "code" in next ? next : await playRound(run, next);
    if (error && signal.aborted) return endRun(run, current, cancelled);
    if (error?.code === "stopped") return suspendRun(run, current);
    if (error)
      return endRun(run, current, { status: isBudgetError(error) ? "over-budget" : "failed", text: "", error });
  }
}

/** A run that follows up on pending calls asks the model only once one of them has an outcome. */
function hasNothingToTell(state: SessionState, { followsUp, rounds }: RunState): boolean {
  if (!followsUp || rounds.length > 0) return false;
  return followsUp.every((call) => state.pending.has(call)) && state.inputs.length === 0;
}

function prepareRound(run: RunContext): Promise<NextRound | RunError> {
  const gone = pinsGone(run);
  if (gone.length > 0) run.emit({ type: "notice", kind: "tools", message: `No longer registered: ${listOf(gone)}.` });
  withholdRefused(run);
  startEpochIfChanged(run);
  return makeRoom(run);
}

function takenOver(run: RunContext, cause: RunError): RunContext {
  const [model = run.model, ...fallbacks] = run.fallbacks;
  run.emit({ type: "notice", kind: "fallback", message: `${cause.message} ${model.id} takes over.` });
  return { ...run, model, fallbacks };
}

/** A final answer that does not match the run's schema goes back to the model, a bounded number of times. */
async function withAnswerChecked(
  run: RunContext,
  current: RunState,
  ending: Ending | undefined,
): Promise<Ending | undefined> {
  if (!run.answerSchema || ending?.status !== "done") return ending;
  const checked = await checkAnswer(run.answerSchema, ending.text);
  if ("output" in checked) return { ...ending, ...checked };
  if (current.wrongAnswers >= MOST_WRONG_ANSWERS || current.rounds.length >= run.limits.maxRounds) {
    return {
      ...ending,
      status: "failed",
      error: { code: "answer", message: `The final answer does not match the schema: ${checked.problem}` },
    };
  }
  run.journal.record({
    type: "notice",
    facts: { kind: "answer" },
    content: { text: answerWords.wrong(checked.problem) },
  });
  return undefined;
}

const cancelled: Ending = {
  status: "cancelled",
  text: "",
  error: { code: "cancelled", message: "The run was cancelled." },
};

/** The run stays open, as after a crash, so that resuming it and abandoning it need nothing new. */
async function parkRun(run: RunContext, current: RunState, call: CallState): Promise<RunResult> {
  await flushFiles(run);
  run.journal.record({ type: "run.parked", facts: { run: current.number } });
  await run.journal.commit();
  const ending = { status: "needs-approval", text: "", error: waitingError(call) } as const;
  return resultOf(run.lease.session, current, { ...ending, ...waitingCalls(run.journal.state) });
}

async function suspendRun(run: RunContext, current: RunState): Promise<RunResult> {
  await flushFiles(run);
  await run.journal.commit();
  return resultOf(run.lease.session, current, { status: "cancelled", text: "", error: SUSPENDED });
}

async function endRun(run: RunContext, current: RunState, ending: Ending): Promise<RunResult> {
  const { status, text, error } = ending;
  const last = current.rounds.at(-1);
  const message = last && finishMessage(last);
  if (message && text.endsWith(message) && last.end?.prose.trim() !== message)
    run.emit({ type: "text", text: message });
  if (status === "done" && text === "" && current.rounds.every((round) => round.calls.length === 0)) {
    run.emit({ type: "notice", kind: "empty", message: "The model's reply was empty." });
  }
  if (status === "cancelled") skipPending(run, "cancel", ({ pending }) => pending?.run === current.number);
  await flushFiles(run);
  // A host names who cancelled by aborting with { by }.
  const by: unknown = status === "cancelled" && run.signal.reason?.by;
  const actor = typeof by === "string" ? { actor: by } : {};
  const facts = { run: current.number, status, ...waitingCalls(run.journal.state) };
  run.journal.record({ type: "run.ended", ...actor, facts, content: { text, error } });
  await run.journal.commit();
  return {
    ...resultOf(run.lease.session, current, { ...ending, ...facts }),
    ...("output" in ending && { output: ending.output }),
  };
}
