import type { Json, JsonObject } from "../core/json.ts";
import type { ModelRequest } from "../core/model.ts";
import { objectOf } from "./fields.ts";

// Vendors enforce only part of JSON Schema, and refuse a request that uses more. What is sent is the answer's shape. Its
// bounds and patterns reach the model in the prompt, and the answer is checked against the whole schema in any case.

const LOCAL_REFERENCE = /^#(\/(\$defs|definitions)\/[^/]+)?$/;
/** Leaving one of these out would change the shape. */
const SHAPING = ["allOf", "patternProperties", "prefixItems", "then", "else", "dependentSchemas", "$dynamicRef"];

export interface AnswerShape {
  schema: JsonObject;
  /** It has only what every vendor enforces, and each object lists all of its keys. */
  isClosed: boolean;
  /** And no key is optional, as OpenAI's strict mode demands. To make one required would have the model invent it. */
  isStrict: boolean;
}

/**
 * The shape to enforce in this request, if any. Unless the model `combines` that with tools, a schema would keep it from
 * calling them, and so waits until only the answer is left to write.
 */
export function answerShapeFor({ answer, tools, providerTools = [] }: ModelRequest, combines: boolean) {
  // Searches come with citations, which no vendor joins with a schema.
  if (!answer || providerTools.length > 0 || (tools.length > 0 && !combines && !answer.isCorrection)) return undefined;
  return shapeOf(answer.schema);
}

/** For Chat Completions and Responses. */
export function namedSchema({ schema, isStrict }: AnswerShape): JsonObject {
  return { name: "answer", strict: isStrict, schema };
}

export function isOpenAiModel(model: string): boolean {
  return /(^|\/)(gpt-(?!oss)|o\d)/i.test(model);
}

function shapeOf(whole: JsonObject): AnswerShape {
  let [isClosed, isStrict] = [whole.type === "object", true];
  const each = (schemas: Json | undefined) =>
    Object.fromEntries(Object.entries(objectOf(schemas)).map(([name, schema]) => [name, shape(schema)]));

  function shape(given: Json | undefined): JsonObject {
    const node = objectOf(given);
    const { description, $defs, definitions } = node;
    if (SHAPING.some((keyword) => keyword in node)) isClosed = false;
    const rest = { ...($defs && { $defs: each($defs) }), ...(definitions && { definitions: each(definitions) }) };
    if (typeof node.$ref === "string") {
      isClosed &&= LOCAL_REFERENCE.test(node.$ref) && !node.properties;
      return { $ref: node.$ref, ...rest };
    }
    return { ...(description && { description }), ...structureOf(node), ...rest };
  }

  function structureOf(node: JsonObject): JsonObject {
    const [variants, values] = [node.anyOf ?? node.oneOf, "const" in node ? [node.const ?? null] : node.enum];
    if (Array.isArray(variants)) {
      isClosed &&= !node.type && !node.properties;
      return { anyOf: variants.map(shape) };
    }
    if (Array.isArray(values)) {
      const types = [...new Set(values.map((value) => (value === null ? "null" : typeof value)))];
      isClosed &&= !types.includes("object");
      return { type: node.type ?? (types.length === 1 ? String(types[0]) : types), enum: values };
    }
    const { type = [] } = node;
    const types = [type].flat();
    isClosed &&= types.length > 0;
    return {
      type,
      ...(types.includes("array") && { items: shape(node.items) }),
      ...(types.includes("object") && keysOf(node)),
    };
  }

  function keysOf({ properties: given, required: listed, additionalProperties: more }: JsonObject): JsonObject {
    const [properties, required] = [each(given), Array.isArray(listed) ? listed : []];
    const names = Object.keys(properties);
    isClosed &&= !more && (names.length > 0 || more === false) && required.every((name) => `${name}` in properties);
    isStrict &&= required.length === names.length;
    return { properties, required, additionalProperties: false };
  }

  const schema = shape(whole);
  const { $schema: _dialect, ...asGiven } = whole;
  return isClosed ? { schema, isClosed, isStrict } : { schema: asGiven, isClosed, isStrict: false };
}
