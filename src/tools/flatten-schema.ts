import { canonicalJson, isObject, type Json, type JsonObject } from "../core/json.ts";

const REFUSED_AT_THE_TOP = ["oneOf", "anyOf", "allOf", "not", "enum", "const", "$ref"];
/** A schema can come from an MCP server, and references can make a small one stand for a huge one. */
const MOST_SUBSCHEMAS = 1000;

interface Fields {
  /** Each name's schemas, of which a value must match one. */
  properties: Map<string, Json[]>;
  required: string[];
}

const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
const objectsOf = (value: Json | undefined) => (Array.isArray(value) ? value.filter(isObject) : []) as JsonObject[];

/**
 * Providers take only a plain object at the top of a tool's schema. A union becomes one object with every variant's
 * fields, and `variants` says which fields go together. A schema that is plain already is returned as it is.
 */
export function flattenSchema(root: JsonObject): { schema: JsonObject; variants: string[] } {
  if (!REFUSED_AT_THE_TOP.some((keyword) => keyword in root)) return { schema: root, variants: [] };
  const variants: string[] = [];
  let budget = MOST_SUBSCHEMAS;

  function fieldsOf(schema: JsonObject, within: JsonObject[]): Fields {
    if (budget-- <= 0 || within.includes(schema)) return merged([], []);
    const inner = (part: JsonObject) => fieldsOf(part, [...within, schema]);
    const own = {
      properties: new Map(Object.entries(objectOf(schema.properties)).map(([name, field]) => [name, [field]])),
      required: Array.isArray(schema.required) ? schema.required.map(String) : [],
    };
    const unions = [schema.oneOf, schema.anyOf].map((list) => {
      const branches = objectsOf(list).map(inner);
      variants.push(...branches.map(described));
      const inAll = branches[0]?.required.filter((name) => branches.every(({ required }) => required.includes(name)));
      return merged(branches, inAll ?? []);
    });
    const parts = [own, ...[...referredTo(schema, root), ...objectsOf(schema.allOf)].map(inner), ...unions];
    return merged(
      parts,
      parts.flatMap(({ required }) => required),
    );
  }

  const { properties, required } = fieldsOf(root, []);
  const rest = Object.entries(root).filter(([keyword]) => !REFUSED_AT_THE_TOP.includes(keyword));
  return {
    variants,
    schema: {
      ...Object.fromEntries(rest),
      type: "object",
      properties: Object.fromEntries([...properties].map(([name, options]) => [name, eitherOf(options)])),
      required,
    },
  };
}

function merged(parts: Fields[], required: string[]): Fields {
  const properties: Fields["properties"] = new Map();
  for (const part of parts)
    for (const [name, options] of part.properties) properties.set(name, [...(properties.get(name) ?? []), ...options]);
  return { properties, required: [...new Set(required)] };
}

function referredTo({ $ref }: JsonObject, root: JsonObject): JsonObject[] {
  if (typeof $ref !== "string" || !$ref.startsWith("#/")) return [];
  const steps = $ref.split("/").slice(1);
  return [steps.reduce((at, step) => objectOf(at[step.replaceAll("~1", "/").replaceAll("~0", "~")]), root)];
}

function eitherOf(options: Json[]): Json {
  const distinct = [...new Map(options.map((option) => [canonicalJson(option), option])).values()];
  if (distinct.length === 1) return distinct[0] as Json;
  const tags = distinct.map((option) => objectOf(option).const);
  return tags.every((tag) => typeof tag === "string") ? { type: "string", enum: tags } : { anyOf: distinct };
}

/** Such as `{kind: "circle", radius, colour?}`. */
function described({ properties, required }: Fields): string {
  const fields = [...new Set([...properties.keys(), ...required])].map((name) => {
    const [only, ...others] = properties.get(name) ?? [];
    const value = others.length === 0 && isObject(only) && "const" in only ? `: ${JSON.stringify(only.const)}` : "";
    return `${name}${required.includes(name) ? "" : "?"}${value}`;
  });
  return `{${fields.join(", ")}}`;
}
