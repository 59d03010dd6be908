import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { checkOpenAiSchema } from "./answer-schema.ts";
import { ResponsesFrames, seal } from "./responses-frames.ts";
import {
  demand,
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

export const responsesVendor: Vendor = {
  read(body) {
    const model = demandStreaming(body);
    const tools = listAt(body.tools ?? [], "tools");
    const names = tools.flatMap((tool, at) => nameOf(tool, `tools[${at}]`));
    demandUniqueNames(names);
    const format = isObject(body.text) ? body.text.format : undefined;
    if (isObject(format) && format.type === "json_schema") checkOpenAiSchema(format, "text.format");
    const maxTokens = body.max_output_tokens;
    if (maxTokens !== undefined) demandLimit(maxTokens, "max_output_tokens");
    demand(maxTokens === undefined || maxTokens >= 16, "max_output_tokens: must be at least 16");
    const input = listAt(body.input, "input");
    checkPairing(input);
    checkReasoning(input);
    const isOurs = ({ role, type }: JsonObject) => role === "user" || type === "function_call_output";
    demand(isOurs(input.at(-1) ?? {}), "input: must end with a user message or a function_call_output");

    const perItem = input.map((item, at) => blocksOf(item, `input[${at}]`));
    const { instructions } = body;
    const blocks = [
      ...tools.map((tool) => promptBlock("tools", tool, JSON.stringify(tool))),
      ...(typeof instructions === "string" ? [promptBlock("system", { instructions }, instructions)] : []),
      ...perItem.flat(),
    ];
    const unanswered = perItem.slice(input.findLastIndex((item) => !isOurs(item)) + 1).flat();
    return { model, blocks, cachesByMarker: false, unanswered, tools: names, maxTokens };
  },
  errorBody: openAiErrorBody,
  overflow: () => "Your input exceeds the context window of this model. Please adjust your input and try again.",
  frames: (body, serial, usage) => new ResponsesFrames(body, serial, usage),
};

function nameOf(tool: JsonObject, where: string): string[] {
  demand(
    /^(function|namespace|custom|web_search|code_interpreter|mcp)$/.test(String(tool.type)),
    `${where}.type: unknown tool type`,
  );
  demand(tool.type !== "code_interpreter" || tool.container, `${where}.container: is required`);
  demand(tool.type !== "mcp" || (tool.server_label && tool.server_url), `${where}: needs server_label and server_url`);
  if (tool.type !== "function") return [];
  demandToolName(tool.name, `${where}.name`);
  demand(isObject(tool.parameters), `${where}.parameters: must be a schema`);
  demandPlainObject(tool.parameters, openAiSchemaRefusal(tool.name));
  return [tool.name];
}

function checkPairing(input: JsonObject[]): void {
  const seen = new Set<Json>();
  const unanswered = new Set<Json | undefined>();
  const demandAnswered = () =>
    demand(unanswered.size === 0, `No tool output found for function call ${[...unanswered]}.`);
  for (const { type, role, call_id } of input) {
    if (type === "function_call") {
      demand(typeof call_id === "string" && /^.{1,64}$/.test(call_id), "call_id: must have 1 to 64 characters");
      demand(!seen.has(call_id), `Duplicate function call with call_id ${call_id}.`);
      seen.add(call_id);
      unanswered.add(call_id);
    } else if (type === "function_call_output") {
      demand(unanswered.delete(call_id), `No tool call found for function call output with call_id ${call_id}.`);
    } else if (role === "user") demandAnswered();
  }
  demandAnswered();
}

/** Ids end in the response's number and the item's, so that it is plain which item followed which. */
function checkReasoning(input: JsonObject[]): void {
  const placeOf = (item: JsonObject | undefined) => String(item?.id).split("_").slice(1, 3).map(Number);
  input.forEach((item, at) => {
    const { id, type, summary, encrypted_content } = item;
    demand(
      !String(id).endsWith("_reasoned") || input[at - 1]?.type === "reasoning",
      `Item '${id}' of type '${type}' was provided without its required 'reasoning' item.`,
    );
    if (type !== "reasoning") return;
    demand(Array.isArray(summary), `Missing required parameter: 'input[${at}].summary'.`);
    demand(
      encrypted_content,
      `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`,
    );
    demand(encrypted_content === seal(String(id)), `The encrypted content for item ${id} could not be verified.`);
    const [serial, index = 0] = placeOf(item);
    demand(
      placeOf(input[at + 1]).join() === [serial, index + 1].join(),
      `Item '${id}' of type 'reasoning' was provided without its required following item.`,
    );
  });
}

function blocksOf(item: JsonObject, where: string): PromptBlock[] {
  const { type = "message", role, output } = item;
  if (type === "function_call") {
    demandToolName(item.name, `${where}.name`);
    demand(isObjectAsText(item.arguments), `${where}.arguments: must be a JSON object, as text`);
    return [promptBlock("assistant", item, item.name + item.arguments)];
  }
  if (type === "function_call_output") {
    if (typeof output === "string") return [promptBlock("tool", item, output)];
    return contentBlocks(`tool ${item.call_id}`, output, `${where}.output`);
  }
  if (type !== "message") {
    const summary = listAt(item.summary ?? [], `${where}.summary`);
    return [promptBlock("assistant", item, summary.map(({ text }) => text).join(""))];
  }
  demand(/^(system|developer|user|assistant)$/.test(String(role)), `${where}.role: unknown role`);
  return contentBlocks(String(role), item.content, `${where}.content`);
}

function contentBlocks(role: string, content: Json | undefined, where: string): PromptBlock[] {
  const textType = role === "assistant" ? "output_text" : "input_text";
  const parts = typeof content === "string" ? [{ type: textType, text: content }] : listAt(content, where);
  demand(parts.length > 0, `${where}: must not be empty`);
  return parts.map((part: JsonObject) => {
    if (part.type === "input_image" && role !== "assistant") {
      return promptBlock(role, part, "", [imageAt(part.image_url, where)]);
    }
    demand(part.type === textType, `${where}: invalid type '${part.type}'; expected '${textType}'`);
    demand(typeof part.text === "string" && /\S/.test(part.text), `${where}: text must not be blank`);
    return promptBlock(role, part, part.text);
  });
}
