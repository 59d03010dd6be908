import type { JsonObject } from "../core/json.ts";
import type { ProviderCallPiece, StreamedReply } from "./script.ts";
import { type BlockStart, type Frames, type InputUsage, isObjectAsText, mcpNameIn, shortHash } from "./vendor.ts";

/** For a call of that name, or for text if the name is empty. Computed, so that another scripted provider accepts it. */
export const signatureOf = (name: string) => shortHash(`signed ${name}`);

export function geminiErrorBody(code: number, message: string): JsonObject {
  const named: Record<number, string> = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
  };
  return { error: { code, message, status: named[code] ?? (code >= 500 ? "INTERNAL" : "INVALID_ARGUMENT") } };
}

/** A call is sent only once it is whole, so an unfinished one is never seen. */
export class GeminiFrames implements Frames {
  private block: BlockStart = { kind: "text" };
  private args = "";
  private calls = 0;
  private searches = 0;
  private reasoned = false;
  private malformed = false;

  constructor(
    private readonly serial: number,
    private readonly usage: InputUsage | undefined,
  ) {}

  begin(): string {
    return this.chunk([{ text: "" }]);
  }

  open(block: BlockStart): string {
    if (block.kind === "call" && block.fromCode) throw new Error("fromCode needs the Messages format");
    this.block = block;
    this.args = "";
    this.reasoned ||= block.kind === "reasoning";
    return "";
  }

  delta(text: string): string {
    if (this.block.kind !== "call")
      return this.chunk([this.block.kind === "text" ? { text } : { text, thought: true }]);
    this.args += text;
    return "";
  }

  close(): string {
    const { block } = this;
    if (block.kind !== "call") return "";
    const args = this.args || "{}";
    this.malformed ||= !isObjectAsText(args);
    if (this.malformed) return "";
    const functionCall = { id: block.id, name: block.name, args: JSON.parse(args) };
    return this.chunk([{ functionCall, thoughtSignature: this.calls++ === 0 ? signatureOf(block.name) : undefined }]);
  }

  providerCall({ providerCall: tool, input = {}, output = {} }: ProviderCallPiece): string {
    if (mcpNameIn(tool)) throw new Error("Gemini runs no remote MCP tools");
    if (tool === "code_execution")
      return this.chunk([{ executableCode: input }]) + this.chunk([{ codeExecutionResult: output }]);
    const toolType = tool === "web_search" ? "GOOGLE_SEARCH_WEB" : tool.toUpperCase();
    const id = `tool_${this.serial}_${this.searches++}`;
    return (
      this.chunk([{ toolCall: { id, toolType, args: input } }]) +
      this.chunk([{ toolResponse: { id, toolType, response: output } }])
    );
  }

  finish(
    stop: "end" | "length" | "refusal",
    outputTokens: number,
    { rawStop, continuationToken }: StreamedReply,
  ): string {
    if (continuationToken) return this.chunk([], "CONTINUATION", outputTokens, continuationToken);
    const reason = {
      end: this.malformed ? "MALFORMED_FUNCTION_CALL" : "STOP",
      length: "MAX_TOKENS",
      refusal: "SAFETY",
    };
    // With no call to carry it, the signature comes last, on empty text.
    const signs = stop === "end" && this.reasoned && this.calls === 0;
    return this.chunk(
      [{ text: "", thoughtSignature: signs ? signatureOf("") : undefined }],
      rawStop ?? reason[stop],
      outputTokens,
    );
  }

  error(message: string): string {
    return `data: ${JSON.stringify(geminiErrorBody(503, message))}\r\n\r\n`;
  }

  private chunk(
    parts: object[],
    finishReason?: string,
    candidatesTokenCount?: number,
    continuationToken?: string,
  ): string {
    const usageMetadata = this.usage && {
      promptTokenCount: this.usage.total,
      cachedContentTokenCount: this.usage.cacheRead || undefined,
      candidatesTokenCount,
    };
    const candidates = [{ content: { role: "model", parts }, finishReason, continuationToken, index: 0 }];
    return `data: ${JSON.stringify({ candidates, usageMetadata })}\r\n\r\n`;
  }
}
