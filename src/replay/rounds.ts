// Checks what the loop decides between rounds: whether the run goes on, and what the next request holds.

import { isBudgetError, outputLimit } from "../core/budget/budget.ts";
import { makeRoom, type NextRound } from "../core/compaction/compaction.ts";
import { summarisedHistory } from "../core/compaction/on-request.ts";
import { endingOf, endingOfReply, type RunEnding } from "../core/conversation/progress.ts";
import { receiptsFor } from "../core/conversation/receipts.ts";
import { hashOfRequest, nextRequest } from "../core/conversation/transcript.ts";
import type { Conversation } from "../core/journal/conversation.ts";
import type { RunError } from "../core/journal/conversation-records.ts";
import { dataOf, recorded } from "../core/journal/records.ts";
import type { SessionState } from "../core/journal/state.ts";
import { OUTAGES } from "../core/loop/loop.ts";
import { pendingOf, waitingError } from "../core/loop/pending.ts";
import { withholdRefused } from "../core/loop/withholding.ts";
import { estimateInputTokens } from "../core/tokens.ts";
import { contextOf, isReworded, type ReplayContext } from "./context.ts";
import { compare, instead, type Mismatch, pick } from "./differences.ts";
import type { Stored } from "./recording.ts";

/** After each of these, the loop starts afresh on making room for a request. */
const RESTARTS = ["run.started", "run.resumed", "round.started", "epoch.started"];

export class RoundChecker {
  /** The summary from which the loop began to make room, and those that the model has written since. */
  private summaries: { before: Conversation["summary"]; written: Stored<"summary.attempted">[] } = {
    before: undefined,
    written: [],
  };
  /** What the last compaction left for the coming request to send. */
  private compacted?: NextRound | RunError;
  private wasAnswerWrong = false;

  constructor(private readonly state: SessionState) {}

  /** Takes each record once it has been folded. */
  follow(record: Stored): void {
    if (record.type === "summary.attempted") this.summaries.written.push(record);
    if (record.type === "notice" && record.facts.kind === "answer") this.wasAnswerWrong = true;
    if (RESTARTS.includes(record.type)) this.summaries = { before: this.state.conversation.summary, written: [] };
    if (RESTARTS.includes(record.type) && record.type !== "epoch.started") this.compacted = undefined;
    if (record.type === "run.started" || record.type === "round.started") this.wasAnswerWrong = false;
  }

  async checkRequest(run: ReplayContext, record: Stored<"round.started">): Promise<Mismatch | undefined> {
    const { conversation, setup } = run;
    const ending = setup.singleRound ? undefined : endingOf(recorded(conversation.run), run.limits);
    if (ending && !this.goesOnAfter(run, ending)) return instead(record, { type: "run.ended", facts: ending });
    if (isReworded(run)) return undefined;
    if (setup.singleRound) {
      const receipts = receiptsFor(conversation);
      return compare(record, { receipts, request: hashOfRequest(conversation, nextRequest(conversation, receipts)) });
    }

    const next = this.compacted ?? (await makeRoom(run, async () => undefined));
    const [compaction] = run.made.splice(0);
    if (compaction) return instead(record, compaction);
    if ("code" in next) return instead(record, { type: "run.ended", facts: { status: "failed" } });
    const { receipts, trimmed } = next;
    const history = nextRequest(conversation, receipts);
    const need = { inputTokens: 0, outputTokens: next.maxOutputTokens ?? run.model.defaultOutputTokens };
    const maxOutputTokens = outputLimit(next.maxOutputTokens, need, record.facts.allowance);
    const request = hashOfRequest(conversation, {
      ...history,
      maxOutputTokens,
      reasoningEffort: setup.reasoningEffort,
    });
    const mismatch = compare(record, { request, estimate: estimateInputTokens(history), trimmed, receipts });
    if (!mismatch || request === record.facts.request) return mismatch;
    const parts = [...receipts, ...conversation.inputs];
    return { ...mismatch, sent: parts.map((part) => (part.type === "image" ? "[an image]" : part.text)).join("\n") };
  }

