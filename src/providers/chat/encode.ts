import type { JsonObject } from "../../core/json.ts";
import type { AssistantPart, CallPart, ModelRequest, UserPart } from "../../core/model.ts";
import { historyWords } from "../../core/wording/receipts.ts";
import { breakpoints, markLast } from "../cache-marks.ts";
import { objectOf, parseObject } from "../fields.ts";
import { argumentsOf, portableHistory } from "../history.ts";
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

  return {
    model,
    stream: true,
    ...(!dialect.omitsStreamOptions && { stream_options: { include_usage: true } }),
    ...(request.maxOutputTokens !== undefined && { [dialect.limitField ?? "max_tokens"]: request.maxOutputTokens }),
    ...(hasTools && dialect.withTools),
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
  // One message for all the text, since many chat templates insist that roles alternate.
  const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
  const messages: JsonObject[] = results.map((result) => ({
    role: "tool",
    tool_call_id: result.id,
    content: content(result.text, dialect, marked && !text && result === results.at(-1)),
  }));
  return text ? [...messages, { role: "user", content: content(text, dialect, marked) }] : messages;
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
  const text = parseObject(call.arguments) ? call.arguments : JSON.stringify(argumentsOf(call));
  return {
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: text },
    ...(extra_content !== undefined && { extra_content }),
  };
}
