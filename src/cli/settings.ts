import { resolve } from "node:path";
import { LegatoError } from "../core/errors.ts";
import type { Model } from "../core/model.ts";
import { createModel } from "../providers/index.ts";
import { type Defaults, endpointFor, providerOf } from "../settings/defaults.ts";
import { loadSettings } from "../settings/index.ts";
import { openWorkspace } from "../workspace/index.ts";
import { type Host, screensOf } from "./host.ts";

/** What a run was set up with. It is stored with the run, and holds no key. */
export type Settings = Pick<Defaults, keyof Defaults & (typeof OF_THE_MODEL | typeof OF_THE_RUN)[number]> & {
  idleTimeoutMs?: number;
  /** Absolute paths, read again on each resume. */
  policy?: string[];
  mcpConfig?: string[];
  tools?: string[];
  /** The reply came from `apply`, so there is no model behind it. */
  pasted?: boolean;
};

const OF_THE_MODEL = [
  "model",
  "baseUrl",
  "fallback",
  "contextWindow",
  "reasoningEffort",
  "flow",
  "reasoningCalls",
  "maxOutputTokens",
  "idleTimeoutMs",
] as const;
const OF_THE_RUN = [
  "maxRounds",
  "maxTokens",
  "maxCost",
  "mode",
  "sandbox",
  "approvals",
  "policy",
  "mcpConfig",
  "tools",
] as const;

/**
 * Flags come first, then what the session last used, then the environment, then the settings files. A resume takes over
 * everything, but a new prompt only the model's settings: permission for one task is not permission for the next.
 */
export function settingsOf(
  host: Host,
  flags: Settings,
  from: { workspace?: string; earlier?: Settings; resumes?: boolean },
  warn = (warning: string) => screensOf(host).err.line(`legato: ${warning}`),
) {
  const all = [...OF_THE_MODEL, ...OF_THE_RUN];
  const inherited = pick(from.earlier ?? {}, from.resumes ? all : OF_THE_MODEL);
  const policy = flags.policy?.map((file) => resolve(file)) ?? inherited.policy;
  const workspace = from.workspace === undefined ? undefined : openWorkspace(from.workspace).root;
  const mcpConfig = flags.mcpConfig?.map((file) => resolve(file)) ?? inherited.mcpConfig;
  const loaded = loadSettings({ env: host.env, workspace, policyFiles: policy });
  const { defaults, warnings } = loaded;
  for (const warning of warnings) warn(warning);

  const fromEnvironment = { model: host.env.LEGATO_MODEL || undefined, baseUrl: host.env.LEGATO_BASE_URL || undefined };
  const sources: Settings[] = [flags, inherited, fromEnvironment, defaults].map((source) => pick(source, all));
  const merged: Settings = Object.assign({}, ...sources.toReversed());
  const baseUrl = endpointFor(merged.model, sources);
  return { loaded, settings: pick({ ...merged, baseUrl, policy, mcpConfig }, all) };
}

export function modelOf(host: Host, { model, baseUrl }: Settings): Model {
  if (model !== undefined) return createModel(model, { baseUrl, env: host.env });
  const remedy =
    "Give -m provider/model, such as -m deepseek/deepseek-flash, or set LEGATO_MODEL. `legato demo` needs none.";
  throw new LegatoError("usage", `No model is chosen. ${remedy}`);
}

function pick(settings: Settings, names: readonly (keyof Settings)[]): Settings {
  return Object.fromEntries(names.flatMap((name) => (settings[name] === undefined ? [] : [[name, settings[name]]])));
}

/** A fallback from the same provider is looked for at the same endpoint. */
export function fallbacksOf(host: Host, { model, baseUrl, fallback = [], pasted }: Settings): Model[] {
  const endpointOf = (id: string) => (providerOf(id) === providerOf(model) ? baseUrl : undefined);
  return pasted ? [] : fallback.map((id) => modelOf(host, { model: id, baseUrl: endpointOf(id) }));
}
