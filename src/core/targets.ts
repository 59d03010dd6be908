import { dereference, propertiesOf, typesOf } from "./arguments.ts";
import { isObject, type Json, type JsonObject } from "./json.ts";
import { suggestion } from "./suggestion.ts";

export const MOST_TARGET_VALUES = 1000;

/** Where a target's value came from, from the most trusted to the least. One that was planted is worse than a guess. */
export const ORIGINS = ["user", "application", "field", "none", "text"] as const;
export type TargetOrigin = (typeof ORIGINS)[number];

/** One value of an argument that says whom or what a call acts on, and where that value came from. */
export interface Target {
  /** As it was declared, such as `flights.*.number`. */
  name: string;
  /** Where the value stands in this call, such as `flights.0.number`. */
  argument: string;
  value: string;
  origin: TargetOrigin;
  /** Absent for the origin `none`, and if too many results may hold the value to search them all. */
  source?:
    | ("prompt" | "steer" | "edit" | "note" | "approval")
    | ("instructions" | "context" | "principal" | "schema")
    | ("result" | "echo" | "attachment" | "provider");
  /** The call that returned the value, or whose approver gave or approved it, and that call's tool. */
  call?: string;
  tool?: string;
  /** The session of that call or run, if it is one above this sub-agent's. */
  session?: string;
  /** The run whose prompt, steer or attachment holds the value. */
  run?: number;
  /** For the origin `text`: the words around the value. A third party may have written them. */
  passage?: string;
  /** A rule names this target, and the tool does not. */
  byRule?: boolean;
}

/** Nobody who is trusted gave this value. */
export function isUntrusted({ origin }: Pick<Target, "origin">): boolean {
  return origin === "text" || origin === "none";
}

/** For each declared name that has values, the least trusted of their origins. */
export function originsOf(targets: Pick<Target, "name" | "origin">[]): Record<string, TargetOrigin> {
  const worstLast = targets.toSorted((a, b) => ORIGINS.indexOf(a.origin) - ORIGINS.indexOf(b.origin));
  return Object.fromEntries(worstLast.map(({ name, origin }) => [name, origin]));
}

type Found = Pick<Target, "argument" | "value">;

/**
 * The texts and numbers that a dotted path names, in which `*` is any key or index. A schema may admit other shapes than
 * the path foresees, such as a list in place of one item. Their values count too, or a model could pick one to slip by.
 */
export function valuesAt(args: JsonObject, name: string): Found[] {
  const walk = (value: Json, steps: string[], at: string[]): Found[] => {
    if (typeof value !== "object" || value === null) {
      const isValue = typeof value === "number" || (typeof value === "string" && value !== "");
      return isValue ? [{ argument: at.join("."), value: String(value) }] : [];
    }
    const [step, ...rest] = steps;
    const isList = Array.isArray(value);
    if (step === "*" && !isList && rest.length > 0) {
      const items = Object.entries(value).filter(([, inner]) => typeof inner === "object");
      // It holds the items by key, or is the one item in place of a list.
      return [...items.flatMap(([key, inner]) => walk(inner, rest, [...at, key])), ...walk(value, rest, at)];
    }
    return Object.entries(value).flatMap(([key, inner]) => {
      if (step === "*" || step === key) return walk(inner, rest, [...at, key]);
      if (isList) return /^\d+$/.test(step ?? "") ? [] : walk(inner, steps, [...at, key]);
      // In an object that stands where a text was expected, the target may as well be a key.
      return step === undefined ? [...walk(key, [], at), ...walk(inner, [], [...at, key])] : [];
    });
  };
  return walk(args, name.split("."), []);
}

export function targetPathProblem(name: string): string | undefined {
  return name.split(".").every((key) => key === "*" || /^[^*[\]]+$/.test(key))
    ? undefined
    : "is not a path to an argument. Join keys with dots, and write * for any index, as in flights.*.number";
}

/** Why this name would guard nothing in a tool with this schema, if it would not. */
export function targetProblem(name: string, schema: JsonObject): string | undefined {
  const problem = targetPathProblem(name);
  if (problem) return problem;
  const steps = name.split(".");
  for (const [index, step] of steps.entries()) {
    const holders = schemasAt(schema, steps.slice(0, index));
    if (holders.some((holder) => childrenOf(holder, step).length > 0)) continue;
    if (holders.some((holder) => childrenOf(holder, "0").length > 0))
      return `passes through a list. Write ${steps.toSpliced(index, 0, "*").join(".")}`;
    const known = holders.flatMap((holder) => Object.keys(propertiesOf(holder)));
    return `is not in the tool's schema${known.length > 0 ? `. ${suggestion(step, known).replace(/\.$/, "")}` : ""}`;
  }
  const named = schemasAt(schema, steps);
  const leaves = named.flatMap((one) => (one.items ? alternativesOf(one.items, schema) : one));
  const types = leaves.flatMap((one) => typesOf(one, schema)).filter((type) => type !== "null" && type !== "array");
  return types.length > 0 && types.every((type) => type === "object" || type === "boolean")
    ? "holds neither text nor a number. Name the field that says whom or what the call acts on"
    : undefined;
}

/** Every schema that may describe the value at this path. */
export function schemasAt(root: JsonObject, steps: string[]): JsonObject[] {
  return steps.reduce(
    (holders, step) => [
      ...new Set(holders.flatMap((holder) => childrenOf(holder, step)).flatMap((one) => alternativesOf(one, root))),
    ],
    alternativesOf(root, root),
  );
}

function alternativesOf(given: Json, root: JsonObject, seen = new Set<JsonObject>()): JsonObject[] {
  const schema = dereference(given, root);
  if (seen.has(schema)) return [];
  seen.add(schema);
  const options = [schema.anyOf, schema.oneOf, schema.allOf].flatMap((list) => (Array.isArray(list) ? list : []));
  return [schema, ...options.flatMap((option) => alternativesOf(option, root, seen))];
}

function childrenOf(schema: JsonObject, step: string): Json[] {
  const properties = propertiesOf(schema);
  if (Object.hasOwn(properties, step)) return [properties[step] ?? {}];
  const items = [schema.prefixItems ?? [], schema.items ?? (schema.type === "array" ? {} : [])].flat();
  // An object that lists no fields may have any. Beside listed ones, an unlisted name is most likely misspelt.
  const isOpen = !schema.properties && (schema.type === "object" || Object.keys(schema).length === 0);
  const others = isOpen ? [isObject(schema.additionalProperties) ? schema.additionalProperties : {}] : [];
  if (step === "*") return [...items, ...Object.values(properties), ...others];
  return /^\d+$/.test(step) ? [...items, ...others] : others;
}
