import { type JsonObject, parseObject } from "../core/json.ts";
import type { ModelEvent, ModelRequest } from "../core/model.ts";

/** Everything that differs between wire formats. Transport, retries and failures are shared. */
export interface WireFormat {
  /** What follows the base URL. */
  readonly path: string;
  readonly query?: Record<string, string>;
  headers(apiKey: string | undefined): Record<string, string>;
  /** Headers that only some requests need. Each is a list, to which the user's header of that name adds. */
  featureHeaders?(request: ModelRequest): Record<string, string>;
  /** Pure, and with the conversation as the last key, so that each body extends the one before. */
  encode(request: ModelRequest): JsonObject;
  createDecoder(emit: Emit): Decoder;
  /** The same format without the habit that the server complains of, if it has that habit. */
  amend(complaint: string, request: ModelRequest): WireFormat | undefined;
}

export type Emit = (event: ModelEvent) => void;

/** Turns one response into events, synchronously. It ends by emitting `stop`, or throws a `StreamFault` or an `AbnormalStop`. */
export interface Decoder {
  /** One server-sent event. */
  event(data: string, name: string | undefined): void;
  /** The whole response as one JSON value, from a server that does not stream. */
  document(value: JsonObject): void;
  /** No more will come. Emits `stop` only if the provider said that it had finished. `complete`: HTTP says so too. */
  end(complete: boolean): void;
  /** Set by `end` if the response goes on in the answer to the same request with these fields, which it reads next. */
  continuation?: JsonObject;
}

/** The provider reported an error inside its response (`body`), or broke its own protocol. */
export class StreamFault extends Error {
  override readonly name = "StreamFault";

  constructor(
    message: string,
    readonly body?: JsonObject,
  ) {
    super(message);
  }
}

/** Skipping an unreadable event could drop part of a file without anyone knowing, so it ends the response. */
export function parseEvent(data: string): JsonObject {
  const event = parseObject(data);
  if (!event) throw new StreamFault("it sent an event that is not a JSON object");
  return event;
}

export function bearerHeaders(apiKey: string | undefined): Record<string, string> {
  return apiKey ? { authorization: `Bearer ${apiKey}` } : {};
}
