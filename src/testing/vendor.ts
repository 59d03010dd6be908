import type { IncomingHttpHeaders } from "node:http";
import { isObject, type JsonObject } from "../core/json.ts";
import type { ScriptedProviderOptions } from "./script.ts";

/** One vendor's side of the wire. It shares no code with the adapters, so that each is a check on the other. */
export interface Vendor {
  /** Throws a `Refusal` wherever the real API would answer 400. */
  read(body: JsonObject, headers: IncomingHttpHeaders, options: ScriptedProviderOptions): Prompt;
  errorBody(status: number, message: string): JsonObject;
  /** `serial` counts the requests to this provider, to keep ids apart. */
  frames(body: JsonObject, serial: number, usage: InputUsage | undefined): Frames;
}

export class Refusal extends Error {
  override readonly name = "Refusal";
}

export interface Prompt {
  /** The whole input, in the order in which it is cached. */
  blocks: PromptBlock[];
  /** Caching happens only at marked blocks. */
  cachesByMarker: boolean;
  lastText: string;
  tools: string[];
  maxTokens: number | undefined;
}

export interface PromptBlock {
  /** Equal for equal blocks, cache markers aside. */
  identity: string;
  /** What is counted as tokens. */
  text: string;
  marked: boolean;
}

export interface InputUsage {
  total: number;
  cacheRead: number;
  cacheWritten: number;
}

export type BlockStart = { kind: "text" | "reasoning" } | { kind: "call"; name: string; id: string | undefined };

/** Each method gives the text to write for one moment of a response. */
export interface Frames {
  begin(): string;
  open(block: BlockStart): string;
  delta(text: string): string;
  close(): string;
  finish(stop: "end" | "length" | "refusal", outputTokens: number): string;
  error(message: string): string;
}

export function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Refusal(message);
}

export function listAt(value: unknown, where: string): JsonObject[] {
  demand(Array.isArray(value) && value.every(isObject), `${where}: must be a list of objects`);
  return value as JsonObject[];
}

export function demandToolName(name: unknown, where: string): asserts name is string {
  demand(typeof name === "string" && /^[a-zA-Z0-9_-]{1,64}$/.test(name), `${where}: must match ^[a-zA-Z0-9_-]{1,64}$`);
}

export function demandLimit(limit: unknown, where: string): asserts limit is number {
  demand(typeof limit === "number" && Number.isInteger(limit) && limit > 0, `${where}: must be a positive integer`);
}

export function promptBlock(role: string, block: JsonObject, text: string): PromptBlock {
  const { cache_control, ...rest } = block;
  return { identity: `${role} ${JSON.stringify(rest)}`, text, marked: cache_control !== undefined };
}

export function demandFewMarkers(blocks: PromptBlock[]): void {
  const found = blocks.filter((block) => block.marked).length;
  demand(found <= 4, `at most 4 blocks may have cache_control, and ${found} do`);
}
