import { isBudgetError } from "../budget/budget.ts";
import { Checks } from "../checks/checks.ts";
import { sleep } from "../clock.ts";
import { makeRoom, type NextRound, reasonItCannotFit } from "../compaction/compaction.ts";
import { summarise } from "../compaction/summary.ts";
import { checkAnswer } from "../conversation/answer.ts";
import type { RunContext } from "../conversation/context.ts";
import { pinsGone, startEpochIfChanged } from "../conversation/epoch.ts";
import { endingOf, type RunEnding } from "../conversation/progress.ts";
import { parkedCall } from "../conversation/waiting.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { RunError } from "../journal/conversation-records.ts";
import { type RunResult, resultOf } from "../journal/events.ts";
import type { RunState } from "../journal/rounds.ts";
import { inputsOf } from "../journal/run-state.ts";
import { repairFiles } from "../recovery/power-cut.ts";
import { listOf } from "../text.ts";
import { finishInterruptedUndo } from "../undo/undo.ts";
import { answerWords } from "../wording/answer.ts";
import { runEndHooks } from "./end-hooks.ts";
import { giveFolderInstructions } from "./folder-instructions.ts";
import { settleEndedJobs } from "./jobs.ts";
import { askAgain, isAtRest, pendingOf, runAnswered, waitingCalls, waitingError } from "./pending.ts";
import { runRound } from "./round.ts";
import type { Resumption, RunInput } from "./run.ts";
import { announceRun, CANCELLED, contentOf, endRun, parkRun, recordResume, recordRunStart, suspendRun } from "./run.ts";
import { RunJobs } from "./run-jobs.ts";
import { undoShortBody } from "./short-body.ts";
import { recordSteering } from "./steer.ts";
import { canWithhold, withholdRefused } from "./withholding.ts";

const RECONNECT_WAIT_MS = 500;

const MOST_WRONG_ANSWERS = 2;
/** The codes of the errors after which a fallback model takes over. */
export const OUTAGES = ["unavailable", "interrupted", "idleTimeoutMs"];

export async function startRun(given: RunContext, input: RunInput): Promise<RunResult> {
  announceRun(given);
  const run = await withCurrentTools(given);
  const error = reasonItCannotFit(run, inputsOf(contentOf(run, input)));
  if (error) return resultOf(run.lease.session, undefined, { status: "failed", text: "", error });

  await recordRunStart(run, input);
  giveFolderInstructions(
    run,
    input.saw.map(({ path }) => path),
  );
  return runLoop(run);
}

/** Picks the session's last run up where its journal ends. One that has had its say stays as it ended. */
export async function resumeRun(given: RunContext, last: RunState, resumption: Resumption): Promise<RunResult> {
  const { conversation, lease } = given;
  const { end } = last;
  announceRun(given, last);
  await repairFiles(given, true);
  if (end && isAtRest(last)) {
    await finishInterruptedUndo(given);
    await settleEndedJobs(given);
    return {
      ...resultOf(lease.session, last, { ...end, waiting: undefined, jobs: undefined, ...waitingCalls(given.calls) }),
      ...(given.answerSchema && end.text && (await checkAnswer(given.answerSchema, end.text))),
    };
  }
  const run = await withCurrentTools(given);
  // A cancel needs no tools, and has cut their listing short.
  const error = run.signal.aborted ? undefined : reasonItCannotResume(run);
  if (error) return resultOf(lease.session, last, { status: "failed", text: "", error });

  await recordResume(run, last, resumption);
  if (end && run.approver) await askAgain(run, [...conversation.pending.values()]);
  return runLoop(run);
}

/** A waiting call is left waiting, rather than spoiled, if the version of the tool that it was written for is gone. */
function reasonItCannotResume(run: RunContext): RunError | undefined {
  const waiting = run.conversation.round?.calls.filter((call) => !call.settlement && !call.pending) ?? [];
  if (!run.runTask && waiting.some((call) => call.intent?.child))
    return {
      code: "tool-gone",
      message: "A sub-agent is unfinished, and this runtime runs none. Resume it with one that does.",
    };
  // What became of a call that had started is worth finding out first, with or without its tool.
  if (waiting.some((call) => call.intent)) return undefined;
  const needed = pinsGone(run).filter((pin) =>
    waiting.some((call) => pin.startsWith(`${call.approval?.tool ?? call.tool}@`)),
  );
  if (needed.length === 0) return undefined;
  // A server lists no tools for a user who has signed out of it.
  const signIn = needed.some((pin) => pin.startsWith("mcp__")) ? " Its MCP server may need a new sign-in." : "";
  const remedy = `Register that version and resume again, or withdraw them.${signIn}`;
  return {
    code: "tool-gone",
    message: `Calls are waiting for ${listOf(needed)}, which is no longer registered. ${remedy}`,
  };
}

