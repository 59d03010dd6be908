import { dereference, nestsTooDeep, propertiesOf, typesOf, valueOfType } from "./arguments.ts";
import { isObject, type Json, type JsonObject } from "./json.ts";

/** Bounds the walk through a schema that refers to itself. */
const DEEPEST_UNION = 4;

/**
 * Converts what a model wrote in quotes, such as `"2"` or `"[1]"`, to the type that the schema asks for, at any depth.
 * Text stays text wherever the schema allows it, and so does text that stands for no value of the right type.
 */
export function unquoted(args: JsonObject, root: JsonObject): JsonObject {
  function convert(given: Json, schemas: (Json | undefined)[]): Json {
    const options = [...new Set(schemas.flatMap((schema) => optionsOf(schema, root)))];
    const value = typeof given === "string" ? fromQuotes(given, options, root) : given;
    if (options.length === 0 || typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item, index) => convert(item, options.map(itemSchema(index))));
    const fitting = options.filter((option) => fitsConstants(value, option));
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [name, convert(inner, fitting.map(propertySchema(name)))]),
    );
  }
  const converted = convert(args, [root]) as JsonObject;
  return nestsTooDeep(converted) ? args : converted;
}

function fromQuotes(text: string, options: JsonObject[], root: JsonObject): Json {
  const types = options.flatMap((option) => typesOf(option, root));
  const value = types.length === 0 || types.includes("string") ? undefined : valueOfType(text, types);
  return value === undefined || nestsTooDeep(value) ? text : value;
}

/** The schema itself, and each one that it is a union or an intersection of. */
function optionsOf(given: Json | undefined, root: JsonObject, depth = 0): JsonObject[] {
  if (!isObject(given) || depth > DEEPEST_UNION) return [];
  const schema = dereference(given, root);
  const parts = [schema.anyOf, schema.oneOf, schema.allOf].flat();
  return [schema, ...parts.flatMap((part) => optionsOf(part, root, depth + 1))];
}

/** False for the members of a discriminated union that this value is not. */
function fitsConstants(value: JsonObject, schema: JsonObject): boolean {
  return Object.entries(propertiesOf(schema)).every(
    ([name, property]) => typeof property?.const !== "string" || (value[name] ?? property.const) === property.const,
  );
}

const itemSchema =
  (index: number) =>
  ({ prefixItems, items }: JsonObject) => {
    const tuple = prefixItems ?? items;
    return (Array.isArray(tuple) ? tuple[index] : undefined) ?? items;
  };

const propertySchema = (name: string) => (schema: JsonObject) => {
  const properties = propertiesOf(schema);
  if (Object.hasOwn(properties, name)) return properties[name];
  // A name that matches a pattern is not an additional property.
  return schema.patternProperties ? undefined : schema.additionalProperties;
};
