import { messageOf } from "../../core/errors.ts";
import { isObject, type Json, type JsonObject } from "../../core/json.ts";
import { compileSchema } from "../../tools/schema.ts";
import { Refusal } from "../refusal.ts";

const MOST_VALUES = 2000;
/** A regular expression can take for ever, and the others would lead a reference where it is not counted. */
const REFUSED_KEYWORDS = ["pattern", "$id", "$anchor", "$dynamicRef", "$recursiveRef"];

/** A caller's schema is compiled and run in the process that all tenants share, so its cost must be bounded. */
export function checkOutputSchema(schema: JsonObject): void {
  try {
    checkCost(schema);
    compileSchema(schema);
  } catch (error) {
    throw new Refusal("bad-request", `output is not a usable JSON Schema: ${messageOf(error)}.`);
  }
}

function checkCost(root: JsonObject): void {
  const refuse = (keyword: string) => new Error(`a server does not take ${keyword}. Remove it`);
  for (const keyword of ["$async", "~standard"]) if (keyword in root) throw refuse(keyword);
  const values: Json[] = [root];
  for (const value of values) {
    if (values.length > MOST_VALUES)
      throw new Error(`it refers to itself, or holds more than ${MOST_VALUES} values with each $ref written out`);
    if (Array.isArray(value)) for (const item of value) values.push(item);
    if (!isObject(value)) continue;
    for (const [name, member] of Object.entries(value) as [string, Json][]) {
      // Where a keyword's name is only that of a property, its value is a schema and not a string.
      const isText = typeof member === "string";
      if (name === "patternProperties" || (isText && REFUSED_KEYWORDS.includes(name))) throw refuse(name);
      values.push(isText && name === "$ref" ? definitionOf(root, member) : member);
    }
  }
}

function definitionOf(root: JsonObject, reference: string): Json {
  const [, section = "", name = ""] = /^#\/(\$defs|definitions)\/([\w.-]+)$/.exec(reference) ?? [];
  const definitions = root[section];
  if (isObject(definitions) && Object.hasOwn(definitions, name)) return definitions[name] as Json;
  throw new Error("each $ref must be #/$defs/<name>, and name a definition");
}
