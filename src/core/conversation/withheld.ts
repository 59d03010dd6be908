import { digest } from "../digest.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { AssistantPart, ImagePart, Message, UserPart } from "../model.ts";
import { withheldWords } from "../wording/providers.ts";
import { historyWords } from "../wording/receipts.ts";

/** A part of a conversation that can be left out by itself. */
export interface Piece {
  /** The hash, and which of the pieces with that hash this is. */
  id: string;
  hash: string;
  /** A `prompt` is the user's, and an `output` a tool's. The model's words and Legato's own are `other`. */
  content: ImagePart | "prompt" | "output" | "other";
}

/** How each text that Legato adds to a user's message begins. */
const OWN_HEADING = /^\[Legato\b/;
const DATA_BLOCK = /^<data (\w{8})>\n[\s\S]*?\n<\/data \1>$/gm;

export function piecesOf(messages: Message[]): Piece[] {
  const pieces: Piece[] = [];
  without(messages, (piece) => {
    pieces.push(piece);
    return false;
  });
  return pieces;
}

/** One message without what the provider has refused. Pieces are known by their hashes, so do this before shortening it. */
export function withoutRefused<One extends Message>({ refusals, epoch }: Conversation, message: One): One {
  const hashes = new Set([...refusals.withheldFrom(epoch?.model ?? "")].map((id) => id.split(".")[0]));
  return hashes.size > 0 ? (without([message], ({ hash }) => hashes.has(hash))[0] as One) : message;
}

/** The conversation with a placeholder for each piece that is to be left out. Calls keep their results. */
export function without(messages: Message[], isLeftOut: (piece: Piece) => boolean): Message[] {
  const seen = new Map<string, number>();
  const leavesOut = (content: Piece["content"], data: string) => {
    const hash = digest(data).slice(0, 16);
    seen.set(hash, (seen.get(hash) ?? 0) + 1);
    return isLeftOut({ id: `${hash}.${seen.get(hash)}`, hash, content });
  };
  const shown = (content: Exclude<Piece["content"], ImagePart>, text: string) =>
    leavesOut(content, text) ? withheldWords.text : text;

  function userPart(part: UserPart): UserPart {
    if (part.type === "image") return leavesOut(part, part.data) ? { type: "text", text: withheldWords.image } : part;
    if (part.type === "text") {
      if (!OWN_HEADING.test(part.text)) return { ...part, text: shown("prompt", part.text) };
      // Receipts lose only the outputs in them, so the model still learns what became of each call.
      if (part.text.search(DATA_BLOCK) < 0) return { ...part, text: shown("other", part.text) };
      return { ...part, text: part.text.replace(DATA_BLOCK, (block) => shown("output", block)) };
    }
    const text = shown("output", part.text);
    const images = part.images?.filter((image) => !leavesOut(image, image.data));
    const lostImages = images?.length !== part.images?.length;
    return { ...part, images, text: lostImages ? `${text}\n${withheldWords.image}` : text };
  }

  function assistantPart(part: AssistantPart): AssistantPart {
    // Legato puts this in place of each refused response, so it is never the cause of a refusal.
    if (part.type === "text" && part.text === historyWords.nothingSaid) return part;
    if (part.type === "text") return { ...part, text: shown("other", part.text) };
    return part.type === "call" && leavesOut("other", part.arguments) ? { ...part, arguments: "{}" } : part;
  }

  return messages.map((message) =>
    message.role === "user"
      ? { role: "user", parts: message.parts.map(userPart) }
      : { role: "assistant", parts: message.parts.map(assistantPart) },
  );
}
