import type { JsonObject } from "../core/json.ts";
import type { Tool } from "../core/tool.ts";
import { toolDescriptions } from "../core/wording/tools.ts";

type Name = keyof typeof toolDescriptions;
type Traits = Omit<Tool, "schema" | "validate" | "effects" | "precheck">;

/** Room for results in one observation, and for a closing note besides. */
export const pageChars = 40_000;
const noteChars = 500;

function builtIn(name: Name) {
  return { name, version: "1", description: toolDescriptions[name], source: "local" } as const;
}

export function changesFiles(name: Name, body: string[] = []): Traits {
  return {
    ...builtIn(name),
    risk: "write",
    feedback: "predictable",
    parallelSafe: false,
    recovery: "reconcile",
    // A conflict comes with a diff.
    outputPolicy: { maxChars: 10_000, modelSummary: "head_tail" },
    timeoutMs: 120_000,
    body,
  };
}

/** These tools page their own output, so the gate never has to shorten it. */
export function onlyReads(name: Name): Traits {
  return {
    ...builtIn(name),
    risk: "read",
    feedback: "informative",
    parallelSafe: true,
    recovery: "repeat",
    outputPolicy: { maxChars: pageChars + noteChars, modelSummary: "head_tail" },
    timeoutMs: 60_000,
    body: [],
  };
}

export const string = { type: "string" } as const;
export const boolean = { type: "boolean" } as const;
export const integer = (minimum: number) => ({ type: "integer", minimum }) as const;

/** Models write arguments in the schema's order, and a call can be rejected early only once its options are known. */
export function bodiesLast<Input extends { schema: JsonObject }>(input: Input, bodies: string[]): Input {
  const fields = Object.entries(input.schema.properties ?? {});
  fields.sort(([a], [b]) => bodies.indexOf(a) - bodies.indexOf(b));
  return { ...input, schema: { ...input.schema, properties: Object.fromEntries(fields) } };
}
