import { type ServerResponse, STATUS_CODES } from "node:http";
import { messageOf } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { estimateTokens } from "../core/tokens.ts";
import { anthropicVendor } from "./anthropic-vendor.ts";
import { chatVendor } from "./chat-vendor.ts";
import { geminiVendor } from "./gemini-vendor.ts";
import { Playback } from "./playback.ts";
import { PromptCache } from "./prompt-cache.ts";
import { ResponseWriter } from "./response-writer.ts";
import { responsesVendor } from "./responses-vendor.ts";
import type { HttpReply, RecordedRequest, Reply, ScriptedFormat, ScriptedProviderOptions } from "./script.ts";
import { demand, type Envelope, type Prompt, Refusal, type Vendor } from "./vendor.ts";

const DEFAULT_HOLD_LIMIT_MS = 20_000;
const VENDORS: Readonly<Record<ScriptedFormat, Vendor>> = {
  chat: chatVendor,
  anthropic: anthropicVendor,
  responses: responsesVendor,
  gemini: geminiVendor,
};

interface Exchange {
  record: RecordedRequest;
  envelope: Envelope;
  vendor: Vendor;
  response: ServerResponse;
  writer: ResponseWriter;
}

/** Checks each request, records it, and answers it from the script. */
export class Responder {
  readonly requests: RecordedRequest[] = [];
  private repliesUsed = 0;
  private readonly countTokens: (text: string) => number;
  private readonly cache: PromptCache;

  constructor(private readonly options: ScriptedProviderOptions) {
    this.countTokens = options.countTokens ?? estimateTokens;
    this.cache = new PromptCache(this.countTokens);
  }

  respond(format: ScriptedFormat, envelope: Envelope, raw: string, response: ServerResponse): void {
    const record: RecordedRequest = {
      format,
      model: "",
      headers: envelope.headers,
      raw,
      body: {},
      text: "",
      images: [],
      tools: [],
      inputTokens: 0,
      cachedTokens: 0,
      outputTokens: 0,
      sentText: "",
      bytesSent: 0,
      hungUp: false,
      done: Promise.resolve(),
    };
    this.requests.push(record);
    const vendor = VENDORS[format];
    const exchange = { record, envelope, vendor, response, writer: new ResponseWriter(response, record) };
    // Set before the script runs, since the script may look at it.
    record.done = Promise.resolve()
      .then(() => this.answer(exchange))
      .catch((error: unknown) => this.refuse(exchange, error));
  }

  private async answer(exchange: Exchange): Promise<void> {
    const { record, vendor, response, writer } = exchange;
    const { options, countTokens } = this;
    const prompt = this.check(exchange);
    const { usage, commit } = this.cache.price(prompt);
    Object.assign(record, {
      model: prompt.model,
      text: prompt.unanswered.flatMap(({ text, images }) => (text || images.length === 0 ? text : [])).join("\n\n"),
      images: prompt.blocks.flatMap((block) => block.images),
      tools: prompt.tools,
      inputTokens: usage.total,
      cachedTokens: usage.cacheRead,
    });
    const { contextWindow = Number.POSITIVE_INFINITY, ollamaWindow = Number.POSITIVE_INFINITY } = options;
    vendor.checkImages?.(record.images);
    demand(!options.textOnly || record.images.length === 0, "unknown variant `image_url`, expected `text`");
    const output = prompt.maxTokens ?? 0;
    demand(usage.total + output <= contextWindow, vendor.overflow(usage.total, output, contextWindow));
    const index = this.repliesUsed++;
    const reply = await writer.unlessHungUp(this.replyTo(record, index));
    if (reply === undefined) return;
    if (typeof reply === "object" && "status" in reply) return this.sendHttp(exchange, reply);

    commit();
    const given = typeof reply === "string" ? { pieces: [reply] } : Array.isArray(reply) ? { pieces: reply } : reply;
    const streamed = {
      chunkSize: options.chunkSize,
      delayMs: options.delayMs,
      splitBytes: options.splitBytes,
      ...given,
      pieces: vendor.returned?.(given.pieces, record.body) ?? given.pieces,
    };
    const read = usage.total > ollamaWindow ? { total: ollamaWindow / 2 + 2, cacheRead: 0, cacheWritten: 0 } : usage;
    const frames = vendor.frames(record.body, index + 1, "usage" in given && given.usage === false ? undefined : read);
    const limits = {
      maxTokens: prompt.maxTokens,
      countTokens,
      holdLimitMs: options.holdLimitMs ?? DEFAULT_HOLD_LIMIT_MS,
    };
    response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache" });
    try {
      await new Playback(streamed, frames, writer, limits).play();
    } catch (error) {
      writer.queue(frames.error(`the script failed: ${messageOf(error)}`));
      await writer.flush(undefined, true);
    }
    record.outputTokens = countTokens(record.sentText);
  }

  private check({ record, envelope, vendor }: Exchange): Prompt {
    record.body = parseBody(record.raw);
    demand(!hasLoneSurrogate(record.body), "the request body is not valid JSON: it holds half of a surrogate pair");
    return vendor.read(record.body, envelope, this.options);
  }

  private async replyTo(record: RecordedRequest, index: number): Promise<Reply> {
    const { replies } = this.options;
    const reply = Array.isArray(replies) ? replies[index] : await replies(record, index);
    demand(reply !== undefined, `the script has run out of replies: there is none for request ${index + 1}`);
    return reply;
  }

  /** A script that throws is answered with a 400 too, so that the client reports it and does not retry. */
  private refuse(exchange: Exchange, error: unknown): Promise<void> {
    const message = error instanceof Refusal ? error.message : `the script failed: ${messageOf(error)}`;
    exchange.record.rejected = message;
    return this.sendHttp(exchange, { status: 400, body: exchange.vendor.errorBody(400, message) });
  }

  private async sendHttp({ vendor, response, writer }: Exchange, reply: HttpReply): Promise<void> {
    const { status, body = vendor.errorBody(status, STATUS_CODES[status] ?? "Error") } = reply;
    response.setHeader("content-type", typeof body === "string" ? "text/plain" : "application/json");
    response.writeHead(status, reply.headers);
    writer.queue(typeof body === "string" ? body : JSON.stringify(body));
    await writer.flush(reply.splitBytes ?? this.options.splitBytes, true);
  }
}

function parseBody(raw: string): JsonObject {
  let body: unknown;
  try {
    body = JSON.parse(raw);
  } catch (error) {
    throw new Refusal(`the request body is not valid JSON: ${messageOf(error)}`);
  }
  demand(isObject(body), "the request body must be a JSON object");
  return body as JsonObject;
}

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === "string") return /\p{Surrogate}/u.test(value);
  return (
    typeof value === "object" && value !== null && Object.entries(value).some((entry) => entry.some(hasLoneSurrogate))
  );
}
