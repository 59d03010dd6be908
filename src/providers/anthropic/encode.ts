import type { JsonObject } from "../../core/json.ts";
import type { AssistantPart, ModelRequest, UserPart } from "../../core/model.ts";
import { historyWords } from "../../core/wording/receipts.ts";
import { answerShapeFor } from "../answer-schema.ts";
import { breakpoints, markLast } from "../cache-marks.ts";
import { claudeEffort } from "../effort.ts";
import { objectOf, stringOf } from "../fields.ts";
import { argumentsOf, portableHistory } from "../history.ts";
import { codeRunsOn, lastContainer, ServerBlocks } from "./server-blocks.ts";
import { encodeTools, mcpServers } from "./tools.ts";

/** The format demands a limit. The preset normally supplies the model's own. */
const FALLBACK_OUTPUT_TOKENS = 32_000;

/** What the server's complaints have taught. */
export interface AnthropicDialect {
  buffersInput?: boolean;
  /** Progress notes are asked for. Left alone, the models that write them return them empty. */
  showsNotes?: boolean;
  /** It has expired, so the next code gets a new one. */
  lostContainer?: string;
}

export function encodeAnthropic(
  request: ModelRequest,
  model: string,
  dialect: AnthropicDialect,
  extra: JsonObject,
): JsonObject {
  const tools = encodeTools(request, !dialect.buffersInput);
  const servers = mcpServers(request);
  const hasSystem = request.system.trim() !== "";
  const history = portableHistory(request.messages, {
    textOnlyParts: (parts) => (request.tools.length > 0 ? partsBeforeFallback(parts) : parts.length),
  });
  const marked = breakpoints(history);
  const maxTokens = request.maxOutputTokens ?? FALLBACK_OUTPUT_TOKENS;
  const lastUsed = request.providerTools?.some(({ kind }) => kind === "code_execution") && lastContainer(history);
  const container = lastUsed && lastUsed !== dialect.lostContainer ? lastUsed : undefined;
  const serverBlocks = new ServerBlocks();
  const settings = {
    ...(request.reasoningEffort && claudeEffort(model, request.reasoningEffort, maxTokens)),
    ...extra,
  };
  const shape = answerShapeFor(request, true);
  const format = shape?.isClosed && { type: "json_schema", schema: shape.schema };

  return {
    model,
    stream: true,
    max_tokens: maxTokens,
    ...settings,
    ...(format && { output_config: { format, ...objectOf(settings.output_config) } }),
    ...(dialect.showsNotes && { thinking: { type: "adaptive", ...objectOf(extra.thinking), display: "updates" } }),
    ...(servers.length > 0 && { mcp_servers: servers }),
    ...(container && { container }),
    // Tools are cached ahead of the system prompt, so one breakpoint covers both.
    ...(tools.length > 0 && { tools: markLast(tools, !hasSystem) }),
    ...(hasSystem && { system: markLast([{ type: "text", text: request.system }]) }),
    messages: history.map((message, position) => ({
      role: message.role,
      content:
        message.role === "user"
          ? markLast(message.parts.map(encodeUserPart), marked.includes(position))
          : sendable(serverBlocks.pair(encodeAssistant(message.parts), codeRunsOn(history, position, container))),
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
  return parts.flatMap((part, position) =>
    encodeAssistantPart(part).filter((block) => position >= disowned || !isModelInternal(block)),
  );
}

function sendable(blocks: JsonObject[]): JsonObject[] {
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
    case "call": {
      const { caller } = objectOf(part.data);
      const block = { type: "tool_use", id: part.id, name: part.name, input: argumentsOf(part) };
      return [caller ? { ...block, caller } : block];
    }
    case "opaque":
      return objectOf(part.data).type === "container" ? [] : [objectOf(part.data)];
  }
}

const isThinking = (block: JsonObject) => block.type === "thinking" || block.type === "redacted_thinking";
const isModelInternal = (block: JsonObject) => isThinking(block) || block.type === "connector_text";
