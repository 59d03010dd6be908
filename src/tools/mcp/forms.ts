import { stripVTControlCharacters } from "node:util";
import type { ElicitRequestParams, PrimitiveSchemaDefinition } from "@modelcontextprotocol/client";
import { ELICITATION_LIMITS, type Elicitation, type FormField, problemWith } from "../../core/elicitation.ts";
import { printable } from "./printable.ts";

/** The protocol has three ways to write choices. */
interface Choices {
  enum?: string[];
  enumNames?: string[];
  oneOf?: { const: string; title: string }[];
  anyOf?: { const: string; title: string }[];
}

type Property = Pick<FormField, "type" | "format" | "default" | "description"> &
  Choices &
  Partial<Record<"minimum" | "maximum" | "minLength" | "maxLength" | "minItems" | "maxItems", number>> & {
    title?: string;
    items?: Choices;
  };

/** A server's question as every screen shows it. Nothing, if it is over a limit or its link is not safe to offer. */
export function elicitationOf(server: string, params: ElicitRequestParams): Elicitation | undefined {
  if (JSON.stringify(params).length > ELICITATION_LIMITS.questionChars) return undefined;
  const lines = stripVTControlCharacters(params.message).split(/\r?\n/);
  const message = lines.map((line) => printable(line, ELICITATION_LIMITS.questionChars)).join("\n");
  // Empty lines by the screenful would push the server's name out of sight.
  const asked = { server: printable(server, 60), message: message.trim().replace(/\n{3,}/g, "\n\n") };
  if (params.mode === "url") {
    const url = URL.canParse(params.url) ? new URL(params.url) : undefined;
    // A user name can pose as the host, as in https://bank.example@evil.example.
    const isPlain = url && /^https?:$/.test(url.protocol) && !url.username && !url.password;
    return isPlain ? { ...asked, mode: "url", url: url.href } : undefined;
  }
  const { properties, required = [] } = params.requestedSchema;
  const fields = Object.entries(properties).map(([name, schema]) => fieldOf(name, schema, required.includes(name)));
  return fields.length > ELICITATION_LIMITS.fields ? undefined : { ...asked, mode: "form", fields };
}

function fieldOf(name: string, schema: PrimitiveSchemaDefinition, required: boolean): FormField {
  const property: Property = schema;
  const field: FormField = {
    name,
    title: printable(property.title || name, 200),
    description: property.description && printable(property.description, 1000),
    type: property.type,
    required,
    choices: choicesIn(property.items ?? property),
    format: property.format,
    min: property.minimum ?? property.minLength ?? property.minItems,
    max: property.maximum ?? property.maxLength ?? property.maxItems,
  };
  // A default that its own field refuses would make the form impossible to accept as it stands.
  return problemWith(field, property.default) ? field : { ...field, default: property.default };
}

function choicesIn({ enum: values, enumNames, oneOf, anyOf }: Choices): FormField["choices"] {
  const titled = oneOf ?? anyOf ?? values?.map((value, at) => ({ const: value, title: enumNames?.[at] ?? value }));
  return titled?.map((choice) => ({ value: choice.const, title: printable(choice.title, 200) }));
}
