import type { CallToolResult } from "@modelcontextprotocol/client";
import { ToolError } from "../../core/errors.ts";
import type { Secrets } from "../../core/secrets.ts";
import type { ToolResult } from "../../core/tool.ts";
import { mcpWords } from "../../core/wording/mcp.ts";
import { imageOf } from "../../workspace/images.ts";
import { MCP_LIMITS } from "./limits.ts";

/** Throws if the server says that the call failed. */
export function toolResultOf(result: CallToolResult, secrets: Secrets): ToolResult {
  const texts: string[] = [];
  const images: NonNullable<ToolResult["images"]> = [];
  const addBinary = (base64: string, declared = "binary data") => {
    const bytes = Buffer.from(base64, "base64");
    const image = images.length < MCP_LIMITS.imagesPerResult ? imageOf(bytes) : undefined;
    if (image) images.push(image);
    else texts.push(mcpWords.notShown(declared, bytes.length));
  };

  const blocks = result.content ?? [];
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
  // Servers repeat their structured content as text, and some repeat their images in it.
  const isRepeated = blocks.some((block) => block.type !== "resource_link" && (block.type !== "text" || block.text));
  if (result.structuredContent !== undefined && !isRepeated) texts.push(JSON.stringify(result.structuredContent));

  const output = secrets.mask(texts.join("\n"));
  if (result.isError) throw new ToolError(output || mcpWords.failedSilently);
  return images.length > 0 ? { output, images } : { output };
}
