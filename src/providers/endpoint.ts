import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../core/clock.ts";
import { digest } from "../core/digest.ts";
import type { JsonObject } from "../core/json.ts";
import type { ModelEvent, ModelRequest, ProviderTool } from "../core/model.ts";
import type { HttpResponse } from "../system/http/response.ts";
import type { Transport } from "../system/http/transport.ts";
import { complaintIn, complaintInText, isRateLimit, outputCeilingIn, outputRoomIn } from "./complaint.ts";
import type { Failures } from "./failures.ts";
import type { WireFormat } from "./format.ts";
import { type OutputWatch, withImagesAtFault } from "./refused.ts";
import { ResponseReader } from "./response-reader.ts";
import { isRetryable, Retries, requestedWaitMs, type Setback, withWait } from "./retry.ts";
import { portableTool } from "./tool-schema.ts";

export interface EndpointParts {
  format: WireFormat;
  transport: Transport;
  failures: Failures;
  clock: Clock;
  maxRetries: number;
  /** The limit to ask for when a request names none. */
  defaultOutputTokens: number | undefined;
  providerTools: readonly ProviderTool["kind"][];
}

const MAX_ERROR_BYTES = 64 * 1024;
const MAX_AMENDMENTS = 4;
const MOST_REFUSED_SCHEMAS = 100;
/** Each is billed for the whole input again. */
const MAX_CONTINUATIONS = 16;

/** One model at one address: the stream loop that every wire format shares. */
export class Endpoint {
  // These are learnt from the server's complaints, so that each costs one refused request and no more.
  private format: WireFormat;
  private outputCeiling = Number.POSITIVE_INFINITY;
  private readonly refusedSchemas = new Set<string>();

  constructor(private readonly parts: EndpointParts) {
    this.format = parts.format;
  }

  async *stream(given: ModelRequest, signal: AbortSignal): AsyncGenerator<ModelEvent, void> {
    const { failures, clock } = this.parts;
    const lacking = given.providerTools?.find(({ kind }) => !this.parts.providerTools.includes(kind));
    if (lacking) {
      yield { type: "failure", failure: failures.ofProviderTool(lacking.kind) };
      return;
    }
    const request = { ...given, tools: given.tools.map(portableTool) };
    const retries = new Retries(clock, this.parts.maxRetries, failures.source, signal);
    yield* retries.stream((watch) => this.exchange(request, retries, watch, signal));
  }

  /** One response, over as many requests as the provider needs for it. Gives the setback if it failed once begun. */
  private async *exchange(
    request: ModelRequest,
    retries: Retries,
    watch: OutputWatch,
    signal: AbortSignal,
  ): AsyncGenerator<ModelEvent, Setback | undefined> {
    const { failures } = this.parts;
    const sent = new Set<string>();
    let reader: ResponseReader | undefined;
    for (let continuation: JsonObject | undefined = {}; continuation; continuation = reader.takeContinuation()) {
      const key = JSON.stringify(continuation);
      if (sent.has(key) || sent.size > MAX_CONTINUATIONS) return { failure: failures.ofEndlessContinuation() };
      sent.add(key);
      const fields: JsonObject = continuation;
      const response: HttpResponse | Setback | undefined = yield* retries.open(() =>
        this.sendWithSchemaIfTaken(request, fields, signal),
      );
      if (!response) return undefined;
      if ("failure" in response) {
        // A continuation that cannot be had is a break, since the run can carry on from what has arrived.
        const { failure } = response;
        yield { type: "failure", failure: reader ? { kind: "interrupted", message: failure.message } : failure };
        return undefined;
      }
      const contentType: string | undefined = response.headers["content-type"];
      reader ??= new ResponseReader(this.format, contentType?.includes("text/event-stream") ?? false);
      yield* read(response, reader, watch, signal);
      if (reader.stopped || signal.aborted) return undefined;
      if (reader.foreign) return { failure: failures.ofForeignBody(contentType) };
      if (reader.fault) break;
    }
    const failure = failures.ofStream(reader?.fault, watch.hadOutput);
    const complaint = reader?.errorBody && complaintIn(reader.errorBody);
    if (!complaint || !isRateLimit(complaint, failures.source)) return { failure };
    return withWait({ failure, complaint }, complaint.waitMs, failures.causeOf(complaint));
  }

