import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { propertiesOf } from "../../core/arguments.ts";
import type { JsonObject } from "../../core/json.ts";
import { openApiNotes } from "../../core/wording/openapi.ts";
import { compileSchema } from "../schema.ts";
import { type ApiDocument, textOf, Unusable } from "./document.ts";
import { OPENAPI_LIMITS } from "./limits.ts";
import { type ArgumentSchemas, BODY, type Operation } from "./operation.ts";
import { SchemaWriter, TooLarge } from "./schemas.ts";

/** Each is tried in turn, until the schema fits. */
const DEPTHS = [12, 6, 4, 3, 2, 1, 0];

const FILE = {
  type: "object",
  properties: {
    filename: { type: "string" },
    content: { type: "string" },
    encoding: { type: "string", enum: ["utf8", "base64"] },
  },
  required: ["filename", "content"],
};

/** One argument for each parameter, and `body`. `spend` hears of the work done, and throws when it is too much. */
export function inputSchemaOf(
  document: ApiDocument,
  operation: Operation,
  schemas: ArgumentSchemas,
  spend: (subschemas: number, chars: number) => void,
): JsonObject {
  for (const depth of DEPTHS) {
    const writer = new SchemaWriter(document, depth);
    const schema = written(writer, operation, schemas);
    const chars = schema ? JSON.stringify(schema).length : Infinity;
    const fits = chars <= OPENAPI_LIMITS.schemaChars;
    spend(writer.subschemas, fits ? chars : 0);
    if (schema && fits) return schema;
  }
  throw new Unusable("its parameters are too large to describe to a model");
}

function written(writer: SchemaWriter, { parameters, body }: Operation, schemas: ArgumentSchemas) {
  try {
    const fields = parameters.map(({ argument, in: place }) => {
      const schema = writer.write(schemas.get(argument));
      return [argument, place === "path" || /id$/i.test(argument) ? asId(schema) : schema];
    });
    if (body) {
      const schema = writer.write(schemas.get(BODY));
      if (body.kind === "text")
        schema.description = `${textOf(schema.description)} ${openApiNotes.sentAs(body.mediaType)}`.trim();
      if (body.kind === "form" || body.kind === "multipart") schema.type = "object";
      for (const name of body.files) describeFile(propertiesOf(schema), name);
      fields.push([BODY, schema]);
    }
    const required = [
      ...parameters.flatMap(({ required, argument }) => (required ? argument : [])),
      ...(body?.required ? [BODY] : []),
    ];
    return { type: "object", properties: Object.fromEntries(fields), required, additionalProperties: false };
  } catch (error) {
    if (error instanceof TooLarge) return undefined;
    throw error;
  }
}

/** A long id cannot be written as a JSON number without losing digits, and in a URL it is text anyway. */
function asId(schema: JsonObject): JsonObject {
  const isOpenEnded = schema.type === "integer" && !schema.enum && !(Number(schema.maximum) <= Number.MAX_SAFE_INTEGER);
  return isOpenEnded ? { ...schema, type: ["integer", "string"], pattern: "^-?[0-9]{16,}$" } : schema;
}

function describeFile(fields: Record<string, JsonObject>, name: string): void {
  const field = fields[name];
  if (!field) return;
  const about: JsonObject = field.description === undefined ? {} : { description: field.description };
  fields[name] = field.items ? { type: "array", items: FILE, ...about } : { ...FILE, ...about };
}

/**
 * Compiles the schema at its first call, since compiling a thousand would add many seconds to every start.
 * `check` refuses arguments that fit the schema and still cannot be sent, before anyone is asked to approve them.
 */
export function lazilyCompiled(
  schema: JsonObject,
  check: (input: JsonObject) => unknown,
): StandardSchemaV1 & StandardJSONSchemaV1 {
  let compiled: ReturnType<typeof compileSchema> | undefined;
  return {
    "~standard": {
      version: 1,
      vendor: "legato",
      jsonSchema: { input: () => schema, output: () => schema },
      async validate(args) {
        compiled ??= compileSchema(schema);
        await compiled.validate(args as JsonObject);
        check(args as JsonObject);
        return { value: args };
      },
    },
  };
}
