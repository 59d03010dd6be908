import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { demand } from "./vendor.ts";

const NOT_IN_STRICT_MODE = ["oneOf", "allOf", "not", "if", "patternProperties", "dependentRequired"];
const NOT_FOR_CLAUDE = ["oneOf", "not", "minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems"];

/** A schema and all those within it. */
function* nodesOf(schema: Json | undefined): Generator<JsonObject> {
  if (!isObject(schema)) return;
  const node = schema as JsonObject;
  yield node;
  for (const named of [node.properties, node.$defs, node.definitions])
    for (const inner of Object.values(named ?? {})) yield* nodesOf(inner);
  for (const inner of [node.items, node.anyOf].flat()) yield* nodesOf(inner);
}

function demandClosed(schema: Json | undefined, unsupported: string[], where: string): JsonObject[] {
  demand(isObject(schema) && schema.type === "object", `${where}: the schema must be of type object`);
  const nodes = [...nodesOf(schema)];
  for (const node of nodes) {
    const keyword = unsupported.find((name) => name in node);
    demand(!keyword, `${where}: ${keyword} is not supported`);
    demand(node.type || node.anyOf || node.$ref, `${where}: each schema must have a type`);
    demand(
      ![node.type].flat().includes("object") || node.additionalProperties === false,
      `${where}: additionalProperties must be supplied, and be false`,
    );
  }
  return nodes;
}

/** The `json_schema` of Chat Completions, or the `format` of Responses. */
export function checkOpenAiSchema(given: Json | undefined, where: string): void {
  demand(isObject(given) && isObject(given.schema), `${where}.schema: is required`);
  demand(/^[\w-]{1,64}$/.test(String(given.name ?? "")), `${where}.name: is required`);
  if (given.strict !== true) return;
  for (const { properties, required } of demandClosed(given.schema as Json, NOT_IN_STRICT_MODE, where)) {
    const optional = Object.keys(properties ?? {}).find((name) => !Array.isArray(required) || !required.includes(name));
    demand(!optional, `${where}: required must include every key in properties. Missing '${optional}'`);
  }
}

export function checkClaudeSchema(format: Json | undefined): void {
  const where = "output_config.format";
  demand(isObject(format) && format.type === "json_schema", `${where}.type: must be json_schema`);
  const nodes = demandClosed(format.schema as Json, NOT_FOR_CLAUDE, where);
  demand(!nodes.some(({ $ref }) => $ref === "#"), `${where}: recursive schemas are not supported`);
}

export function checkGeminiSchema(config: JsonObject, model: string, hasFunctions: boolean): void {
  const isJson = config.responseMimeType === "application/json";
  demand(isJson || !config.responseJsonSchema, "responseJsonSchema needs the responseMimeType application/json.");
  demand(
    !isJson || !hasFunctions || !/^gemini-[12]\b/.test(model),
    "Function calling with a response mime type: 'application/json' is unsupported",
  );
}
