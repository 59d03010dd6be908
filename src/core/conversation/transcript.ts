import { digest } from "../digest.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { ResponsePart } from "../journal/conversation-records.ts";
import type { RoundState } from "../journal/rounds.ts";
import { firstCut } from "../journal/rounds.ts";
import type { AssistantPart, Message, ModelRequest, UserPart } from "../model.ts";
import { historyWords } from "../wording/receipts.ts";
import { without } from "./withheld.ts";

/** The request for the round that has just started. It depends on the journal alone. */
export function requestFor(conversation: Conversation): ModelRequest {
  const { system = "", tools = [] } = conversation.epoch ?? {};
  return { system, tools, messages: asSent(conversation, historyOf(conversation)) };
}

/** The request that a new round would send, with these receipts and whatever the user has said since. */
export function nextRequest(conversation: Conversation, receipts: UserPart[]): ModelRequest {
  const request = requestFor(conversation);
  addRound(request.messages, [...receipts, ...conversation.inputs], []);
  return request;
}

/** Without what the provider of the epoch's model has refused. */
export function asSent({ refusals, epoch }: Conversation, messages: Message[]): Message[] {
  const withheld = refusals.withheldFrom(epoch?.model ?? "");
  return withheld.size > 0 ? without(messages, ({ id }) => withheld.has(id)) : messages;
}

/** The conversation, with whatever a provider has refused still in it. Within an epoch it only ever grows. */
export function historyOf(conversation: Conversation): Message[] {
  const messages = [...(conversation.compacted?.history ?? [])];
  for (const round of conversation.rounds.slice(conversation.compacted?.through)) {
    addRound(
      messages,
      [...round.receipts, ...round.inputs],
      assistantParts(round, round.epoch === conversation.epoch?.epoch),
    );
  }
  return messages;
}

/**
 * Stands for a request that is about to start a round. Within an epoch each request extends the last, so only its end
 * is read, and a session's hashes together cost no more than its length.
 */
export function hashOfRequest({ epoch, round }: Conversation, request: ModelRequest): string {
  const { messages, maxOutputTokens, reasoningEffort } = request;
  const extendsTheLast = round?.epoch === epoch?.epoch;
  const news = extendsTheLast ? [messages.length, messages.slice(-3), maxOutputTokens, reasoningEffort] : request;
  return digest(JSON.stringify(news)).slice(0, 16);
}

/** Keeps roles alternating, and no message empty. */
export function addRound(messages: Message[], input: UserPart[], output: AssistantPart[]): void {
  if (input.length > 0) {
    if (messages.at(-1)?.role === "user")
      messages.push({ role: "assistant", parts: [{ type: "text", text: historyWords.nothingSaid }] });
    messages.push({ role: "user", parts: input.map(wellFormed) });
  }
  if (output.length > 0) messages.push({ role: "assistant", parts: output.map(wellFormed) });
}

/** The model's words up to the cut, less unfinished reasoning. Signed parts hold only in the epoch that made them. */
export function assistantParts(round: RoundState, sameEpoch: boolean): AssistantPart[] {
  const parts: AssistantPart[] = [];
  let reasoning = "";
  for (const piece of keptOf(round)) {
    const last = parts.at(-1);
    if (piece.type === "reasoning") reasoning += piece.text;
    else if (piece.type === "reasoning.end" || piece.type === "reasoning.dropped") {
      if (sameEpoch && piece.type === "reasoning.end") parts.push({ ...piece, type: "reasoning", text: reasoning });
      reasoning = "";
    } else if (piece.type === "text" && last?.type === "text") last.text += piece.text;
    else if (piece.type === "call" && !sameEpoch) parts.push({ ...piece, data: undefined });
    else if (piece.type !== "opaque" || sameEpoch) parts.push({ ...piece });
  }
  const kept = parts.filter((part) => part.type !== "text" || part.text.trim() !== "");
  // Providers refuse a message that ends in reasoning, with nothing that it led to.
  if (kept.at(-1)?.type === "reasoning") kept.push({ type: "text", text: historyWords.nothingSaid });
  return kept;
}

function keptOf(round: RoundState): ResponsePart[] {
  const blind = round.cuts.filter((cut) => cut.cause === "blind");
  const cut = firstCut({ ...round, cuts: blind });
  const lastKept = cut && round.calls.find((call) => call.number === cut.from - 1);
  return lastKept ? round.said.slice(0, lastKept.saidLength) : round.said;
}

/** A cut can fall between the halves of a surrogate pair, and providers refuse the half. */
function wellFormed<Part extends UserPart | AssistantPart>(part: Part): Part {
  return part.type === "text" || part.type === "result" ? { ...part, text: part.text.toWellFormed() } : part;
}
