import { isDeepStrictEqual } from "node:util";
import { isObject, type Json, type JsonObject } from "./json.ts";

/** What JSON alone does not say about a value. An `instance` is of a class that cannot be made again from JSON. */
type Kind = "bigint" | "number" | "Date" | "URL" | "bytes" | "Set" | "Map" | "instance";

/** Any value as JSON, with the kind of each part that is not JSON, by that part's JSON Pointer. */
export interface JsonView {
  args: JsonObject;
  kinds?: Record<string, Kind>;
}

const DEEPEST = 64;

export function pointerTo(parent: string, key: string | number): string {
  return `${parent}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/** A schema may turn the arguments into something other than an object, which then stands under `value`. */
export function viewOf(input: unknown): JsonView {
  const kinds: Record<string, Kind> = {};
  const visited = new Set<unknown>();

  function convert(value: unknown, at: string, depth: number): Json {
    const as = (kind: Kind, json: Json) => {
      kinds[at] = kind;
      return json;
    };
    if (typeof value === "string" || typeof value === "boolean") return value;
    if (typeof value === "number") return Number.isFinite(value) ? value || 0 : as("number", String(value));
    if (typeof value === "bigint")
      return as("bigint", Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`);
    if (value === null || value === undefined) return null;
    if (typeof value !== "object" || visited.has(value) || depth > DEEPEST) return as("instance", null);
    if (value instanceof Date) return as("Date", value.toJSON());
    if (value instanceof URL) return as("URL", value.href);
    if (value instanceof Uint8Array) return as("bytes", Buffer.from(value).toString("base64"));

    const inner = (item: unknown, key: string | number) => convert(item, pointerTo(at, key), depth + 1);
    const fields = (entries: [unknown, unknown][]) =>
      Object.fromEntries(entries.flatMap(([key, item]) => (item === undefined ? [] : [[key, inner(item, `${key}`)]])));
    visited.add(value);
    try {
      if (Array.isArray(value)) return Array.from(value, inner);
      if (isPlain(value)) return fields(Object.entries(value));
      if (value instanceof Set) return as("Set", Array.from(value, inner));
      if (value instanceof Map)
        return as([...value.keys()].every((key) => typeof key === "string") ? "Map" : "instance", fields([...value]));
      const own = "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : { ...value };
      return as("instance", convert(own, at, depth + 1));
    } finally {
      visited.delete(value);
    }
  }

  const args = convert(rootOf(input), "", 0) as JsonObject;
  return Object.keys(kinds).length > 0 ? { args, kinds } : { args };
}

/**
 * `input`, with each part in which its view `now` differs from an `earlier` one put back as it was then. The other
 * parts are kept, and so keep their classes. Throws if a part cannot be made again.
 */
export function restored(input: unknown, now: JsonView, earlier: JsonView): unknown {
  function restore(value: unknown, is: Json | undefined, was: Json, at: string): unknown {
    const kind = earlier.kinds?.[at];
    if (isDeepStrictEqual(is, was) && now.kinds?.[at] === kind) return value;
    const partOf = (whole: unknown, key: string | number) =>
      kind || now.kinds?.[at] ? undefined : Object.getOwnPropertyDescriptor(whole ?? {}, key)?.value;
    const inner = (item: Json, key: string | number) =>
      restore(partOf(value, key), partOf(is, key), item, pointerTo(at, key));
    const items = () => (was as Json[]).map(inner);
    const entries = () => Object.entries(was as JsonObject).map(([key, item]) => [key, inner(item, key)] as const);
    switch (kind) {
      case undefined:
        return Array.isArray(was) ? items() : isObject(was) ? Object.fromEntries(entries()) : was;
      case "bigint":
        return BigInt(String(was));
      case "number":
        return Number(was);
      case "Date":
        return new Date(String(was));
      case "URL":
        return new URL(String(was));
      case "bytes":
        return Buffer.from(String(was), "base64");
      case "Set":
        return new Set(items());
      case "Map":
        return new Map(entries());
      case "instance":
        throw new Error(`${at || "the input"} cannot be made again`);
    }
  }
  const root = rootOf(input);
  const result = restore(root, now.args, earlier.args, "");
  return root === input ? result : (result as { value: unknown }).value;
}

function rootOf(input: unknown): object {
  const isRecord =
    isObject(input) &&
    (isPlain(input) || Object.keys(input).length > 0) &&
    !("toJSON" in input && typeof input.toJSON === "function");
  return isRecord ? input : { value: input };
}

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