  /**
   * Servers word their refusal of an answer's schema in many ways, and some take none at all. So any invalid request is
   * tried once without it, and the schema is at fault if that one is taken.
   */
  private async sendWithSchemaIfTaken(request: ModelRequest, continuation: JsonObject, signal: AbortSignal) {
    const plain = { ...request, answer: undefined };
    const schema = request.answer && digest(JSON.stringify(request.answer.schema));
    if (!schema || this.refusedSchemas.has(schema)) return this.sendAmending(plain, continuation, signal);
    const first = await this.sendAmending(request, continuation, signal);
    const isInvalid =
      "failure" in first && first.failure.kind === "rejected" && isAboutTheBody(first.complaint?.status);
    if (!isInvalid || isDeepStrictEqual(this.format.encode(request), this.format.encode(plain))) return first;
    const second = await this.sendAmending(plain, continuation, signal);
    if (this.refusedSchemas.size >= MOST_REFUSED_SCHEMAS) this.refusedSchemas.clear();
    if (!("failure" in second)) this.refusedSchemas.add(schema);
    return second;
  }

  /** Sends the request, and again without whatever the server says it cannot take. */
  private async sendAmending(
    request: ModelRequest,
    continuation: JsonObject,
    signal: AbortSignal,
  ): Promise<HttpResponse | Setback> {
    let limit = request.maxOutputTokens ?? this.parts.defaultOutputTokens;
    for (let amendments = 0; ; amendments++) {
      if (limit !== undefined) limit = Math.min(limit, this.outputCeiling);
      const { format } = this;
      const outcome = await this.send(format, { ...request, maxOutputTokens: limit }, continuation, signal);
      if (!("failure" in outcome) || signal.aborted || amendments === MAX_AMENDMENTS) return outcome;
      const { failure, complaint } = outcome;
      if (!complaint || failure.kind === "unavailable") return outcome;

      const ceiling = outputCeilingIn(complaint);
      const allowed = ceiling ?? outputRoomIn(complaint);
      if (allowed !== undefined && limit !== undefined && allowed < limit) {
        this.outputCeiling = ceiling ?? this.outputCeiling;
        limit = allowed;
      } else {
        this.format = format.amend(complaint.message, request) ?? this.format;
        if (this.format === format) return outcome;
      }
    }
  }

  private async send(
    format: WireFormat,
    request: ModelRequest,
    continuation: JsonObject,
    signal: AbortSignal,
  ): Promise<HttpResponse | Setback> {
    const { transport, failures, clock } = this.parts;
    let response: HttpResponse;
    try {
      const body = serialise({ ...format.encode(request), ...continuation });
      response = await transport.post(body, signal, format.featureHeaders?.(request));
    } catch (error) {
      const { brief, ...failure } = failures.ofConnection(error);
      return { failure, ...(brief && { maxRetries: 1 }) };
    }
    const { status, headers } = response;
    if (status < 300) return response;

    const complaint = complaintInText(withoutTokens(await response.text(MAX_ERROR_BYTES), request), status);
    if (status < 400) return { failure: failures.ofRedirect(status, headers.location ?? "") };
    const failure = withImagesAtFault(failures.ofStatus(complaint, isRetryable(status, headers)), status, request);
    if (failure.kind !== "unavailable") return { failure, complaint };
    const waitMs = requestedWaitMs(headers, clock.now()) ?? complaint.waitMs;
    return withWait({ failure, complaint }, waitMs, failures.causeOf(complaint));
  }
}

function isAboutTheBody(status: number | undefined): boolean {
  return status === 400 || status === 422;
}

async function* read(response: HttpResponse, reader: ResponseReader, watch: OutputWatch, signal: AbortSignal) {
  try {
    for (let more = true; more; ) {
      const bytes = await response.read();
      if (signal.aborted) return;
      const events = bytes ? reader.feed(bytes) : reader.end(response.complete);
      more = bytes !== undefined && !reader.isOver;
      if (reader.stopped) response.release();
      else if (!more) response.close();
      for (const event of events) {
        yield watch.pass(event);
        if (signal.aborted) return;
      }
    }
  } finally {
    response.close();
  }
}

/** A refusal may quote the request, and with it the token for a remote MCP server. */
function withoutTokens(text: string, { providerTools = [] }: ModelRequest): string {
  return providerTools.reduce(
    (rest, tool) => (tool.kind === "mcp" && tool.token ? rest.replaceAll(tool.token, "[key]") : rest),
    text,
  );
}

/** Providers refuse half a surrogate pair, and one in a tool's output would fail every later request. */
function serialise(body: JsonObject): Buffer {
  const json = JSON.stringify(body);
  // JSON.stringify escapes only the surrogates that stand alone. Escaped backslashes are matched to be stepped over.
  const mend = (sequence: string) => (sequence.length === 2 ? sequence : "\ufffd");
  return Buffer.from(json.includes("\\ud") ? json.replace(/\\\\|\\ud[89a-f][\da-f]{2}/g, mend) : json);
}
