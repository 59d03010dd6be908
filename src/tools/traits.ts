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
