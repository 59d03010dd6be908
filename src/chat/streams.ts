import type { RunEvent } from "../core/journal/events.ts";
import { AgUiEncoder, type AgUiEvent, type AgUiRun } from "./ag-ui.ts";
import { UI_STREAM, UIMessageEncoder } from "./ai-sdk.ts";
import { type Encoder, partIdOf } from "./encoder.ts";
import { type ChatError, type ChatMessage, chatError } from "./messages.ts";
import { sseResponse } from "./sse.ts";
import { Thread, updatesOf, type ViewOptions } from "./thread.ts";

/** A library's `Run`, or what a client's `events` gives. */
export type RunEvents = AsyncIterable<
  RunEvent | { type: "live" } | { type: "undelivered" } | { type: "error"; error: { code: string } }
>;

export interface StreamOptions extends ViewOptions {
  /** Shows the model's reasoning, which only a library's run has. It may quote the system prompt. */
  reasoning?: boolean;
  /** Whether the reader may answer this question. By default its call is shown as waiting for somebody else. */
  mayAnswer?(question: Extract<RunEvent, { type: "approval.requested" }>): boolean;
  /** For a resumed run: the transcript from before, which the client has. */
  messages?: ChatMessage[];
  /** Gets what the events threw. The reader is told only that the reply is unfinished. */
  onError?(error: unknown): void;
}

/** A run as the AI SDK's UI message stream, until it ends or parks. If the reader hangs up, the run goes on. */
export function toUIMessageStreamResponse(events: RunEvents, options: StreamOptions = {}): Response {
  return sseResponse(encode(events, new UIMessageEncoder({ has: lengthsIn(options.messages) }), options), UI_STREAM);
}

/** A run as AG-UI events, until it ends or parks. */
export async function* toAgUiEvents(events: RunEvents, options: StreamOptions & AgUiRun): AsyncGenerator<AgUiEvent> {
  for await (const batch of encode(events, new AgUiEncoder(options, lengthsIn(options.messages)), options))
    yield* batch;
}

/** The same as server-sent events, for an `HttpAgent`. */
export function toAgUiResponse(events: RunEvents, options: StreamOptions & AgUiRun): Response {
  return sseResponse(encode(events, new AgUiEncoder(options, lengthsIn(options.messages)), options));
}

function lengthsIn(messages: ChatMessage[] = []): Map<string, number> {
  const texts = messages.flatMap(updatesOf).filter((update) => update.kind === "text");
  return new Map(texts.map((update) => [partIdOf(update), update.end]));
}

async function* encode<Event>(events: RunEvents, encoder: Encoder<Event>, options: StreamOptions) {
  const thread = new Thread(options);
  thread.restore(options.messages ?? []);
  let error: ChatError | undefined = chatError("interrupted");
  yield encoder.start();
  try {
    for await (const event of events) {
      if (event.type === "error") error = chatError(event.error.code);
      if (event.type === "error" || event.type === "live" || event.type === "undelivered") continue;
      if (event.type === "approval.requested") thread.ask(event, options.mayAnswer?.(event) ?? false);
      else if (event.type !== "reasoning" || options.reasoning) thread.take(event);
      yield thread.drain().flatMap((update) => encoder.write(update));
      if (event.type !== "run.ended" && event.type !== "run.parked") continue;
      error = event.type === "run.ended" ? thread.error : undefined;
      break;
    }
  } catch (cause) {
    options.onError?.(cause);
  }
  yield encoder.finish(error);
}
