import { type Clock, sleep } from "../../core/clock.ts";
import type { ModelEvent } from "../../core/model.ts";
import { backoffMs } from "../retry.ts";
import { PartDecoder } from "./decode.ts";
import { setbackOf, streamFailureOf } from "./failures.ts";
import type { StreamPart } from "./specification.ts";

/** How long a finished response may take to close by itself, which lets its connection be used again. */
const CLOSING_MS = 1000;

type Reader = ReadableStreamDefaultReader<StreamPart>;

export interface Exchange {
  /** The model's id, for messages. */
  name: string;
  clock: Clock;
  maxRetries: number;
  open(signal: AbortSignal): PromiseLike<{ stream: unknown }>;
  warn(warning: Record<string, unknown>): void;
}

export async function* streamResponse(exchange: Exchange, signal: AbortSignal): AsyncGenerator<ModelEvent, void> {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  signal.addEventListener("abort", hangUp);
  let finished: Reader | undefined;
  try {
    const reader = signal.aborted ? undefined : yield* begin(exchange, connection.signal);
    if (!reader) return;
    // Cancelling wakes a read even if the model ignores its signal.
    const cancel = () => void reader.cancel().catch(() => {});
    if (signal.aborted) return cancel();
    connection.signal.addEventListener("abort", cancel);
    for await (const event of decode(exchange, reader)) {
      if (signal.aborted) return;
      if (event.type === "stop") finished = reader;
      yield event;
      if (signal.aborted) return;
    }
  } finally {
    signal.removeEventListener("abort", hangUp);
    if (finished) void drain(finished).then(exchange.clock.after(CLOSING_MS, hangUp));
    else hangUp();
  }
}

/** Asks until a response begins. Only here is a request ever sent again, since none of its calls can have run. */
async function* begin(exchange: Exchange, signal: AbortSignal): AsyncGenerator<ModelEvent, Reader | undefined> {
  const { name, clock, maxRetries } = exchange;
  const aborted = new Promise<undefined>((resolve) => signal.addEventListener("abort", () => resolve(undefined)));
  for (let retries = 0; !signal.aborted; retries++) {
    try {
      const response = await Promise.race([exchange.open(signal), aborted]);
      return response && (response.stream as ReadableStream<StreamPart>).getReader();
    } catch (error) {
      if (signal.aborted) break;
      const { failure, status, waitMs = backoffMs(retries), ...setback } = setbackOf(error, name, clock.now());
      if (failure.kind !== "unavailable" || retries >= Math.min(maxRetries, setback.maxRetries ?? maxRetries)) {
        yield { type: "failure", failure };
        break;
      }
      yield { type: "retry", waitMs, reason: status ? `The provider answered ${status}.` : "The connection failed." };
      await sleep(clock, waitMs, signal);
    }
  }
  return undefined;
}

async function* decode({ name, warn }: Exchange, reader: Reader): AsyncGenerator<ModelEvent, void> {
  const events: ModelEvent[] = [];
  let hadOutput = false;
  const decoder = new PartDecoder((event) => {
    hadOutput ||= event.type !== "usage";
    events.push(event);
  });
  for (let isOver = false; !isOver; ) {
    try {
      const { value: part } = await reader.read();
      if (!part) throw new Error();
      if (part.type === "stream-start") for (const warning of part.warnings ?? []) warn(warning);
      decoder.read(part);
      isOver = part.type === "finish";
    } catch (error) {
      decoder.end("cut");
      events.push({ type: "failure", failure: streamFailureOf(error, name, hadOutput) });
      isOver = true;
    }
    yield* events.length > 0 ? events.splice(0) : [{ type: "alive" } as const];
  }
}

async function drain(reader: Reader): Promise<void> {
  try {
    while (!(await reader.read()).done);
  } catch {
    // The response is whole, so how its connection ends is of no account.
  }
}