  async checkCompaction(
    run: ReplayContext,
    record: Stored<"context.compacted">,
    following: Stored | undefined,
  ): Promise<Mismatch | undefined> {
    if (isReworded(run)) return undefined;
    if (run.conversation.run?.end) {
      // A person asked for it between runs. Only the epoch that follows says which tools there were by then.
      const epoch = following?.type === "epoch.started" ? dataOf(following) : undefined;
      return compare(record, { history: summarisedHistory(contextOf(this.state, run.setup, epoch)) });
    }
    // The summaries are folded already, so this view of the conversation goes back to before them.
    const conversation: Conversation = Object.create(run.conversation);
    conversation.summary = this.summaries.before;
    this.compacted = await makeRoom({ ...run, conversation }, async (_run, through) => {
      const text = this.summaries.written.findLast(({ facts }) => facts.through === through)?.content.summary;
      if (text) conversation.summary = { through, text };
      return undefined;
    });
    const [made] = run.made.splice(0);
    return made ? compare(record, pick(made, ["through", "before", "after", "history"])) : instead(record);
  }

  checkWithholding(run: ReplayContext, record: Stored<"notice">): Mismatch | undefined {
    if (isReworded(run)) return undefined;
    withholdRefused(run);
    const [made] = run.made.splice(0);
    return made ? compare(record, pick(made, ["withheld", "text"])) : instead(record);
  }

  checkEnding(run: ReplayContext, record: Stored<"run.ended">): Mismatch | undefined {
    const { conversation, setup } = run;
    const current = recorded(conversation.run);
    const { error } = record.content;
    // A person can cancel or abandon a run at any moment.
    if (record.facts.status === "cancelled") return undefined;
    const [waiting] = pendingOf(conversation, current);
    if (waiting && error?.code === "parked")
      return compare(record, { status: "needs-approval", ...(!isReworded(run) && { error: waitingError(waiting) }) });

    const ending = setup.singleRound ? endingOfReply(current) : endingOf(current, run.limits);
    if (error && (!ending || this.goesOnAfter(run, ending)) && keptFromAsking(error)) return undefined;
    if (!ending) return instead(record, { type: "round.started", facts: { round: conversation.rounds.length + 1 } });
    // The host's own code may be what checked the answer.
    if (ending.status === "done" && setup.checksAnswer && error?.code === "answer") return undefined;
    if (ending.status === "done" && waiting) return compare(record, { status: "needs-approval" });
    const { status, text } = ending;
    return compare(record, isReworded(run) ? { status } : { status, text, error: ending.error });
  }

  /** A fallback takes over, refused content is left out, or a wrong answer goes back to the model. */
  private goesOnAfter({ conversation, setup }: ReplayContext, { status, error }: RunEnding): boolean {
    if (error && OUTAGES.includes(error.code) && setup.models.length > 1) return true;
    if ((conversation.run?.rounds.length ?? 0) >= setup.limits.maxRounds) return false;
    return conversation.refusals.isAnswered || (status === "done" && this.wasAnswerWrong);
  }
}

/** No budget or window had room for the next request, or the provider failed while writing a summary. */
function keptFromAsking(error: RunError): boolean {
  return isBudgetError(error) || ["contextWindow", "unavailable", "provider"].includes(error.code);
}

/** An earlier release took a reply for an answer where the model would now be asked again. */
export function endedSooner(run: ReplayContext, { facts }: Stored<"run.ended">): boolean {
  const current = recorded(run.conversation.run);
  if (!isReworded(run) || facts.status !== "done" || current.isPasted) return false;
  const last = current.rounds.at(-1);
  const wasClean = last?.end?.stop === "end" && last.cuts.length === 0 && !last.blocked;
  return wasClean && endingOf(current, run.limits)?.status !== "done";
}
