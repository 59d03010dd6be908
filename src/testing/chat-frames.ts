import { isObject, type JsonObject } from "../core/json.ts";
import type { StreamedReply } from "./script.ts";
import { type BlockStart, type Frames, type InputUsage, openAiErrorBody } from "./vendor.ts";

export class ChatFrames implements Frames {
  private readonly envelope: string;
  private kind: BlockStart["kind"] = "text";
  private calls = 0;

  constructor(
    body: JsonObject,
    private readonly serial: number,
    private readonly usage: InputUsage | undefined,
  ) {
    const model = JSON.stringify(body.model);
    this.envelope = `data: {"id":"chatcmpl-${serial}","object":"chat.completion.chunk","created":0,"model":${model}`;
    // Like OpenAI, it reports usage only when asked to.
    if (!isObject(body.stream_options) || !body.stream_options.include_usage) this.usage = undefined;
  }

  begin(): string {
    return this.chunk('{"role":"assistant","content":""}');
  }

  open(block: BlockStart): string {
    this.kind = block.kind;
    if (block.kind !== "call") return "";
    if (block.fromCode) throw new Error("fromCode needs the Messages format");
    const index = this.calls++;
    const id = block.id ?? `call_${this.serial}_${index}`;
    return this.chunk(
      JSON.stringify({ tool_calls: [{ index, id, type: "function", function: { name: block.name, arguments: "" } }] }),
    );
  }

  delta(text: string): string {
    const json = JSON.stringify(text);
    if (this.kind === "call")
      return this.chunk(`{"tool_calls":[{"index":${this.calls - 1},"function":{"arguments":${json}}}]}`);
    return this.chunk(this.kind === "text" ? `{"content":${json}}` : `{"reasoning_content":${json}}`);
  }

  close(): string {
    return "";
  }

  providerCall(): string {
    throw new Error("Chat Completions has no provider-side tools");
  }

  finish(stop: "end" | "length" | "refusal", outputTokens: number, { rawStop }: StreamedReply): string {
    const reason =
      rawStop ?? { end: this.calls > 0 ? "tool_calls" : "stop", length: "length", refusal: "content_filter" }[stop];
    const usage = this.usage && {
      prompt_tokens: this.usage.total,
      completion_tokens: outputTokens,
      total_tokens: this.usage.total + outputTokens,
      prompt_tokens_details: { cached_tokens: this.usage.cacheRead },
    };
    const usageChunk = usage ? `${this.envelope},"choices":[],"usage":${JSON.stringify(usage)}}\n\n` : "";
    return `${this.chunk("{}", `"${reason}"`)}${usageChunk}data: [DONE]\n\n`;
  }

  error(message: string): string {
    return `data: ${JSON.stringify(openAiErrorBody(500, message))}\n\n`;
  }

  private chunk(delta: string, finishReason = "null"): string {
    return `${this.envelope},"choices":[{"index":0,"delta":${delta},"finish_reason":${finishReason}}]}\n\n`;
  }
}
