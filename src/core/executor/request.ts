import { digest } from "../digest.ts";
import { ToolError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import type { JsonObject } from "../json.ts";
import { canonicalJson } from "../json.ts";
import { REDACTED } from "../redaction.ts";
import { invalid } from "../refusals.ts";
import { namesOffered, type Tool } from "../tool.ts";
import { syntaxProblems } from "../wording/syntax.ts";
import type { SessionContext } from "./context.ts";

/** A registered tool, and the arguments for it. */
export interface CallRequest {
  tool: Tool;
  args: JsonObject;
}

export function findTool(name: string, tools: ReadonlyMap<string, Tool>): Tool {
  const tool = tools.get(name);
  if (!tool) throw invalid(syntaxProblems.unknownTool(name, namesOffered(tools)));
  return tool;
}

/** An approver's edit of `null` removes the argument. */
export function withEdits(args: JsonObject, edits: JsonObject | undefined): JsonObject {
  if (!edits) return args;
  return Object.fromEntries(Object.entries({ ...args, ...edits }).filter(([name]) => edits[name] !== null));
}

/** Nothing, if the call does not name a tool that is here. */
export function requestIfAny(session: SessionContext, call: Call): CallRequest | undefined {
  try {
    return session.requestOf(call, session.tools);
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}

/** Equal for two calls that ask for the same thing. Placeholders name their call, so they are left out. */
export function requestHash({ tool, args }: CallRequest): string {
  return digest(`${tool.name}\n${canonicalJson(args).replace(REDACTED, "")}`);
}
