import type { RunContext } from "../conversation/context.ts";
import { addRound, assistantParts, historyOf, requestFor } from "../conversation/transcript.ts";
import { type Piece, piecesOf } from "../conversation/withheld.ts";
import { longestSide } from "../image-size.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { Withholding } from "../journal/conversation-records.ts";
import { isAccepted } from "../journal/refusals.ts";
import { type RoundState, saidIn } from "../journal/rounds.ts";
import type { AssistantPart, ImagePart, Message, RefusedContent } from "../model.ts";
import { plural } from "../text.ts";
import { withheldWords } from "../wording/providers.ts";

// A request that a provider refused for its content would be refused for ever, since history only grows. Providers
// seldom say which part is at fault, so the likeliest is left out first, and more after each further refusal.

interface Step extends Withholding {
  notice: string;
}

/** The last request was refused, and there is a smaller one to try. */
export function canWithhold(run: RunContext): boolean {
  const { refusals, run: current } = run.conversation;
  return (current?.rounds.length ?? 0) < run.limits.maxRounds && (refusals.isAnswered || nextStep(run) !== undefined);
}

/** Leaves out of the coming requests what the provider has most likely refused, and says so. */
export function withholdRefused(run: RunContext): void {
  const step = run.signal.aborted ? undefined : nextStep(run);
  if (!step) return;
  const { notice: text, ...withheld } = step;
  run.journal.record({ type: "notice", facts: { kind: "withheld", withheld }, content: { text } });
}

function nextStep({ conversation, model }: RunContext): Step | undefined {
  const unaccepted = conversation.rounds.slice(conversation.rounds.findLastIndex(isAccepted) + 1);
  const refusals = unaccepted.filter((round) => objectionTo(round));
  const refused =
    conversation.round && refusals.at(-1) === conversation.round ? objectionTo(conversation.round) : undefined;
  // Another model may well take what this one refused.
  if (!refused || conversation.refusals.isAnswered || conversation.epoch?.model !== model.id) return undefined;
  // A response that was refused halfway may have been refused for its own words, so the request is blamed only the
  // second time.
  if (!conversation.round?.end?.refused && refusals.length < 2) return undefined;
  // A content filter's verdict ends the run, so that a person decides whether to go on. Any other refusal is met at
  // once, and a later attempt first tries the whole request again, since a setting may have been mended.
  if (isInThisAttempt(conversation) === (refused.content === "text")) return undefined;
  const cause = conversation.round?.end?.error?.message ?? "";
  const withheld = conversation.refusals.withheldFrom(model.id);
  const pieces = piecesOf(historyOf(conversation)).filter(({ id }) => !withheld.has(id));
  const fresh = hashesOf(newMessages(conversation, unaccepted));
  const isNew = ({ hash }: Piece) => fresh.has(hash);
  const images = pieces.filter(({ content }) => typeof content === "object");

  const dropImages = (some: Piece[]) =>
    stepFor(some, withheldWords.images(plural(some.length, "image"), cause), !some.every(isNew));
  const dropReasoning = () =>
    holdsReasoning(requestFor(conversation).messages)
      ? { pieces: [], newEpoch: true, notice: withheldWords.reasoning(cause) }
      : undefined;
  const dropTexts = (some: Piece[]) => stepFor(some, withheldWords.texts(plural(some.length, "part")), true);
  const dropSuspectText = () => dropTexts(suspectText(conversation, pieces, isNew, refusals));

  const failedBefore = refusals.some((round) => !isInThisAttempt(conversation, round));
  switch (refused.content) {
    case "length": {
      // Compaction comes first, but it never cuts a prompt, so it cannot help with one that is too long by itself.
      const isEarlierPrompt = (piece: Piece) => isNew(piece) && piece.content !== "other" && piece.content !== "output";
      return failedBefore ? dropTexts(notOfThisPrompt(conversation, pieces).filter(isEarlierPrompt)) : undefined;
    }
    case "image":
      return dropImages(overLimit(images, refused)) ?? dropImages(images.filter(isNew)) ?? dropImages(images);
    case "reasoning":
      return dropReasoning();
    case "text":
      return dropSuspectText();
    case "unknown": {
      const step = dropImages(images.filter(isNew)) ?? dropReasoning() ?? dropImages(images);
      return step ?? (failedBefore ? dropSuspectText() : undefined);
    }
  }
}

