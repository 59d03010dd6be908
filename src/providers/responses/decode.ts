import { type Json, type JsonObject, parseObject } from "../../core/json.ts";
import type { ModelEvent } from "../../core/model.ts";
import { CallQueue, IncomingCall, type Verdict } from "../call-queue.ts";
import { numberOf, objectOf, objectsOf, stringOf } from "../fields.ts";
import { type Decoder, type Emit, parseEvent, StreamFault } from "../format.ts";
import { type Finish, finishOf, stopEvent } from "../stop-reasons.ts";

class FunctionCall extends IncomingCall {
  status: "open" | "completed" | "incomplete" = "open";
}

/** An output item between its `added` and its `done`. */
interface Item {
  /** What its deltas have brought. */
  text: string;
  add(text: string): void;
  done(item: JsonObject): void;
}

export class ResponsesDecoder implements Decoder {
  private readonly queue: CallQueue<FunctionCall>;
  /** By `output_index`, since some gateways give an item a new id in every event. */
  private readonly open = new Map<Json | undefined, Item>();
  private readonly closed = new Set<Json | undefined>();
  private afterReasoning = false;
  private refusal = "";
  private finish: Finish | undefined;

  constructor(private readonly emit: Emit) {
    this.queue = new CallQueue(emit, (call, followed) => this.judge(call, followed));
  }

  event(data: string, name: string | undefined): void {
    if (data.startsWith("[DONE]")) throw new StreamFault("it closed the stream without finishing the response");
    const event = parseEvent(data);
    switch (event.type ?? name) {
      case "response.output_text.delta":
      case "response.function_call_arguments.delta":
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        extend(this.itemOf(event), stringOf(event.delta));
        break;
      case "response.reasoning_summary_part.added":
        if (event.summary_index) extend(this.itemOf(event), "\n\n");
        break;
      case "response.output_item.added":
        this.open.set(event.output_index, this.startItem(objectOf(event.item)));
        break;
      case "response.output_item.done":
        this.closeItem(event.output_index, objectOf(event.item));
        break;
      case "response.completed":
        this.readEnd({ status: "completed", ...objectOf(event.response) });
        break;
      case "response.incomplete":
        this.readEnd({ ...objectOf(event.response), status: "incomplete" });
        break;
      case "response.failed":
        throw new StreamFault("it reported an error", { error: objectOf(event.response).error ?? null });
      default:
        if (event.error || (event.type ?? name) === "error") throw new StreamFault("it reported an error", event);
        this.emit({ type: "alive" });
    }
  }

  document(value: JsonObject): void {
    if (value.error) throw new StreamFault("it reported an error", { error: value.error });
    if (value.status === "completed" || value.status === "incomplete") this.readEnd(value);
  }

  /** The closing event has stopped the response already, if there was one. */
  end(): void {}

  /** A call that the limit cut is reported done like any other. Only its status tells. */
  private judge(call: FunctionCall, followed: boolean): Verdict {
    const proven = call.arguments === "closed" || followed || this.finish === "end";
    if (call.status === "completed" && proven) return "whole";
    return this.finish || call.status === "incomplete" ? "unfinished" : "streaming";
  }

  private itemOf(event: JsonObject): Item {
    const item = this.open.get(event.output_index);
    if (!item) throw new StreamFault("it sent content for an item that is not open");
    return item;
  }

  private closeItem(index: Json | undefined, item: JsonObject): void {
    if (index !== undefined && this.closed.has(index)) return;
    (this.open.get(index) ?? this.startItem(item)).done(item);
    this.open.delete(index);
    this.closed.add(index);
  }

  private startItem(start: JsonObject): Item {
    // An id matters only where it ties an item to the reasoning before it.
    const tied = this.afterReasoning;
    this.afterReasoning = start.type === "reasoning";
    if (start.type === "message") return this.startMessage(start, tied);
    if (start.type === "function_call") return this.startCall(start, tied);
    if (start.type === "reasoning") return this.startReasoning();
    return { text: "", add: () => {}, done: (item) => this.readProviderItem(item) };
  }

  private startMessage({ id, phase }: JsonObject, tied: boolean): Item {
    const heading: JsonObject = { ...(tied && id && { id }), ...(phase && { phase }) } as JsonObject;
    const item: Item = {
      text: "",
      add: (text) => {
        // It goes ahead of the text, so that a message that is cut short still has it.
        if (!item.text && Object.keys(heading).length > 0) {
          this.queue.pass({ type: "opaque", data: { type: "message", ...heading } });
        }
        this.queue.pass({ type: "text", text });
      },
      done: ({ content }) => {
        if (!item.text) extend(item, joined(content, "text"));
        this.refusal += joined(content, "refusal");
      },
    };
    return item;
  }

