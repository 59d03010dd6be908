import type { Json, JsonObject } from "../core/json.ts";
import type { ProviderCallPiece, StreamedReply } from "./script.ts";
import { type BlockStart, namedEvent as event, type Frames, type InputUsage, mcpNameIn } from "./vendor.ts";

export function anthropicErrorBody(status: number, message: string): JsonObject {
  const named: Record<number, string> = {
    401: "authentication",
    403: "permission",
    404: "not_found",
    429: "rate_limit",
    529: "overloaded",
  };
  const type = `${named[status] ?? (status >= 500 ? "api" : "invalid_request")}_error`;
  return { type: "error", error: { type, message }, request_id: "req_scripted" };
}

/** What a response depends on in the request that it answers. */
export interface AnsweredRequest {
  model: Json | undefined;
  /** The id of provider-side code that is waiting for results. */
  waitingCode: string | undefined;
  /** The signature of a thinking block that follows this request. */
  sign(thinking: string): string;
}

export class AnthropicFrames implements Frames {
  private kind: BlockStart["kind"] = "text";
  private index = -1;
  private thinking = "";
  private hasCalls = false;
  private ranCode = false;
  /** The code that is waiting for our results, and whether it has made a call in this response. */
  private code: { id: string; called: boolean } | undefined;

  constructor(
    private readonly request: AnsweredRequest,
    private readonly serial: number,
    private readonly usage: InputUsage | undefined,
  ) {
    const id = request.waitingCode;
    this.code = id === undefined ? undefined : { id, called: false };
  }

  begin(): string {
    const usage = this.usage && {
      input_tokens: this.usage.total - this.usage.cacheRead - this.usage.cacheWritten,
      cache_read_input_tokens: this.usage.cacheRead,
      cache_creation_input_tokens: this.usage.cacheWritten,
      output_tokens: 1,
    };
    const message = {
      id: `msg_${this.serial}`,
      type: "message",
      role: "assistant",
      model: this.request.model,
      content: [],
      stop_reason: null,
      usage,
    };
    return event("message_start", { message }) + event("ping", {});
  }

  open(block: BlockStart): string {
    const fromCode = block.kind === "call" && block.fromCode;
    const before = fromCode ? this.runCode() : this.endCode();
    const caller = fromCode ? { type: "code_execution_20260120", tool_id: this.code?.id } : undefined;
    const index = ++this.index;
    this.kind = block.kind;
    this.thinking = "";
    this.hasCalls ||= block.kind === "call";
    const content_block =
      block.kind === "call"
        ? { type: "tool_use", id: block.id ?? `toolu_${this.serial}_${index}`, name: block.name, input: {}, caller }
        : { text: { type: "text", text: "" }, reasoning: { type: "thinking", thinking: "", signature: "" } }[
            block.kind
          ];
    return before + event("content_block_start", { index, content_block });
  }

  delta(text: string): string {
    if (this.kind === "text") return this.blockDelta("text_delta", "text", text);
    if (this.kind === "call") return this.blockDelta("input_json_delta", "partial_json", text);
    this.thinking += text;
    return this.blockDelta("thinking_delta", "thinking", text);
  }

  close(): string {
    const signature =
      this.kind === "reasoning"
        ? this.blockDelta("signature_delta", "signature", this.request.sign(this.thinking))
        : "";
    return signature + event("content_block_stop", { index: this.index });
  }

  providerCall({ providerCall: tool, input = {}, output = [] }: ProviderCallPiece): string {
    const before = this.endCode();
    const id = `srvtoolu_${this.serial}_${this.index + 1}`;
    const mcp = mcpNameIn(tool);
    const use: JsonObject = mcp
      ? { type: "mcp_tool_use", server_name: mcp.server, name: mcp.name }
      : { type: "server_tool_use", name: tool };
    const result = { type: `${mcp ? "mcp" : tool}_tool_result`, tool_use_id: id, content: output };
    this.ranCode ||= tool === "code_execution";
    return before + this.whole({ ...use, id, input: {} }, input) + this.whole(result);
  }

  finish(stop: "end" | "length" | "refusal", outputTokens: number, { rawStop }: StreamedReply): string {
    const stop_reason =
      rawStop ?? { end: this.hasCalls ? "tool_use" : "end_turn", length: "max_tokens", refusal: "refusal" }[stop];
    const usage = this.usage && { output_tokens: outputTokens };
    const before = this.endCode();
    const container = this.ranCode ? { id: "container_scripted" } : null;
    return (
      before +
      event("message_delta", { delta: { stop_reason, stop_sequence: null, container }, usage }) +
      event("message_stop", {})
    );
  }

  error(message: string): string {
    return event("error", anthropicErrorBody(529, message));
  }

  private runCode(): string {
    const running = this.code;
    const id = running?.id ?? `srvtoolu_${this.serial}_${this.index + 1}`;
    this.code = { id, called: true };
    this.ranCode = true;
    if (running) return "";
    return this.whole({ type: "server_tool_use", id, name: "code_execution", input: {} }, { code: "await main()" });
  }

  /** Code that has had its results, and makes no further call, comes to its end. */
  private endCode(): string {
    if (!this.code || this.code.called) return "";
    const content = { type: "code_execution_result", stdout: "", stderr: "", return_code: 0, content: [] };
    const result = { type: "code_execution_tool_result", tool_use_id: this.code.id, content };
    this.code = undefined;
    this.ranCode = true;
    return this.whole(result);
  }

  private whole(content_block: JsonObject, input?: JsonObject): string {
    const index = ++this.index;
    const delta = input ? this.blockDelta("input_json_delta", "partial_json", JSON.stringify(input)) : "";
    return event("content_block_start", { index, content_block }) + delta + event("content_block_stop", { index });
  }

  private blockDelta(type: string, field: string, text: string): string {
    const delta = `{"type":"${type}","${field}":${JSON.stringify(text)}}`;
    return `event: content_block_delta\ndata: {"type":"content_block_delta","index":${this.index},"delta":${delta}}\n\n`;
  }
}
