import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { checkGeminiSchema } from "./answer-schema.ts";
import { GeminiFrames, geminiErrorBody, signatureOf } from "./gemini-frames.ts";
import { demand, demandImage, demandLimit, listAt, type PromptBlock, promptBlock, type Vendor } from "./vendor.ts";

const SKIP_VALUES: readonly Json[] = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

interface Turn {
  role: string;
  parts: JsonObject[];
}

export const geminiVendor: Vendor = {
  read(body, { url }) {
    const model = decodeURIComponent(/\/models\/([^/]+):\w+$/.exec(url.pathname)?.[1] ?? "");
    demand(url.searchParams.get("alt") === "sse", "alt: the scripted provider only sends server-sent events");
    for (const name of ["model", "stream", "messages"])
      demand(!(name in body), `Unknown name "${name}": Cannot find field.`);
    const tools = listAt(body.tools ?? [], "tools");
    const names = namesOf(tools, objectAt(body.toolConfig));
    checkGeminiSchema(objectAt(body.generationConfig), model, names.length > 0);
    const maxTokens = objectAt(body.generationConfig).maxOutputTokens;
    if (maxTokens !== undefined) demandLimit(maxTokens, "generationConfig.maxOutputTokens");
    const turns = listAt(body.contents, "contents").map(({ role, parts }, at) => {
      demand(role === "user" || role === "model", `contents[${at}].role: must be user or model`);
      return { role, parts: listAt(parts, `contents[${at}].parts`) };
    });
    demand(turns[0]?.role === "user", "contents: must begin with a user turn");
    demand(turns.at(-1)?.role === "user", "Requests ending with a model turn are not supported.");
    turns.forEach((turn, at) => {
      checkPairing(turn, turns[at - 1]);
      checkSignatures(turn, !/^gemini-[12]\b/.test(model), `contents[${at}]`);
    });

    const system = body.systemInstruction && listAt(objectAt(body.systemInstruction).parts, "systemInstruction.parts");
    const perTurn = turns.map((turn, at) => blocksOf(turn, `contents[${at}]`));
    const blocks = [
      ...tools.map((tool) => promptBlock("tools", tool, JSON.stringify(tool))),
      ...(system ? blocksOf({ role: "system", parts: system }, "systemInstruction") : []),
      ...perTurn.flat(),
    ];
    const unanswered = perTurn.slice(turns.findLastIndex(({ role }) => role === "model") + 1).flat();
    return { model, blocks, cachesByMarker: false, unanswered, tools: names, maxTokens };
  },
  errorBody: geminiErrorBody,
  overflow: (input, output, window) =>
    `The input token count (${input + output}) exceeds the maximum number of tokens allowed (${window}).`,
  frames: (_body, serial, usage) => new GeminiFrames(serial, usage),
};

const objectAt = (value: Json | undefined) => (isObject(value) ? (value as JsonObject) : {});
const fieldsIn = (turn: Turn | undefined, field: string) =>
  (turn?.parts ?? []).flatMap((part) => (part[field] ? [objectAt(part[field])] : []));

function demandName(name: unknown, where: string): asserts name is string {
  demand(typeof name === "string" && /^[A-Za-z_][\w.:-]{0,127}$/.test(name), `${where}: Invalid function name.`);
}

function namesOf(tools: JsonObject[], config: JsonObject): string[] {
  const declarations = tools.flatMap((tool) => listAt(tool.functionDeclarations ?? [], "tools.functionDeclarations"));
  const names = declarations.map(({ name, parameters = {} }) => {
    demandName(name, "tools.functionDeclarations.name");
    const keyword = /"(\$ref|oneOf|allOf|const|additionalProperties)":/.exec(JSON.stringify(parameters))?.[1];
    demand(!keyword, `Unknown name "${keyword}" in the parameters of ${name}: Cannot find field.`);
    return name;
  });
  demand(new Set(names).size === names.length, "Duplicate function declaration found.");
  demand(
    names.length === 0 || tools.every((tool) => tool.functionDeclarations) || config.includeServerSideToolInvocations,
    "Enable tool_config.include_server_side_tool_invocations to use built-in tools with function calling.",
  );
  return names;
}

function checkPairing(turn: Turn, previous: Turn | undefined): void {
  const calls = fieldsIn(previous, "functionCall");
  const responses = fieldsIn(turn, "functionResponse");
  demand(
    calls.length === responses.length,
    "The number of function response parts must be equal to the number of function call parts of the turn before.",
  );
  demand(
    fieldsIn(turn, turn.role === "user" ? "functionCall" : "functionResponse").length === 0,
    "A turn of this role cannot hold such function parts.",
  );
  demand(
    responses.length === 0 || turn.parts.at(-1)?.functionResponse,
    "Nothing may follow a turn's function responses.",
  );
  responses.forEach(({ id, name, response }, at) => {
    demand(name === calls[at]?.name && id === calls[at]?.id, `Function response ${name} does not match its call.`);
    demand(isObject(response), "function_response.response: must be an object");
  });
}

function checkSignatures({ parts }: Turn, required: boolean, where: string): void {
  const first = parts.find((part) => part.functionCall);
  demand(
    !required || !first || first.thoughtSignature,
    `${where}: Function call is missing a thought_signature in functionCall parts.`,
  );
  for (const { thoughtSignature: given, functionCall } of parts) {
    const expected = signatureOf(functionCall ? String(objectAt(functionCall).name) : "");
    demand(!given || given === expected || SKIP_VALUES.includes(given), `${where}: Corrupted thought signature.`);
  }
}

function blocksOf({ role, parts }: Turn, where: string): PromptBlock[] {
  demand(parts.length > 0, `${where}.parts: must not be empty`);
  return parts.map((part) => {
    if (part.inlineData) {
      const { mimeType, data } = objectAt(part.inlineData);
      return promptBlock(role, part, "", [demandImage(mimeType, data, where)]);
    }
    if (part.functionCall) {
      const { name, args = {} } = objectAt(part.functionCall);
      demandName(name, `${where}.function_call.name`);
      demand(isObject(args), `${where}.function_call.args: must be an object`);
      return promptBlock(role, part, name + JSON.stringify(args));
    }
    if (part.functionResponse) {
      return promptBlock(role, part, Object.values(objectAt(objectAt(part.functionResponse).response)).join(""));
    }
    if (typeof part.text !== "string") return promptBlock(role, part, "");
    demand(/\S/.test(part.text) || part.thoughtSignature, `${where}: text must not be blank`);
    return promptBlock(role, part, part.text);
  });
}
