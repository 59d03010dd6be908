import type { IncomingHttpHeaders } from "node:http";
import type { Json, JsonObject } from "../core/json.ts";

export type ScriptedFormat = "chat" | "anthropic" | "responses" | "gemini";

/** A tool that the provider runs by itself. Chat Completions has none. */
export interface ProviderCallPiece {
  /** `web_search`, `code_execution` (with `input.code`) or `mcp__server__tool`. */
  providerCall: string;
  input?: JsonObject;
  output?: Json;
}

export interface RecordedImage {
  mediaType: string;
  /** Base64. */
  data: string;
}

/** Adjacent text forms one block, and so does adjacent reasoning, even across a pause. */
export type Piece =
  | string
  | { reasoning: string; newBlock?: true }
  | ProviderCallPiece
  /**
   * A string in `args` is sent as it is. An `unfinished` call is left open: an object loses its last brace.
   * `fromCode`, in Messages only, has provider-side code make the call.
   */
  | { call: string; args: object | string; id?: string; unfinished?: true; fromCode?: true }
  /** More raw text for the unfinished call before it, so that a pause can fall inside a call. */
  | { moreArgs: string; unfinished?: true }
  | { waitMs: number }
  /** Holds the stream until the condition is true or the client hangs up. */
  | { until: () => boolean | Promise<boolean> }
  /** `close` ends the response properly as far as HTTP goes, but with no finish event. */
  | { hangUp: "reset" | "close" }
  /** An error event inside the successful response, which then ends. Only Responses sends the `code`. */
  | { error: string; code?: string };

export interface Pacing {
  /** Characters in a delta. Default 64. */
  chunkSize?: number;
  /** The pause after each delta. Default none. */
  delayMs?: number;
  /** Writes the body this many bytes at a time, whatever that cuts through. A function is asked before each write. */
  splitBytes?: number | (() => number);
}

export interface StreamedReply extends Pacing {
  pieces: Piece[];
  /** Default `end`, or `length` after an unfinished call. */
  stop?: "end" | "length" | "refusal";
  /** Sent in place of the format's own word for `stop`, such as `ESCALATION`. */
  rawStop?: string;
  /** In Gemini only: ends with `CONTINUATION` and this token. */
  continuationToken?: string;
  /** Reports no usage. */
  usage?: false;
}

/** Any HTTP response. A string body is sent as it is, and anything else as JSON. */
export interface HttpReply extends Pick<Pacing, "splitBytes"> {
  status: number;
  /** Default: an error in the format's own shape. */
  body?: unknown;
  headers?: Record<string, string>;
}

export type Reply = string | Piece[] | StreamedReply | HttpReply;

export interface ScriptedProviderOptions extends Pacing {
  /** One for each request that passes the checks, in order. `index` counts those requests from 0. */
  replies: Reply[] | ((request: RecordedRequest, index: number) => Reply | Promise<Reply>);
  /** Default: Legato's own estimate. */
  countTokens?: (text: string) => number;
  /** Refuses a request whose input and output limit together exceed this many tokens. */
  contextWindow?: number;
  /** As a model that reads only text does: refuses a request with an image. */
  textOnly?: boolean;
  /** As Ollama does: tells this window on `/api/ps`, and reads just over half of it from an input that does not fit. */
  ollamaWindow?: number;
  /** As DeepSeek does: with tools, refuses a Chat request whose assistant messages lack their reasoning field. */
  requireReasoningContent?: boolean;
  /** How long an `until` may hold before the response ends in an error. Default 20,000. */
  holdLimitMs?: number;
}

export interface RecordedRequest {
  format: ScriptedFormat;
  model: string;
  headers: IncomingHttpHeaders;
  raw: string;
  /** Empty if `raw` is not a JSON object. */
  body: JsonObject;
  /** All the text that follows the last assistant message, tool results included, in any format. */
  text: string;
  /** Every image in the request, in order. */
  images: RecordedImage[];
  /** The names of the tools that the request declares, other than the provider's own. */
  tools: string[];
  /** All input, cached tokens included. */
  inputTokens: number;
  cachedTokens: number;
  /** The tokens in `sentText`, once the response is over. */
  outputTokens: number;
  /** Why the request was refused, if it was. */
  rejected?: string;
  /** All the text, reasoning and argument characters written so far. */
  sentText: string;
  /** The bytes of the response body written so far. */
  bytesSent: number;
  /** The client closed the connection before the response ended. */
  hungUp: boolean;
  /** Resolves when the response is over and these fields are final. */
  done: Promise<void>;
}
