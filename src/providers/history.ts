import { type JsonObject, parseObject } from "../core/json.ts";
import type { AssistantPart, CallPart, ImagePart, Message, ResultPart, TextPart, UserPart } from "../core/model.ts";
import { historyWords } from "../core/wording/receipts.ts";

const MAX_ID_LENGTH = 40;

export interface HistoryRules {
  /** How many of the message's leading parts may not hold native calls. Calls there are told as text. */
  textOnlyParts(parts: AssistantPart[]): number;
  /** The server gave this message's ids a meaning, so they stay as they are unless they clash. */
  keepsIds?(parts: AssistantPart[]): boolean;
}

/**
 * A history that any provider accepts, wherever it came from: ids are legal and unique, and tool names are legal.
 * Each message depends only on those before it, so a longer history begins with the same messages.
 */
export function portableHistory(messages: Message[], rules: HistoryRules): Message[] {
  const ids = new IdSpace();
  // For each call of the last assistant message, in order: its new id, or undefined if it became text.
  let awaited: (string | undefined)[] = [];

  return messages.map((message): Message => {
    if (message.role === "user") return { role: "user", parts: answer(message.parts, awaited) };
    const textOnly = rules.textOnlyParts(message.parts);
    const keepsIds = rules.keepsIds?.(message.parts) ?? false;
    awaited = [];
    const parts = message.parts.map((part, position): AssistantPart => {
      if (part.type !== "call") return part;
      const id = position < textOnly ? undefined : ids.claim(part.id, keepsIds);
      awaited.push(id);
      return id === undefined
        ? { type: "text", text: historyWords.call(part.name, part.arguments) }
        : { ...part, id, name: legalName(part.name) };
    });
    return { role: "assistant", parts };
  });
}

/** Results pair with calls by position, since the original ids may be empty or repeated. */
function answer(parts: UserPart[], awaited: (string | undefined)[]): UserPart[] {
  const results: UserPart[] = [];
  const texts: UserPart[] = [];
  let position = 0;
  for (const part of parts) {
    const id = part.type === "result" ? awaited[position++] : undefined;
    if (part.type !== "result") texts.push(part);
    else if (id === undefined)
      texts.push(
        { type: "text", text: historyWords.result(part.name, outputOf(part), part.isError) },
        ...(part.images ?? []),
      );
    else results.push({ ...part, id, name: legalName(part.name), text: outputOf(part) });
  }
  return [...results, ...texts];
}

const outputOf = (result: ResultPart) => (/\S/.test(result.text) ? result.text : historyWords.noOutput);

/** A model can call a tool that does not exist, by any name; sending that name back would fail every later request. */
function legalName(name: string): string {
  const legal = name.replace(/[^\w-]/g, "_");
  return (/^[A-Za-z_]/.test(legal) ? legal : `_${legal}`).slice(0, 64);
}

/** Providers parse the arguments in a history, so malformed ones go back wrapped in an object. */
export function argumentsOf(call: CallPart): JsonObject {
  return parseObject(call.arguments) ?? (call.arguments.trim() ? { invalid_json: call.arguments } : {});
}

export function argumentsText(call: CallPart): string {
  return parseObject(call.arguments) ? call.arguments : JSON.stringify(argumentsOf(call));
}

/** What a message holds besides its results' text, for a format whose results cannot hold images. */
export function besideResults(parts: UserPart[]): (TextPart | ImagePart)[] {
  return parts.flatMap((part): (TextPart | ImagePart)[] => {
    if (part.type !== "result") return [part];
    if (!part.images?.length) return [];
    return [{ type: "text", text: historyWords.result(part.name, "", part.isError) }, ...part.images];
  });
}

export const dataUrl = (image: ImagePart) => `data:${image.mediaType};base64,${image.data}`;

class IdSpace {
  private readonly taken = new Set<string>();

  claim(original: string, keep: boolean): string {
    const wanted = (keep ? original : original.replace(/[^\w-]/g, "_").slice(0, MAX_ID_LENGTH)) || "call";
    let id = wanted;
    for (let serial = this.taken.size + 1; this.taken.has(id); serial++) {
      id = `${wanted.slice(0, MAX_ID_LENGTH - `_${serial}`.length)}_${serial}`;
    }
    this.taken.add(id);
    return id;
  }
}
