import type { IncomingHttpHeaders } from "node:http";
import { type Clock, sleep } from "../core/clock.ts";
import type { ModelEvent, ModelFailure } from "../core/model.ts";
import { type Complaint, isMinuteQuota } from "./complaint.ts";
import { OutputWatch } from "./refused.ts";

export const DEFAULT_MAX_RETRIES = 4;
/** A provider that asks for a longer wait than this is reported instead: the user may have better things to do. */
const MAX_WAIT_MS = 60_000;

/** Why a request got no response, and what might be done about it. */
export interface Setback {
  failure: ModelFailure;
  /** What the provider said. If the response had begun, this is set only for a rate limit. */
  complaint?: Complaint;
  waitMs?: number;
  maxRetries?: number;
}

/** The retry loop of one request. It is sent again only while the model has written nothing, so no call can have run. */
export class Retries {
  private made = 0;

  constructor(
    private readonly clock: Clock,
    private readonly most: number,
    private readonly source: string,
    private readonly signal: AbortSignal,
  ) {}

  /** Runs `attempt` until a response ends well, or the failure is final. `attempt` returns a failure in mid-stream. */
  async *stream(
    attempt: (watch: OutputWatch) => AsyncGenerator<ModelEvent, Setback | undefined>,
  ): AsyncGenerator<ModelEvent, void> {
    const watch = new OutputWatch();
    while (!this.signal.aborted) {
      const setback = yield* attempt(watch);
      if (!setback || this.signal.aborted) return;
      const { complaint, failure } = setback;
      // After output it is the run that asks again, from the journal. That must not happen before the wait is over either.
      const waited = complaint !== undefined && (yield* this.wait(setback));
      if (this.signal.aborted) return;
      if (waited && !watch.hadOutput) continue;
      yield { type: "failure", failure: complaint && !watch.hadOutput ? { ...failure, kind: "unavailable" } : failure };
      return;
    }
  }

  /** Calls `send` until a response begins. Returns it, or the last failure, or undefined after an abort. */
  async *open<Response extends object>(
    send: () => Promise<Response | Setback | undefined>,
  ): AsyncGenerator<ModelEvent, Response | Setback | undefined> {
    while (!this.signal.aborted) {
      const outcome = await send();
      if (!outcome || !("failure" in outcome)) return outcome;
      if (this.signal.aborted) break;
      if (outcome.failure.kind !== "unavailable" || !(yield* this.wait(outcome))) return outcome;
    }
    return undefined;
  }

  /** Waits for the next try. Returns false at once if none is left. */
  private async *wait({
    complaint,
    waitMs: stated,
    maxRetries = this.most,
  }: Setback): AsyncGenerator<ModelEvent, boolean> {
    if (this.made >= Math.min(this.most, maxRetries)) return false;
    const backoff = complaint && isMinuteQuota(complaint, this.source) ? minuteBackoffMs : backoffMs;
    const waitMs = stated ?? backoff(this.made);
    this.made++;
    const answer = complaint?.status ? `answered ${complaint.status}` : "reported a rate limit";
    yield { type: "retry", waitMs, reason: complaint ? `The provider ${answer}.` : "The connection failed." };
    await sleep(this.clock, waitMs, this.signal);
    return true;
  }
}

/** Adds the wait that the provider asked for. One over the limit makes the failure final, with `cause` as its start. */
export function withWait(setback: Setback, waitMs: number | undefined, cause: string): Setback {
  if (waitMs === undefined || waitMs <= MAX_WAIT_MS) return { ...setback, waitMs };
  const seconds = Math.ceil(waitMs / 1000);
  const long = seconds < 7200 ? `${Math.ceil(seconds / 60)} min` : `${Math.ceil(seconds / 3600)} h`;
  const wait = seconds < 600 ? `${seconds} s` : long;
  const message = `${cause} It asks for a wait of ${wait}, over the limit of ${MAX_WAIT_MS / 1000} s. Try again then, or use another model.`;
  return { failure: { kind: "unavailable", message }, maxRetries: 0 };
}

export function isRetryable(status: number, headers: IncomingHttpHeaders): boolean {
  const advice = headers["x-should-retry"];
  if (advice === "true" || advice === "false") return advice === "true";
  return status === 408 || status === 409 || status === 429 || status >= 500;
}

/** The wait that the provider asks for, if it does. */
export function requestedWaitMs(headers: IncomingHttpHeaders, nowMs: number): number | undefined {
  const exact = amount(headers["retry-after-ms"]);
  if (exact !== undefined) return Math.ceil(exact);
  const after = headers["retry-after"] ?? "";
  const seconds = amount(after);
  if (seconds !== undefined) return Math.ceil(seconds * 1000);
  const dateMs = /[a-z]/i.test(after) ? Date.parse(after) : Number.NaN;
  return Number.isNaN(dateMs) ? undefined : Math.max(0, dateMs - nowMs);
}

/** Doubles from half a second, less up to a quarter at random, so that clients refused together come back apart. */
export function backoffMs(retriesSoFar: number): number {
  return Math.round(Math.min(500 * 2 ** retriesSoFar, 8000) * (1 - Math.random() / 4));
}

/** 1, 4, 16 and 60 s: the usual number of retries outlasts a quota that is counted by the minute. */
function minuteBackoffMs(retriesSoFar: number): number {
  return Math.min(1000 * 4 ** retriesSoFar, MAX_WAIT_MS);
}

function amount(header: string | string[] | undefined): number | undefined {
  return typeof header === "string" && /^\d+(\.\d+)?$/.test(header) ? Number(header) : undefined;
}
