import type { Field } from "../../core/field.ts";
import { LARGEST_LIMIT } from "../../core/limits.ts";
import { targetPathProblem } from "../../core/targets.ts";
import type { Feedback, OutputPolicy, Risk } from "../../core/tool.ts";
import { RISKS } from "../../core/tool.ts";
import { globProblem, nameMatcher } from "../../policy/globs.ts";

/** The user's own word on a tool. What a server says of its tools changes none of this. */
export interface McpToolSettings {
  risk?: Risk;
  feedback?: Feedback;
  body?: string[];
  targets?: string[];
  parallelSafe?: boolean;
  recovery?: "repeat" | "never";
  timeoutMs?: number;
  outputPolicy?: Partial<OutputPolicy>;
  enabled?: boolean;
  /** Runs it as a job, where a server of revision 2025-11-25 leaves that to the client. */
  task?: boolean;
}

const KEYS = [
  "risk",
  "feedback",
  "body",
  "targets",
  "parallelSafe",
  "recovery",
  "timeoutMs",
  "outputPolicy",
  "enabled",
  "task",
] as const;

/** Checks `tools`, or the same mapping in a settings file. */
export function checkMcpToolSettings(tools: Field): Record<string, McpToolSettings> {
  const entries = (tools.value === null ? [] : tools.entries()).map(([pattern, field]) => {
    const problem = /^(mcp_|\*)/.test(pattern) ? globProblem(pattern) : "must be written as mcp__server__tool";
    if (problem) field.fail(`${JSON.stringify(pattern)} ${problem}.`);
    const given = field.keys(KEYS);
    const output = given.outputPolicy?.keys(["maxChars", "modelSummary"]);
    const settings: McpToolSettings = {
      risk: given.risk?.choice(RISKS),
      feedback: given.feedback?.choice(["predictable", "informative"]),
      body: given.body?.texts(),
      targets: given.targets?.texts(targetPathProblem),
      parallelSafe: given.parallelSafe?.flag(),
      recovery: given.recovery?.choice(["repeat", "never"]),
      timeoutMs: given.timeoutMs?.count(LARGEST_LIMIT),
      outputPolicy: output && {
        maxChars: output.maxChars?.count(LARGEST_LIMIT),
        modelSummary: output.modelSummary?.choice(["full", "head_tail", "summary_only"]),
      },
      enabled: given.enabled?.flag(),
      task: given.task?.flag(),
    };
    return [pattern, Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined))];
  });
  return Object.fromEntries(entries);
}

/** Globs apply in the order written, and a tool's exact name after them all. */
export function settingsLookup(all: Record<string, McpToolSettings>): (name: string) => McpToolSettings {
  const rules = Object.entries(all).map(([pattern, settings]) => ({ matches: nameMatcher([pattern]), settings }));
  return (name) =>
    Object.assign({}, ...rules.filter(({ matches }) => matches(name)).map(({ settings }) => settings), all[name]);
}
