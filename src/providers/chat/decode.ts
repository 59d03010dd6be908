import type { Json, JsonObject } from "../../core/json.ts";
import { numberOf, objectOf, objectsOf, stringOf } from "../fields.ts";
import { type Decoder, type Emit, parseEvent, StreamFault } from "../format.ts";
import { type Finish, finishOf, stopEvent } from "../stop-reasons.ts";
import { ChatCalls } from "./calls.ts";
import { ReasoningReader } from "./reasoning.ts";

/** Where a gateway and the provider behind it give different reasons, the earlier of these counts. */
const WORST_FIRST: Finish[] = ["refusal", "length", "broken", "failed", "paused", "end"];

export class ChatDecoder implements Decoder {
  private readonly calls: ChatCalls;
  private readonly reasoning: ReasoningReader;
  private finish: { reason: Finish; raw: string } | undefined;
  private outputTokens: number | undefined;
  private refusal = "";
  private hasText = false;

  constructor(private readonly emit: Emit) {
    this.calls = new ChatCalls(emit);
    this.reasoning = new ReasoningReader((event) => this.calls.pass(event));
  }

  event(data: string, name: string | undefined): void {
    if (name === "ping") this.emit({ type: "alive" });
    else if (data.startsWith("[DONE]")) this.close();
    else this.readChunk(parseEvent(data), name === "error");
  }

  document(value: JsonObject): void {
    const choices = objectsOf(value.choices)
      .filter((choice) => choice.message)
      .map((choice) => {
        const message = objectOf(choice.message);
        const tool_calls = objectsOf(message.tool_calls).map((call, index) => ({ ...call, index }));
        return { ...choice, delta: { ...message, tool_calls }, finish_reason: choice.finish_reason || "stop" };
      });
    this.readChunk({ ...value, choices }, false);
  }

  /** Usage follows the finish reason, so the response stops only here. */
  end(): void {
    if (!this.finish) return;
    const reason = this.refusal ? "refusal" : this.finish.reason;
    if (reason === "end" || !this.reasoning.isStreaming) this.reasoning.endBlock();
    this.calls.end(reason === "end" ? "clean" : reason === "refusal" ? "disowned" : "cut");
    if (this.outputTokens !== undefined) this.emit({ type: "usage", usage: { outputTokens: this.outputTokens } });
    this.emit(stopEvent(reason, this.finish.raw, this.refusal));
  }

  /** Gateways send the closing marker even when their upstream has died, so alone it proves nothing. */
  private close(): void {
    if (!this.finish) throw new StreamFault("it closed the stream without a finish reason");
    this.end();
  }

  private readChunk(chunk: JsonObject, isError: boolean): void {
    const choice = objectOf(Array.isArray(chunk.choices) ? chunk.choices[0] : undefined);
    const usage = chunk.usage ?? choice.usage ?? objectOf(chunk.x_groq).usage;
    if (choice.delta) this.readDelta(objectOf(choice.delta));
    if (usage) this.readUsage(objectOf(usage));
    // OpenRouter can follow a finish at the output limit with an error that only says so again.
    if ((isError || chunk.error || choice.error) && this.finish?.reason !== "length") {
      throw new StreamFault("it reported an error", choice.error ? choice : chunk);
    }
    if (choice.finish_reason) this.readFinish(stringOf(choice.finish_reason), stringOf(choice.native_finish_reason));
  }

  private readDelta(delta: JsonObject): void {
    this.reasoning.read(delta);
    if (Array.isArray(delta.content)) for (const block of objectsOf(delta.content)) this.readBlock(block);
    else this.readText(stringOf(delta.content));
    this.refusal += stringOf(delta.refusal);
    if (!delta.tool_calls) return;
    for (const fragment of objectsOf(delta.tool_calls)) {
      this.reasoning.endBlock();
      this.calls.read(fragment);
    }
  }

  /** Mistral's reasoning models send content as typed blocks. */
  private readBlock(block: JsonObject): void {
    if (block.type === "thinking") this.reasoning.read({ reasoning_content: textOf(block.thinking) });
    else this.readText(stringOf(block.text));
  }

  private readText(text: string): void {
    if (!text) return;
    // Details that trail in during the answer wait for its end, rather than split it in two.
    if (this.reasoning.isStreaming || !this.hasText) this.reasoning.endBlock();
    this.hasText = true;
    this.calls.pass({ type: "text", text });
  }

  private readFinish(given: string, native: string): void {
    if (finishOf(given) === "broken") throw new StreamFault(`it stopped with the reason "${given}"`);
    // A gateway may say "tool_calls" of a call that the limit cut, and tell the truth only in the native reason.
    const finishes = [this.finish?.raw, given, native].flatMap((raw) => (raw ? { reason: finishOf(raw), raw } : []));
    [this.finish] = finishes.sort((a, b) => WORST_FIRST.indexOf(a.reason) - WORST_FIRST.indexOf(b.reason));
    if (this.finish?.reason !== "refusal" && !this.refusal) this.calls.noteFinish();
  }

  private readUsage(usage: JsonObject): void {
    // Some servers send running totals with every chunk.
    this.outputTokens = numberOf(usage.completion_tokens) ?? this.outputTokens;
    const inputTokens = numberOf(usage.prompt_tokens);
    // No request is empty: zeros are a placeholder from a server that does not count.
    if (inputTokens === 0) this.outputTokens ||= undefined;
    if (!inputTokens) return;
    const details = objectOf(usage.prompt_tokens_details);
    const cachedTokens = numberOf(details.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens) ?? 0;
    const cacheWriteTokens = numberOf(details.cache_write_tokens);
    this.emit({
      type: "usage",
      usage: { inputTokens, cachedTokens, ...(cacheWriteTokens ? { cacheWriteTokens } : {}) },
    });
  }
}

function textOf(blocks: Json | undefined): string {
  return (
    stringOf(blocks) ||
    objectsOf(blocks)
      .map((block) => stringOf(block.text))
      .join("")
  );
}
