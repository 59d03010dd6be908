import type { JsonObject } from "../../core/json.ts";
import { numberOf, objectOf, objectsOf, stringOf } from "../fields.ts";
import { type Decoder, type Emit, parseEvent, StreamFault } from "../format.ts";
import { ProviderCalls } from "../provider-calls.ts";
import { finishOf, stopEvent } from "../stop-reasons.ts";
import { addPartialArgument } from "./partial-arguments.ts";

export class GeminiDecoder implements Decoder {
  continuation?: JsonObject;
  private readonly providerCalls: ProviderCalls;
  /** A call whose arguments are still coming. */
  private call: { args: JsonObject; data: JsonObject } | undefined;
  private reasoning: JsonObject | undefined;
  /** Held until the text is over, since an event in the middle would split a tag in two. */
  private textSignature = "";
  private grounding: JsonObject = {};
  private sawSearch = false;
  private finish: { raw: string; detail: string; blocked?: true } | undefined;
  private token: string | undefined;
  /** What the requests before a continuation used. Each is billed by itself. */
  private earlier = { inputTokens: 0, cachedTokens: 0, outputTokens: 0 };
  private counts: typeof this.earlier | undefined;

  constructor(private readonly emit: Emit) {
    this.providerCalls = new ProviderCalls(emit);
  }

  event(data: string): void {
    this.document(parseEvent(data));
  }

  document(chunk: JsonObject): void {
    if (chunk.error) {
      this.reportUnreported();
      throw new StreamFault("it reported an error", chunk);
    }
    const [candidate = {}] = objectsOf(chunk.candidates);
    this.readUsage(objectOf(chunk.usageMetadata));
    for (const part of objectsOf(objectOf(candidate.content).parts)) this.readPart(part);
    if (objectOf(candidate.groundingMetadata).webSearchQueries) this.grounding = objectOf(candidate.groundingMetadata);
    this.token = stringOf(candidate.continuationToken) || this.token;
    if (candidate.finishReason) {
      this.finish = { raw: stringOf(candidate.finishReason), detail: stringOf(candidate.finishMessage) };
    }
    const { blockReason, blockReasonMessage } = objectOf(chunk.promptFeedback);
    if (blockReason) this.finish = { raw: stringOf(blockReason), detail: stringOf(blockReasonMessage), blocked: true };
  }

  /** A finish reason can come before the last chunk, so only the body's proper end stops the response. */
  end(complete: boolean): void {
    this.reportUnreported();
    if (!this.finish || !complete) return;
    const { raw, detail, blocked } = this.finish;
    const reason = blocked ? "refusal" : finishOf(raw);
    if (reason === "paused" && this.token) {
      // What is open stays open, since the next body may begin in the middle of a tag or a thought.
      this.continuation = { continuationToken: this.token };
      this.earlier = this.counts ?? this.earlier;
      this.finish = this.token = undefined;
      return;
    }
    if (reason === "end") this.endReasoning();
    this.endText();
    if (this.counts) this.emit({ type: "usage", usage: { outputTokens: this.counts.outputTokens } });
    this.emit(stopEvent(reason, raw, reason === "refusal" ? detail : undefined));
  }

  private readPart(part: JsonObject): void {
    const { text, thought, thoughtSignature, ...rest } = part;
    const signature = stringOf(thoughtSignature);
    const isText = text !== undefined || Object.keys(rest).length === 0;
    if (isText && !text) {
      if (signature && this.reasoning) this.reasoning.thoughtSignature = signature;
      else this.textSignature = signature || this.textSignature;
      return;
    }
    // More output shows that the finish reason before it was not the last.
    if (this.finish?.raw === "STOP") this.finish = undefined;
    if (!part.functionCall) this.call = undefined;
    if (isText && thought) {
      this.endText();
      this.reasoning = { ...this.reasoning, ...(signature && { thoughtSignature: signature }) };
      this.emit({ type: "reasoning", text: stringOf(text) });
      return;
    }
    this.endReasoning();
    if (isText) {
      this.textSignature = signature || this.textSignature;
      this.emit({ type: "text", text: stringOf(text) });
      return;
    }
    if (!this.call) this.endText();
    if (part.functionCall) this.readCall(objectOf(part.functionCall), signature);
    else this.readProviderPart(part);
  }

  private readCall({ id, name, args, partialArgs, willContinue }: JsonObject, signature: string): void {
    if (name) {
      this.providerCalls.flush();
      this.call = { args: {}, data: id ? { id } : {} };
      this.emit({ type: "call.start", id: stringOf(id), name: stringOf(name) });
    }
    const { call } = this;
    if (!call) throw new StreamFault("it sent arguments for a call that is not open");
    if (signature) call.data.thoughtSignature = signature;
    if (args) call.args = { ...call.args, ...objectOf(args) };
    for (const piece of objectsOf(partialArgs)) addPartialArgument(call.args, piece);
    if (willContinue) return;
    this.call = undefined;
    this.emit({ type: "call.delta", text: JSON.stringify(call.args) });
    this.emit({ type: "call.end", ...(Object.keys(call.data).length > 0 && { data: call.data }) });
  }

  private readProviderPart(part: JsonObject): void {
    const { providerCalls } = this;
    this.emit({ type: "opaque", data: part });
    if (part.executableCode) providerCalls.begin("code", "code_execution", part.executableCode);
    if (part.codeExecutionResult) providerCalls.finish("code", "code_execution", part.codeExecutionResult);
    if (!part.toolCall && !part.toolResponse) return;
    const { id, toolType, args = null, response = null } = objectOf(part.toolCall ?? part.toolResponse);
    const tool = stringOf(toolType).startsWith("GOOGLE_SEARCH") ? "web_search" : stringOf(toolType).toLowerCase();
    this.sawSearch ||= tool === "web_search";
    if (part.toolCall) providerCalls.begin(stringOf(id), tool, args);
    else providerCalls.finish(stringOf(id), tool, response);
  }

  /** Older models tell of a search only in the notes on their answer. */
  private reportUnreported(): void {
    this.providerCalls.flush();
    const { webSearchQueries: queries, groundingChunks: output = [] } = this.grounding;
    if (this.sawSearch || !Array.isArray(queries) || queries.length === 0) return;
    this.emit({ type: "provider.call", tool: "web_search", input: { queries }, output });
    this.grounding = {};
  }

  private endReasoning(): void {
    if (this.reasoning) this.emit({ type: "reasoning.end", data: this.reasoning });
    this.reasoning = undefined;
  }

  private endText(): void {
    if (this.textSignature) this.emit({ type: "opaque", data: { text: "", thoughtSignature: this.textSignature } });
    this.textSignature = "";
  }

  private readUsage(usage: JsonObject): void {
    const count = (field: string) => numberOf(usage[field]) ?? 0;
    if (count("promptTokenCount") === 0) return;
    // Thoughts are billed as output, and what Google's own tools return as input. Each is counted apart.
    const { earlier } = this;
    const outputTokens = earlier.outputTokens + count("candidatesTokenCount") + count("thoughtsTokenCount");
    const inputTokens = earlier.inputTokens + count("promptTokenCount") + count("toolUsePromptTokenCount");
    const cachedTokens = earlier.cachedTokens + count("cachedContentTokenCount");
    this.counts = { inputTokens, cachedTokens, outputTokens };
    this.emit({ type: "usage", usage: { inputTokens, cachedTokens } });
  }
}
