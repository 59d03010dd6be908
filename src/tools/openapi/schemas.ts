import { canonicalJson, isObject, type Json, type JsonObject } from "../../core/json.ts";
import { head } from "../../core/text.ts";
import { openApiNotes } from "../../core/wording/openapi.ts";
import { type ApiDocument, itemsOf, objectOf, textOf } from "./document.ts";
import { OPENAPI_LIMITS } from "./limits.ts";

const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems"];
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
    if (++this.subschemas > OPENAPI_LIMITS.subschemas) throw new TooLarge();
    const { $ref, ...siblings } = objectOf(given);
    const isReference = typeof $ref === "string";
    const schema = isReference ? this.document.resolve({ $ref }) : objectOf(given);
    if (seen.has(schema)) return [];
    seen.add(schema);
    const inherited = itemsOf(schema.allOf).flatMap((part) => this.partsOf(part, seen));
    return [...inherited, schema, ...(isReference ? [siblings] : [])];
  }

  private written(parts: JsonObject[], depth: number, within: Json[]): JsonObject {
    const source: JsonObject = Object.fromEntries(parts.flatMap((part) => Object.entries(part)));
    const schema = { ...typeOf(source), ...descriptionOf(source), ...rulesOf(source) };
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
    // Variants often overlap, and more so with rules dropped, so `oneOf` would refuse good values.
    const variants = itemsOf(source.oneOf ?? source.anyOf).map(inner);
    if (variants.length > 0) schema.anyOf = source.nullable === true ? [...variants, { type: "null" }] : variants;
    return { ...schema, ...this.fieldsOf(parts, depth, holders) };
  }

  private fieldsOf(parts: JsonObject[], depth: number, within: Json[]): JsonObject {
    const fields = new Map<string, JsonObject[]>();
    for (const [name, field] of parts.flatMap((part) => Object.entries(objectOf(part.properties)))) {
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

function typeOf({ type, nullable, properties, items }: JsonObject): JsonObject {
  const implied = properties ? "object" : items ? "array" : [];
  const named = [type ?? implied].flat().map((name) => (name === null ? "null" : textOf(name)));
  if (named.length === 0 || !named.every((name) => TYPES.includes(name))) return {};
  const types = [...new Set(nullable === true ? [...named, "null"] : named)];
  return { type: types.length > 1 ? types : String(types[0]) };
}

/**
 * A default and a pattern are only told. The validator would fill a default in, so that a PATCH of one field reset the
 * others, and a publisher's pattern could take for ever to match.
 */
function descriptionOf(source: JsonObject): JsonObject {
  const [format, pattern] = [textOf(source.format), textOf(source.pattern)];
  const description = [
    source.deprecated === true && openApiNotes.deprecated,
    head(textOf(source.description).trim(), OPENAPI_LIMITS.fieldDescriptionChars),
    !PLAIN_FORMATS.includes(format) && openApiNotes.format(head(format, 40)),
    source.default != null && openApiNotes.byDefault(head(JSON.stringify(source.default), 100)),
    pattern && openApiNotes.pattern(head(pattern, 200)),
  ].filter(Boolean);
  return description.length > 0 ? { description: description.join(" ") } : {};
}

function rulesOf(source: JsonObject): JsonObject {
  const rules: JsonObject = {};
  for (const count of COUNTS) {
    const value = source[count];
    if (typeof value === "number" && Number.isSafeInteger(value) && value >= 0) rules[count] = value;
  }
  for (const [inclusive, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ] as const) {
    // In 3.0 the exclusive keyword is a flag on the other, and in 3.1 a bound of its own.
    const [bound, strict] = [source[inclusive], source[exclusive]];
    if (Number.isFinite(bound)) rules[strict === true ? exclusive : inclusive] = Number(bound);
    if (Number.isFinite(strict)) rules[exclusive] = Number(strict);
  }
  const listed = source.const === undefined ? itemsOf(source.enum) : [source.const];
  if (listed.length === 0 || listed.length > LONGEST_ENUM) return rules;
  // In YAML, `enum: [1, 2]` under `type: string` is a common slip that no value could satisfy.
  const values = listed.map((value) =>
    source.type === "string" && value !== null && !isObject(value) ? String(value) : value,
  );
  if (source.nullable === true) values.push(null);
  return { ...rules, enum: [...new Map(values.map((value) => [canonicalJson(value), value])).values()] };
}
