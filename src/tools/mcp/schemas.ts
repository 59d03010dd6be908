import { dereference, nestsTooDeep, propertiesOf, requiredOf, typesOf } from "../../core/arguments.ts";
import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { head, plural } from "../../core/text.ts";
import { flattenSchema } from "../flatten-schema.ts";
import { MCP_LIMITS } from "./limits.ts";

const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];
const NAMED_SCHEMAS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const INNER_SCHEMAS = [
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "contains"],
  ...["additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"],
];
/** These would change how the validator reads the rest. */
const DIRECTIVES = ["$schema", "$id", "id", "$async", "~standard", "nullable", "additionalItems"];
const ARGUMENT_NAME = /^[\w.-]{1,64}$/;

/**
 * A server's input schema as JSON Schema 2020-12 that providers accept. Throws the reason if there is none.
 * A rule that cannot be carried over is dropped, which is safe: the server checks its own input.
 */
export function adaptSchema(given: Json | undefined): JsonObject {
  const original = given ?? {};
  if (!isObject(original)) throw new Error("its inputSchema is not an object");
  if (nestsTooDeep(original)) throw new Error("its inputSchema is nested too deeply");
  const root = withoutTopReference(adapted(original) as JsonObject);
  if (![root.type ?? "object"].flat().includes("object")) throw new Error("its inputSchema does not take an object");

  const flat = flattenSchema(root).schema;
  const illegal = requiredOf(flat).find((name) => !ARGUMENT_NAME.test(name));
  if (illegal !== undefined) throw new Error(`providers refuse the name of its argument ${illegal}`);
  const properties = Object.entries(propertiesOf(flat)).filter(([name]) => ARGUMENT_NAME.test(name));
  const schema = { ...flat, type: "object", properties: Object.fromEntries(properties) };
  if (JSON.stringify(schema).length <= MCP_LIMITS.schemaChars) return schema;
  throw new Error(`its inputSchema is over the limit of ${plural(MCP_LIMITS.schemaChars, "character")}`);
}

function withoutTopReference(root: JsonObject): JsonObject {
  const { $ref, ...top } = { ...dereference(root, root), ...root };
  if (typeof $ref === "string" && !$ref.startsWith("#")) throw new Error("its inputSchema refers to another document");
  return top;
}

function adapted(node: Json): Json {
  if (Array.isArray(node)) return node.map(adapted);
  if (!isObject(node)) return node;
  const kept = Object.entries(node).filter(
    ([key, value]) => !DIRECTIVES.includes(key) && (value !== null || key === "const"),
  );
  const schema: JsonObject = Object.fromEntries(kept.map(([key, value]) => [key, adaptedValue(key, value)]));

  if (schema.type !== undefined) {
    const types = [schema.type].flat().map(String);
    if (!types.every((type) => TYPES.includes(type))) delete schema.type;
    else if (node.nullable === true) schema.type = [...new Set([...types, "null"])];
  }
  if (Array.isArray(schema.items)) [schema.prefixItems, schema.items] = [schema.items, {}];
  if ([schema.type].flat().includes("array")) schema.items ??= {};
  if (Array.isArray(schema.required)) schema.required = [...new Set(schema.required)];
  else delete schema.required;
  for (const [exclusive, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof schema[exclusive] !== "boolean") continue;
    if (schema[exclusive] && schema[bound] !== undefined) schema[exclusive] = schema[bound];
    else delete schema[exclusive];
  }
  if (schema.pattern !== undefined && !isRegExp(String(schema.pattern))) delete schema.pattern;
  // The validator fills defaults in, so one that breaks its own schema would fail every call that relies on it.
  if (!defaultFits(schema)) delete schema.default;
  return schema;
}

function adaptedValue(key: string, value: Json): Json {
  if (key === "description" && typeof value === "string") return head(value, MCP_LIMITS.descriptionChars);
  if (INNER_SCHEMAS.includes(key)) return adapted(value);
  if (!NAMED_SCHEMAS.includes(key) || !isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, inner === true ? {} : adapted(inner)]));
}

function defaultFits(schema: JsonObject): boolean {
  const value = schema.default;
  if (value === undefined) return true;
  if (Array.isArray(schema.enum)) return schema.enum.includes(value);
  const types = typesOf(schema, {});
  const type = Array.isArray(value) ? "array" : typeof value;
  return types.length === 0 || types.includes(type) || (types.includes("integer") && Number.isInteger(value));
}

function isRegExp(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, "u"));
  } catch {
    return false;
  }
}
