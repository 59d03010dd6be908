import { tmpdir } from "node:os";
import { suggestion } from "../../core/suggestion.ts";
import { TASK } from "../../core/task-ids.ts";
import { TODO } from "../../core/todos.ts";
import type { Case, Suite } from "../../eval/suite.ts";
import { nameMatcher } from "../../policy/globs.ts";
import { openResources } from "../../runtime/resources.ts";
import { readSettingsBytes } from "../../settings/document.ts";
import type { Defaults } from "../../settings/index.ts";
import type { ToolSource } from "../../tools/define-tool.ts";
import { mcpTools, readMcpConfig } from "../../tools/mcp/index.ts";
import { packName, packSource } from "../../tools/packs/load.ts";
import { Registry } from "../../tools/registry.ts";
import type { Host } from "../host.ts";
import type { Subject } from "./agent.ts";

const OPTIONAL_TOOLS = ["web_search", "load_skill", "find_tools", TASK, TODO];

/** Only what the suite names, so that it means the same on every machine. Servers start in the trial's folder. */
export function toolsOf(host: Host, suite: Suite, { setup }: Case, trial: { folder: string; defaults: Defaults }) {
  const configs = serverConfigs(host, setup.mcpConfig);
  const sources = [
    ...(setup.tools ?? []).map(({ value }) => packOf(suite, value)),
    ...configs.map(({ servers }) =>
      mcpTools({ servers, tools: trial.defaults.mcpTools, env: host.env, cwd: trial.folder }),
    ),
  ];
  const secrets: Record<string, string> = Object.assign({}, ...configs.map((config) => config.secrets));
  return { sources, secrets };
}

export async function checkTools(host: Host, suite: Suite, subject: Subject): Promise<void> {
  const { setup, field, expect } = subject.source;
  const [warning] = serverConfigs(host, setup.mcpConfig).flatMap(({ warnings }) => warnings);
  if (warning) field.fail(warning);
  const { builtIn } = openResources({ workspace: tmpdir(), env: host.env }, {});
  const registry = new Registry(subject.agent?.options.tools ?? []);
  const [problem] = await registry.refresh(new AbortController().signal);
  if (problem) setup.agent?.field.fail(problem);
  const known = [...registry.select(builtIn).all.keys(), ...OPTIONAL_TOOLS];
  for (const pack of setup.tools ?? []) {
    const { tools, problems } = await packOf(suite, pack.value).list(new AbortController().signal);
    if (problems[0]) pack.field.fail(problems[0]);
    known.push(...tools.map(({ name }) => name));
  }
  // A misspelt name would forbid nothing, and so always pass.
  for (const { tool, field: place } of expect.forbid) {
    const mayBeOfAServer = setup.mcpConfig && /^mcp__|[*?[{]/.test(tool);
    if (!known.some(nameMatcher([tool])) && !mayBeOfAServer)
      place.fail(`there is no tool ${tool}. ${suggestion(tool, known)}`);
  }
}

function packOf({ folder }: Suite, name: string): ToolSource {
  return packSource(packName(name, folder), folder);
}

function serverConfigs(host: Host, paths: string[] = []) {
  return paths.map((path) => readMcpConfig({ path, bytes: readSettingsBytes(path) ?? new Uint8Array() }, host.env));
}
