import { LegatoError } from "../core/errors.ts";
import type { RunScope } from "../core/journal/conversation-records.ts";
import { suggestion } from "../core/suggestion.ts";
import { listOf } from "../core/text.ts";
import type { Tool } from "../core/tool.ts";
import { nameMatcher } from "../policy/globs.ts";
import { toTool } from "../tools/define-tool.ts";
import { isBuiltIn } from "../tools/names.ts";
import { isSource } from "../tools/registry.ts";
import type { RunOptions } from "./options.ts";

export const MOST_RUN_TOOLS = 1000;

/** The tools and instructions of one run, as it uses them. */
export interface Scope {
  /** What the journal holds, so that a resume has the same. */
  stored: RunScope;
  /** The tools that were given as definitions. */
  own: Tool[];
}

/** Nothing, if the run has just what its runtime has. */
export function scopeOf({ tools, instructions }: Pick<RunOptions, "tools" | "instructions">): Scope | undefined {
  if (instructions !== undefined && typeof instructions !== "string")
    throw new LegatoError("usage", "A run's instructions must be text.");
  if (tools === undefined && !instructions) return undefined;
  const own = definitionsIn(tools);
  const stored = {
    instructions: instructions || undefined,
    tools: tools?.filter((tool) => typeof tool === "string"),
    ownTools: own.length > 0 ? own.map(({ name }) => name) : undefined,
  };
  return { stored, own };
}

/** The journal cannot hold a tool's code, so a resume must be given the run's definitions again. */
export function scopeToResume(session: string, stored: RunScope | undefined, tools: RunOptions["tools"]) {
  if (!stored) return undefined;
  const { ownTools = [] } = stored;
  const own = definitionsIn(tools).filter(({ name }) => ownTools.includes(name));
  const missing = ownTools.filter((name) => !own.some((tool) => tool.name === name));
  if (missing.length === 0) return { stored, own };
  throw new LegatoError(
    "usage",
    `Session ${session} was run with ${listOf(missing)}, whose code cannot be stored. Give it again: resume(session, { tools }).`,
  );
}

export function definitionsIn(tools: RunOptions["tools"] = []): Tool[] {
  if (!Array.isArray(tools) || tools.length > MOST_RUN_TOOLS)
    throw new LegatoError("usage", `A run's tools must be a list of up to ${MOST_RUN_TOOLS} names and definitions.`);
  return tools.flatMap((tool) => {
    if (typeof tool === "string") return [];
    if (!isSource(tool)) return toTool(tool) as Tool;
    throw new LegatoError(
      "usage",
      "A source of tools, such as mcpTools, goes to createRuntime. A run can name its tools.",
    );
  });
}

/** Whether the run has the tool of this name. */
export function matcherOf(scope: RunScope | undefined): (name: string) => boolean {
  return scope?.tools ? nameMatcher([...scope.tools, ...(scope.ownTools ?? [])]) : () => true;
}

/** A misspelt name would leave the run without its tool, and nobody would be told. */
export function checkScope({ tools = [], ownTools = [] }: RunScope, known: string[]): void {
  const taken = ownTools.find(
    (name, index) => known.includes(name) || isBuiltIn(name) || ownTools.indexOf(name) < index,
  );
  if (taken) throw new LegatoError("usage", `Two tools are named ${taken}. Rename the one that the run was given.`);
  const stray = tools.find((pattern) => pattern !== "*" && !known.some(nameMatcher([pattern])));
  if (stray === undefined) return;
  const remedy = known.length > 0 ? suggestion(stray, known) : "There are no tools to choose from.";
  throw new LegatoError("usage", `tools: there is no tool ${JSON.stringify(stray)}. ${remedy}`);
}
