import type { JsonObject } from "../../core/json.ts";
import type { AssistantPart, CallPart, ModelRequest, UserPart } from "../../core/model.ts";
import { historyWords } from "../../core/wording/receipts.ts";
import { answerShapeFor, isOpenAiModel, namedSchema } from "../answer-schema.ts";
import { breakpoints, markLast } from "../cache-marks.ts";
import { type EffortSwitch, plainEffort } from "../effort.ts";
import { objectOf } from "../fields.ts";
import { argumentsText, besideResults, dataUrl, portableHistory } from "../history.ts";
import { encodeReasoning, type ReasoningReplay } from "./reasoning.ts";

/** How one server's Chat Completions differs from the commonest kind. */
export interface ChatDialect {
  /** In place of `max_tokens`. */
  limitField?: "max_completion_tokens";
  /** The server reports usage unasked, or refuses to be asked. */
  omitsStreamOptions?: boolean;
  /** By default, reasoning goes back only where there was some, in the field that it came in. */
  reasoningReplay?: ReasoningReplay;
  /** Caching must be asked for, with Anthropic's markers. */
  marksCache?: boolean;
  /** The model reads its own call ids, and loses its way if they are rewritten. */
  keepsIds?: boolean;
  /** Fields to send whenever the request has tools. */
  withTools?: JsonObject;
  /** In place of `reasoning_effort`. */
  effort?: EffortSwitch;
  /** The vendor cannot hold a reply to a schema. */
  lacksSchemas?: boolean;
}

export function encodeChat(request: ModelRequest, model: string, dialect: ChatDialect, extra: JsonObject): JsonObject {
  const hasTools = request.tools.length > 0;
  const history = portableHistory(request.messages, {
    textOnlyParts: (parts) => (hasTools ? 0 : parts.length),
    // Signed reasoning can refer to calls by id, and comes only from the model being asked.
    keepsIds: (parts) => dialect.keepsIds || parts.some((part) => part.type === "reasoning"),
  });
  const marked = breakpoints(history);
  const system = request.system.trim() ? [{ role: "system", content: content(request.system, dialect, true) }] : [];
  const messages = history.flatMap((message, position) =>
    message.role === "user"
      ? encodeUser(message.parts, dialect, marked.includes(position))
      : [encodeAssistant(message.parts, dialect)],
  );
  const tools = request.tools.map(({ name, description, inputSchema }) => ({
    type: "function",
    function: { name, description, parameters: inputSchema },
  }));
  // Ollama and its kind apply the schema to all that the model writes, calls included.
  const shape = dialect.lacksSchemas ? undefined : answerShapeFor(request, isOpenAiModel(model));

  return {
    model,
    stream: true,
    ...(!dialect.omitsStreamOptions && { stream_options: { include_usage: true } }),
    ...(request.maxOutputTokens !== undefined && { [dialect.limitField ?? "max_tokens"]: request.maxOutputTokens }),
    ...(hasTools && dialect.withTools),
    ...(request.reasoningEffort && (dialect.effort ?? plainEffort)(request.reasoningEffort)),
    ...(shape && { response_format: { type: "json_schema", json_schema: namedSchema(shape) } }),
    ...extra,
    ...(hasTools && { tools }),
    messages: [...system, ...messages],
  };
}

/** Plain strings suit every server. Markers need blocks, and then every message has blocks, marked or not. */
function content(text: string, dialect: ChatDialect, marked: boolean): string | JsonObject[] {
  return dialect.marksCache ? markLast([{ type: "text", text }], marked) : text;
}

function encodeUser(parts: UserPart[], dialect: ChatDialect, marked: boolean): JsonObject[] {
  const results = parts.filter((part) => part.type === "result");
  const rest = besideResults(parts);
  const messages: JsonObject[] = results.map((result) => ({
    role: "tool",
    tool_call_id: result.id,
    content: content(result.text, dialect, marked && rest.length === 0 && result === results.at(-1)),
  }));
  if (rest.length === 0) return messages;
  // One message for all the rest, since many chat templates insist that roles alternate.
  if (rest.every((part) => part.type === "text")) {
    return [
      ...messages,
      { role: "user", content: content(rest.map(({ text }) => text).join("\n\n"), dialect, marked) },
    ];
  }
  const blocks = rest.map(
    (part): JsonObject =>
      part.type === "text"
        ? { type: "text", text: part.text }
        : { type: "image_url", image_url: { url: dataUrl(part) } },
  );
  return [...messages, { role: "user", content: markLast(blocks, marked && dialect.marksCache === true) }];
}

function encodeAssistant(parts: AssistantPart[], dialect: ChatDialect): JsonObject {
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const calls = parts.filter((part) => part.type === "call");
  const reasoning = parts.filter((part) => part.type === "reasoning");
  return {
    role: "assistant",
    content: text || (calls.length > 0 ? null : historyWords.noText),
    ...encodeReasoning(reasoning, dialect.reasoningReplay),
    ...(calls.length > 0 && { tool_calls: calls.map(encodeCall) }),
  };
}

function encodeCall(call: CallPart): JsonObject {
  const { extra_content } = objectOf(call.data);
  return {
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: argumentsText(call) },
    ...(extra_content !== undefined && { extra_content }),
  };
}
