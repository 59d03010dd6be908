import type { Clock } from "../../core/clock.ts";
import type { ModelEvent, ModelRequest } from "../../core/model.ts";
import { OutputWatch, withImagesAtFault } from "../refused.ts";
import { Retries } from "../retry.ts";
import { StreamSize } from "../stream-size.ts";
import { PartDecoder } from "./decode.ts";
import { setbackOf, streamSetbackOf } from "./failures.ts";
import type { StreamPart } from "./specification.ts";

/** How long a finished response may take to close by itself, which lets its connection be used again. */
const CLOSING_MS = 1000;

type Reader = ReadableStreamDefaultReader<StreamPart>;

export interface Exchange {
  /** The model's id, for messages. */
  name: string;
  request: ModelRequest;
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
  const retries = new Retries(exchange.clock, exchange.maxRetries, exchange.name, signal);
  const watch = new OutputWatch();
  try {
    for (let asks = !signal.aborted; asks; ) {
      const reader = yield* begin(exchange, retries, connection.signal);
      if (!reader) return;
      // Cancelling wakes a read even if the model ignores its signal.
      const cancel = () => void reader.cancel().catch(() => {});
      if (signal.aborted) return cancel();
      connection.signal.addEventListener("abort", cancel);
      asks = false;
      for await (const event of decode(exchange, reader)) {
        if (signal.aborted) return;
        if (event.type === "thrown") {
          cancel();
          asks = yield* retries.afterStream(
            streamSetbackOf(event.error, exchange.name, watch.hadOutput),
            watch.hadOutput,
          );
          break;
        }
        if (event.type === "stop") finished = reader;
        yield watch.pass(event);
        if (signal.aborted) return;
      }
    }
  } finally {
    signal.removeEventListener("abort", hangUp);
    if (finished) void drain(finished).then(exchange.clock.after(CLOSING_MS, hangUp));
    else hangUp();
  }
}

/** Asks until a response begins. */
async function* begin(
  exchange: Exchange,
  retries: Retries,
  signal: AbortSignal,
): AsyncGenerator<ModelEvent, Reader | undefined> {
  const { name, clock, request } = exchange;
  const aborted = new Promise<undefined>((resolve) => signal.addEventListener("abort", () => resolve(undefined)));
  while (!signal.aborted) {
    try {
      const response = await Promise.race([exchange.open(signal), aborted]);
      return response && (response.stream as ReadableStream<StreamPart>).getReader();
    } catch (error) {
      if (signal.aborted) break;
      const setback = setbackOf(error, name, clock.now());
      if (setback.failure.kind === "unavailable" && (yield* retries.wait(setback))) continue;
      yield { type: "failure", failure: withImagesAtFault(setback.failure, setback.complaint?.status, request) };
      break;
    }
  }
  return undefined;
}

type Decoded = ModelEvent | { type: "thrown"; error: unknown };

async function* decode({ warn }: Exchange, reader: Reader): AsyncGenerator<Decoded, void> {
  const events: Decoded[] = [];
  const size = new StreamSize();
  const decoder = new PartDecoder((event) => {
    size.note(event);
    events.push(event);
  });
  for (let isOver = false; !isOver; ) {
    try {
      const { value: part } = await reader.read();
      if (!part) throw new Error();
      if (part.type === "stream-start") for (const warning of part.warnings ?? []) warn(warning);
      for (const value of Object.values(part)) if (typeof value === "string") size.add(value.length);
      decoder.read(part);
      isOver = part.type === "finish";
    } catch (error) {
      decoder.end("cut");
      events.push({ type: "thrown", error });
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
