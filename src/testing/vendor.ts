import { createHash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { isObject, type JsonObject, parseObject } from "../core/json.ts";
import type { Piece, ProviderCallPiece, RecordedImage, ScriptedProviderOptions, StreamedReply } from "./script.ts";

/** One vendor's side of the wire. It shares no code with the adapters, so that each is a check on the other. */
export interface Vendor {
  /** Throws a `Refusal` wherever the real API would answer 400. */
  read(body: JsonObject, envelope: Envelope, options: ScriptedProviderOptions): Prompt;
  errorBody(status: number, message: string): JsonObject;
  /** Its words for a request that does not fit. `output` is 0 if the request sets no limit. */
  overflow(input: number, output: number, window: number): string;
  /** Throws a `Refusal` for images that are past its limits. */
  checkImages?(images: RecordedImage[]): void;
  /** What the real API would return of a reply that the model wrote so. */
  returned?(pieces: Piece[], body: JsonObject): Piece[];
  /** `serial` counts the requests to this provider, to keep ids apart. */
  frames(body: JsonObject, serial: number, usage: InputUsage | undefined): Frames;
}

export interface Envelope {
  url: URL;
  headers: IncomingHttpHeaders;
}

export class Refusal extends Error {
  override readonly name = "Refusal";
}

export interface Prompt {
  model: string;
  /** The whole input, in the order in which it is cached. */
  blocks: PromptBlock[];
  /** Caching happens only at marked blocks. */
  cachesByMarker: boolean;
  /** The blocks after the last assistant message. */
  unanswered: PromptBlock[];
  tools: string[];
  maxTokens: number | undefined;
}

export interface PromptBlock {
  /** Equal for equal blocks, cache markers aside. */
  identity: string;
  /** What is counted as tokens. */
  text: string;
  images: RecordedImage[];
  marked: boolean;
}

export interface InputUsage {
  total: number;
  cacheRead: number;
  cacheWritten: number;
}

export type BlockStart =
  { kind: "text" | "reasoning" } | { kind: "call"; name: string; id: string | undefined; fromCode?: boolean };

/** Each method gives the text to write for one moment of a response. */
export interface Frames {
  begin(): string;
  open(block: BlockStart): string;
  delta(text: string): string;
  close(): string;
  providerCall(piece: ProviderCallPiece): string;
  finish(stop: "end" | "length" | "refusal", outputTokens: number, reply: StreamedReply): string;
  error(message: string, code?: string): string;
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

export function demandPlainObject(schema: unknown, message: string): void {
  demand(!isObject(schema) || !["oneOf", "anyOf", "allOf"].some((keyword) => keyword in schema), message);
}

export const openAiSchemaRefusal = (name: string) =>
  `Invalid schema for function '${name}': schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf' at the top level.`;

export function demandUniqueNames(tools: string[]): void {
  demand(new Set(tools).size === tools.length, "tools: names must be unique");
}

export function demandLimit(limit: unknown, where: string): asserts limit is number {
  demand(typeof limit === "number" && Number.isInteger(limit) && limit > 0, `${where}: must be a positive integer`);
}

export function promptBlock(role: string, block: JsonObject, text: string, images: RecordedImage[] = []): PromptBlock {
  const { cache_control, ...rest } = block;
  return { identity: `${role} ${JSON.stringify(rest)}`, text, images, marked: cache_control !== undefined };
}

export function demandFewMarkers(blocks: PromptBlock[]): void {
  const found = blocks.filter((block) => block.marked).length;
  demand(found <= 4, `at most 4 blocks may have cache_control, and ${found} do`);
}

/** Gives the model's name. */
export function demandStreaming({ model, stream }: JsonObject): string {
  demand(typeof model === "string" && model, "model: is required");
  demand(stream === true, "stream: the scripted provider only streams");
  return model;
}

export function demandImage(mediaType: unknown, data: unknown, where: string): RecordedImage {
  demand(
    typeof mediaType === "string" && /^image\/(png|jpeg|gif|webp)$/.test(mediaType),
    `${where}: unsupported image type`,
  );
  demand(typeof data === "string" && data !== "" && !/[^A-Za-z0-9+/=]/.test(data), `${where}: an image must be base64`);
  return { mediaType, data };
}

export function imageAt(dataUrl: unknown, where: string): RecordedImage {
  const [start = "", mediaType] = /^data:([^;]+);base64,/.exec(String(dataUrl)) ?? [];
  return demandImage(mediaType, String(dataUrl).slice(start.length), where);
}

export function isObjectAsText(text: unknown): text is string {
  return typeof text === "string" && parseObject(text) !== undefined;
}

export function mcpNameIn(tool: string): { server: string; name: string } | undefined {
  const [, server, name] = /^mcp__(.+?)__(.+)$/.exec(tool) ?? [];
  return server && name ? { server, name } : undefined;
}

export function openAiErrorBody(status: number, message: string): JsonObject {
  const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
  return { error: { message, type, param: null, code: null } };
}

/** Stands in for a vendor's signature or encryption. */
export const shortHash = (text: string) => createHash("sha256").update(text).digest("base64url").slice(0, 22);

export const namedEvent = (type: string, fields: object) =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
