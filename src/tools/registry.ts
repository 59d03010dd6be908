import { LegatoError } from "../core/errors.ts";
import type { Tool } from "../core/tool.ts";
import { artifactTool } from "./builtin.ts";
import { controlTools } from "./control.ts";
import { type AnyToolDefinition, toTool } from "./define-tool.ts";

export interface Registry {
  /** Every tool that a call may name. */
  all: ReadonlyMap<string, Tool>;
  /** Those that the model is told about, the lane's own aside. */
  offered: Tool[];
  controls: Tool[];
}

export function createRegistry(builtIn: Tool[], definitions: AnyToolDefinition[]): Registry {
  if (!Array.isArray(definitions)) throw new LegatoError("usage", "tools must be a list of tool definitions.");
  const tools = [...builtIn, ...definitions.map(toTool)] as Tool[];
  const [artifacts, controls] = [artifactTool(), controlTools()];
  const all = new Map<string, Tool>();
  for (const tool of [...tools, artifacts, ...controls]) {
    if (all.has(tool.name)) throw new LegatoError("usage", `Two tools are named ${tool.name}. Rename yours.`);
    all.set(tool.name, tool);
  }
  const hasOutputs = tools.some((tool) => tool.feedback === "informative");
  return { all, offered: hasOutputs ? [...tools, artifacts] : tools, controls };
}
