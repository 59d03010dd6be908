import { LegatoError, ToolError } from "../../core/errors.ts";
import { riskOf } from "../../core/executor/effects.ts";
import { viewOf } from "../../core/json-view.ts";
import type { Tool } from "../../core/tool.ts";
import { unquoted } from "../../core/unquoting.ts";
import type { Call } from "../../policy/subjects.ts";
import { checkNames } from "../../runtime/name-checks.ts";
import { openResources } from "../../runtime/resources.ts";
import type { LoadedSettings } from "../../settings/index.ts";
import { Registry } from "../../tools/registry.ts";
import { type Host, screensOf } from "../host.ts";
import { toolSourcesOf } from "../tool-sources.ts";

export interface ToolFlags {
  tools?: string[];
  mcpConfig?: string[];
}

/** The tools that a run here would have. Throws, as that run would, if the settings misspell one of their names. */
export async function toolsOfARun(host: Host, workspace: string, loaded: LoadedSettings, flags: ToolFlags) {
  const { mcpConfig: mcpConfigs = [], tools: packs = [] } = flags;
  const { sources, warnings } = toolSourcesOf(host, { workspace, loaded, mcpConfigs, packs });
  const registry = new Registry(sources);
  const problems = await registry.refresh(new AbortController().signal).finally(() => registry.close());
  for (const warning of [...warnings, ...problems]) screensOf(host).err.line(`legato: ${warning}`);
  const { all } = registry.select(openResources({ workspace, env: host.env }, {}).builtIn);
  checkNames(loaded.layers, [...all.values()]);
  return all;
}

/** The call as the gate would put it to policy: with its arguments parsed, and the tool's own risk and effects. */
export async function parsedCall(tool: Tool, written: Call): Promise<Call> {
  try {
    const input = await tool.validate(unquoted(written.args, tool.schema));
    const effects = tool.effects(input);
    return { ...written, ...viewOf(input), effects, risk: riskOf(tool, effects) };
  } catch (error) {
    throw error instanceof ToolError ? new LegatoError("usage", `${tool.name}: ${error.message}`) : error;
  }
}
