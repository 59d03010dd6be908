import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Environment } from "../core/environment.ts";
import { gatewayWords } from "../core/wording/gateway.ts";
import { nameMatcher } from "../policy/globs.ts";
import type { Rule } from "../policy/layer.ts";
import type { Mode } from "../policy/modes.ts";
import { checkCaps, withinCaps } from "../settings/caps.ts";
import { loadSettings, policyLayers, type SettingsLayer } from "../settings/index.ts";
import { SETTINGS_FILE, userFile } from "../settings/places.ts";
import { realPath } from "../system/paths.ts";
import type { Agent } from "./event.ts";

/** The flags of `legato hook <agent>`. */
export interface HookFlags {
  dir?: string;
  mode?: Mode;
  policy?: string[];
  approvals?: "ask" | "deny" | "park";
  observe?: boolean;
  /** Commands are rewritten to run in Legato's sandbox. */
  confine?: boolean;
  /** In seconds. */
  wait?: number;
}

/** All three agents give a hook at least 60 seconds unless told otherwise. */
export const DEFAULT_WAIT_SECONDS = 50;

const TOOL_COMMANDS = ["add", "update", "rollback", "remove", "login"].map((verb) => `tools ${verb}`);
/** The agent's shell could otherwise answer its own questions, grant itself tools, or undo and erase what is on record. */
const OWN_COMMANDS = [
  "approve",
  "trust",
  "hook",
  "resolve",
  "rollback",
  "gc",
  "audit erase",
  "keys",
  "catalogue approve",
  ...TOOL_COMMANDS,
];
const OWN_RULE: Rule = {
  ...{ id: "legato-itself", place: "built in", decision: "deny", reason: gatewayWords.ownCommand },
  command: OWN_COMMANDS.map((name) => `legato ${name}`),
  // Any program whose name is computed could be Legato, and such a command asks anyway.
  asWritten: true,
};

/** The nearest folder with settings, within the repository. An agent is often started below its project's root. */
export function projectAround(start: string, env: Environment): string {
  const first = realPath(start);
  for (let folder = first; ; folder = dirname(folder)) {
    const file = join(folder, SETTINGS_FILE);
    // A misnamed file is found too, so that it is reported.
    if ([file, file.replace(/yaml$/, "yml")].some(existsSync) && file !== realPath(userFile(env))) return folder;
    if (existsSync(join(folder, ".git"))) return folder;
    if (dirname(folder) === folder) return first;
  }
}

/** `aliases` are the agent's names for its tools, with Legato's. */
export function settingsFor({ aliases }: Pick<Agent, "aliases">, flags: HookFlags, root: string, env: Environment) {
  const loaded = loadSettings({ env, workspace: root, policyFiles: flags.policy?.map((file) => resolve(root, file)) });
  const layers = [
    ...loaded.layers.map((layer) => withAliases(layer, aliases)),
    ...policyLayers({ rules: [] }).map((layer) => ({ ...layer, rules: [OWN_RULE] })),
  ];
  if (flags.mode) checkCaps(layers, { mode: flags.mode });
  // A project needs trust to loosen Legato's own default, but here its `edit` is the stricter.
  const wanted = loaded.project?.privileges.find(({ key }) => key === "mode")?.detail;
  const usual = loaded.defaults.mode ?? (wanted === "edit" ? "edit" : "auto");
  const { mode = usual } = withinCaps(layers, { mode: flags.mode ?? usual }).defaults;
  return { layers, mode, approvals: flags.approvals ?? loaded.defaults.approvals ?? "ask", warnings: loaded.warnings };
}

/** A rule may name a tool as the agent does. Otherwise `tool: Bash` would guard nothing. */
function withAliases(layer: SettingsLayer, aliases: Agent["aliases"]): SettingsLayer {
  const widened = (names: string[]) => {
    const matches = nameMatcher(names);
    return [...names, ...Object.entries(aliases).flatMap(([theirs, ours]) => (matches(theirs) ? ours : []))];
  };
  return { ...layer, rules: layer.rules.map((rule) => (rule.tool ? { ...rule, tool: widened(rule.tool) } : rule)) };
}
