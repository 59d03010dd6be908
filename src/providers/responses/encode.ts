import type { JsonObject } from "../../core/json.ts";
import type { AssistantPart, ImagePart, ModelRequest, ProviderTool, TextPart, UserPart } from "../../core/model.ts";
import { historyWords } from "../../core/wording/receipts.ts";
import { answerShapeFor, namedSchema } from "../answer-schema.ts";
import { openAiLevel } from "../effort.ts";
import { objectOf, objectsOf, stringOf } from "../fields.ts";
import { argumentsText, dataUrl, portableHistory } from "../history.ts";

export interface ResponsesDialect {
  /** Reasoning can be had in encrypted form, to be sent back. */
  encrypts: boolean;
  summarises: boolean;
}

/** The API refuses a lower limit. */
const LEAST_OUTPUT_TOKENS = 16;

export function encodeResponses(
  request: ModelRequest,
  model: string,
  dialect: ResponsesDialect,
  extra: JsonObject,
): JsonObject {
  const { maxOutputTokens, reasoningEffort, providerTools = [] } = request;
  const history = portableHistory(request.messages, {
    textOnlyParts: (parts) => (request.tools.length > 0 ? 0 : parts.length),
  });
  const tools = [
    ...providerTools.map(declare),
    // Strict is the default here, and would make every optional argument required.
    ...request.tools.map(({ name, description, inputSchema }) => ({
      type: "function",
      name,
      description,
      parameters: inputSchema,
      strict: false,
    })),
  ];
  const include = [
    ...(dialect.encrypts ? ["reasoning.encrypted_content"] : []),
    ...(providerTools.some(({ kind }) => kind === "code_execution") ? ["code_interpreter_call.outputs"] : []),
    ...(Array.isArray(extra.include) ? extra.include : []),
  ];
  const effort = reasoningEffort && openAiLevel(model, reasoningEffort);
  const reasoning = {
    ...(effort && { effort }),
    ...(dialect.summarises && { summary: "auto" }),
    ...objectOf(extra.reasoning),
  };
  const shape = answerShapeFor(request, true);

  return {
    model,
    stream: true,
    // The journal is the only record, and a response that was cut could not be continued by its id anyway.
    store: false,
    ...(maxOutputTokens !== undefined && { max_output_tokens: Math.max(LEAST_OUTPUT_TOKENS, maxOutputTokens) }),
    ...extra,
    ...(shape && { text: { format: { type: "json_schema", ...namedSchema(shape) }, ...objectOf(extra.text) } }),
    ...(include.length > 0 && { include }),
    ...(Object.keys(reasoning).length > 0 && { reasoning }),
    ...(tools.length > 0 && { tools }),
    ...(request.system.trim() && { instructions: request.system }),
    input: history.flatMap((message) =>
      message.role === "user" ? encodeUser(message.parts) : encodeAssistant(message.parts),
    ),
  };
}

function declare(tool: ProviderTool): JsonObject {
  switch (tool.kind) {
    case "web_search":
      return { type: "web_search" };
    case "code_execution":
      return { type: "code_interpreter", container: { type: "auto" } };
    case "mcp":
      return {
        type: "mcp",
        server_label: tool.name,
        server_url: tool.url,
        // Enabling the server was the approval. A request for another would go unanswered.
        require_approval: "never",
        ...(tool.token && { authorization: tool.token }),
      };
  }
}

function encodeUser(parts: UserPart[]): JsonObject[] {
  const outputs = parts
    .filter((part) => part.type === "result")
    .map(({ id, text, images = [] }) => ({
      type: "function_call_output",
      call_id: id,
      output: images.length > 0 ? [{ type: "text", text } as const, ...images].map(encodeContent) : text,
    }));
  const content = parts.filter((part) => part.type !== "result").map(encodeContent);
  return content.length > 0 ? [...outputs, { role: "user", content }] : outputs;
}

function encodeContent(part: TextPart | ImagePart): JsonObject {
  return part.type === "text"
    ? { type: "input_text", text: part.text }
    : { type: "input_image", detail: "auto", image_url: dataUrl(part) };
}

/**
 * Reasoning and the item that it led to are tied by their ids, and either is refused without the other. So reasoning
 * goes back only if that item survived, and a message or call keeps its id only if its reasoning did.
 */
function encodeAssistant(parts: AssistantPart[]): JsonObject[] {
  const items: JsonObject[] = [];
  let reasoning: JsonObject[] = [];
  for (const item of parts.flatMap((part, position) => itemsOf(part, parts[position - 1]))) {
    if (item.type === "reasoning") {
      reasoning.push(item);
      continue;
    }
    const { id, ...anonymous } = item;
    const tied = id !== undefined && reasoning.length > 0 && reasoning.every(isReplayable);
    if (tied) items.push(...reasoning);
    items.push(tied || (item.type !== "message" && item.type !== "function_call") ? item : anonymous);
    reasoning = [];
  }
  return items.length > 0 ? items : [message(historyWords.noText, {})];
}

/** Nothing is stored, so an item that holds only a summary names reasoning that the server cannot find. */
const isReplayable = (item: JsonObject) => stringOf(item.encrypted_content) || objectsOf(item.content).length > 0;

function itemsOf(part: AssistantPart, previous: AssistantPart | undefined): JsonObject[] {
  if (part.type === "text") {
    const heading = previous?.type === "opaque" ? objectOf(previous.data) : {};
    return [message(part.text, heading.type === "message" ? heading : {})];
  }
  const data = objectOf(part.data);
  if (part.type === "opaque") return data.type === "message" ? [] : [data];
  if (part.type === "reasoning") return data.type === "reasoning" ? [data] : [];
  return [{ type: "function_call", ...data, call_id: part.id, name: part.name, arguments: argumentsText(part) }];
}

function message(text: string, heading: JsonObject): JsonObject {
  const content = [{ type: "output_text", text, annotations: [] }];
  return { type: "message", ...heading, role: "assistant", status: "completed", content };
}
