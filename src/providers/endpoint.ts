import { type Clock, sleep } from "../core/clock.ts";
import type { JsonObject } from "../core/json.ts";
import type { ModelEvent, ModelFailure, ModelRequest, ProviderTool } from "../core/model.ts";
import { type Complaint, complaintInText, outputCeilingIn, outputRoomIn } from "./complaint.ts";
import type { Failures } from "./failures.ts";
import type { WireFormat } from "./format.ts";
import type { HttpResponse } from "./http/response.ts";
import type { Transport } from "./http/transport.ts";
import { ResponseReader } from "./response-reader.ts";
import { backoffMs, isRetryable, MAX_WAIT_MS, requestedWaitMs } from "./retry.ts";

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

/** Why a request got no response, and what might be done about it. */
interface Setback {
  failure: ModelFailure;
  complaint?: Complaint;
  waitMs?: number;
  maxRetries?: number;
}

const MAX_ERROR_BYTES = 64 * 1024;
const MAX_AMENDMENTS = 4;

/** One model at one address: the stream loop that every wire format shares. */
export class Endpoint {
  // Both are learnt from the server's complaints, so that each costs one refused request and no more.
  private format: WireFormat;
  private outputCeiling = Number.POSITIVE_INFINITY;

  constructor(private readonly parts: EndpointParts) {
    this.format = parts.format;
  }

  async *stream(request: ModelRequest, signal: AbortSignal): AsyncGenerator<ModelEvent, void> {
    const lacking = request.providerTools?.find(({ kind }) => !this.parts.providerTools.includes(kind));
    if (lacking) {
      yield { type: "failure", failure: this.parts.failures.ofProviderTool(lacking.kind) };
      return;
    }
    const response = yield* this.begin(request, signal);
    if (!response) return;
    const contentType = response.headers["content-type"];
    const reader = new ResponseReader(this.format, contentType?.includes("text/event-stream") ?? false);
    let hadOutput = false;
    try {
      for (let more = true; more; ) {
        const bytes = await response.read();
        if (signal.aborted) return;
        const events = bytes ? reader.feed(bytes) : reader.end(response.complete);
        more = bytes !== undefined && !reader.isOver;
        if (reader.stopped) response.release();
        else if (!more) response.close();
        for (const event of events) {
          hadOutput ||= event.type !== "alive" && event.type !== "usage";
          yield event;
          if (signal.aborted) return;
        }
      }
    } finally {
      response.close();
    }
    if (reader.stopped) return;
    const { failures } = this.parts;
    const failure = reader.foreign ? failures.ofForeignBody(contentType) : failures.ofStream(reader.fault, hadOutput);
    yield { type: "failure", failure };
  }

  /** Asks until a response begins. Only here is a request ever sent again, since none of its calls can have run. */
  private async *begin(
    request: ModelRequest,
    signal: AbortSignal,
  ): AsyncGenerator<ModelEvent, HttpResponse | undefined> {
    const { clock, maxRetries, defaultOutputTokens } = this.parts;
    let limit = request.maxOutputTokens ?? defaultOutputTokens;
    for (let retries = 0, amendments = 0; !signal.aborted; ) {
      if (limit !== undefined) limit = Math.min(limit, this.outputCeiling);
      const { format } = this;
      const outcome = await this.send(format, { ...request, maxOutputTokens: limit }, signal);
      if (!("failure" in outcome)) return outcome;
      if (signal.aborted) break;

      const { failure, complaint } = outcome;
      if (complaint && failure.kind !== "unavailable" && amendments++ < MAX_AMENDMENTS) {
        const ceiling = outputCeilingIn(complaint);
        const allowed = ceiling ?? outputRoomIn(complaint);
        if (allowed !== undefined && limit !== undefined && allowed < limit) {
          this.outputCeiling = ceiling ?? this.outputCeiling;
          limit = allowed;
          continue;
        }
        this.format = format.amend(complaint.message, request) ?? this.format;
        if (this.format !== format) continue;
      }
      if (failure.kind !== "unavailable" || retries >= Math.min(maxRetries, outcome.maxRetries ?? maxRetries)) {
        yield { type: "failure", failure };
        break;
      }
      const waitMs = outcome.waitMs ?? backoffMs(retries);
      retries++;
      yield {
        type: "retry",
        waitMs,
        reason: complaint ? `The provider answered ${complaint.status}.` : "The connection failed.",
      };
      await sleep(clock, waitMs, signal);
    }
    return undefined;
  }

  private async send(format: WireFormat, request: ModelRequest, signal: AbortSignal): Promise<HttpResponse | Setback> {
    const { transport, failures, clock } = this.parts;
    let response: HttpResponse;
    try {
      response = await transport.post(serialise(format.encode(request)), signal, format.featureHeaders?.(request));
    } catch (error) {
      const { brief, ...failure } = failures.ofConnection(error);
      return { failure, ...(brief && { maxRetries: 1 }) };
    }
    const { status, headers } = response;
    if (status < 300) return response;

    const complaint = complaintInText(withoutTokens(await response.text(MAX_ERROR_BYTES), request), status);
    if (status < 400) return { failure: failures.ofRedirect(status, headers.location ?? "") };
    const failure = failures.ofStatus(complaint, isRetryable(status, headers));
    const waitMs = requestedWaitMs(headers, clock.now()) ?? complaint.waitMs;
    if (failure.kind === "unavailable" && waitMs !== undefined && waitMs > MAX_WAIT_MS) {
      return { failure: failures.ofLongWait(complaint, waitMs), maxRetries: 0 };
    }
    return { failure, complaint, waitMs };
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
