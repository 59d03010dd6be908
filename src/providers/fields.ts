import { isObject, type JsonObject } from "../core/json.ts";

// Readers for JSON from the wire, where any field may be missing, null or of another type.

export const objectOf = (value: unknown): JsonObject => (isObject(value) ? (value as JsonObject) : {});
export const objectsOf = (value: unknown): JsonObject[] =>
  (Array.isArray(value) ? value.filter(isObject) : []) as JsonObject[];
export const stringOf = (value: unknown): string => (typeof value === "string" ? value : "");
export const numberOf = (value: unknown): number | undefined =>
  typeof value === "number" && value >= 0 ? value : undefined;
