import { assistantParts } from "../conversation/transcript.ts";
import type { ResponsePart } from "../journal/conversation-records.ts";
import type { ModelCall, RoundState } from "../journal/rounds.ts";
import type { Json } from "../json.ts";
import type { AssistantPart, UserPart } from "../model.ts";
import { head, listOf, tail } from "../text.ts";
import { compactionWords } from "../wording/compaction.ts";

/** Anything up to this long costs about as much as the reference that would replace it. */
export const SHORT_CHARS = 240;
const DATA_BLOCK = /^(?:(c\d+) .*\n)?<data (\w{8})>\n([\s\S]*?)\n<\/data \2>$/gm;
const LONGEST_PROSE_CHARS = 2000;

/** The model's words, with each long body replaced by a reference to its call. */
export function withoutBodies(round: RoundState): AssistantPart[] {
  const owners = new Map(round.calls.map((call) => [call.saidLength - 1, call]));
  const said = round.said.map((piece, index): ResponsePart => {
    const call = owners.get(index);
    if (piece.type === "call" && call) return { ...piece, arguments: JSON.stringify(shortValue(call.args, call)) };
    if (piece.type !== "text") return piece;
    const isTag = call && piece.text.startsWith("<act:");
    return {
      ...piece,
      text: isTag ? shortTag(piece.text, call) : ends(piece.text, LONGEST_PROSE_CHARS, compactionWords.shortened),
    };
  });
  return assistantParts({ ...round, said }, false);
}

/**
 * Receipts, with each tool output cut to `maxChars` around a reference to the whole. Every outcome stays. `round` is the
 * one that they answer.
 */
export function withoutOutputs(
  receipts: UserPart[],
  round: RoundState | undefined,
  maxChars: number,
  keepImages = false,
): UserPart[] {
  const nativeCalls = round?.calls.filter((call) => call.nativeId !== undefined) ?? [];
  return receipts.map((part, index): UserPart => {
    if (part.type === "image") return keepImages ? part : { type: "text", text: compactionWords.imagesRemoved(1) };
    // Results lead the message, in the order of their calls.
    const own = part.type === "result" ? nativeCalls[index]?.id : undefined;
    const shorten = (output: string, call = own) => ends(output, maxChars, compactionWords.omitted(call ?? ""));
    const text = part.text.replace(DATA_BLOCK, (block, label, _mark, output: string) =>
      block.replace(output, () => shorten(output, label)),
    );
    if (part.type === "text") return { ...part, text };
    const kept = part.text.includes("</data ") ? text : shorten(text);
    if (keepImages || !part.images) return { ...part, text: kept };
    return { ...part, text: `${kept}\n${compactionWords.imagesRemoved(part.images.length)}`, images: undefined };
  });
}

/** For a round with more calls than there is room to answer: only what did not succeed, by name. */
export function outcomesOnly({ calls }: RoundState, notices: string[]): UserPart[] {
  const unsuccessful = calls.flatMap(({ id: call, settlement }) =>
    settlement?.outcome === "ok" ? [] : `${call} ${settlement?.outcome ?? "waiting"}`,
  );
  const text = compactionWords.outcomesOnly(calls[0]?.id, calls.at(-1)?.id, listOf(unsuccessful));
  return [{ type: "text", text: [text, ...notices].join("\n") }];
}

function shortTag(tag: string, call: ModelCall): string {
  if (tag.length <= SHORT_CHARS * 2) return tag;
  const opening = head(tag.slice(0, tag.indexOf(">") + 1 || undefined), SHORT_CHARS);
  const closing = call.arrival === "whole" && !tag.endsWith("/>") ? `\n${tag.slice(tag.lastIndexOf("</act:"))}` : "";
  return `${opening}\n${compactionWords.omitted(call.id)}${closing}`;
}

function shortValue(args: ModelCall["args"], call: ModelCall): Json {
  const short = (value: Json) =>
    JSON.stringify(value).length > SHORT_CHARS ? compactionWords.omitted(call.id) : value;
  return Object.fromEntries(Object.entries(args).map(([name, value]) => [name, short(value)]));
}

/** The start and the end of a long text, with `gap` between them. */
export function ends(text: string, maxChars: number, gap: string): string {
  if (text.length <= maxChars + gap.length) return text;
  return `${head(text, Math.ceil(maxChars / 2))}\n${gap}\n${tail(text, Math.floor(maxChars / 2))}`;
}
