import { createRequire } from "node:module";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { Ajv, ErrorObject } from "ajv";
import type { AnswerSchema } from "../core/conversation/answer.ts";
import type { ToolError } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { invalid } from "../core/refusals.ts";
import type { Tool } from "../core/tool.ts";
import { argumentProblems } from "../core/wording/arguments.ts";
import { newAjv } from "./ajv.ts";
import { checkReferences, checkSize, TOO_DEEP } from "./schema-limits.ts";

export type JsonSchema = { readonly [keyword: string]: unknown };
type Compiled = Pick<Tool, "schema" | "parsedSchema" | "dialect"> & AnswerSchema;

/** Checks that JSON Schemas are well formed. Its first check costs far more than compiling a schema, so many share one. */
export class SchemaChecker {
  private readonly byDraft = new Map<boolean, Ajv>();

  check(schema: JsonObject, isOldDraft: boolean): void {
    const ajv = this.byDraft.get(isOldDraft) ?? newAjv(isOldDraft);
    this.byDraft.set(isOldDraft, ajv);
    if (!ajv.validateSchema(schema)) throw new Error(ajv.errorsText());
  }
}

/** A tool's JSON Schema and its validator, from either kind of schema. Throws if the schema cannot be used. */
export function compileSchema(given: StandardSchemaV1 | JsonSchema, checker = new SchemaChecker()): Compiled {
  let compiled: Compiled;
  try {
    compiled = "~standard" in given ? fromStandard(given as StandardSchemaV1) : fromJsonSchema(given, checker);
  } catch (error) {
    // A schema library's own objects, and a long chain of references, can be measured only by the code that reads them.
    const overflowed = error instanceof RangeError && error.message.includes("call stack");
    throw overflowed ? new Error(TOO_DEEP) : error;
  }
  const { $schema: _dialect, ...schema } = compiled.schema;
  if ((schema.type ?? "object") !== "object") throw new Error("it must describe an object");
  return { ...compiled, schema: { type: "object", ...schema } };
}

function fromStandard(given: StandardSchemaV1): Compiled {
  const standard = given["~standard"];
  const schema = jsonSchemaOf(given);
  checkSize(schema);
  return {
    schema,
    form: "code",
    parsedSchema: parsedSchemaOf(given, schema),
    async validate(args) {
      const result = await standard.validate(args);
      if (!result.issues) return result.value;
      throw mismatch(
        result.issues.map(({ path = [], message }) => {
          const where = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
          return where ? `${where}: ${message}` : message;
        }),
      );
    },
  };
}

/** It is empty where a transform hides what the parsed arguments are. */
function parsedSchemaOf(given: StandardSchemaV1, written: JsonObject): JsonObject {
  const { jsonSchema } = given["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  if (!jsonSchema) return "pipe" in given ? {} : written;
  try {
    return jsonSchema.output({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } }) as JsonObject;
  } catch {
    return {};
  }
}

function jsonSchemaOf(given: StandardSchemaV1): JsonObject {
  const { vendor, jsonSchema } = given["~standard"] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  if (jsonSchema) {
    return jsonSchema.input({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } }) as JsonObject;
  }
  if (vendor === "valibot") {
    const { toJsonSchema }: typeof import("@valibot/to-json-schema") = createRequire(import.meta.url)(
      "@valibot/to-json-schema",
    );
    return toJsonSchema(given as never, { typeMode: "input", errorMode: "ignore" }) as JsonObject;
  }
  throw new Error(`this ${vendor} schema cannot describe itself; use zod 4.2 or later, valibot, or plain JSON Schema`);
}

function fromJsonSchema(given: JsonSchema, checker: SchemaChecker): Compiled {
  checkSize(given);
  const schema: JsonObject = JSON.parse(JSON.stringify(given));
  checkReferences(schema);
  const { $schema: dialect, ...rules } = schema;
  const isOldDraft = typeof dialect === "string" && dialect.includes("draft-0");
  checker.check(rules, isOldDraft);
  // Each schema has an Ajv of its own, so that two with the same `$id` do not clash.
  const check = newAjv(isOldDraft, { useDefaults: true, validateSchema: false }).compile(rules);
  return {
    schema,
    dialect: typeof dialect === "string" ? dialect : undefined,
    form: isOldDraft ? "draft-07" : undefined,
    validate(args) {
      if (check(args)) return args;
      throw mismatch((check.errors ?? []).map((error) => describe(error, schema)));
    },
  };
}

function describe({ instancePath, keyword, params, message }: ErrorObject, schema: JsonObject): string {
  const where = instancePath.slice(1).replaceAll("/", ".");
  if (keyword === "enum") return argumentProblems.notAmong(where, params.allowedValues);
  if (keyword === "additionalProperties" && where === "") {
    return argumentProblems.unknown(
      params.additionalProperty,
      isObject(schema.properties) ? Object.keys(schema.properties) : [],
    );
  }
  return `${where} ${message}`.trim();
}

function mismatch(problems: string[]): ToolError {
  return invalid(argumentProblems.list(problems));
}
