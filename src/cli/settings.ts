import { LegatoError } from "../core/errors.ts";
import type { Flow } from "../core/journal/records.ts";
import type { Model } from "../core/model.ts";
import type { Mode } from "../policy/modes.ts";
import { createModel } from "../providers/index.ts";
import type { Host } from "./host.ts";

/** What a run was set up with. It is stored with the run, and holds no key. */
export type Settings = {
  model?: string;
  baseUrl?: string;
  flow?: Flow;
  reasoningCalls?: boolean;
  maxOutputTokens?: number;
  idleTimeoutMs?: number;
  maxRounds?: number;
  mode?: Mode;
  sandbox?: "auto" | "none";
  approvals?: "ask" | "deny" | "park";
  /** Absolute paths, read again on each resume. */
  policy?: string[];
  /** The reply came from `apply`, so there is no model behind it. */
  pasted?: boolean;
};

const OF_THE_MODEL = ["model", "baseUrl", "flow", "reasoningCalls", "maxOutputTokens", "idleTimeoutMs"] as const;
const OF_THE_RUN = ["maxRounds", "mode", "sandbox", "approvals", "policy"] as const;

/**
 * Flags come first, then what the session last used, then the environment. A resume takes over everything, but a new
 * prompt only the model's settings: permission given for one task is not permission for the next.
 */
export function settingsOf(host: Host, flags: Settings, earlier: Settings, purpose: "run" | "resume"): Settings {
  const all = [...OF_THE_MODEL, ...OF_THE_RUN];
  const fromEnvironment = { model: host.env.LEGATO_MODEL || undefined, baseUrl: host.env.LEGATO_BASE_URL || undefined };
  const inherited = pick(earlier, purpose === "resume" ? all : OF_THE_MODEL);
  const model = flags.model ?? inherited.model ?? fromEnvironment.model;
  // An endpoint belongs to its provider: another provider's key must not be sent there.
  const sameProvider = (other: string | undefined) =>
    other === undefined || other.split("/")[0] === model?.split("/")[0];
  const baseUrl =
    flags.baseUrl ??
    [inherited, fromEnvironment].find((source) => source.baseUrl && sameProvider(source.model))?.baseUrl;
  return pick({ ...inherited, ...pick(flags, all), model, baseUrl }, all);
}

export function modelOf(host: Host, { model, baseUrl }: Settings): Model {
  if (model !== undefined) return createModel(model, { baseUrl, env: host.env });
  const remedy =
    "Give -m provider/model, such as -m deepseek/deepseek-chat, or set LEGATO_MODEL. `legato demo` needs none.";
  throw new LegatoError("usage", `No model is chosen. ${remedy}`);
}

function pick(settings: Settings, names: readonly (keyof Settings)[]): Settings {
  return Object.fromEntries(names.flatMap((name) => (settings[name] === undefined ? [] : [[name, settings[name]]])));
}
