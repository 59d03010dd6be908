import { charged, tokensIn } from "../budget/charge.ts";
import type { HeldSession, ReplyContext } from "../conversation/context.ts";
import type { CutCause, ResponsePart } from "../journal/conversation-records.ts";
import type { Facts } from "../journal/records.ts";
import type { ModelCall, RoundState } from "../journal/rounds.ts";
import { isModelCall } from "../journal/rounds.ts";
import { sweepLeftovers } from "../recovery/landing.ts";
import { flushFiles } from "../recovery/power-cut.ts";
import { recoverCall } from "../recovery/recover-call.ts";
import type { ShownPiece } from "../store.ts";
import { usageOf } from "../tokens.ts";
import { Lane } from "./lane.ts";
import { cutBehind, pendingOf, runAnswered, settlePending, waitingCalls, waitingError } from "./pending.ts";
import { drainUntilCancelled } from "./round.ts";
import { settleModelCall } from "./settle-call.ts";
import { undoShortBody } from "./short-body.ts";
import { cutAfter, endsTheRound, stoppedByCut } from "./stops.ts";

/** After a crash: settles the call that was running, then lets those that were waiting through the usual lane. */
export async function finishInterruptedRound(run: ReplyContext): Promise<void> {
  const round = await reconcileInterruptedCalls(run);
  if (!round) return;
  // Calls of earlier rounds come first. Without a round, the loop sees to them.
  await runAnswered(run, (call) => call.round < round.number);
  const lane = new Lane(run, round, () => {});
  await drainUntilCancelled(run, lane, () => lane.restore());
}

/** Ends a run that was left open, without starting anything that it had not. The calls in `kept` go on waiting. */
export async function abandonRun(session: HeldSession, cause: CutCause, kept: ModelCall[] = []): Promise<void> {
  const { journal, conversation } = session;
  const { run, round: last } = conversation;
  if (!run || run.end) return;
  if (last?.calls.some((call) => !call.settlement && !call.pending))
    journal.record({ type: "round.cut", facts: { round: last.number, cause, ...cutBehind(session, kept) } });
  const round = await reconcileInterruptedCalls(session);
  for (const call of round?.calls ?? []) {
    const skipped = round && !call.settlement && stoppedByCut(round, call);
    if (skipped) settleModelCall(session, call, skipped);
  }
  await undoShortBody(session);
  await flushFiles(session);
  const [waiting] = pendingOf(conversation, run);
  journal.record({
    type: "run.ended",
    facts: { run: run.number, status: waiting ? "needs-approval" : "cancelled", ...waitingCalls(session.calls) },
    content: { text: "", error: waiting && waitingError(waiting) },
  });
  await journal.commit();
}

/** Closes the last round's record, and finds out what became of each call that started and never settled. */
async function reconcileInterruptedCalls(session: HeldSession): Promise<RoundState | undefined> {
  const { journal, conversation } = session;
  if (conversation.run?.summarising) recordLostSummary(session, conversation.run.summarising);
  const round = conversation.run?.rounds.at(-1);
  if (!round && conversation.pending.size === 0) return undefined;
  if (round && !round.end) await recordCrash(session, round);
  await sweepLeftovers(session);

  for (const call of [...session.calls.open].filter(isModelCall)) {
    const found =
      call.intent &&
      !call.settlement &&
      (await recoverCall(session, call, !stoppedByCut(conversation.roundOf(call), call)));
    if (!found) continue;
    const { pending } = call;
    (pending ? settlePending : settleModelCall)(session, call, found);
    if (round && !pending && endsTheRound(round, call)) {
      journal.record({
        type: "round.cut",
        facts: { round: round.number, ...cutAfter(call) },
      });
    }
  }
  await journal.commit();
  return round;
}

/** The round ends with the prose that had been shown. What followed its last call joins the history too. */
async function recordCrash(session: HeldSession, round: RoundState): Promise<void> {
  const shown = await session.store.readShown(session.lease, round.number);
  const textOf = (pieces: ShownPiece[]) => pieces.map(({ text }) => text).join("");
  const rest = textOf(shown.filter(({ after }) => after >= (round.calls.at(-1)?.number ?? 0)));
  const said: ResponsePart[] = rest === "" ? [] : [{ type: "text", text: rest }];
  const usage = usageOf({}, { input: round.estimate, output: tokensIn([...round.said, ...said]) });
  const { charge, ledger } = charged(session, usage, round.price);
  const facts = {
    round: round.number,
    stop: "crashed",
    ...charge,
    endsOnCall: round.calls.length > 0 && rest.trim() === "",
  } as const;
  session.journal.record({ type: "round.ended", facts, content: { said, prose: textOf(shown) }, ledger });
}

function recordLostSummary(session: HeldSession, { through, estimate, price }: Facts<"summary.started">): void {
  const usage = usageOf({}, { input: estimate, output: 0 });
  const { charge, ledger } = charged(session, usage, price);
  session.journal.record({ type: "summary.attempted", facts: { through, ...charge }, content: {}, ledger });
}
