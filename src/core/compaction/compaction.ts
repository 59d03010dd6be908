import type { ReplyContext, RunContext } from "../conversation/context.ts";
import { startEpoch } from "../conversation/epoch.ts";
import { pendingInBrief, receiptsFor } from "../conversation/receipts.ts";
import { asSent, requestFor } from "../conversation/transcript.ts";
import type { RunError } from "../journal/conversation-records.ts";
import type { RoundState } from "../journal/rounds.ts";
import type { Message, UserPart } from "../model.ts";
import { grouped, plural } from "../text.ts";
import { estimateInputTokens } from "../tokens.ts";
import { changedFiles, rebuild } from "./rebuild.ts";
import { outcomesOnly, SHORT_CHARS, withoutOutputs } from "./references.ts";
import type { Summariser } from "./summary.ts";
import { standingTexts, type UserWords, userWords } from "./user-words.ts";
import { budgetOf, windowOf } from "./window.ts";

/** Compacting costs the cache, so it goes well past what is needed now. */
const TARGET_SHARE = 0.6;
/** After the provider has refused a request as too long, later ones stay this far below it. */
const SHARE_OF_REFUSED = 0.8;
/** Trimmed output fills whatever room it gets, and numbered lines take more tokens than the estimate gives them. */
const SHARE_IF_TRIMMED = 0.9;
const SHARE_FOR_FILES = 0.2;
/** Earlier messages give way before they leave less of the window than this for work and a reply. */
const LEAST_SHARE_FOR_WORK = 0.1;
const ROUNDS_KEPT = 2;

/** What the next round sends, besides the history. */
export interface NextRound {
  receipts: UserPart[];
  /** Outputs were cut to fit, so the model has not seen all that its reads returned. */
  trimmed?: boolean;
  maxOutputTokens?: number;
}

/** Makes the next request fit the window: by references, then a summary, then by trimming the newest outputs. */
export async function makeRoom(run: RunContext, summarise: Summariser): Promise<NextRound | RunError> {
  const { journal, conversation } = run;
  const { rounds, refusedTokens = Infinity } = conversation;
  const whole = receiptsFor(conversation);
  if (windowOf(run) === undefined && refusedTokens === Infinity)
    return { receipts: whole, maxOutputTokens: run.limits.maxOutputTokens };

  const current = requestFor(conversation);
  const sizeOf = (history: Message[], receipts: UserPart[]) =>
    estimateInputTokens({
      ...current,
      messages: asSent(conversation, [...history, { role: "user", parts: [...receipts, ...conversation.inputs] }]),
    });
  const before = sizeOf(current.messages, whole);
  const usual = budgetOf(run, 0);
  const asItIs = { receipts: whole, maxOutputTokens: usual.outputFor(before) };
  if (before <= usual.input && refusedTokens === Infinity) return asItIs;

  // These words of the user's stay whatever is done, so only what lies above them is there to be saved.
  const words = wordsToKeep(run);
  const inputs = [...words.inputs.values()].flat();
  const own = sizeOf([], [...inputs, ...words.notes]);
  const budget = budgetOf(run, own);
  const room = Math.floor(Math.min(budget.input, own + (refusedTokens - own) * SHARE_OF_REFUSED));
  if (own >= room) return tooLong(own, Math.min(budget.input, refusedTokens - 1));
  if (before <= room) return asItIs;

  const files = changedFiles(conversation, (room - own) * SHARE_FOR_FILES);
  const target = own + (room - own) * TARGET_SHARE;
  const smallest = () => {
    const withRecent = rebuild(conversation, ROUNDS_KEPT, words, files);
    return sizeOf(withRecent, whole) <= target ? withRecent : rebuild(conversation, 0, words, files);
  };
  const summariseThrough = (through: number) => {
    run.emit({ type: "notice", kind: "compaction", message: "Summarising earlier work to make room." });
    return summarise(run, through, { input: room, spare: room - own, output: budget.outputFor(room) });
  };

  let history = smallest();
  const summarised = conversation.summary?.through ?? 0;
  const through = Math.max(rounds.length - ROUNDS_KEPT, Math.min(summarised + 1, rounds.length - 1));
  if (sizeOf(history, withoutOutputs(whole, conversation.round, SHORT_CHARS)) > target && through > summarised) {
    const outage = await summariseThrough(through);
    if (outage) return outage;
    history = smallest();
  }

  const roomIfTrimmed = own + (room - own) * SHARE_IF_TRIMMED;
  const fits = (candidate: UserPart[]) => sizeOf(history, candidate) <= (candidate === whole ? room : roomIfTrimmed);
  let receipts = trimmedToFit(whole, conversation.round, room, fits);
  // A summary that covers the last round has taken its calls with it, so their results cannot be sent.
  if (conversation.round && (!receipts || conversation.summary?.through === rounds.length)) {
    const outage = conversation.summary?.through === rounds.length ? undefined : await summariseThrough(rounds.length);
    if (outage || run.signal.aborted) return outage ?? asItIs;
    [history, receipts] = [
      smallest(),
      outcomesOnly(conversation.round, [...pendingInBrief(conversation), ...conversation.notices]),
    ];
  }
  const after = sizeOf(history, receipts ?? whole);
  if (!receipts || after > room) return tooLong(after, room);

  if (words.leftOut > 0) {
    const message = `The model now knows ${plural(words.leftOut, "earlier message")} only from a summary. Repeat whatever must be exact.`;
    run.emit({ type: "notice", kind: "compaction", message });
  }
  journal.record({ type: "context.compacted", facts: { through: rounds.length, before, after }, content: { history } });
  startEpoch(run);
  return { receipts, trimmed: receipts !== whole || undefined, maxOutputTokens: budget.outputFor(after) };
}

export function wordsToKeep(run: RunContext): UserWords {
  const { conversation } = run;
  const fixed = estimateInputTokens({ system: run.system, tools: run.toolSpecs, messages: [] });
  const refused = (conversation.refusedTokens ?? Infinity) * SHARE_OF_REFUSED;
  const most = ((windowOf(run) ?? Infinity) / conversation.tokenScale) * (1 - LEAST_SHARE_FOR_WORK);
  const usual = budgetOf(run, 0).input;
  return userWords(conversation, { usual: Math.min(usual, refused) - fixed, most: Math.min(most, refused) - fixed });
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

/** Why a run's words can never be sent, so that the newest are refused before they become part of the session. */
export function reasonItCannotFit(run: ReplyContext, inputs: UserPart[]): RunError | undefined {
  if (windowOf(run) === undefined) return undefined;
  const { conversation } = run;
  const said = [...conversation.inputs, ...inputs];
  const standing = standingTexts(conversation).filter(
    (text) => !said.some((part) => part.type === "text" && part.text === text),
  );
  const parts = [...standing.map((text): UserPart => ({ type: "text", text })), ...said];
  const messages = asSent(run.conversation, [{ role: "user", parts }]);
  const size = estimateInputTokens({ system: run.system, tools: run.toolSpecs, messages });
  // Unscaled, since a refusal here leaves no request by which a wrong scale could be corrected.
  const { input: room } = budgetOf(run, size, 1);
  return size >= room ? tooLong(size, room) : undefined;
}

function tooLong(tokens: number, room: number): RunError {
  const [needed, available] = [tokens, room].map(grouped);
  return {
    code: "contextWindow",
    message: `Your prompt and attachments, with the instructions, need about ${needed} tokens, and the window leaves ${available}. Nothing was cut. Send less, or use a model with a larger window.`,
  };
}
