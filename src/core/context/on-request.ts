import type { RunContext } from "../context.ts";
import { LegatoError } from "../errors.ts";
import { setupOf, startEpoch } from "../run/epoch.ts";
import { estimateInputTokens, requestFor } from "../run/transcript.ts";
import { budgetOf } from "./budget.ts";
import { wordsToKeep } from "./compaction.ts";
import { changedFiles, rebuild } from "./rebuild.ts";
import { summarise } from "./summary.ts";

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
  const { journal, lease, signal } = run;
  const { state } = journal;
  if (state.run && !state.run.end)
    throw new LegatoError("usage", `Session ${lease.session} has a run that has not ended. Resume it first.`);
  const through = state.rounds.length - 1;
  if (through <= (state.summary?.through ?? 0)) return undefined;

  const current = requestFor(state);
  const before = estimateInputTokens(current);
  const { input, outputFor } = budgetOf(run, 0);
  const room = { input, spare: input, output: outputFor(Math.min(input, before)) };
  const outage = await summarise(run, through, room, { setup: setupOf(run) });
  if (state.summary?.through !== through) {
    if (signal.aborted) return undefined;
    throw new LegatoError(
      "usage",
      `${outage?.message ?? "The model gave no usable summary."} The history is as it was.`,
    );
  }

  const history = rebuild(state, 0, wordsToKeep(run), changedFiles(state, MOST_TOKENS_FOR_FILES));
  const after = estimateInputTokens({ ...current, messages: history });
  if (after >= before) return undefined;
  journal.record({ type: "context.compacted", facts: { through: through + 1, before, after }, content: { history } });
  startEpoch(run);
  await journal.commit();
  return { before, after };
}
