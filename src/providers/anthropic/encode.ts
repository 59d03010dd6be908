import type { JsonObject } from "../../core/json.ts";
import type { AssistantPart, ModelRequest, UserPart } from "../../core/model.ts";
import { historyWords } from "../../core/wording/receipts.ts";
import { breakpoints, markLast } from "../cache-marks.ts";
import { objectOf, stringOf } from "../fields.ts";
import { argumentsOf, portableHistory } from "../history.ts";

/** The format demands a limit. The preset normally supplies the model's own. */
const FALLBACK_OUTPUT_TOKENS = 32_000;

export function encodeAnthropic(
  request: ModelRequest,
  model: string,
  eagerInput: boolean,
  extra: JsonObject,
): JsonObject {
  const tools = request.tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    input_schema: inputSchema,
    // Without this the server holds back each argument until it is complete, and a doomed call cannot be cut early.
    ...(eagerInput && { eager_input_streaming: true }),
  }));
  const hasSystem = request.system.trim() !== "";
  const history = portableHistory(request.messages, {
    textOnlyParts: (parts) => (tools.length > 0 ? partsBeforeFallback(parts) : parts.length),
  });
  const marked = breakpoints(history);

  return {
    model,
    stream: true,
    max_tokens: request.maxOutputTokens ?? FALLBACK_OUTPUT_TOKENS,
    ...extra,
    // Tools are cached ahead of the system prompt, so one breakpoint covers both.
    ...(tools.length > 0 && { tools: markLast(tools, !hasSystem) }),
    ...(hasSystem && { system: markLast([{ type: "text", text: request.system }]) }),
    messages: history.map((message, position) => ({
      role: message.role,
      content:
        message.role === "user"
          ? markLast(message.parts.map(encodeUserPart), marked.includes(position))
          : encodeAssistant(message.parts),
    })),
  };
}

function encodeUserPart(part: UserPart): JsonObject {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.type === "image") {
    return { type: "image", source: { type: "base64", media_type: part.mediaType, data: part.data } };
  }
  const content = part.images?.length
    ? [{ type: "text", text: part.text }, ...part.images.map(encodeUserPart)]
    : part.text;
  return { type: "tool_result", tool_use_id: part.id, content, ...(part.isError && { is_error: true }) };
}

/** When another model takes over mid-response, the first one's reasoning and calls may not be sent back as such. */
function partsBeforeFallback(parts: AssistantPart[]): number {
  return Math.max(
    0,
    parts.findLastIndex((part) => part.type === "opaque" && objectOf(part.data).type === "fallback"),
  );
}

function encodeAssistant(parts: AssistantPart[]): JsonObject[] {
  const disowned = partsBeforeFallback(parts);
  const all = parts.flatMap((part, position) =>
    encodeAssistantPart(part).filter((block) => position >= disowned || !isModelInternal(block)),
  );
  const blocks = all.filter((block) => !isUnpairedServerBlock(block, all));
  const last = blocks.at(-1);
  // A cut can leave a message that is empty or ends on thinking, and the API accepts neither.
  return !last || isThinking(last) ? [...blocks, { type: "text", text: historyWords.noText }] : blocks;
}

function encodeAssistantPart(part: AssistantPart): JsonObject[] {
  switch (part.type) {
    case "text":
      return [{ type: "text", text: part.text }];
    case "reasoning": {
      const signature = stringOf(objectOf(part.data).signature);
      return signature ? [{ type: "thinking", thinking: part.text, signature }] : [];
    }
    case "call":
      return [{ type: "tool_use", id: part.id, name: part.name, input: argumentsOf(part) }];
    case "opaque":
      return [objectOf(part.data)];
  }
}

const isThinking = (block: JsonObject) => block.type === "thinking" || block.type === "redacted_thinking";
const isModelInternal = (block: JsonObject) => isThinking(block) || block.type === "connector_text";

/** A cut or a pause can part a provider-side call from its result; either one alone is refused. */
function isUnpairedServerBlock(block: JsonObject, blocks: JsonObject[]): boolean {
  if (stringOf(block.type).endsWith("_tool_use")) return !blocks.some((other) => other.tool_use_id === block.id);
  return block.tool_use_id !== undefined && !blocks.some((other) => other.id === block.tool_use_id);
}
