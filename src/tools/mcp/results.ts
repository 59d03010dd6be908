import type { CallToolResult } from "@modelcontextprotocol/client";
import { nestsTooDeep } from "../../core/arguments.ts";
import { ToolError } from "../../core/errors.ts";
import { canonicalJson, isObject, type JsonObject, parseJson } from "../../core/json.ts";
import { mapTexts } from "../../core/redaction.ts";
import type { Secrets } from "../../core/secrets.ts";
import type { ToolResult } from "../../core/tool.ts";
import { mcpWords } from "../../core/wording/mcp.ts";
import { imageOf } from "../../workspace/images.ts";
import { MCP_LIMITS } from "./limits.ts";

const LONGEST_REPEAT_CHARS = 200;

/** Throws if the server says that the call failed. `notes` say what became of the questions that it asked. */
export function toolResultOf(given: CallToolResult, secrets: Secrets, notes: string[] = []): ToolResult {
  const result = {
    ...given,
    content: [...(given.content ?? []), ...notes.map((text) => ({ type: "text" as const, text }))],
  };
  const texts: string[] = [];
  const images: NonNullable<ToolResult["images"]> = [];
  const addBinary = (base64: string, declared = "binary data") => {
    const bytes = Buffer.from(base64, "base64");
    const image = images.length < MCP_LIMITS.imagesPerResult ? imageOf(bytes) : undefined;
    if (image) images.push(image);
    else texts.push(mcpWords.notShown(declared, bytes.length));
  };

  const blocks = result.content;
  for (const block of blocks) {
    if (block.type === "text") texts.push(block.text);
    else if (block.type === "resource_link") texts.push(mcpWords.link(block.uri, block.description ?? block.name));
    else if (block.type !== "resource") addBinary(block.data, block.mimeType);
    else {
      texts.push(mcpWords.resource(block.resource.uri));
      if ("text" in block.resource) texts.push(block.resource.text);
      else addBinary(block.resource.blob, block.resource.mimeType);
    }
  }
  const structured = result.structuredContent === undefined ? undefined : newsIn(result.structuredContent, blocks);
  if (structured) texts.push(structured);

  const output = secrets.mask(texts.join("\n"));
  if (result.isError) throw new ToolError(output || mcpWords.failedSilently);
  const { structuredContent } = result;
  const [first] = blocks;
  const isPlain = blocks.length === 1 && first?.type === "text" && Object.keys(first).length === 2;
  const mcp = isPlain && structuredContent === undefined ? undefined : maskedResult(result, secrets);
  return {
    output,
    ...(images.length > 0 && { images }),
    ...(mcp && { mcp }),
    ...(notes.length > 0 && { informative: true }),
  };
}

function maskedResult({ content = [], structuredContent }: CallToolResult, secrets: Secrets): ToolResult["mcp"] {
  const whole = { content, ...(structuredContent !== undefined && { structuredContent }) } as JsonObject;
  return nestsTooDeep(whole) ? undefined : (mapTexts(whole, (text) => secrets.mask(text)) as ToolResult["mcp"]);
}

/**
 * Structured content as text, unless the blocks already hold it. Servers repeat it as JSON, or wrap what the blocks say
 * in `{ "result": … }`, and some repeat their images in it.
 */
function newsIn(structured: unknown, blocks: CallToolResult["content"]): string | undefined {
  const inBlocks = new Set(blocks.flatMap((block) => [block, ...valuesIn(block)]).map((value) => canonicalJson(value)));
  const isInBlocks = (value: unknown) => inBlocks.has(canonicalJson(value));
  const isRepeat = (value: unknown) =>
    isInBlocks(value) || (Array.isArray(value) && value.length > 0 && value.every(isInBlocks));
  const fields = isObject(structured) ? Object.values(structured) : [];
  if (isRepeat(structured) || (fields.length === 1 && isRepeat(fields[0]))) return undefined;
  const isLongRepeat = (value: unknown) =>
    typeof value === "string" && value.length > LONGEST_REPEAT_CHARS && isInBlocks(value);
  return JSON.stringify(structured, (_key, value) => (isLongRepeat(value) ? mcpWords.repeated : value));
}

function valuesIn(block: CallToolResult["content"][number]): unknown[] {
  if (block.type === "resource_link") return [];
  if (block.type === "image" || block.type === "audio") return [block.data];
  const holder = block.type === "text" ? block : block.resource;
  if (!("text" in holder)) return [holder.blob];
  const value = parseJson(holder.text);
  return value === undefined || nestsTooDeep(value) ? [holder.text] : [holder.text, value];
}