  private startReasoning(): Item {
    const item: Item = {
      text: "",
      add: (text) => this.queue.pass({ type: "reasoning", text }),
      // Only here is the encrypted content final.
      done: ({ id = null, status, summary, content, encrypted_content }) => {
        if (!item.text) extend(item, joined(content, "text") || joined(summary, "text", "\n\n"));
        if (status === "incomplete") return;
        const data = {
          type: "reasoning",
          id,
          summary: objectsOf(summary),
          ...(objectsOf(content).length > 0 && { content: objectsOf(content) }),
          ...(stringOf(encrypted_content) && { encrypted_content: stringOf(encrypted_content) }),
        };
        this.queue.pass({ type: "reasoning.end", data });
      },
    };
    return item;
  }

  private startCall(start: JsonObject, tied: boolean): Item {
    const call = new FunctionCall();
    call.id = stringOf(start.call_id);
    call.name = stringOf(start.name);
    this.queue.add(call);
    this.queue.advance();
    const item: Item = {
      text: "",
      add: (text) => {
        call.append(text);
        this.queue.advance();
      },
      done: (final) => {
        const text = stringOf(final.arguments) || item.text;
        if (!text.startsWith(item.text)) throw new StreamFault(`it changed the arguments of a ${call.name} call`);
        // Some servers send no deltas.
        call.append(text.slice(item.text.length));
        if (tied && final.id) call.data = { id: final.id };
        call.status = (final.status ?? "completed") === "completed" ? "completed" : "incomplete";
        this.queue.advance();
      },
    };
    return item;
  }

  private readProviderItem(item: JsonObject): void {
    // A call_id asks the client for an output, and no tool of that kind was declared.
    if (item.call_id) return;
    if (item.status !== "incomplete") this.queue.pass({ type: "opaque", data: item });
    if (stringOf(item.type).endsWith("_call")) this.queue.pass(providerCall(item));
  }

  private readEnd(response: JsonObject): void {
    const cut = response.status === "incomplete";
    const output = objectsOf(response.output);
    // A server that does not stream gives its items only here.
    if (this.open.size + this.closed.size === 0)
      for (const [index, item] of output.entries()) this.closeItem(index, item);
    const raw = cut ? stringOf(objectOf(response.incomplete_details).reason) : stringOf(response.status);
    // An incomplete response that gives no reason was cut short, and no reason can make one a success.
    const given = finishOf(raw || (cut ? "length" : "completed"));
    this.finish = this.refusal ? "refusal" : cut && given === "end" ? "failed" : given;
    this.queue.advance();
    this.readUsage(objectOf(response.usage));
    this.emit(stopEvent(this.finish, raw || (cut ? "incomplete" : "completed"), this.refusal));
  }

  private readUsage(usage: JsonObject): void {
    const inputTokens = numberOf(usage.input_tokens);
    // No request is empty: zeros are a placeholder from a server that does not count.
    if (!inputTokens) return;
    const details = objectOf(usage.input_tokens_details);
    const cacheWriteTokens = numberOf(details.cache_write_tokens);
    const outputTokens = numberOf(usage.output_tokens);
    this.emit({
      type: "usage",
      usage: {
        inputTokens,
        cachedTokens: numberOf(details.cached_tokens) ?? 0,
        ...(cacheWriteTokens ? { cacheWriteTokens } : {}),
        ...(outputTokens !== undefined && { outputTokens }),
      },
    });
  }
}

function extend(item: Item, text: string): void {
  if (!text) return;
  item.add(text);
  item.text += text;
}

function joined(parts: Json | undefined, field: string, separator = ""): string {
  return objectsOf(parts)
    .map((part) => stringOf(part[field]))
    .join(separator);
}

function providerCall({ type, id: _id, status: _status, ...fields }: JsonObject): ModelEvent {
  const report = (tool: string, input: Json = null, output: Json = null): ModelEvent => ({
    type: "provider.call",
    tool,
    input,
    ...(output !== null && { output }),
  });
  switch (type) {
    case "web_search_call":
      return report("web_search", fields.action, fields.results);
    case "code_interpreter_call":
      return report("code_execution", { code: fields.code ?? null }, fields.outputs);
    case "mcp_call": {
      const input = parseObject(stringOf(fields.arguments)) ?? fields.arguments;
      return report(`mcp__${fields.server_label}__${fields.name}`, input, fields.error ?? fields.output);
    }
    default:
      return report(stringOf(type).replace(/_call$/, ""), fields);
  }
}