function objectionTo({ end }: RoundState): RefusedContent | { content: "length" } | undefined {
  if (end?.refused) return end.refused;
  if (end?.stop === "refusal") return { content: "text" };
  return end?.error?.code === "overflow" ? { content: "length" } : undefined;
}

/** Signed reasoning vouches for all that came before it, so a change that reaches back needs a new epoch. */
function stepFor(pieces: Piece[], notice: string, newEpoch: boolean): Step | undefined {
  return pieces.length > 0 ? { pieces: pieces.map(({ id }) => id), newEpoch, notice } : undefined;
}

/** The fewest images whose absence meets a stated limit: those that are too large, or the oldest. */
function overLimit(images: Piece[], { maxPixels = Infinity, maxImages = Infinity }: RefusedContent): Piece[] {
  const tooLarge = images.filter(({ content }) => longestSide(content as ImagePart) > maxPixels);
  const oldest = images.slice(0, Math.max(0, images.length - maxImages));
  return [tooLarge, oldest].filter((some) => some.length > 0).sort((a, b) => a.length - b.length)[0] ?? [];
}

/**
 * The prompts and outputs that were new in the refused requests. Once leaving those out has had its chance, all else
 * that was new too, and every earlier output. Never this run's own prompt.
 */
function suspectText(
  conversation: Conversation,
  pieces: Piece[],
  isNew: (piece: Piece) => boolean,
  refusals: RoundState[],
) {
  const suspects = notOfThisPrompt(conversation, pieces);
  const likeliest = suspects.filter((piece) => isNew(piece) && piece.content !== "other");
  const isFiltered = conversation.round && objectionTo(conversation.round)?.content === "text";
  const widens = isFiltered ? refusals.length > 1 : likeliest.length === 0;
  return widens ? suspects.filter((piece) => isNew(piece) || piece.content === "output") : likeliest;
}

function notOfThisPrompt({ run }: Conversation, pieces: Piece[]): Piece[] {
  const prompt = hashesOf([{ role: "user", parts: saidIn(run) }]);
  return pieces.filter(({ hash }) => !prompt.has(hash));
}

/** All that no accepted request has held, which begins with the reply to the last such request. */
function newMessages({ rounds }: Conversation, unaccepted: RoundState[]): Message[] {
  const messages: Message[] = [];
  const answered = rounds.at(-unaccepted.length - 1);
  if (answered) addRound(messages, [], assistantParts(answered, false));
  for (const [index, round] of unaccepted.entries()) {
    // These receipts hold only notices. Each step adds one, so as suspects they would never run out.
    const followsNoReply = unaccepted[index - 1]?.said.length === 0;
    addRound(messages, [...(followsNoReply ? [] : round.receipts), ...round.inputs], assistantParts(round, false));
  }
  return messages;
}

function hashesOf(messages: Message[]): Set<string> {
  return new Set(piecesOf(messages).map(({ hash }) => hash));
}

/** Signatures also ride on calls and on opaque blocks. */
function holdsReasoning(messages: Message[]): boolean {
  const isBound = (part: AssistantPart) => part.type !== "text" && (part.type !== "call" || part.data !== undefined);
  return messages.some(({ role, parts }) => role === "assistant" && parts.some(isBound));
}

function isInThisAttempt({ run, round: last }: Conversation, round = last): boolean {
  return run?.rounds.slice(run.attemptStart).some((other) => other === round) ?? false;
}
