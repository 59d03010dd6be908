import { dereference } from "../core/arguments.ts";
import { isObject, type Json, type JsonObject } from "../core/json.ts";

const DEEPEST = 128;
const MOST_VALUES = 100_000;

export const TOO_DEEP = `it is nested more than ${DEEPEST} levels deep, or holds itself. Flatten it, or use $ref`;

/** Throws for a schema that would overflow the stack of whatever reads it. */
export function checkSize(schema: unknown): void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    if (++values > MOST_VALUES) throw new Error(`it holds more than ${MOST_VALUES} values. Make it smaller`);
    if (typeof value !== "object" || value === null) return;
    if (depth >= DEEPEST) throw new Error(TOO_DEEP);
    for (const inner of Object.values(value)) visit(inner, depth + 1);
  };
  visit(schema, 0);
}

/** Throws if checking a value would follow references for ever without stepping into a property or an item. */
export function checkReferences(root: JsonObject): void {
  const sound = new Set<Json>();
  const follow = (schema: Json | undefined, depth: number): void => {
    if (!isObject(schema) || sound.has(schema)) return;
    if (depth >= DEEPEST) throw new Error(`a $ref leads back to itself, or through more than ${DEEPEST} others`);
    const { $ref, allOf, anyOf, oneOf, not, if: test, then, else: otherwise } = schema;
    const target = typeof $ref === "string" && /^#(\/|$)/.test($ref) ? dereference(schema, root) : undefined;
    for (const next of [target, allOf, anyOf, oneOf, not, test, then, otherwise].flat()) follow(next, depth + 1);
    sound.add(schema);
  };
  const visit = (value: Json): void => {
    follow(value, 0);
    if (typeof value === "object" && value !== null) Object.values(value).forEach(visit);
  };
  visit(root);
}
