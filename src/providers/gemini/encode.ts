import type { JsonObject } from "../../core/json.ts";
import type { AssistantPart, CallPart, ModelRequest, UserPart } from "../../core/model.ts";
import { historyWords } from "../../core/wording/receipts.ts";
import { answerShapeFor } from "../answer-schema.ts";
import { geminiThinking } from "../effort.ts";
import { objectOf } from "../fields.ts";
import { argumentsOf, besideResults, portableHistory } from "../history.ts";

/** Google's stand-in for the signature of a call that this model did not make. */
const NO_SIGNATURE = "skip_thought_signature_validator";

export function encodeGemini(request: ModelRequest, model: string, thinks: boolean, extra: JsonObject): JsonObject {
  const { maxOutputTokens, reasoningEffort, providerTools = [] } = request;
  const signsCalls = !/^gemini-[12]\b/.test(model);
  // Models before Gemini 3 refuse a request that has both functions and a schema.
  const shape = answerShapeFor(request, signsCalls);
  const hasTools = request.tools.length > 0 && (signsCalls || !shape);
  const history = portableHistory(request.messages, { textOnlyParts: (parts) => (hasTools ? 0 : parts.length) });
  // `parameters` takes only a subset of OpenAPI.
  const functionDeclarations = request.tools.map(({ name, description, inputSchema }) => ({
    name,
    description,
    parametersJsonSchema: inputSchema,
  }));
  const tools = [
    ...providerTools.map(
      ({ kind }): JsonObject => (kind === "web_search" ? { googleSearch: {} } : { codeExecution: {} }),
    ),
    ...(hasTools ? [{ functionDeclarations }] : []),
  ];
  const thinkingConfig = { includeThoughts: true, ...(reasoningEffort && geminiThinking(model, reasoningEffort)) };

  return {
    ...extra,
    generationConfig: {
      ...(thinks && { thinkingConfig }),
      ...(shape && { responseMimeType: "application/json", responseJsonSchema: shape.schema }),
      ...objectOf(extra.generationConfig),
      ...(maxOutputTokens !== undefined && { maxOutputTokens }),
    },
    // Without this, Google's tools and ours cannot be declared together.
    ...(providerTools.length > 0 &&
      signsCalls && { toolConfig: { ...objectOf(extra.toolConfig), includeServerSideToolInvocations: true } }),
    ...(tools.length > 0 && { tools }),
    ...(request.system.trim() && { systemInstruction: { parts: [{ text: request.system }] } }),
    contents: history.flatMap((message, position) => {
      if (message.role === "assistant") return [{ role: "model", parts: encodeModel(message.parts, signsCalls) }];
      const calls = history[position - 1]?.parts.filter((part) => part.type === "call") ?? [];
      return encodeUser(message.parts, calls);
    }),
  };
}

/** Results take a turn of their own: text after them in the same turn is refused. */
function encodeUser(parts: UserPart[], calls: CallPart[]): JsonObject[] {
  const results = parts
    .filter((part) => part.type === "result")
    .map(({ name, text, isError }, position) => ({
      functionResponse: { ...idOf(calls[position]), name, response: { [isError ? "error" : "output"]: text } },
    }));
  const rest = besideResults(parts).map(
    (part): JsonObject =>
      part.type === "text" ? { text: part.text } : { inlineData: { mimeType: part.mediaType, data: part.data } },
  );
  return [results, rest].filter((turn) => turn.length > 0).map((turn) => ({ role: "user", parts: turn }));
}

/** Only an id that Gemini gave goes back, since the models that give none may refuse one. */
function idOf(call: CallPart | undefined): JsonObject {
  const { id } = objectOf(call?.data);
  return id ? { id } : {};
}

function encodeModel(parts: AssistantPart[], signsCalls: boolean): JsonObject[] {
  const firstCall = parts.find((part) => part.type === "call");
  const encoded: JsonObject[] = [];
  for (const part of parts) {
    const data = part.type === "text" ? {} : objectOf(part.data);
    const standIn = signsCalls && part === firstCall ? NO_SIGNATURE : undefined;
    const thoughtSignature = data.thoughtSignature ?? standIn;
    const signed: JsonObject = thoughtSignature ? { thoughtSignature } : {};
    const last = encoded.at(-1);
    if (part.type === "text") encoded.push({ text: part.text });
    else if (part.type === "reasoning") encoded.push({ text: part.text, thought: true, ...signed });
    else if (part.type === "call") {
      encoded.push({ functionCall: { ...idOf(part), name: part.name, args: argumentsOf(part) }, ...signed });
    } else if (data.text !== "") encoded.push(data);
    // A signature that came after its text rejoins it.
    else if (last?.text && !last.thoughtSignature) Object.assign(last, signed);
  }
  const paired = encoded.filter((part, position) => !isUnpaired(part, position, encoded));
  return paired.some((part) => !part.thought) ? paired : [...paired, { text: historyWords.noText }];
}

/** A cut can part one of Google's own calls from its result. */
function isUnpaired(part: JsonObject, position: number, parts: JsonObject[]): boolean {
  if (part.executableCode) return !parts.slice(position).some((later) => later.codeExecutionResult);
  if (!part.toolCall) return false;
  const { id } = objectOf(part.toolCall);
  return !parts.slice(position).some((later) => later.toolResponse && objectOf(later.toolResponse).id === id);
}
