import { type Json, type JsonObject, parseObject } from "../../core/json.ts";
import { CallQueue, IncomingCall, type Verdict } from "../call-queue.ts";
import { numberOf, objectOf, objectsOf, stringOf } from "../fields.ts";
import { type Decoder, type Emit, parseEvent, StreamFault } from "../format.ts";
import { ProviderCalls } from "../provider-calls.ts";
import { type Finish, finishOf, stopEvent } from "../stop-reasons.ts";
import { isServerUse } from "./server-blocks.ts";

class ToolUse extends IncomingCall {
  stopped = false;
}

/** A content block between its start and its stop. */
interface Block {
  add(delta: JsonObject): void;
  stop(): void;
}

export class AnthropicDecoder implements Decoder {
  private readonly queue: CallQueue<ToolUse>;
  private readonly providerCalls = new ProviderCalls((event) => this.queue.pass(event));
  private container = "";
  private readonly open = new Map<Json | undefined, Block>();
  private readonly counts = { uncached: 0, read: 0, written: 0 };
  private finish: { reason: Finish; raw: string; detail?: string } | undefined;

  constructor(private readonly emit: Emit) {
    this.queue = new CallQueue(emit, (call, followed) => this.judge(call, followed));
  }

  event(data: string, name: string | undefined): void {
    const event = parseEvent(data);
    switch (event.type ?? name) {
      case "content_block_delta":
        this.blockOf(event).add(objectOf(event.delta));
        break;
      case "content_block_start":
        this.open.set(event.index, this.startBlock(objectOf(event.content_block)));
        break;
      case "content_block_stop":
        this.open.get(event.index)?.stop();
        this.open.delete(event.index);
        break;
      case "message_start":
        this.readMessage(objectOf(event.message));
        break;
      case "message_delta":
        this.readFinish(objectOf(event.delta), objectOf(event.usage));
        break;
      case "message_stop":
        if (!this.finish) throw new StreamFault("it closed the stream without a stop reason");
        this.end();
        break;
      default:
        if (event.error || name === "error") {
          this.providerCalls.flush();
          throw new StreamFault("it reported an error", event);
        }
        // A ping, or a kind of event that is newer than this code.
        this.emit({ type: "alive" });
    }
  }

  document(value: JsonObject): void {
    if (value.error) throw new StreamFault("it reported an error", value);
    const content = objectsOf(value.content);
    // In a whole message, a call that the limit cut looks like any other.
    const cut = finishOf(stringOf(value.stop_reason)) !== "end" && content.at(-1)?.type === "tool_use";
    this.readMessage({ ...value, content: cut ? content.slice(0, -1) : content });
    if (cut) this.startBlock(objectOf(content.at(-1)));
  }

  end(): void {
    this.providerCalls.flush();
    if (!this.finish) return;
    this.queue.advance();
    if (this.container) this.emit({ type: "opaque", data: { type: "container", id: this.container } });
    this.emit(stopEvent(this.finish.reason, this.finish.raw, this.finish.detail));
  }

  /** A block can stop because the limit cut it, so arguments that did not close need more proof than that. */
  private judge(call: ToolUse, followed: boolean): Verdict {
    if (call.stopped && (call.arguments === "closed" || followed || this.finish?.reason === "end")) return "whole";
    return this.finish ? "unfinished" : "streaming";
  }

  private blockOf(event: JsonObject): Block {
    const block = this.open.get(event.index);
    if (!block) throw new StreamFault("it sent content for a block that is not open");
    return block;
  }

  private startBlock(start: JsonObject): Block {
    if (start.type === "text") return this.startText(start);
    if (start.type === "thinking") return this.startThinking(start);
    return start.type === "tool_use" ? this.startCall(start) : this.startOpaque(start);
  }

  private startText(start: JsonObject): Block {
    const add = (delta: JsonObject) => {
      const text = stringOf(delta.text);
      if (text) this.queue.pass({ type: "text", text });
    };
    add(start);
    return { add, stop: () => {} };
  }

