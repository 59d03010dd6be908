import type { Clock } from "../../core/clock.ts";
import type { ModelEvent, ModelRequest } from "../../core/model.ts";
import { unlessAborted } from "../../system/waiting.ts";
import { type OutputWatch, withImagesAtFault } from "../refused.ts";
import { Retries, type Setback } from "../retry.ts";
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

export function streamResponse(exchange: Exchange, signal: AbortSignal): AsyncGenerator<ModelEvent, void> {
  const retries = new Retries(exchange.clock, exchange.maxRetries, exchange.name, signal);
  return retries.stream((watch) => attempt(exchange, retries, watch, signal));
}

/** One response. Returns its failure if it broke off after it had begun. */
async function* attempt(
  exchange: Exchange,
  retries: Retries,
  watch: OutputWatch,
  signal: AbortSignal,
): AsyncGenerator<ModelEvent, Setback | undefined> {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  signal.addEventListener("abort", hangUp);
  let finished: Reader | undefined;
  try {
    const reader = yield* retries.open(() => open(exchange, connection.signal));
    if (!reader) return undefined;
    if ("failure" in reader) {
      yield { type: "failure", failure: withImagesAtFault(reader.failure, reader.complaint?.status, exchange.request) };
      return undefined;
    }
    // Cancelling wakes a read even if the model ignores its signal.
    const cancel = () => void reader.cancel().catch(() => {});
    if (signal.aborted) return cancel();
    connection.signal.addEventListener("abort", cancel);
    for await (const event of decode(exchange, reader)) {
      if (signal.aborted) break;
      if (event.type === "thrown") return streamSetbackOf(event.error, exchange.name, watch.hadOutput);
      if (event.type === "stop") finished = reader;
      yield watch.pass(event);
      if (signal.aborted) break;
    }
    return undefined;
  } finally {
    signal.removeEventListener("abort", hangUp);
    if (finished) void drain(finished).then(exchange.clock.after(CLOSING_MS, hangUp));
    else hangUp();
  }
}

/** Returns undefined as soon as `signal` is aborted, even if the model ignores it. */
async function open(exchange: Exchange, signal: AbortSignal): Promise<Reader | Setback | undefined> {
  try {
    const response = await unlessAborted(Promise.resolve(exchange.open(signal)), signal);
    return response && (response.stream as ReadableStream<StreamPart>).getReader();
  } catch (error) {
    return setbackOf(error, exchange.name, exchange.clock.now());
  }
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