async function withCurrentTools(run: RunContext): Promise<RunContext> {
  return { ...run, ...(await run.refreshTools()) };
}

function runLoop(run: RunContext): Promise<RunResult> {
  const jobs = new RunJobs();
  return runRounds(run, jobs).finally(() => jobs.close());
}

/** The loop. Every decision in it is read from the journal, so it is the same after a crash as before. */
async function runRounds(given: RunContext, jobs: RunJobs): Promise<RunResult> {
  const { conversation, signal, emit } = given;
  const current = conversation.run as RunState;
  const checks = given.checks && new Checks(given, current, given.checks);
  await checks?.takeBaselines();
  for (let run = given; ; ) {
    const parked = parkedCall(conversation);
    if (parked) return parkRun(run, parked);
    await undoShortBody(run);
    await runAnswered(run);
    await jobs.catchUp(run);
    // A call that waits for approval leaves its response's changes half made.
    if (checks && pendingOf(conversation, current).length === 0 && !(await checks.runDue()))
      return endRun(run, CANCELLED);
    recordSteering(run);
    giveFolderInstructions(run);
    let ending = await withAnswerChecked(run, current, endingOf(current, run.limits));
    const owed = pendingOf(conversation, current);
    if (run.hooks?.length && ending?.status === "done" && owed.length === 0) {
      await runEndHooks(run, ending);
      const latest = endingOf(current, run.limits);
      if (latest?.status !== "done") ending = latest;
    }
    if (owed[0] && (ending?.status === "done" || hasNothingToTell(conversation, current))) {
      if (run.approver && (await askAgain(run, owed))) continue;
      ending = { text: "", ...ending, status: "needs-approval", error: waitingError(owed[0]) };
    }
    if (signal.aborted && ending?.status !== "done") return endRun(run, CANCELLED);

    const broke = current.rounds.length > current.attemptStart ? conversation.round?.end?.error : undefined;
    if (ending?.error && OUTAGES.includes(ending.error.code) && run.fallbacks.length > 0)
      run = takenOver(run, ending.error);
    else if (ending && !canWithhold(run)) return endRun(run, ending);
    else if (broke && OUTAGES.includes(broke.code)) {
      emit({ type: "notice", kind: "retry", message: `${broke.message} Carrying on from what had arrived.` });
      await sleep(run.clock, RECONNECT_WAIT_MS, signal);
    }

    if (run.suspend?.aborted && !signal.aborted) return suspendRun(run);

    run = await withCurrentTools(run);
    recordSteering(run);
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
    if (signal.aborted) return endRun(run, CANCELLED);
    const error = "code" in next ? next : await runRound(run, next);
    if (error && signal.aborted) return endRun(run, CANCELLED);
    if (error?.code === "stopped") return suspendRun(run);
    if (error) return endRun(run, { status: isBudgetError(error) ? "over-budget" : "failed", text: "", error });
  }
}

/** A run that follows up on pending calls asks the model only once one of them has an outcome. */
function hasNothingToTell(conversation: Conversation, { followsUp, rounds }: RunState): boolean {
  if (!followsUp || rounds.length > 0) return false;
  return followsUp.every((call) => conversation.pending.has(call)) && conversation.inputs.length === 0;
}

function prepareRound(run: RunContext): Promise<NextRound | RunError> {
  const gone = pinsGone(run);
  if (gone.length > 0) run.emit({ type: "notice", kind: "tools", message: `No longer registered: ${listOf(gone)}.` });
  withholdRefused(run);
  startEpochIfChanged(run);
  return makeRoom(run, summarise);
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
  ending: RunEnding | undefined,
): Promise<RunEnding | undefined> {
  if (!run.answerSchema || ending?.status !== "done") return ending;
  const checked = await checkAnswer(run.answerSchema, ending.text);
  if ("output" in checked) return { ...ending, ...checked };
  if (current.wrongAnswers >= MOST_WRONG_ANSWERS || current.rounds.length >= run.limits.maxRounds) {
    return {
      ...ending,
      status: "failed",
      text: "",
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
