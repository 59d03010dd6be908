import type { RunContext, SessionContext } from "../context.ts";
import { messageOf, ToolError } from "../errors.ts";
import { reconcile } from "../gate/attempts.ts";
import { need } from "../gate/effects.ts";
import { withChanges } from "../gate/perform.ts";
import { type Conclusion, concluded, settle, submissionIfAny } from "../gate/settle.ts";
import type { CallState, RoundState } from "../journal/entities.ts";
import { unsettledCalls } from "../journal/pending.ts";
import type { CutCause, Facts, Said } from "../journal/records.ts";
import { Lane } from "../run/lane.ts";
import { cutBehind, pendingOf, runAnswered, settlePending, waitingCalls, waitingError } from "../run/pending.ts";
import { drainUntilCancelled } from "../run/round.ts";
import { endsTheRound, stoppedByCut } from "../run/stops.ts";
import { charged, tokensIn } from "../spend/charge.ts";
import type { ShownPiece } from "../store.ts";
import { callWords } from "../wording/calls.ts";
import { type FileChange, sameEntry } from "../workspace.ts";
import { differInFolderMode, land, reversed, standing, sweepLeftovers } from "./landing.ts";
import { flushFiles } from "./power-cut.ts";
import { undoShortBody } from "./short-body.ts";
import { holdsRedacted, storedInput } from "./stored-input.ts";
import { withWorkspaceLock } from "./undo.ts";

/** After a crash: settles the call that was running, then lets those that were waiting through the usual lane. */
export async function finishInterruptedRound(run: RunContext): Promise<void> {
  const round = await takeStock(run);
  if (!round) return;
  // Calls of earlier rounds come first. Without a round, the loop sees to them.
  await runAnswered(run, (call) => call.round < round.number);
  const lane = new Lane(run, round, () => {});
  await drainUntilCancelled(run, lane, () => lane.restore(round.calls));
}

/** Ends a run that was left open, without starting anything that it had not. The calls in `kept` go on waiting. */
export async function abandonRun(session: SessionContext, cause: CutCause, kept: CallState[] = []): Promise<void> {
  const { journal } = session;
  const { run, round: last } = journal.state;
  if (!run || run.end) return;
  if (last?.calls.some((call) => !call.settlement && !call.pending))
    journal.record({ type: "round.cut", facts: { round: last.number, cause, ...cutBehind(journal.state, kept) } });
  const round = await takeStock(session);
  for (const call of round?.calls ?? []) {
    const skipped = round && !call.settlement && stoppedByCut(round, call);
    if (skipped) settle(session, call, skipped);
  }
  await undoShortBody(session);
  await flushFiles(session);
  const [waiting] = pendingOf(journal.state, run);
  journal.record({
    type: "run.ended",
    facts: { run: run.number, status: waiting ? "needs-approval" : "cancelled", ...waitingCalls(journal.state) },
    content: { text: "", error: waiting && waitingError(waiting) },
  });
  await journal.commit();
}

/** Closes the last round's record, and finds out what became of each call that started and never settled. */
async function takeStock(session: SessionContext): Promise<RoundState | undefined> {
  const { journal } = session;
  if (journal.state.run?.summarising) recordLostSummary(session, journal.state.run.summarising);
  const round = journal.state.run?.rounds.at(-1);
  if (!round && journal.state.pending.size === 0) return undefined;
  if (round && !round.end) await recordCrash(session, round);
  await sweepLeftovers(session);

  for (const call of unsettledCalls(journal.state)) {
    const found = call.intent && !call.settlement && (await whatBecameOf(session, journal.state.roundOf(call), call));
    if (!found) continue;
    (call.pending ? settlePending : settle)(session, call, found);
    if (round && !call.pending && endsTheRound(round, call)) {
      journal.record({
        type: "round.cut",
        facts: { round: round.number, cause: "failure", from: call.number + 1, call: call.call },
      });
    }
  }
  await journal.commit();
  return round;
}

