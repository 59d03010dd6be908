import { setMaxListeners } from "node:events";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { sleep, systemClock } from "../core/clock.ts";
import { backoffMs, requestedWaitMs } from "../providers/retry.ts";
import { Transport } from "../system/http/transport.ts";
import type { Destination } from "./settings.ts";

const RETRYABLE = [429, 502, 503, 504];
const MOST_ANSWER_BYTES = 4096;

interface Setback {
  /** The cause, then the remedy. */
  problem: string;
  mayPass?: boolean;
  waitMs?: number;
}

/**
 * One OTLP/HTTP address. The SDK's own exporters cannot be aborted, so with a collector that hangs they would keep the
 * process alive after `close`.
 */
export class Collector {
  /** Without the query, which may hold a key. */
  readonly address: string;
  private readonly transport: Transport;
  private readonly sending = new Set<Promise<unknown>>();
  private readonly hurried = new AbortController();
  private readonly abandoned = new AbortController();

  constructor(readonly destination: Destination) {
    const { url, proxy, json, headers } = destination;
    this.address = `${url.origin}${url.pathname}`;
    const fixed = {
      "content-type": json ? "application/json" : "application/x-protobuf",
      ...(destination.gzip && { "content-encoding": "gzip" }),
    };
    this.transport = new Transport(url, { "user-agent": "legato", ...headers, ...fixed }, proxy);
    // Closing sends every waiting batch at once.
    setMaxListeners(0, this.abandoned.signal);
  }

  /** Resolves within the destination's time limit, with what went wrong if anything did. */
  send(message: Uint8Array): Promise<string | undefined> {
    const sent = this.deliver(message).finally(() => this.sending.delete(sent));
    this.sending.add(sent);
    return sent;
  }

  /** An export with nothing in it, tried once. */
  probe(): Promise<string | undefined> {
    this.hurry();
    return this.send(Buffer.from(this.destination.json ? "{}" : ""));
  }

  /** From now on, whatever fails is not tried again. What is waiting to be gets its last try at once. */
  hurry(): void {
    this.hurried.abort();
  }

  async idle(): Promise<void> {
    await Promise.all(this.sending);
  }

  abandon(): void {
    this.hurry();
    this.abandoned.abort();
  }

  private async deliver(message: Uint8Array): Promise<string | undefined> {
    const { timeoutMs } = this.destination;
    const body = this.destination.gzip ? await promisify(gzip)(message) : Buffer.from(message);
    const deadline = Date.now() + timeoutMs;
    const expired = new AbortController();
    const callOff = systemClock.after(timeoutMs, () => expired.abort());
    const expire = () => expired.abort();
    this.abandoned.signal.addEventListener("abort", expire);
    if (this.abandoned.signal.aborted) expire();
    try {
      for (let retries = 0; ; retries++) {
        const setback = await this.attempt(body, expired.signal);
        if (!setback) return undefined;
        const waitMs = Math.max(setback.waitMs ?? 0, backoffMs(retries));
        if (!setback.mayPass || this.hurried.signal.aborted || Date.now() + waitMs >= deadline) return setback.problem;
        await sleep(systemClock, waitMs, this.hurried.signal);
      }
    } finally {
      callOff();
      this.abandoned.signal.removeEventListener("abort", expire);
    }
  }

  private async attempt(body: Buffer, signal: AbortSignal): Promise<Setback | undefined> {
    const remedy = "Check OTEL_EXPORTER_OTLP_ENDPOINT, and that the collector takes OTLP over HTTP there.";
    try {
      const response = await this.transport.post(body, signal);
      // The answer is not repeated, since it may echo a header.
      await response.text(MOST_ANSWER_BYTES);
      const { status, headers } = response;
      if (status < 300) return undefined;
      const advice = status === 401 || status === 403 ? "Check OTEL_EXPORTER_OTLP_HEADERS." : remedy;
      return {
        problem: `${this.address} answered ${status}. ${advice}`,
        mayPass: RETRYABLE.includes(status),
        waitMs: requestedWaitMs(headers, Date.now()),
      };
    } catch (error) {
      if (signal.aborted) return { problem: `${this.address} did not answer in time. ${remedy}` };
      const code = error instanceof Error && "code" in error ? ` (${error.code})` : "";
      return { problem: `${this.address} cannot be reached${code}. ${remedy}`, mayPass: true };
    }
  }
}
