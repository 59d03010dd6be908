import { needOf, outputLimit } from "../budget/budget.ts";
import type { NextRound } from "../compaction/compaction.ts";
import { answerToEnforce } from "../conversation/answer.ts";
import type { ReplyContext, RunContext } from "../conversation/context.ts";
import { hashOfRequest, nextRequest } from "../conversation/transcript.ts";
import type { RunError } from "../journal/conversation-records.ts";
import type { RoundState, RunState } from "../journal/rounds.ts";
import { estimateInputTokens } from "../tokens.ts";
import type { Lane } from "./lane.ts";
import { callsToKeep, cutBehind } from "./pending.ts";
import { recordSteering } from "./steer.ts";
import { ResponseStream } from "./stream.ts";

/** One model request, from its receipts until its lane has drained. Gives the reason if no budget has room for it. */
export async function runRound(run: RunContext, next: NextRound): Promise<RunError | undefined> {
  const { receipts, trimmed } = next;
  const { journal, model, reasoningEffort, conversation } = run;
  const history = nextRequest(conversation, receipts);
  const facts = { round: conversation.rounds.length + 1, estimate: estimateInputTokens(history), trimmed };
  const need = needOf(run, facts.estimate, next.maxOutputTokens);
  const refusal = await run.budget.reserve(run, need, ({ allowance, ledger }) => {
    const maxOutputTokens = outputLimit(next.maxOutputTokens, need, allowance);
    const request = hashOfRequest(conversation, { ...history, maxOutputTokens, reasoningEffort });
    journal.record({
      type: "round.started",
      facts: { ...facts, request, price: need.price, allowance },
      content: { receipts },
      ledger,
    });
  });
  if (refusal) return refusal;
  const round = conversation.round as RoundState;
  const maxOutputTokens = outputLimit(next.maxOutputTokens, need, round.allowance);
  const providerTools = run.providerTools.filter(({ kind }) => model.providerTools?.includes(kind));
  const answer = answerToEnforce(conversation.run as RunState, {
    tags: run.taught.length > 0,
    reasoningInText: model.startsInReasoning || conversation.startsInReasoning,
  });
  const extras = { ...(providerTools.length > 0 && { providerTools }), ...(answer && { answer }) };
  const request = { ...history, maxOutputTokens, reasoningEffort, ...extras };

  const response = new ResponseStream(run, round, request);
  await drainUntilCancelled(run, response.lane, () => response.read()).finally(() => response.stop({ stop: "cut" }));
  return undefined;
}

/**
 * Drains a lane while `fill` feeds it. A cancel or new words cut it: the running call finishes, and no other starts.
 * After new words, those that wait for approval go on waiting.
 */
export async function drainUntilCancelled(run: ReplyContext, lane: Lane, fill: () => void): Promise<void> {
  const { conversation } = run;
  const cancel = () => lane.cut("cancel", cutBehind(run, []).from);
  const steer = () => {
    const heard = recordSteering(run);
    if (!heard) return;
    const { from, pending } = cutBehind(run, heard.withdraws ? [] : callsToKeep(conversation));
    lane.cut("new-input", from, { pending });
  };
  run.signal.addEventListener("abort", cancel);
  if (run.steering) run.steering.listener = steer;
  try {
    if (run.signal.aborted) cancel();
    steer();
    fill();
    await lane.drain();
  } finally {
    run.signal.removeEventListener("abort", cancel);
    if (run.steering) run.steering.listener = undefined;
  }
}
