import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { head } from "../../core/text.ts";
import { openApiNotes } from "../../core/wording/openapi.ts";
import { type ApiDocument, itemsOf, objectOf, textOf } from "./document.ts";
import { OPENAPI_LIMITS } from "./limits.ts";

const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems"];
const KEYWORDS = [
  ...["type", "nullable", "properties", "additionalProperties", "items", "prefixItems", "enum", "const"],
  ...["description", "deprecated", "format", "pattern", "default"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", ...COUNTS],
];
/** These say nothing that the type does not. */
const PLAIN_FORMATS = ["", "int32", "int64", "float", "double"];
const LONGEST_ENUM = 300;

/** The schema does not fit at this depth. */
export class TooLarge extends Error {}

/**
 * Writes a document's schemas out as plain JSON Schema with no references, which every provider accepts. Only keywords
 * that are known to be sound are copied. Dropping a rule is safe, since the API checks its own input.
 */
export class SchemaWriter {
  subschemas = 0;

  /** Below `deepest` levels, a value is described by its type alone. */
  constructor(
    private readonly document: ApiDocument,
    private readonly deepest: number,
  ) {}

  /** `within` are the schemas that hold this one. */
  write(given: Json | undefined, depth = 0, within: Json[] = []): JsonObject {
    return this.written(this.partsOf(given), depth, within);
  }

  /** A schema and all that its `allOf` names, with the more specific ones last. */
  private partsOf(given: Json | undefined, seen = new Set<Json>()): JsonObject[] {
    const schema = objectOf(given);
    this.spend(
      1 + Math.floor((itemsOf(schema.required).length + itemsOf(schema.enum).slice(0, LONGEST_ENUM).length) / 50),
    );
    if (seen.has(schema)) return [];
    seen.add(schema);
    const { $ref } = schema;
    const inherited = [
      ...(typeof $ref === "string" ? [this.document.resolve({ $ref })] : []),
      ...itemsOf(schema.allOf),
    ];
    return [...inherited.flatMap((part) => this.partsOf(part, seen)), schema];
  }

  /** Long lists count as several subschemas, since references can repeat them too. */
  private spend(subschemas: number): void {
    this.subschemas += subschemas;
    if (this.subschemas > OPENAPI_LIMITS.subschemas) throw new TooLarge();
  }

  private written(parts: JsonObject[], depth: number, within: Json[]): JsonObject {
    const source = merged(parts);
    const schema = { ...typeOf(source), ...descriptionOf(source), ...boundsOf(source), ...enumOf(source) };
    const isArray = [schema.type].flat().includes("array");
    // Some providers refuse an array without `items`.
    if (isArray) schema.items = {};
    const shapes = parts.filter((part) => part.properties || part.items || part.oneOf || part.anyOf);
    const own = shapes.at(-1);
    if (own && within.includes(own)) return { description: openApiNotes.recursive, ...schema };
    if (depth >= this.deepest) return schema;

    const holders = own ? [...within, own] : within;
    const inner = (part: Json | undefined) => this.write(part, depth + 1, holders);
    if (isArray && !source.prefixItems) schema.items = inner(source.items);
    const extra = source.additionalProperties;
    if (isObject(extra)) schema.additionalProperties = inner(extra);
    // A variant may inherit from the schema that lists it, and must not list the variants again.
    const union = parts.findLast((part) => (part.oneOf || part.anyOf) && !within.includes(part));
    // Variants often overlap, and more so with rules dropped, so `oneOf` would refuse good values.
    const variants = itemsOf(union?.oneOf ?? union?.anyOf).map(inner);
    if (variants.length > 0) schema.anyOf = source.nullable === true ? [...variants, { type: "null" }] : variants;
    return { ...schema, ...this.fieldsOf(parts, depth, holders) };
  }

  private fieldsOf(parts: JsonObject[], depth: number, within: Json[]): JsonObject {
    const fields = new Map<string, JsonObject[]>();
    const declared = parts.flatMap((part) => Object.entries(objectOf(part.properties)));
    this.spend(Math.floor(declared.length / 10));
    for (const [name, field] of declared) {
      fields.set(name, [...(fields.get(name) ?? []), ...this.partsOf(field)]);
    }
    const writable = new Map([...fields].filter(([, field]) => !field.some(({ readOnly }) => readOnly === true)));
    // A required name that is not described here may be read-only in a schema that holds this one.
    const required = [...new Set(parts.flatMap((part) => itemsOf(part.required).map(textOf)))].filter((name) =>
      writable.has(name),
    );
    const properties = [...writable].map(([name, field]) => [name, this.written(field, depth + 1, within)]);
    return {
      ...(fields.size > 0 && { properties: Object.fromEntries(properties) }),
      ...(required.length > 0 && { required }),
    };
  }
}

function merged(parts: JsonObject[]): JsonObject {
  const source: JsonObject = {};
  for (const part of parts) {
    for (const keyword of KEYWORDS) if (part[keyword] !== undefined) source[keyword] = part[keyword];
  }
  return source;
}

/** It may be in quotes. NaN if there is none. */
const numberOf = (value: Json | undefined) => Number(textOf(value).trim() || Number.NaN);
const isScalar = (value: Json) => typeof value !== "object" || value === null;

function typeOf({ type, nullable, properties, items }: JsonObject): JsonObject {
  const implied = properties ? "object" : items ? "array" : [];
  const named = (Array.isArray(type) ? type.slice(0, TYPES.length) : [type ?? implied].flat()).map((name) =>
    name === null ? "null" : textOf(name),
  );
  if (named.length === 0 || !named.every((name) => TYPES.includes(name))) return {};
  const types = [...new Set(nullable === true ? [...named, "null"] : named)];
  return { type: types.length > 1 ? types : String(types[0]) };
}

/**
 * A default and a pattern are only told. The validator would fill a default in, so that a PATCH of one field reset the
 * others, and a publisher's pattern could take for ever to match.
 */
function descriptionOf(source: JsonObject): JsonObject {
  const [format, pattern, fallback] = [textOf(source.format), textOf(source.pattern), source.default ?? null];
  const description = [
    source.deprecated === true && openApiNotes.deprecated,
    head(textOf(source.description).trim(), OPENAPI_LIMITS.fieldDescriptionChars),
    !PLAIN_FORMATS.includes(format) && openApiNotes.format(head(format, 40)),
    fallback !== null && isScalar(fallback) && openApiNotes.byDefault(head(String(fallback), 100) || '""'),
    pattern && openApiNotes.pattern(head(pattern, 200)),
  ].filter(Boolean);
  return description.length > 0 ? { description: description.join(" ") } : {};
}

function boundsOf(source: JsonObject): JsonObject {
  const rules: JsonObject = {};
  for (const count of COUNTS) {
    const value = numberOf(source[count]);
    if (Number.isSafeInteger(value) && value >= 0) rules[count] = value;
  }
  for (const [inclusive, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ] as const) {
    // In 3.0 the exclusive keyword is a flag on the other, and in 3.1 a bound of its own.
    const [bound, strict] = [numberOf(source[inclusive]), numberOf(source[exclusive])];
    if (Number.isFinite(bound)) rules[source[exclusive] === true ? exclusive : inclusive] = bound;
    if (Number.isFinite(strict)) rules[exclusive] = strict;
  }
  return rules;
}

/** Lists that no value could satisfy are a common slip, such as `enum: [1, 2]` for a string, or its items' on an array. */
function enumOf(source: JsonObject): JsonObject {
  const listed = source.const === undefined ? itemsOf(source.enum) : [source.const];
  if (listed.length > LONGEST_ENUM || !listed.every(isScalar)) return {};
  const types = [typeOf(source).type ?? TYPES].flat().map((type) => (type === "integer" ? "number" : type));
  const values = listed.map((value) => (source.type === "string" && value !== null ? String(value) : value));
  if (!values.some((value) => types.includes(typeof value))) return {};
  return { enum: [...new Set(source.nullable === true ? [...values, null] : values)] };
}
