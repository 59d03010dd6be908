import { type Json, type JsonObject, parseObject } from "../../core/json.ts";
import type { ModelEvent, StopReason } from "../../core/model.ts";
import { numberOf } from "../fields.ts";
import type { Emit } from "../format.ts";
import { knownFinish, stopEvent } from "../stop-reasons.ts";
import { Calls } from "./calls.ts";
import { TEXT_METADATA } from "./prompt.ts";
import type { ByProvider, FinishPart, StreamPart, ToolCallPart, ToolResultPart } from "./specification.ts";

const STOP_REASONS: Readonly<Record<string, StopReason>> = {
  stop: "end",
  "tool-calls": "end",
  length: "length",
  "content-filter": "refusal",
};

/** Turns one response's stream parts into events. It ends by emitting `stop`, or throws what went wrong. */
export class PartDecoder {
  private readonly calls: Calls;
  /** Of the text and reasoning blocks that are open. */
  private readonly metadata = new Map<string, ByProvider>();
  /** The calls that the provider runs by itself, until their results come. */
  private readonly awaited = new Map<string, ToolCallPart>();
  /** The SDK also ends a block when the connection drops, so an end counts only once something follows it. */
  private doubtful: ModelEvent[] = [];

  constructor(private readonly emit: Emit) {
    this.calls = new Calls(emit);
  }

  read(part: StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "reasoning-start":
        this.note(part);
        return;
      case "text-delta":
      case "reasoning-delta":
        this.note(part);
        if (part.delta) this.say({ type: part.type === "text-delta" ? "text" : "reasoning", text: part.delta });
        return;
      case "text-end": {
        const metadata = this.close(part);
        if (metadata) this.doubtful.push({ type: "opaque", data: { type: TEXT_METADATA, metadata } });
        return;
      }
      case "reasoning-end": {
        const data = this.close(part);
        if (data) this.say({ type: "reasoning.end", data });
        else this.doubtful.push({ type: "reasoning.end" });
        return;
      }
      case "tool-input-start":
        this.say();
        if (!part.providerExecuted) this.calls.start(part.id, part.toolName);
        return;
      case "tool-input-delta":
        this.calls.append(part.id, part.delta);
        return;
      case "tool-call":
        this.readCall(part);
        return;
      case "tool-result":
        if (!part.preliminary) this.readResult(part);
        return;
      case "custom":
        // This one is a notice, and no part of the message.
        if (part.kind === "anthropic.message_start") return;
        this.say({ type: "opaque", data: [sentBack({ type: "custom", kind: part.kind }, part)] });
        return;
      case "finish":
        this.finish(part);
        return;
      case "error":
        throw part.error;
    }
  }

  /** No more will come. */
  end(ending: "clean" | "cut"): void {
    this.calls.end(ending);
    for (const { toolName, input } of this.awaited.values()) {
      this.emit({ type: "provider.call", tool: toolName, input: inputOf(input) });
    }
    this.awaited.clear();
  }

  private say(...events: ModelEvent[]): void {
    for (const event of [...this.doubtful, ...events]) this.calls.pass(event);
    this.doubtful = [];
  }

  private note({ type, id, providerMetadata = {} }: { type: string; id: string; providerMetadata?: ByProvider }) {
    const key = `${type.split("-")[0]} ${id}`;
    const merged = this.metadata.get(key) ?? {};
    // Citations need not go back, and a mark between the passages that they cover would break an inline call in two.
    for (const [provider, { citations: _, ...fields }] of Object.entries(providerMetadata)) {
      if (Object.keys(fields).length > 0) merged[provider] = { ...merged[provider], ...fields };
    }
    this.metadata.set(key, merged);
    return key;
  }

  private close(part: { type: string; id: string; providerMetadata?: ByProvider }): JsonObject | undefined {
    const key = this.note(part);
    const metadata = this.metadata.get(key);
    this.metadata.delete(key);
    return plain(metadata);
  }

  private readCall(part: ToolCallPart): void {
    if (part.providerExecuted) {
      this.calls.disown(part.toolCallId);
      this.awaited.set(part.toolCallId, part);
      return;
    }
    if (!this.calls.awaits(part.toolCallId)) this.say();
    this.calls.confirm(part, plain(part.providerMetadata));
  }

  private readResult(part: ToolResultPart): void {
    const { toolCallId, toolName, isError } = part;
    const call = this.awaited.get(toolCallId);
    this.awaited.delete(toolCallId);
    const [input, value] = [call ? inputOf(call.input) : null, JSON.parse(JSON.stringify(part.result ?? null))];
    this.say({ type: "provider.call", tool: toolName, input, output: value });
    if (!call) return;
    // One part for both, since providers refuse either alone and a cut could fall between two.
    const output = { type: isError ? "error-json" : "json", value };
    const data = [
      sentBack({ type: "tool-call", toolCallId, toolName, input, providerExecuted: true }, call),
      sentBack({ type: "tool-result", toolCallId, toolName, output }, part),
    ];
    this.say({ type: "opaque", data });
  }

  private finish({ finishReason: { unified, raw }, usage }: FinishPart): void {
    const counts = Object.entries({
      inputTokens: usage?.inputTokens?.total,
      cachedTokens: usage?.inputTokens?.cacheRead,
      cacheWriteTokens: usage?.inputTokens?.cacheWrite || undefined,
      outputTokens: usage?.outputTokens?.total,
    }).filter(([, count]) => numberOf(count) !== undefined);
    if (counts.length > 0) this.emit({ type: "usage", usage: Object.fromEntries(counts) });

    // With no word of the provider's own, `other` is what the SDK says of a stream that merely stopped.
    const brokeOff = unified === "error" || unified === "interrupted" || !(raw || STOP_REASONS[unified]);
    if (brokeOff) throw new Error(raw ? `it ended with ${raw}` : "");
    // The SDK's provider knows its vendor's normal ends best, but has no word for a pause or a new kind of failure.
    const own = knownFinish(raw ?? "");
    const reason = own && own !== "end" ? own : (STOP_REASONS[unified] ?? own ?? "failed");
    if (reason === "end") this.say();
    this.end(reason === "end" ? "clean" : "cut");
    this.emit(stopEvent(reason, raw ?? unified));
  }
}

const inputOf = (text: string): Json => parseObject(text) ?? text;

/** As the journal will give it back: without undefined fields. Nothing if it is empty. */
function plain(metadata: ByProvider | undefined): JsonObject | undefined {
  return metadata && Object.keys(metadata).length > 0 ? parseObject(JSON.stringify(metadata)) : undefined;
}

function sentBack(content: JsonObject, { providerMetadata }: { providerMetadata?: ByProvider }): JsonObject {
  const providerOptions = plain(providerMetadata);
  return providerOptions ? { ...content, providerOptions } : content;
}
