import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { JsonObject } from "../../core/json.ts";

/** A tool's input schema. Compiling a real JSON Schema in each process would cost more than the rest of a seed. */
export function schemaOf<Input = JsonObject>(
  properties: JsonObject,
  parse = (args: JsonObject) => args,
  required: string[] = [],
): StandardSchemaV1<unknown, Input> & StandardJSONSchemaV1<unknown, Input> {
  const describe = () => ({ type: "object", properties, ...(required.length > 0 && { required }) });
  const validate = (value: unknown) => {
    const missing = required.find((name) => (value as JsonObject)[name] === undefined);
    return missing
      ? { issues: [{ message: `${missing} is missing` }] }
      : { value: parse(value as JsonObject) as Input };
  };
  return { "~standard": { version: 1, vendor: "legato", validate, jsonSchema: { input: describe, output: describe } } };
}
