import { LegatoError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { type KeysOf, refuseUnknownKeys } from "../core/known-keys.ts";
import { LARGEST_LIMIT } from "../core/limits.ts";
import { RISKS } from "../core/tool.ts";
import { jobProblem } from "./define-job.ts";
import type { AnyToolDefinition, ToolDefinition } from "./define-tool.ts";

export const TOOL_FIELDS: KeysOf<ToolDefinition> = {
  ...{ name: true, version: true, description: true, inputSchema: true, risk: true, feedback: true, source: true },
  ...{ parallelSafe: true, outputPolicy: true, recovery: true, timeoutMs: true, body: true, effects: true },
  ...{ contextSchema: true, execute: true, isNews: true, preview: true, reconcile: true, undo: true },
  ...{ outputSchema: true, needsApproval: true, job: true, targets: true },
};
const MCP_TOOL_FIELDS = { ...TOOL_FIELDS, riskOf: true } as const;

/** Throws for what the types would have refused, since a tool may be written in plain JavaScript. */
export function checkDefinition(definition: Omit<AnyToolDefinition, "body">): void {
  const { name, outputPolicy } = definition ?? {};
  if (typeof name !== "string" || !/^[A-Za-z_][\w-]{0,63}$/.test(name)) {
    throw unusable(JSON.stringify(name), "a name has up to 64 letters, digits, _ and -, and starts with a letter or _");
  }
  // A class may keep what it needs in fields of its own.
  if (Object.getPrototypeOf(definition) === Object.prototype)
    refuseUnknownKeys(`Tool ${name}`, definition, definition.source === "mcp" ? MCP_TOOL_FIELDS : TOOL_FIELDS);
  refuseUnknownKeys(`The outputPolicy of ${name}`, outputPolicy, { maxChars: true, modelSummary: true });
  const choices: [string, unknown, readonly string[]][] = [
    ["risk", definition.risk, RISKS],
    ["feedback", definition.feedback, ["predictable", "informative"]],
    ["recovery", definition.recovery, ["repeat", "reconcile", "never"]],
    ["outputPolicy.modelSummary", outputPolicy?.modelSummary, ["full", "head_tail", "summary_only"]],
  ];
  for (const [field, value, allowed] of choices) {
    if (value === undefined || allowed.includes(value as string)) continue;
    throw unusable(name, `${field} must be ${allowed.join(", ")}, not ${JSON.stringify(value)}`);
  }
  for (const [field, value] of Object.entries({
    timeoutMs: definition.timeoutMs,
    "outputPolicy.maxChars": outputPolicy?.maxChars,
  })) {
    if (value === undefined || (Number.isInteger(value) && value > 0 && value <= LARGEST_LIMIT)) continue;
    throw unusable(name, `${field} must be a whole number from 1 to ${LARGEST_LIMIT}`);
  }
  const { targets = [] } = definition;
  if (!Array.isArray(targets) || targets.some((target) => typeof target !== "string"))
    throw unusable(name, 'targets must be a list of argument names, such as ["to"]');
  if (typeof definition.description !== "string") throw unusable(name, "it needs a description");
  if (typeof definition.execute !== "function") throw unusable(name, "it needs an execute function");
  if (definition.needsApproval !== undefined && typeof definition.needsApproval !== "function")
    throw unusable(name, "needsApproval must be a function, such as () => true");
  if (
    definition.outputSchema !== undefined &&
    (!isObject(definition.outputSchema) || "~standard" in definition.outputSchema)
  )
    throw unusable(name, "its outputSchema must be plain JSON Schema");
  if (Object(definition.inputSchema) !== definition.inputSchema) throw unusable(name, "it needs an inputSchema");
  if (definition.contextSchema !== undefined && !definition.contextSchema?.["~standard"])
    throw unusable(name, "its contextSchema must be a Standard Schema, such as one from zod");
  if (definition.isNews && definition.feedback === "informative")
    throw unusable(name, "isNews has no use where feedback is informative, which makes every result news");
  const problem = definition.job === undefined ? undefined : jobProblem(name, definition.job);
  if (problem) throw unusable(name, problem);
  if (definition.recovery === "reconcile" && !definition.reconcile)
    throw unusable(name, "its recovery needs a reconcile function");
}

export function unusable(name: string, problem: string): LegatoError {
  return new LegatoError("usage", `Tool ${name}: ${problem}${problem.endsWith("?") ? "" : "."}`);
}
