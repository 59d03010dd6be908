import type { RunContext } from "../context.ts";
import type { RoundState } from "../journal/entities.ts";
import type { RunError } from "../journal/records.ts";
import type { Message, UserPart } from "../model.ts";
import { startEpoch } from "../run/epoch.ts";
import { pendingInBrief, receiptsFor } from "../run/receipts.ts";
import { asSent, estimateInputTokens, requestFor } from "../run/transcript.ts";
import { grouped } from "../text.ts";
import { budgetOf, windowOf } from "./budget.ts";
import { changedFiles, notesOf, rebuild } from "./rebuild.ts";
import { outcomesOnly, SHORT_CHARS, withoutOutputs } from "./references.ts";
import { summarise } from "./summary.ts";

/** Compacting costs the cache, so it goes well past what is needed now. */
const TARGET_SHARE = 0.6;
/** After the provider has refused a request as too long, later ones stay this far below it. */
const SHARE_OF_REFUSED = 0.8;
/** Trimmed output fills whatever room it gets, and numbered lines take more tokens than the estimate gives them. */
const SHARE_IF_TRIMMED = 0.9;
const SHARE_FOR_FILES = 0.2;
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
  const { rounds, refusedTokens = Infinity } = state;
  const whole = receiptsFor(state);
  if (windowOf(run) === undefined && refusedTokens === Infinity)
    return { receipts: whole, maxOutputTokens: run.limits.maxOutputTokens };

  const current = requestFor(state);
  const sizeOf = (history: Message[], receipts: UserPart[]) =>
    estimateInputTokens({
      ...current,
      messages: asSent(state, [...history, { role: "user", parts: [...receipts, ...state.inputs] }]),
    });
  // The user's own words stay whatever is done, so only what lies above them is there to be saved.
  const own = sizeOf([], [...rounds.flatMap((round) => round.inputs), ...notesOf(state)]);
  const budget = budgetOf(run, own);
  const before = sizeOf(current.messages, whole);
  const asItIs = { receipts: whole, maxOutputTokens: budget.outputFor(before) };
  const room = Math.floor(Math.min(budget.input, own + (refusedTokens - own) * SHARE_OF_REFUSED));
  if (own >= room) return tooLong(own, Math.min(budget.input, refusedTokens - 1));
  if (before <= room) return asItIs;

  const files = changedFiles(state, (room - own) * SHARE_FOR_FILES);
  const target = own + (room - own) * TARGET_SHARE;
  const smallest = () => {
    const withRecent = rebuild(state, ROUNDS_KEPT, files);
    return sizeOf(withRecent, whole) <= target ? withRecent : rebuild(state, 0, files);
  };
  const summariseThrough = (through: number) => {
    run.emit({ type: "notice", kind: "compaction", message: "Summarising earlier work to make room." });
    return summarise(run, through, { input: room, spare: room - own, output: budget.outputFor(room) });
  };

  let history = smallest();
  const summarised = state.summary?.through ?? 0;
  const through = Math.max(rounds.length - ROUNDS_KEPT, Math.min(summarised + 1, rounds.length - 1));
  if (sizeOf(history, withoutOutputs(whole, state.round, SHORT_CHARS)) > target && through > summarised) {
    const outage = await summariseThrough(through);
    if (outage) return outage;
    history = smallest();
  }

  const roomIfTrimmed = own + (room - own) * SHARE_IF_TRIMMED;
  const fits = (candidate: UserPart[]) => sizeOf(history, candidate) <= (candidate === whole ? room : roomIfTrimmed);
  let receipts = trimmedToFit(whole, state.round, room, fits);
  // A summary that covers the last round has taken its calls with it, so their results cannot be sent.
  if (state.round && (!receipts || state.summary?.through === rounds.length)) {
    const outage = state.summary?.through === rounds.length ? undefined : await summariseThrough(rounds.length);
    if (outage || run.signal.aborted) return outage ?? asItIs;
    [history, receipts] = [smallest(), outcomesOnly(state.round, [...pendingInBrief(state), ...state.notices])];
  }
  const after = sizeOf(history, receipts ?? whole);
  if (!receipts || after > room) return tooLong(after, room);

  journal.record({ type: "context.compacted", facts: { through: rounds.length, before, after }, content: { history } });
  startEpoch(run);
  return { receipts, trimmed: receipts !== whole || undefined, maxOutputTokens: budget.outputFor(after) };
}

/** The most of the receipts that fits: text gives way first, and images only if that is not enough. */
function trimmedToFit(
  whole: UserPart[],
  round: RoundState | undefined,
  room: number,
  fits: (receipts: UserPart[]) => boolean,
) {
  if (fits(whole)) return whole;
  for (const keepImages of [true, false]) {
    for (let chars = room * 3; chars >= 1; chars = Math.floor(chars * 0.7)) {
      const receipts = withoutOutputs(whole, round, chars, keepImages);
      if (fits(receipts)) return receipts;
    }
  }
  return undefined;
}

/** Why a new prompt can never be sent, so that it is refused before it becomes part of the session. */
export function reasonItCannotFit(run: RunContext, inputs: UserPart[]): RunError | undefined {
  if (windowOf(run) === undefined) return undefined;
  const { rounds, inputs: unsent } = run.journal.state;
  const parts = [...rounds.flatMap((round) => round.inputs), ...unsent, ...inputs];
  const messages = asSent(run.journal.state, [{ role: "user", parts }]);
  const size = estimateInputTokens({ system: run.system, tools: run.toolSpecs, messages });
  // Unscaled, since a refusal here leaves no request by which a wrong scale could be corrected.
  const { input: room } = budgetOf(run, size, 1);
  return size >= room ? tooLong(size, room) : undefined;
}

function tooLong(tokens: number, room: number): RunError {
  const [needed, available] = [tokens, room].map(grouped);
  return {
    code: "contextWindow",
    message: `Your prompts and attachments, with the instructions, need about ${needed} tokens, and the window leaves ${available}. Nothing was cut. Send less, start a new session, or use a model with a larger window.`,
  };
}
