import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import type { AssistantPart, ModelRequest, UserPart } from "../../core/model.ts";
import { historyWords } from "../../core/wording/receipts.ts";
import { breakpoints } from "../cache-marks.ts";
import { objectOf } from "../fields.ts";
import { argumentsOf, besideResults, portableHistory } from "../history.ts";
import type { AiSdkModel } from "./specification.ts";

/** An opaque part of this type carries the metadata of the text before it, since a text part has no `data`. */
export const TEXT_METADATA = "text-metadata";

type Version = AiSdkModel["specificationVersion"];

/** The conversation as the SDK's messages. `cacheMark` goes on each one that ends a prefix worth caching. */
export function promptOf(request: ModelRequest, version: Version, cacheMark: JsonObject | undefined): Json {
  const history = portableHistory(request.messages, {
    textOnlyParts: (parts) => (request.tools.length > 0 ? 0 : parts.length),
    // A signature may cover the id.
    keepsIds: (parts) => parts.some((part) => part.type === "call" && part.data !== undefined),
  });
  const marked = breakpoints(history);
  const system = request.system.trim() ? [{ role: "system", content: request.system }] : [];
  return wellFormed([
    ...withOptionsOnLast(system, cacheMark),
    ...history.flatMap((message, position) =>
      message.role === "user"
        ? withOptionsOnLast(userMessages(message.parts, version), marked.includes(position) ? cacheMark : undefined)
        : { role: "assistant", content: assistantContent(message.parts) },
    ),
  ]);
}

function userMessages(parts: UserPart[], version: Version): JsonObject[] {
  const results = parts.filter((part) => part.type === "result");
  const answers = results.map(({ id, name, text, isError }) => ({
    type: "tool-result",
    toolCallId: id,
    toolName: name,
    output: { type: isError ? "error-text" : "text", value: text },
  }));
  // Some providers would send an image inside a result as base64 text, so images follow the results.
  const said = besideResults(parts).map((part): JsonObject => {
    if (part.type === "text") return { type: "text", text: part.text };
    const data = version === "v3" ? part.data : { type: "data", data: part.data };
    return { type: "file", mediaType: part.mediaType, data };
  });
  return [
    { role: "tool", content: answers },
    { role: "user", content: said },
  ].filter(({ content }) => content.length > 0);
}

function assistantContent(parts: AssistantPart[]): JsonObject[] {
  const content: JsonObject[] = [];
  for (const part of parts) {
    const last = content.at(-1);
    if (part.type === "text") content.push({ type: "text", text: part.text });
    else if (part.type === "reasoning") content.push(withOptions({ type: "reasoning", text: part.text }, part.data));
    else if (part.type === "call") {
      const call = { type: "tool-call", toolCallId: part.id, toolName: part.name, input: argumentsOf(part) };
      content.push(withOptions(call, part.data));
    } else if (Array.isArray(part.data)) content.push(...part.data.map(objectOf));
    else if (objectOf(part.data).type === TEXT_METADATA && last?.type === "text") {
      last.providerOptions = objectOf(objectOf(part.data).metadata);
    }
  }
  // A cut can leave a message that is empty or ends on reasoning, and providers refuse both.
  const isOpen = (content.at(-1)?.type ?? "reasoning") === "reasoning";
  return isOpen ? [...content, { type: "text", text: historyWords.noText }] : content;
}

function withOptions(item: JsonObject, providerOptions: Json | undefined): JsonObject {
  return isObject(providerOptions) ? { ...item, providerOptions } : item;
}

function withOptionsOnLast(items: JsonObject[], providerOptions: JsonObject | undefined): JsonObject[] {
  return items.map((item, at) => (at === items.length - 1 ? withOptions(item, providerOptions) : item));
}

/** A copy without half surrogate pairs: providers refuse them, so one would fail every later request. */
function wellFormed(value: Json): Json {
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map(wellFormed);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, wellFormed(inner)]));
}
