import type { Json, JsonObject } from "./json.ts";

export interface TokenUsage {
  /** All input, cached tokens included. */
  inputTokens: number;
  /** The part of the input that was read from the provider's cache. */
  cachedTokens: number;
  /** The part of the input that was written to the provider's cache. Absent when there was none. */
  cacheWriteTokens?: number;
  outputTokens: number;
  /** Some count is Legato's estimate, because the provider never sent it. */
  estimated: boolean;
}

export interface TextPart {
  type: "text";
  text: string;
}

/** A finished block of reasoning. `data` is the adapter's own: a signature, for instance. */
export interface ReasoningPart {
  type: "reasoning";
  text: string;
  data?: Json;
}

/** A native call that arrived whole. `arguments` is the text of a JSON object, as the model wrote it. */
export interface CallPart {
  type: "call";
  id: string;
  name: string;
  arguments: string;
  data?: Json;
}

/** A block that only its adapter understands, and that goes back unchanged. */
export interface OpaquePart {
  type: "opaque";
  data: Json;
}

export interface ImagePart {
  type: "image";
  mediaType: "image/png" | "image/jpeg" | "image/gif" | "image/webp";
  /** Base64. */
  data: string;
}

export interface ResultPart {
  type: "result";
  /** The `id` of the call part that this answers. */
  id: string;
  name: string;
  text: string;
  isError: boolean;
  images?: ImagePart[];
}

export type UserPart = TextPart | ImagePart | ResultPart;
export type AssistantPart = TextPart | ReasoningPart | CallPart | OpaquePart;

/**
 * Roles alternate, starting and ending with the user. No message is empty, and no text part is blank. The results of
 * a message's calls lead the next message, in order. Reasoning and opaque parts come only from the model being asked.
 */
export type Message = { role: "user"; parts: UserPart[] } | { role: "assistant"; parts: AssistantPart[] };

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

/** A tool that the provider runs by itself, out of the gate's sight. */
export type ProviderTool =
  | { kind: "web_search" }
  /** With `callsTools`, the provider's code may call the declared tools. Those calls arrive as any other native call. */
  | { kind: "code_execution"; callsTools?: boolean }
  | { kind: "mcp"; name: string; url: string; token?: string };

export const EFFORTS = ["none", "low", "medium", "high", "max"] as const;
export type ReasoningEffort = (typeof EFFORTS)[number];

export interface ModelRequest {
  /**
   * The reply's text may be held to this JSON Schema, if the provider can do that. `isCorrection`: the model has finished
   * its work, and only has to write its answer again.
   */
  answer?: { schema: JsonObject; isCorrection: boolean };
  /** May be empty. */
  system: string;
  /** When empty, the request declares no tools at all. */
  tools: ToolSpec[];
  messages: Message[];
  /** When absent, the most that the model allows. */
  maxOutputTokens?: number;
  /** When absent, the model's own default. */
  reasoningEffort?: ReasoningEffort;
  providerTools?: ProviderTool[];
}

/** `paused`: the provider stopped early for its own reasons and expects to be asked to go on. */
export type StopReason = "end" | "length" | "refusal" | "paused";

/** What in the conversation a provider objected to, as far as its words tell. */
export interface RefusedContent {
  /** `text` is a content filter's verdict. `unknown`: the request was invalid, perhaps for its content. */
  content: "image" | "reasoning" | "text" | "unknown";
  /** Limits on images that it stated. Meeting either is enough. */
  maxPixels?: number;
  maxImages?: number;
}

export interface ModelFailure {
  /**
   * `interrupted`: the response had begun and broke off, so asking again may work. `unavailable`: it never began,
   * and the adapter's own retries are spent. `overflow`: the request is too long. `rejected`: asking again is futile.
   */
  kind: "interrupted" | "unavailable" | "overflow" | "rejected";
  /** One line for the user: the cause, then the remedy. It never holds a key. */
  message: string;
  /** The same request without that content may be taken. */
  refused?: RefusedContent;
}

/**
 * Calls never overlap: `call.start` and its deltas are followed by `call.end` if the call became whole. A call that is
 * followed by anything else (other than `usage` or `alive`) was left unfinished.
 */
export type ModelEvent =
  | { type: "text"; text: string }
  | { type: "reasoning"; text: string }
  /** The reasoning since the last such event is a finished block, fit to be sent back. */
  | { type: "reasoning.end"; data?: Json }
  | { type: "opaque"; data: Json }
  /** The provider has run a tool of its own. This is for the journal; what must go back comes as `opaque`. */
  | { type: "provider.call"; tool: string; input: Json; output?: Json }
  /** `id` is empty if the provider gave none. */
  | { type: "call.start"; id: string; name: string }
  | { type: "call.delta"; text: string }
  /** The model finished writing the call. Its arguments may still be malformed; none at all stand for `{}`. */
  | { type: "call.end"; data?: Json }
  /** Totals so far. `outputTokens` is given only once it is final. */
  | { type: "usage"; usage: Partial<Omit<TokenUsage, "estimated">> }
  /** A keep-alive, or any other sign of life that carries nothing. */
  | { type: "alive" }
  /** The response has not begun, and the adapter will ask again after the wait. */
  | { type: "retry"; waitMs: number; reason: string }
  | { type: "stop"; reason: StopReason; raw: string; detail?: string; refused?: RefusedContent }
  | { type: "failure"; failure: ModelFailure };

export interface Model {
  /** `provider/model`. */
  readonly id: string;
  /** Input and output together, where it is known. */
  readonly contextWindow?: number;
  /** What a request with no `maxOutputTokens` asks for, if it asks for anything. */
  readonly defaultOutputTokens?: number;
  /** The kinds that its provider can run. */
  readonly providerTools?: readonly ProviderTool["kind"][];
  /** The model's text begins inside `<think>` without writing that tag. */
  readonly startsInReasoning?: boolean;
  /** What streams as reasoning is a summary by another model, so tags in it must never run. */
  readonly summarisesReasoning?: boolean;
  /** What it writes before a native call comes back as reasoning, summarised or empty, so a tag there would be lost. */
  readonly hidesInterimText?: boolean;
  /** For a model whose window only its server knows: asks, and updates `contextWindow`. Never throws. */
  refreshContextWindow?(signal: AbortSignal): Promise<void>;
  /** Never throws: the last event is `stop` or `failure`. Aborting closes the connection at once and ends the stream. */
  stream(request: ModelRequest, signal: AbortSignal): AsyncIterable<ModelEvent>;
}

export function providerToolName(tool: ProviderTool): string {
  return tool.kind === "mcp" ? `mcp:${tool.name}` : tool.kind;
}