/** The round ends with the prose that had been shown. What followed its last call joins the history too. */
async function recordCrash(session: SessionContext, round: RoundState): Promise<void> {
  const shown = await session.store.readShown(session.lease, round.number);
  const textOf = (pieces: ShownPiece[]) => pieces.map(({ text }) => text).join("");
  const rest = textOf(shown.filter(({ after }) => after >= session.journal.state.calls.size));
  const said: Said[] = rest === "" ? [] : [{ type: "text", text: rest }];
  const usage = {
    inputTokens: round.estimate,
    cachedTokens: 0,
    outputTokens: tokensIn([...round.said, ...said]),
    estimated: true,
  };
  const { charge, ledger } = charged(session, usage, round.price);
  const facts = {
    round: round.number,
    stop: "crashed",
    ...charge,
    endsOnCall: round.calls.length > 0 && rest.trim() === "",
  } as const;
  session.journal.record({ type: "round.ended", facts, content: { said, prose: textOf(shown) }, ledger });
}

function recordLostSummary(session: SessionContext, { through, estimate, price }: Facts<"summary.started">): void {
  const usage = { inputTokens: estimate, cachedTokens: 0, outputTokens: 0, estimated: true };
  const { charge, ledger } = charged(session, usage, price);
  session.journal.record({ type: "summary.attempted", facts: { through, ...charge }, content: {}, ledger });
}

/** Nothing, if the call is free to pass the gate again. */
async function whatBecameOf(
  session: SessionContext,
  round: RoundState,
  call: CallState,
): Promise<Conclusion | undefined> {
  const { intent } = call;
  const plan = intent?.plan;
  // A dry run's layer died with its process, and is rebuilt from the calls that settled.
  if (plan?.onLayer) return undefined;
  // A plan that changes nothing always seems to have landed, even if its batch never got that far.
  const isBehind = round.calls.find(({ settlement }) => !settlement) !== call;
  if (isBehind && plan?.changes.every(({ before, after }) => sameEntry(before, after))) return undefined;
  if (plan) return withWorkspaceLock(session, () => reconcileFiles(session, call, plan.changes));
  if (call.decision?.risk === "read" || intent?.contained || call.staged) return undefined;

  const risk = call.decision?.risk;
  const unknown = (why: string) => withChanges(session, call, { ...concluded("unknown", why), risk });
  const submission = submissionIfAny(session, call);
  const tool = submission?.tool;
  if (!submission || !tool || !("execute" in tool) || tool.version !== intent?.version) {
    return unknown(callWords.toolGone(intent?.tool ?? call.tool));
  }
  const isWhole = !holdsRedacted(session.redactor.reveal(submission.args));
  const interrupted = isWhole ? callWords.interrupted : callWords.interruptedRedacted;
  if (tool.recovery === "repeat" && isWhole && !stoppedByCut(round, call)) return undefined;
  if (tool.recovery === "never" || !tool.reconcile) return unknown(interrupted);

  const ask = async () => {
    const { input, guarded, checkUnread } = await storedInput(session, call, submission);
    // The tool may look the call up by the user that it was made for, whoever is asking now.
    const principal = call.startedIn?.principal ?? session.principal;
    const answer = await reconcile({ ...session, principal }, call.call, tool, input, guarded);
    checkUnread();
    return answer;
  };
  const found = await ask().catch(() => "unknown" as const);
  if (found === "unknown") return unknown(interrupted);
  return found === "not-applied" ? undefined : withChanges(session, call, { outcome: "ok", result: found, risk });
}

/** A plan has either landed whole, or is put back so that it can be made again. The contents say which. */
async function reconcileFiles(session: SessionContext, call: CallState, changes: FileChange[]) {
  const risk = call.decision?.risk;
  try {
    const { made, pending, foreign } = await standing(need(session.workspace), changes);
    if (foreign[0]) return { ...concluded("unknown", callWords.changedSinceInterruption(foreign[0].path)), risk };
    const landed = pending.every(({ before, after }) => differInFolderMode(before, after));
    await land(session, landed ? pending : reversed(made), `${call.call}-recovery`);
    return landed
      ? ({ outcome: "ok", result: { output: "", summary: callWords.reconciled }, risk } as const)
      : undefined;
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    return { ...concluded("unknown", `${callWords.interrupted} ${messageOf(error)}`), risk };
  }
}