  private startThinking(start: JsonObject): Block {
    let signature = "";
    const add = (delta: JsonObject) => {
      const text = stringOf(delta.thinking);
      if (text) this.queue.pass({ type: "reasoning", text });
      signature = stringOf(delta.signature) || signature;
    };
    add(start);
    return { add, stop: () => this.queue.pass({ type: "reasoning.end", ...(signature && { data: { signature } }) }) };
  }

  private startCall(start: JsonObject): Block {
    const call = new ToolUse();
    call.id = stringOf(start.id);
    call.name = stringOf(start.name);
    if (objectOf(start.caller).tool_id) call.data = { caller: objectOf(start.caller) };
    // This call may end the response, and the code that made it has run by then.
    this.providerCalls.flush();
    this.queue.add(call);
    this.queue.advance();
    return {
      add: (delta) => {
        call.append(stringOf(delta.partial_json));
        this.queue.advance();
      },
      stop: () => {
        // Usually a placeholder, but some calls come whole with their start.
        const input = objectOf(start.input);
        if (call.arguments === "empty" && Object.keys(input).length > 0) call.append(JSON.stringify(input));
        call.stopped = true;
        this.queue.advance();
      },
    };
  }

  /** Redacted thinking, the provider's own tools and their results, and whatever comes next. Never a call. */
  private startOpaque(start: JsonObject): Block {
    const block = { ...start };
    let input = "";
    return {
      add: ({ type: _, partial_json, ...fields }) => {
        input += stringOf(partial_json);
        for (const [key, value] of Object.entries(fields)) {
          block[key] = typeof value === "string" ? stringOf(block[key]) + value : value;
        }
      },
      stop: () => {
        const parsed = parseObject(input);
        if (parsed) block.input = parsed;
        this.queue.pass({ type: "opaque", data: block });
        if (isServerUse(block)) this.providerCalls.begin(stringOf(block.id), toolOf(block), block.input ?? null);
        else if (block.tool_use_id) {
          this.providerCalls.finish(stringOf(block.tool_use_id), toolOf(block), block.content ?? null);
        }
      },
    };
  }

  private readMessage(message: JsonObject): void {
    this.readInputCounts(objectOf(message.usage));
    for (const block of objectsOf(message.content)) this.startBlock(block).stop();
    this.readFinish(message, objectOf(message.usage));
  }

  private readFinish(delta: JsonObject, usage: JsonObject): void {
    this.container = stringOf(objectOf(delta.container).id) || this.container;
    const raw = stringOf(delta.stop_reason);
    if (!raw) return;
    const detail = stringOf(objectOf(delta.stop_details).explanation);
    this.finish = { reason: finishOf(raw), raw, ...(detail && { detail }) };
    this.readInputCounts(usage);
    const outputTokens = numberOf(usage.output_tokens);
    if (outputTokens !== undefined) this.emit({ type: "usage", usage: { outputTokens } });
  }

  private readInputCounts(usage: JsonObject): void {
    const { counts } = this;
    counts.uncached = numberOf(usage.input_tokens) || counts.uncached;
    counts.read = numberOf(usage.cache_read_input_tokens) || counts.read;
    counts.written = numberOf(usage.cache_creation_input_tokens) || counts.written;
    // Anthropic's own input count leaves out what the cache read or wrote.
    const inputTokens = counts.uncached + counts.read + counts.written;
    if (inputTokens === 0) return;
    const written = counts.written > 0 && { cacheWriteTokens: counts.written };
    this.emit({ type: "usage", usage: { inputTokens, cachedTokens: counts.read, ...written } });
  }
}

/** The name for the journal, from a provider-side call or its result. */
function toolOf({ type, name, server_name }: JsonObject): string {
  if (server_name) return `mcp__${server_name}__${name}`;
  const tool = stringOf(name) || stringOf(type).replace(/_tool_result$/, "");
  return tool.endsWith("code_execution") ? "code_execution" : tool;
}
