import type { Json } from "../../core/json.ts";

// The parts of the AI SDK's interfaces that the bridge uses, by shape, so that none of its packages is needed.

/** A language model of AI SDK 6 (`v3`) or 7 (`v4`). */
export interface AiSdkModel {
  readonly specificationVersion: "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: unknown }>;
}

/** What `tool()`, `dynamicTool()` or a provider's tool factory returns. */
export interface AiSdkTool {
  description?: unknown;
  inputSchema: unknown;
  needsApproval?: unknown;
  execute?(input: never, options: never): unknown;
  toModelOutput?(options: never): unknown;
  /** Only in a provider's own tools, such as `anthropic.web_search_20250305`. */
  id?: string;
  args?: unknown;
}

/** Settings or metadata, by the name of the provider that they are for. */
export type ByProvider = Record<string, Record<string, unknown>>;

interface Piece {
  id: string;
  providerMetadata?: ByProvider;
}

export interface ToolCallPart {
  type: "tool-call";
  toolCallId: string;
  toolName: string;
  input: string;
  providerExecuted?: boolean;
  providerMetadata?: ByProvider;
}

export interface ToolResultPart {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  result: Json;
  isError?: boolean;
  preliminary?: boolean;
  providerMetadata?: ByProvider;
}

export interface FinishPart {
  type: "finish";
  finishReason: { unified: string; raw?: string };
  usage?: {
    inputTokens?: { total?: number; cacheRead?: number; cacheWrite?: number };
    outputTokens?: { total?: number };
  };
}

export type StreamPart =
  | (Piece & { type: "text-start" | "text-end" | "reasoning-start" | "reasoning-end" })
  | (Piece & { type: "text-delta" | "reasoning-delta" | "tool-input-delta"; delta: string })
  | (Piece & { type: "tool-input-start"; toolName: string; providerExecuted?: boolean })
  | ToolCallPart
  | ToolResultPart
  | FinishPart
  | { type: "custom"; kind: string; providerMetadata?: ByProvider }
  | { type: "stream-start"; warnings?: Record<string, unknown>[] }
  | { type: "error"; error: unknown };
