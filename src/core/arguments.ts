import { isObject, type Json, type JsonObject, parseJson } from "./json.ts";
import { oneLine } from "./text.ts";

export function propertiesOf(schema: JsonObject): Record<string, JsonObject> {
  return isObject(schema.properties) ? (schema.properties as Record<string, JsonObject>) : {};
}

export function requiredOf(schema: JsonObject): string[] {
  return Array.isArray(schema.required) ? schema.required.map(String) : [];
}

/** Follows a reference within the same schema, one step. */
export function dereference(schema: Json | undefined, root: JsonObject): JsonObject {
  if (!isObject(schema)) return {};
  if (typeof schema.$ref !== "string" || !schema.$ref.startsWith("#")) return schema;
  const steps = schema.$ref.split("/").slice(1);
  const target = steps.reduce<Json | undefined>((node, step) => (isObject(node) ? node[step] : undefined), root);
  return isObject(target) ? target : {};
}

/** The JSON types that a schema admits; none if it does not say. */
export function typesOf(given: Json | undefined, root: JsonObject, depth = 0): string[] {
  const schema = dereference(given, root);
  if (schema.type) return [schema.type].flat().map(String);
  const values = "const" in schema ? [schema.const] : schema.enum;
  if (Array.isArray(values)) return values.map(typeOfValue);
  const options = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  return Array.isArray(options) && depth < 4 ? options.flatMap((option) => typesOf(option, root, depth + 1)) : [];
}

function typeOfValue(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** The value that an argument's text stands for under the tool's schema; undefined if it stands for none. */
export function fromText(text: string, name: string, schema: JsonObject): Json | undefined {
  const types = typesOf(propertiesOf(schema)[name], schema);
  const takesText = types.length === 0 || types.includes("string");
  // Where text is allowed, "42" stays text: only an array or an object is plainly something else.
  if (takesText && !/^\s*[[{]/.test(text)) return text;
  const value = valueOfType(text, types);
  return value === undefined && takesText ? text : value;
}

/** What the text is as JSON, if that is one of these types and not a string. */
export function valueOfType(text: string, types: string[]): Json | undefined {
  const value = parseJson(text);
  const type = typeOfValue(value);
  if (type === "string" || (type === "number" && !Number.isFinite(value))) return undefined;
  return types.includes(type) || (types.includes("integer") && Number.isSafeInteger(value)) ? value : undefined;
}

/** A few words that tell one call of a tool from another. */
export function targetOf(args: JsonObject, body: string[] = []): string {
  if (typeof args.source === "string" && typeof args.destination === "string") {
    return oneLine(`${args.source} → ${args.destination}`, 200);
  }
  const named = args.pattern ?? args.path ?? args.command;
  if (typeof args.prompt === "string" && body.includes("prompt")) return oneLine(args.prompt, 60);
  const first = Object.entries(args).find(([name, value]) => typeof value === "string" && !body.includes(name));
  if (typeof named === "string") return oneLine(named, 200);
  return first ? oneLine(String(first[1]), 60) : "";
}

const MAX_DEPTH = 64;

export function nestsTooDeep(value: Json, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth >= MAX_DEPTH || Object.values(value).some((inner) => nestsTooDeep(inner, depth + 1));
}
