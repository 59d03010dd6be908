import type { Json, JsonObject } from "../core/json.ts";
import { invalid } from "../core/refusals.ts";
import { argumentProblems } from "../core/wording/arguments.ts";

type Field = { type: "string" | "integer" | "boolean"; description?: string; minimum?: number; enum?: string[] };
type Fields = Record<string, Field>;
type Values<F extends Fields> = {
  [Name in keyof F]: { string: string; integer: number; boolean: boolean }[F[Name]["type"]];
};

export const string = { type: "string" } as const;
export const boolean = { type: "boolean" } as const;
export const integer = (minimum: number) => ({ type: "integer", minimum }) as const;

/**
 * The schema and validator of a built-in tool. Their arguments are all scalars, and checking those by hand keeps
 * a schema library off the start-up path.
 */
export function flatInput<const Required extends Fields, const Optional extends Fields = Record<never, Field>>(
  required: Required,
  optional?: Optional,
) {
  const fields: Fields = { ...required, ...optional };
  // Models seldom go below a minimum, so it is checked but not declared in every request.
  const properties = Object.fromEntries(
    Object.entries(fields).map(([name, { minimum: _, ...field }]) => [name, field]),
  );
  const names = Object.keys(required);
  const schema: JsonObject = { type: "object", properties, ...(names.length > 0 && { required: names }) };

  function validate(args: JsonObject): Values<Required> & Partial<Values<Optional>> {
    // Models write null for an optional argument that they mean to leave out.
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null));
    const problems = [
      ...names.flatMap((name) => (name in given ? [] : argumentProblems.missing(name))),
      ...Object.entries(given).flatMap(([name, value]) => problemWith(name, value, fields) ?? []),
    ];
    if (problems.length > 0) throw invalid(argumentProblems.list(problems));
    return given as Values<Required> & Partial<Values<Optional>>;
  }

  return { schema, validate };
}

function problemWith(name: string, value: Json, fields: Fields): string | undefined {
  const field = Object.hasOwn(fields, name) ? fields[name] : undefined;
  if (!field) return argumentProblems.unknown(name, Object.keys(fields));
  const fits = field.type === "integer" ? Number.isSafeInteger(value) : typeof value === field.type;
  if (!fits) return argumentProblems.wrongType(name, field.type);
  if (field.enum && !field.enum.includes(String(value))) return argumentProblems.notAmong(name, field.enum);
  if (field.minimum !== undefined && Number(value) < field.minimum) {
    return argumentProblems.belowMinimum(name, field.minimum);
  }
  return undefined;
}

/** Models write arguments in the schema's order, and a call can be rejected early only once its options are known. */
export function bodiesLast<Input extends { schema: JsonObject }>(input: Input, bodies: string[]): Input {
  const fields = Object.entries(input.schema.properties ?? {});
  fields.sort(([a], [b]) => bodies.indexOf(a) - bodies.indexOf(b));
  return { ...input, schema: { ...input.schema, properties: Object.fromEntries(fields) } };
}
