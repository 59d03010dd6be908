import type { RunContext } from "../context.ts";
import type { RunError } from "../journal/records.ts";
import type { Message, UserPart } from "../model.ts";
import { startEpoch } from "../run/epoch.ts";
import { receiptsFor } from "../run/receipts.ts";
import { estimateInputTokens, requestFor } from "../run/transcript.ts";
import { budgetOf } from "./budget.ts";
import { rebuild } from "./rebuild.ts";
import { SHORT_CHARS, withoutOutputs } from "./references.ts";
import { summarise } from "./summary.ts";

/** Compacting costs the cache, so it goes well past what is needed now. */
const TARGET_SHARE = 0.6;
/** After the provider has refused a request as too long, later ones stay this far below it. */
const SHARE_OF_REFUSED = 0.8;
const ROUNDS_KEPT = 2;

/** What the next round sends, besides the history. */
export interface NextRound {
  receipts: UserPart[];
  /** Outputs were cut to fit, so the model has not seen all that its reads returned. */
  trimmed?: boolean;
  maxOutputTokens?: number;
}

/** Makes the next request fit the window: by references, then a summary, then by trimming the newest outputs. */
export async function makeRoom(run: RunContext): Promise<NextRound | RunError> {
  const { journal } = run;
  const { state } = journal;
  const budget = budgetOf(run);
  const room = Math.min(budget.input, Math.floor((state.refusedTokens ?? Infinity) * SHARE_OF_REFUSED));
  const whole = receiptsFor(state);
  if (room === Infinity) return { receipts: whole, maxOutputTokens: budget.outputFor(0) };

  const current = requestFor(state);
  const sizeOf = (history: Message[], receipts: UserPart[]) =>
    estimateInputTokens({
      ...current,
      messages: [...history, { role: "user", parts: [...receipts, ...state.inputs] }],
    });
  const before = sizeOf(current.messages, whole);
  if (before <= room) return { receipts: whole, maxOutputTokens: budget.outputFor(before) };

  // The user's own words stay whatever is done, so only what lies above them is there to be saved.
  const fixed = sizeOf(
    [],
    state.rounds.flatMap((round) => round.inputs),
  );
  const target = fixed + Math.max(0, room - fixed) * TARGET_SHARE;
  const newest = withoutOutputs(whole, state.round, SHORT_CHARS);
  const smallest = () => {
    const withRecent = rebuild(state, ROUNDS_KEPT);
    return sizeOf(withRecent, whole) <= target ? withRecent : rebuild(state, 0);
  };
  let history = smallest();
  const summarised = state.summary?.through ?? 0;
  const through = Math.max(state.rounds.length - ROUNDS_KEPT, Math.min(summarised + 1, state.rounds.length - 1));
  if (sizeOf(history, newest) > target && through > summarised && fixed < room) {
    run.emit({ type: "notice", kind: "compaction", message: "Summarising earlier work to make room." });
    await summarise(run, through, { input: room, output: budget.outputFor(room) });
    history = smallest();
  }

  let receipts = whole;
  for (let chars = room * 4; sizeOf(history, receipts) > room && chars > SHORT_CHARS; ) {
    chars = Math.max(SHORT_CHARS, Math.floor(chars * 0.7));
    receipts = withoutOutputs(whole, state.round, chars);
  }
  const after = sizeOf(history, receipts);
  if (after > Math.min(budget.input, (state.refusedTokens ?? Infinity) - 1)) return tooLong(after, room);

  journal.record({
    type: "context.compacted",
    facts: { through: state.rounds.length, before, after },
    content: { history },
  });
  startEpoch(run);
  return { receipts, trimmed: receipts !== whole || undefined, maxOutputTokens: budget.outputFor(after) };
}

/** Why a new prompt can never be sent, so that it is refused before it becomes part of the session. */
export function reasonItCannotFit(run: RunContext, inputs: UserPart[]): RunError | undefined {
  const { input: room } = budgetOf(run);
  if (room === Infinity) return undefined;
  const { rounds, inputs: unsent } = run.journal.state;
  const parts = [...rounds.flatMap((round) => round.inputs), ...unsent, ...inputs];
  const size = estimateInputTokens({ system: run.system, tools: run.toolSpecs, messages: [{ role: "user", parts }] });
  return size > room ? tooLong(size, room) : undefined;
}

function tooLong(tokens: number, room: number): RunError {
  const [needed, available] = [tokens, room].map((count) => count.toLocaleString("en-US"));
  return {
    code: "contextWindow",
    message: `Your prompts and attachments, with the instructions, need about ${needed} tokens, and the window leaves ${available}. Nothing was cut. Send less, start a new session, or use a model with a larger window.`,
  };
}
