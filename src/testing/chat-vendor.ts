import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { checkOpenAiSchema } from "./answer-schema.ts";
import { ChatFrames } from "./chat-frames.ts";
import { withProgressUpdates } from "./claude-quirks.ts";
import {
  demand,
  demandFewMarkers,
  demandLimit,
  demandPlainObject,
  demandStreaming,
  demandToolName,
  demandUniqueNames,
  imageAt,
  isObjectAsText,
  listAt,
  openAiErrorBody,
  openAiSchemaRefusal,
  type PromptBlock,
  promptBlock,
  type Vendor,
} from "./vendor.ts";

export const chatVendor: Vendor = {
  read(body, _envelope, options) {
    const model = demandStreaming(body);
    const tools = body.tools === undefined ? [] : listAt(body.tools, "tools");
    demand(body.tools === undefined || tools.length > 0, "tools: must not be an empty list");
    const names = tools.map((tool, at) => functionOf(tool, `tools[${at}]`).name);
    demandUniqueNames(names);
    const messages = listAt(body.messages, "messages");
    checkOrder(messages);
    if (options.requireReasoningContent && tools.length > 0) checkReasoning(messages);
    if (isObject(body.response_format) && body.response_format.type === "json_schema")
      checkOpenAiSchema(body.response_format.json_schema, "response_format.json_schema");
    const maxTokens = body.max_completion_tokens ?? body.max_tokens;
    if (maxTokens !== undefined) demandLimit(maxTokens, "max_tokens");

    const perMessage = messages.map((message, at) => blocksOf(message, `messages[${at}]`));
    const blocks = [...tools.map((tool) => promptBlock("tools", tool, JSON.stringify(tool))), ...perMessage.flat()];
    demandFewMarkers(blocks);
    const lastSpoken = messages.findLastIndex(({ role }) => role !== "user" && role !== "tool");
    const unanswered = perMessage.slice(lastSpoken + 1).flat();
    return { model, blocks, cachesByMarker: false, unanswered, tools: names, maxTokens };
  },
  // A gateway passes Claude's thinking on as reasoning.
  returned: (pieces, body) => withProgressUpdates(pieces, String(body.model), "summarized"),
  errorBody: openAiErrorBody,
  overflow: (input, output, window) =>
    `This model's maximum context length is ${window} tokens. However, you requested ${input + output} tokens (${input} in the messages, ${output} in the completion).`,
  frames: (body, serial, usage) => new ChatFrames(body, serial, usage),
};

function functionOf(holder: JsonObject, where: string): { name: string; arguments: Json | undefined } {
  demand(holder.type === "function" && isObject(holder.function), `${where}: must be a function`);
  demandToolName(holder.function.name, `${where}.function.name`);
  demandPlainObject(holder.function.parameters, openAiSchemaRefusal(holder.function.name));
  return { name: holder.function.name, arguments: holder.function.arguments };
}

function checkOrder(messages: JsonObject[]): void {
  const unanswered = new Set<Json | undefined>();
  const demandAnswered = () =>
    demand(
      unanswered.size === 0,
      `tool_calls must be followed at once by a tool message for each id; missing: ${[...unanswered]}`,
    );
  messages.forEach((message, at) => {
    if (message.role === "tool") {
      demand(
        unanswered.delete(message.tool_call_id),
        `messages[${at}]: a tool message must answer a preceding tool call`,
      );
      return;
    }
    demandAnswered();
    for (const { id } of listAt(message.tool_calls ?? [], `messages[${at}].tool_calls`)) {
      demand(typeof id === "string" && id !== "", `messages[${at}].tool_calls: each needs an id`);
      demand(!unanswered.has(id), `messages[${at}].tool_calls: ids must be unique`);
      unanswered.add(id);
    }
  });
  demandAnswered();
  const last = messages.at(-1)?.role;
  demand(last === "user" || last === "tool", "messages: must end with a user or tool message");
}

function checkReasoning(messages: JsonObject[]): void {
  const at = messages.findIndex(
    ({ role, reasoning_content }) => role === "assistant" && typeof reasoning_content !== "string",
  );
  demand(at < 0, `messages[${at}]: in thinking mode, reasoning_content must be passed back`);
}

function blocksOf(message: JsonObject, where: string): PromptBlock[] {
  const { role, content, reasoning_content, tool_calls } = message;
  demand(
    typeof role === "string" && /^(system|developer|user|assistant|tool)$/.test(role),
    `${where}.role: unknown role`,
  );
  const calls = listAt(tool_calls ?? [], `${where}.tool_calls`);
  demand(tool_calls === undefined || calls.length > 0, `${where}.tool_calls: must not be an empty list`);
  const parts = !content ? [] : typeof content === "string" ? [{ text: content }] : listAt(content, `${where}.content`);
  demand(parts.length + calls.length > 0 || (role === "tool" && content === ""), `${where}: must not be empty`);

  const blocks = parts.map((part: JsonObject) => {
    if (part.type === "image_url") {
      demand(role === "user", `${where}.content: images are allowed only in user messages`);
      return promptBlock(`${role} `, part, "", [imageAt(isObject(part.image_url) && part.image_url.url, where)]);
    }
    demand(
      typeof part.text === "string" && (role === "tool" || /\S/.test(part.text)),
      `${where}.content: text must not be blank`,
    );
    return promptBlock(`${role} ${message.tool_call_id ?? ""}`, part, part.text);
  });
  if (typeof reasoning_content === "string")
    blocks.unshift(promptBlock(role, { reasoning_content }, reasoning_content));
  for (const call of calls) {
    const { name, arguments: text } = functionOf(call, `${where}.tool_calls`);
    demand(isObjectAsText(text), `${where}.tool_calls: arguments must be a JSON object, as text`);
    blocks.push(promptBlock(role, call, name + text));
  }
  return blocks;
}
