import { propertiesOf, requiredOf, typesOf } from "../arguments.ts";
import type { JsonObject } from "../json.ts";
import type { Tool } from "../tool.ts";
import { promptWords } from "./prompt.ts";

/** How a call of this tool is written as a tag, with its required arguments. */
export function tagExample({ name, schema, body }: Tool, path: string = promptWords.exampleText): string {
  const attributes = requiredOf(schema)
    .filter((field) => !body.includes(field))
    .map((field) => ` ${field}=${field === "path" ? `"${path}"` : exampleValue(field, schema)}`);
  const opening = `<act:${name}${attributes.join("")}`;
  if (body.length === 0) return `${opening}/>`;
  const text = promptWords.exampleText;
  const inside = body.length === 1 ? [text] : body.map((child) => `<${child}>\n${text}\n</${child}>`);
  return [`${opening}>`, ...inside, `</act:${name}>`].join("\n");
}

function exampleValue(field: string, schema: JsonObject): string {
  const samples: Record<string, string> = {
    number: '"1"',
    integer: '"1"',
    boolean: '"true"',
    array: "'[…]'",
    object: "'{…}'",
  };
  return samples[typesOf(propertiesOf(schema)[field], schema)[0] ?? ""] ?? `"${promptWords.exampleText}"`;
}
