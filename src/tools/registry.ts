import { LegatoError } from "../core/errors.ts";
import type { Tool } from "../core/tool.ts";
import type { FileWorkspace } from "../workspace/index.ts";
import { artifactTool, workspaceTools } from "./builtin.ts";
import { controlTools } from "./control.ts";
import { type AnyToolDefinition, toTool } from "./define-tool.ts";

export interface Registry {
  /** Every tool that a call may name. */
  all: ReadonlyMap<string, Tool>;
  /** Those that the model is told about, the lane's own aside. */
  offered: Tool[];
  controls: Tool[];
}

export function createRegistry(
  definitions: AnyToolDefinition[],
  workspace: FileWorkspace | undefined,
  env: Record<string, string | undefined>,
): Registry {
  if (!Array.isArray(definitions)) throw new LegatoError("usage", "tools must be a list of tool definitions.");
  const tools = [...(workspace ? workspaceTools(workspace, { env }) : []), ...definitions.map(toTool)] as Tool[];
  const [artifacts, controls] = [artifactTool(), controlTools()];
  const all = new Map<string, Tool>();
  for (const tool of [...tools, artifacts, ...controls]) {
    if (all.has(tool.name)) throw new LegatoError("usage", `Two tools are named ${tool.name}. Rename yours.`);
    all.set(tool.name, tool);
  }
  const hasOutputs = tools.some((tool) => tool.feedback === "informative");
  return { all, offered: hasOutputs ? [...tools, artifacts] : tools, controls };
}
