import type { RunContext } from "../conversation/context.ts";
import { setupOf, startEpoch } from "../conversation/epoch.ts";
import { requestFor } from "../conversation/transcript.ts";
import { LegatoError } from "../errors.ts";
import type { Message } from "../model.ts";
import { estimateInputTokens } from "../tokens.ts";
import { wordsToKeep } from "./compaction.ts";
import { changedFiles, rebuild } from "./rebuild.ts";
import { summarise } from "./summary.ts";
import { budgetOf } from "./window.ts";

const MOST_TOKENS_FOR_FILES = 2000;

/** Estimated tokens. */
export interface Compaction {
  before: number;
  after: number;
}

/**
 * Compacts between runs, because a user asks. The last round stays, since results may be owed for its calls. Gives
 * nothing if that would save nothing, or is cancelled. With no need for room, history is never dropped unsummarised.
 */
export async function compactOnRequest(run: RunContext): Promise<Compaction | undefined> {
  const { journal, lease, signal, conversation } = run;
  if (conversation.run && !conversation.run.end)
    throw new LegatoError("usage", `Session ${lease.session} has a run that has not ended. Resume it first.`);
  const through = conversation.rounds.length - 1;
  if (through <= (conversation.summary?.through ?? 0)) return undefined;

  const current = requestFor(conversation);
  const before = estimateInputTokens(current);
  const { input, outputFor } = budgetOf(run, 0);
  const room = { input, spare: input, output: outputFor(Math.min(input, before)) };
  const outage = await summarise(run, through, room, { setup: setupOf(run) });
  if (conversation.summary?.through !== through) {
    if (signal.aborted) return undefined;
    throw new LegatoError(
      "usage",
      `${outage?.message ?? "The model gave no usable summary."} The history is as it was.`,
    );
  }

  const history = summarisedHistory(run);
  const after = estimateInputTokens({ ...current, messages: history });
  if (after >= before) return undefined;
  journal.record({ type: "context.compacted", facts: { through: through + 1, before, after }, content: { history } });
  startEpoch(run);
  await journal.commit();
  return { before, after };
}

/** The history with the latest summary in place of the rounds that it covers. */
export function summarisedHistory(run: RunContext): Message[] {
  return rebuild(run.conversation, 0, wordsToKeep(run), changedFiles(run.conversation, MOST_TOKENS_FOR_FILES));
}
