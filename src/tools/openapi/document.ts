import { LegatoError, messageOf } from "../../core/errors.ts";
import { isObject, type Json, type JsonObject, parseJson } from "../../core/json.ts";
import { grouped } from "../../core/text.ts";
import { printable } from "../mcp/printable.ts";
import { OPENAPI_LIMITS } from "./limits.ts";

/** A parsed document. Only its version and its size have been checked, so any field may be of any type. */
export interface ApiDocument {
  root: JsonObject;
  /** Names it in messages. */
  label: string;
  /** Where it was downloaded from, which is what a relative server starts from. */
  url?: string;
  /** What a `$ref` stands for, or else the value itself. Throws `Unusable` if the reference cannot be followed. */
  resolve(value: Json | undefined): JsonObject;
}

/** Why one operation cannot become a tool. The others still can. */
export class Unusable extends Error {}

export const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
export const itemsOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
/** YAML reads an unquoted name or version, such as `2`, as a number. */
export const textOf = (value: Json | undefined): string =>
  typeof value === "string" || typeof value === "number" ? String(value) : "";

export function refusal(label: string, problem: string): LegatoError {
  return new LegatoError("usage", `${label} ${printable(problem, 1500)}`);
}

/** Reads no other file or URL, whatever the document refers to. */
export async function parseDocument(given: string | object, label: string, url?: string): Promise<ApiDocument> {
  const root = objectOf((typeof given === "string" ? await parseText(given, label) : given) as Json);
  checkVersion(root, label);
  checkSize(root, label);

  const { $RefParser } = await import("@apidevtools/json-schema-ref-parser");
  const options = { resolve: { external: false } };
  // The parser's own `dereference` gives up on the whole document at one bad reference, and most are never needed.
  const references = await new $RefParser().resolve("openapi.json", root, options).catch((error) => {
    throw refusal(label, `cannot be read: ${messageOf(error)}`);
  });
  const targets = new Map<string, JsonObject>();
  const targetOf = (reference: string): JsonObject => {
    if (!reference.startsWith("#")) {
      throw new Unusable(`it refers to ${reference}, and other documents are never read. Bundle them into one file`);
    }
    try {
      const target = targets.get(reference) ?? objectOf(references.get(reference, options) as Json);
      targets.set(reference, target);
      return target;
    } catch {
      throw new Unusable(`its reference ${reference} leads nowhere`);
    }
  };
  const resolve = (value: Json | undefined): JsonObject => {
    let node = objectOf(value);
    for (const followed = new Set<string>(); typeof node.$ref === "string"; ) {
      const { $ref, ...siblings } = node;
      if (followed.has($ref)) throw new Unusable(`its reference ${$ref} leads only to itself`);
      followed.add($ref);
      node = Object.keys(siblings).length > 0 ? { ...targetOf($ref), ...siblings } : targetOf($ref);
    }
    return node;
  };
  return { root, label, url, resolve };
}

async function parseText(text: string, label: string): Promise<unknown> {
  // JSON is YAML too, but the YAML parser takes many times as long.
  const json = parseJson(text);
  if (json !== undefined) return json;
  if (/^\s*</.test(text)) throw refusal(label, "is a web page. Give the JSON or YAML document that it describes.");
  const { CORE_SCHEMA, load, mergeTag } = await import("js-yaml");
  try {
    return load(text, { schema: CORE_SCHEMA.withTags(mergeTag) });
  } catch (error) {
    const remedy = text.includes("\u00a0")
      ? "It has no-break spaces, which YAML does not take for spaces."
      : "Correct it.";
    throw refusal(label, `is not valid JSON or YAML: ${messageOf(error).split("\n")[0]}. ${remedy}`);
  }
}

function checkVersion({ openapi, swagger }: JsonObject, label: string): void {
  if (/^3(\.[01](\.|$)|$)/.test(textOf(openapi))) return;
  if (swagger !== undefined) {
    throw refusal(label, "is a Swagger 2 document. Convert it to OpenAPI 3 first, as with `npx swagger2openapi`.");
  }
  if (openapi === undefined) throw refusal(label, "has no openapi field. Give an OpenAPI 3.0 or 3.1 document.");
  throw refusal(label, `is OpenAPI ${printable(textOf(openapi), 20)}. Give a document of version 3.0 or 3.1.`);
}

/** A few YAML aliases can stand for billions of values, or for a value that holds itself. */
function checkSize(root: JsonObject, label: string): void {
  const { values: most, depth: deepest } = OPENAPI_LIMITS;
  let values = 0;
  const visit = (value: Json, depth: number): void => {
    if (++values > most) throw refusal(label, `stands for over ${grouped(most)} values. Use $ref in place of aliases.`);
    if (typeof value !== "object" || value === null) return;
    if (depth > deepest) throw refusal(label, `is over ${deepest} levels deep, or holds itself. Use $ref for that.`);
    for (const inner of Object.values(value)) visit(inner, depth + 1);
  };
  visit(root, 0);
}
