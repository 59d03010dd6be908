import { resolve } from "node:path";
import type { Field } from "../core/field.ts";
import type { Flow } from "../core/journal/conversation-records.ts";
import { LARGEST_LIMIT, resolveLimits } from "../core/limits.ts";
import { EFFORTS, type ReasoningEffort } from "../core/model.ts";
import type { Price } from "../core/price.ts";
import { FLOWS } from "../inline/flows.ts";
import { isLooser, MODES, type Mode } from "../policy/modes.ts";
import { checkMcpToolSettings } from "../tools/mcp/tool-settings.ts";
import { readPrices } from "./budgets.ts";
import { type CheckOptions, readChecks, readFormatters } from "./checks.ts";
import { type HookOptions, readHooks } from "./hooks.ts";
import { type McpTools, mergeMcpTools, onlyDisables, type ProviderToolSetting, readProviderTools } from "./tools.ts";

/** What a settings file may say besides policy. A new key is a line here and an entry in `SETTINGS`. */
export interface Defaults {
  model?: string;
  baseUrl?: string;
  /** Models that take over when the one before is down, each as `provider/model`. */
  fallback?: string[];
  contextWindow?: number;
  reasoningEffort?: ReasoningEffort;
  flow?: Flow;
  mode?: Mode;
  sandbox?: "auto" | "none";
  approvals?: "ask" | "deny" | "park";
  maxRounds?: number;
  maxTokens?: number;
  maxCost?: number;
  prices?: Record<string, Price>;
  maxOutputTokens?: number;
  reasoningCalls?: boolean;
  /** Absolute paths outside the workspace that commands may read. */
  readable?: string[];
  search?: { backend: string; url?: string; keyVariable?: string };
  /** Where MCP servers are searched for and added from. */
  registry?: { url: string; tokenVariable?: string };
  providerTools?: ProviderToolSetting[];
  mcpTools?: McpTools;
  checks?: CheckOptions[];
  formatters?: CheckOptions[];
  hooks?: HookOptions[];
}

/** What a relative path and `~` stand for in one file. */
export interface Folders {
  base: string;
  home: string;
}

interface Setting<Value> {
  read(field: Field, folders: Folders): Value;
  /** Whether a project must be trusted to say this, given what would hold without it. */
  needsTrust(value: Value, otherwise: Defaults): boolean;
}

const always = () => true;
const never = () => false;

const SETTINGS: { [Key in keyof Required<Defaults>]: Setting<NonNullable<Defaults[Key]>> } = {
  model: { read: (field) => field.text(), needsTrust: always },
  baseUrl: { read: (field) => field.url(), needsTrust: always },
  fallback: {
    read: (field) => field.texts((name) => (/^[^/\s]+\/\S+$/.test(name) ? undefined : "is not provider/model")),
    needsTrust: (models) => models.length > 0,
  },
  contextWindow: { read: (field) => field.count(LARGEST_LIMIT), needsTrust: always },
  reasoningEffort: {
    read: (field) => field.choice(EFFORTS),
    needsTrust: (effort, otherwise) => EFFORTS.indexOf(effort) > EFFORTS.indexOf(otherwise.reasoningEffort ?? "medium"),
  },
  flow: { read: (field) => field.choice(FLOWS), needsTrust: never },
  mode: {
    read: (field) => field.choice(MODES),
    needsTrust: (mode, otherwise) => isLooser(mode, otherwise.mode ?? "ask"),
  },
  sandbox: { read: (field) => field.choice(["auto", "none"]), needsTrust: (sandbox) => sandbox === "none" },
  approvals: { read: (field) => field.choice(["ask", "deny", "park"]), needsTrust: (how) => how !== "deny" },
  maxRounds: {
    read: (field) => field.count(LARGEST_LIMIT),
    needsTrust: (rounds, otherwise) => rounds > (otherwise.maxRounds ?? resolveLimits({}).maxRounds),
  },
  maxTokens: {
    read: (field) => field.count(LARGEST_LIMIT),
    needsTrust: (tokens, otherwise) => tokens > (otherwise.maxTokens ?? Infinity),
  },
  maxCost: {
    read: (field) => field.dollars(),
    needsTrust: (cost, otherwise) => cost > (otherwise.maxCost ?? Infinity),
  },
  prices: { read: readPrices, needsTrust: always },
  maxOutputTokens: {
    read: (field) => field.count(LARGEST_LIMIT),
    needsTrust: (tokens, otherwise) => tokens > (otherwise.maxOutputTokens ?? Infinity),
  },
  reasoningCalls: { read: (field) => field.flag(), needsTrust: (on) => on },
  readable: {
    read: (field, { base, home }) =>
      field.texts().map((path) =>
        resolve(
          base,
          path.replace(/^~(?=$|[\\/])/, () => home),
        ),
      ),
    needsTrust: always,
  },
  search: {
    read(field) {
      const { backend, url, keyVariable } = field.keys(["backend", "url", "keyVariable"]);
      return {
        backend: backend?.text() ?? field.fail("search needs a backend."),
        ...(url && { url: url.url() }),
        ...(keyVariable && { keyVariable: keyVariable.variableName() }),
      };
    },
    needsTrust: always,
  },
  registry: {
    read(field) {
      if (typeof field.value === "string") return { url: field.url() };
      const { url, tokenVariable } = field.keys(["url", "tokenVariable"]);
      return {
        url: url?.url() ?? field.fail("registry needs a url."),
        ...(tokenVariable && { tokenVariable: tokenVariable.variableName() }),
      };
    },
    needsTrust: always,
  },
  providerTools: { read: readProviderTools, needsTrust: (tools) => tools.length > 0 },
  mcpTools: { read: checkMcpToolSettings, needsTrust: (settings) => !onlyDisables(settings) },
  checks: { read: readChecks, needsTrust: (checks) => checks.length > 0 },
  formatters: { read: readFormatters, needsTrust: (formatters) => formatters.length > 0 },
  hooks: { read: readHooks, needsTrust: (hooks) => hooks.length > 0 },
};

