import type { StandardSchemaV1 } from "@standard-schema/spec";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { asText } from "../../core/executor/output.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { refuseUnknownKeys } from "../../core/known-keys.ts";
import type { ImagePart } from "../../core/model.ts";
import { listOf, oneLine } from "../../core/text.ts";
import type { ToolContext, ToolResult } from "../../core/tool.ts";
import { TOOL_FIELDS } from "../../tools/check-definition.ts";
import type { AnyToolDefinition } from "../../tools/define-tool.ts";
import { objectOf, objectsOf, stringOf } from "../fields.ts";
import type { AiSdkTool } from "./specification.ts";

const IMAGE_TYPES: ImagePart["mediaType"][] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** What an AI SDK tool cannot say of itself: its risk, feedback, body, effects, undo and so on. */
export type AiSdkToolOverrides = Partial<Omit<AnyToolDefinition, "execute">>;

/** AI SDK tools as Legato tools. Each is `critical` and `informative` unless its overrides say otherwise. */
export function fromAiSdkTools<ToolSet extends Record<string, AiSdkTool>>(
  toolSet: ToolSet,
  overrides: { [Name in keyof ToolSet]?: AiSdkToolOverrides } = {},
): AnyToolDefinition[] {
  if (!isObject(toolSet) || typeof toolSet.execute === "function") {
    throw new LegatoError("usage", "fromAiSdkTools takes tools by name. Pass an object such as { weather: tool(…) }.");
  }
  const stray = Object.keys(overrides).find((name) => !Object.hasOwn(toolSet, name));
  if (stray)
    throw unusable(stray, `it has overrides but is not in the set. Name one of ${listOf(Object.keys(toolSet))}`);
  return Object.entries(toolSet).map(([name, tool]) => definitionOf(name, tool, overrides[name] ?? {}));
}

function definitionOf(name: string, tool: AiSdkTool, overrides: AiSdkToolOverrides): AnyToolDefinition {
  if (typeof tool?.execute !== "function") {
    const remedy = tool?.id ? "Pass it to fromAiSdkModel in providerTools" : "Give it one, or leave it out";
    throw unusable(name, `it has no execute function. ${remedy}`);
  }
  refuseUnknownKeys(`Tool ${name}`, overrides, TOOL_FIELDS);
  const description = overrides.description ?? tool.description ?? "";
  if (typeof description !== "string") throw unusable(name, "its description is not text. Give one in its overrides");
  return {
    name,
    ...overrides,
    description,
    inputSchema: overrides.inputSchema ?? schemaOf(name, tool.inputSchema),
    ...(Boolean(tool.needsApproval) && {
      needsApproval: async (input, context) =>
        (await needsApproval(tool, input, optionsOf(context))) ||
        Boolean(await overrides.needsApproval?.(input, context)),
    }),
    execute: (input, context) => run(tool, input, context),
  };
}

/** What `jsonSchema()` and `zodSchema()` return. */
interface SdkSchema {
  jsonSchema: JsonObject;
  validate?(value: unknown): Promise<{ success: boolean; value?: unknown; error?: unknown }>;
}

function schemaOf(name: string, given: unknown): AnyToolDefinition["inputSchema"] {
  if (given === undefined) return { type: "object", properties: {} };
  if ("~standard" in Object(given)) return given as StandardSchemaV1;
  const schema: SdkSchema | undefined = typeof given === "function" ? given() : given;
  const described = schema?.jsonSchema;
  if (!isObject(described)) throw unusable(name, "its inputSchema is not a schema. Use zod, or jsonSchema()");
  if (typeof described.then === "function") {
    throw unusable(name, "its JSON Schema is a promise. Await it, and give it as inputSchema in its overrides");
  }
  // The SDK's schemas are in draft 7, where a tuple is written differently.
  if (!schema?.validate) return { $schema: "http://json-schema.org/draft-07/schema#", ...described };
  const validate = async (value: unknown) => {
    const result = await schema.validate?.(value);
    return result?.success ? { value: result.value } : { issues: issuesOf(result?.error) };
  };
  return { "~standard": { version: 1, vendor: "ai-sdk", validate, jsonSchema: { input: () => described } } };
}

function issuesOf(error: unknown): unknown[] {
  const { issues, cause } = objectOf(error);
  return [issues, cause].find(Array.isArray) ?? [{ message: messageOf(error) }];
}

function optionsOf({ call, signal, context }: ToolContext) {
  return { toolCallId: call, messages: [], abortSignal: signal, context, experimental_context: context };
}

export async function needsApproval(tool: AiSdkTool, input: unknown, options: object): Promise<boolean> {
  const { needsApproval: given } = tool;
  return Boolean(typeof given === "function" ? await given.call(tool, input, options) : given);
}

/** What `execute` gives. If it streams, each value replaces the one before, and the last is the result. */
export async function lastOutput(returned: unknown, { signal, progress }: ToolContext): Promise<unknown> {
  let output = await returned;
  if (!(Symbol.asyncIterator in Object(output))) return output;
  const values = output as AsyncIterable<unknown>;
  output = undefined;
  for await (output of values) {
    signal.throwIfAborted();
    progress(oneLine(asText(output), 200));
  }
  return output;
}

async function run(tool: AiSdkTool, input: never, context: ToolContext) {
  const output = await lastOutput(tool.execute?.(input, optionsOf(context) as never), context);
  if (!tool.toModelOutput) return { output };
  return resultOf(objectOf(await tool.toModelOutput({ toolCallId: context.call, input, output } as never)));
}

function resultOf({ type, value, reason }: JsonObject): ToolResult {
  if (type !== "content") {
    if (type === "text" || type === "json") return { output: value };
    throw new Error(asText(value ?? reason ?? type));
  }
  const items = objectsOf(value);
  const images = items.flatMap((item) => imageOf(item) ?? []);
  // Of anything that cannot be shown, the model learns at least what it was.
  const texts = items
    .filter((item) => !imageOf(item))
    .map(({ type, text, mediaType, url }) => (type === "text" ? stringOf(text) : asText({ type, mediaType, url })));
  return { output: texts.join("\n"), ...(images.length > 0 && { images }) };
}

function imageOf(item: JsonObject): Omit<ImagePart, "type"> | undefined {
  const mediaType = IMAGE_TYPES.find((known) => known === item.mediaType);
  const given: unknown = typeof item.data === "string" ? item.data : objectOf(item.data).data;
  const data = given instanceof Uint8Array ? Buffer.from(given).toString("base64") : stringOf(given);
  return mediaType && data ? { mediaType, data } : undefined;
}

function unusable(name: string, problem: string): LegatoError {
  return new LegatoError("usage", `Tool ${name}: ${problem}.`);
}
