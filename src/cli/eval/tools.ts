import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { suggestion } from "../../core/suggestion.ts";
import { TASK } from "../../core/task-ids.ts";
import { TODO } from "../../core/todos.ts";
import type { Case, Suite } from "../../eval/suite.ts";
import { nameMatcher } from "../../policy/globs.ts";
import { openResources } from "../../runtime/resources.ts";
import { readSettingsBytes } from "../../settings/document.ts";
import type { Defaults } from "../../settings/index.ts";
import { realPath } from "../../system/paths.ts";
import { shellWord } from "../../system/shell-word.ts";
import type { ToolSource } from "../../tools/define-tool.ts";
import { digestOf } from "../../tools/lock/entry.ts";
import { readLock } from "../../tools/lock/file.ts";
import { ProjectLock } from "../../tools/lock/project.ts";
import { entrySource } from "../../tools/lock/source.ts";
import { mcpTools, readMcpConfig } from "../../tools/mcp/index.ts";
import { packName, packSource } from "../../tools/packs/load.ts";
import { Registry } from "../../tools/registry.ts";
import type { Host } from "../host.ts";
import type { Subject } from "./agent.ts";

const OPTIONAL_TOOLS = ["web_search", "load_skill", "find_tools", TASK, TODO];

/** Only what the suite names, so that it means the same on every machine. Servers start in the trial's folder. */
export function toolsOf(host: Host, suite: Suite, { setup }: Case, trial: { folder: string; defaults: Defaults }) {
  const configs = serverConfigs(host, setup.mcpConfig);
  const locked = lockOf(host, setup.lock, trial.defaults);
  const sources = [
    ...locked.sources,
    ...(setup.tools ?? []).map(({ value }) => packOf(suite, value)),
    ...configs.map(({ servers }) =>
      mcpTools({ servers, tools: trial.defaults.mcpTools, env: host.env, cwd: trial.folder }),
    ),
  ];
  const secrets: Record<string, string> = Object.assign({}, locked.secrets, ...configs.map((config) => config.secrets));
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
  for (const { tools } of setup.lock ? readLock(setup.lock) : []) known.push(...tools.map(({ name }) => name));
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

/** A suite's files are trusted, but the user's saved secrets go only to the entries that they have accepted. */
function lockOf({ env }: Host, file: string | undefined, { mcpTools }: Defaults) {
  if (file === undefined) return { sources: [], secrets: {} };
  const lock = new ProjectLock(realPath(dirname(file)), env);
  const sources = readLock(file).map((entry) => {
    const acceptance = lock.acceptances.read(entry.name);
    const secrets = digestOf(acceptance?.entry) === digestOf(entry) ? lock.secretsOf(entry) : {};
    const acceptCommand = `legato tools add ${shellWord(entry.name)} -C ${shellWord(lock.root)}`;
    return entrySource(entry, { root: lock.root, env, mcpTools, secrets, acceptCommand });
  });
  return { sources, secrets: lock.secrets.toMask() };
}

function packOf({ folder }: Suite, name: string): ToolSource {
  return packSource(packName(name, folder), folder);
}

function serverConfigs(host: Host, paths: string[] = []) {
  return paths.map((path) => readMcpConfig({ path, bytes: readSettingsBytes(path) ?? new Uint8Array() }, host.env));
}