export const DEFAULT_KEYS = Object.keys(SETTINGS) as (keyof Defaults)[];

export function readDefaults(fields: Partial<Record<keyof Defaults, Field>>, folders: Folders): Defaults {
  return Object.fromEntries(
    DEFAULT_KEYS.flatMap((key) => (fields[key] ? [[key, SETTINGS[key].read(fields[key], folders)]] : [])),
  );
}

export function keysNeedingTrust(defaults: Defaults, otherwise: Defaults): (keyof Defaults)[] {
  return DEFAULT_KEYS.filter(
    (key) => key in defaults && (SETTINGS[key] as Setting<unknown>).needsTrust(defaults[key], otherwise),
  );
}

/** The first to set a key wins. */
export function mergeDefaults(sources: Defaults[]): Defaults {
  const { baseUrl: _any, ...merged }: Defaults = Object.assign({}, ...sources.toReversed());
  const baseUrl = endpointFor(merged.model, sources);
  const readable = [...new Set(sources.flatMap((source) => source.readable ?? []))];
  const mcpTools = merged.mcpTools && mergeMcpTools(sources.map((source) => source.mcpTools ?? {}));
  const prices = merged.prices && Object.assign({}, ...sources.toReversed().map((source) => source.prices));
  // Every layer's checks and hooks run. The most particular formatter comes last, and so has the last word.
  const checks = sources.toReversed().flatMap((source) => source.checks ?? []);
  const formatters = sources.toReversed().flatMap((source) => source.formatters ?? []);
  const hooks = sources.toReversed().flatMap((source) => source.hooks ?? []);
  return {
    ...merged,
    ...(hooks.length > 0 && { hooks }),
    ...(checks.length > 0 && { checks }),
    ...(formatters.length > 0 && { formatters }),
    ...(prices && { prices }),
    ...(baseUrl && { baseUrl }),
    ...(mcpTools && { mcpTools }),
    ...(readable.length > 0 && { readable }),
  };
}

/** The first half of `provider/model`. */
export function providerOf(model: string | undefined): string | undefined {
  return model?.split("/")[0];
}

/** The first endpoint that was not given for another provider's model, where this provider's key must not be sent. */
export function endpointFor(model: string | undefined, sources: Pick<Defaults, "model" | "baseUrl">[]) {
  const fitting = sources.filter((source) => !source.model || providerOf(source.model) === providerOf(model));
  return fitting.find(({ baseUrl }) => baseUrl)?.baseUrl;
}
