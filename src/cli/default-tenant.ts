import { LegatoError } from "../core/errors.ts";
import { PRESETS } from "../providers/presets.ts";
import { isServerKeyVariable } from "../providers/settings.ts";
import { NO_SIGN_IN } from "../server/identity/settings.ts";
import { DEFAULT_QUOTAS } from "../server/tenants/quotas.ts";
import type { TenantSettings } from "../server/tenants/settings.ts";
import { checkCaps, type Defaults, policyLayers } from "../settings/index.ts";
import { ownPack, type TracedSource } from "../tools/provenance.ts";
import { type SearchBackend, searchBackends } from "../tools/web/search-backends.ts";
import { openWorkspace } from "../workspace/index.ts";
import type { Host } from "./host.ts";
import { modelOf, type Settings, settingsOf } from "./settings.ts";
import { type Supplier, toolSourcesOf } from "./tool-sources.ts";

/** Set up as `legato run` would be: from flags and the user's files, with the user's own keys for models and search. */
export function defaultTenant(host: Host, flags: Settings & { dir?: string }): TenantSettings {
  const workspace = flags.dir === undefined ? undefined : openWorkspace(flags.dir).root;
  const { loaded, settings } = settingsOf(host, flags, { workspace });
  const {
    policy: _policy,
    mcpConfig = [],
    tools = [],
    approvals: _approvals,
    idleTimeoutMs: _idle,
    ...defaults
  } = settings;
  checkCaps(loaded.layers, defaults);
  if (settings.model !== undefined) modelOf(host, settings);
  const withKeys = PRESETS.filter(({ keyOptional, keyVariables }) => !keyOptional && host.env[keyVariables[0]]);
  const keyVariables = [...keyVariablesFor(loaded.defaults), ...Object.keys(host.env).filter(isServerKeyVariable)];
  const env = Object.fromEntries(keyVariables.flatMap((name) => (host.env[name] ? [[name, host.env[name]]] : [])));
  const hasOnlyBusinessTools = workspace === undefined && tools.length + mcpConfig.length > 0;
  return {
    // As the first named file, the flags outrank every other file, but not what a caller chooses for one run.
    layers: [...policyLayers({}).map((layer) => ({ ...layer, origin: "file" as const, defaults })), ...loaded.layers],
    models: settings.model === undefined ? withKeys.map(({ name }) => `${name}/*`) : [],
    env,
    secrets: {},
    guidance: true,
    workspaces: hasOnlyBusinessTools ? undefined : new Map(workspace === undefined ? [] : [["default", workspace]]),
    quotas: DEFAULT_QUOTAS,
    ...NO_SIGN_IN,
    folder: workspace ?? host.cwd(),
    toolsIn(pack, which = "all") {
      const { mistakes, ...found } = toolSourcesOf(host, {
        workspace,
        loaded,
        mcpConfigs: mcpConfig,
        packs: tools,
        pack,
      });
      if (mistakes.length > 0) throw new LegatoError("usage", mistakes.join(" "));
      // Only the packs that flags name: a server that is away must not keep this one from serving the other tenants.
      const packs = found.namedPacks.map((source, index) => ownPack(found.packNames[index] ?? "", source));
      return { ...found, sources: which === "all" ? [...packs, ...found.locked.map(traced)] : packs };
    },
  };
}

/** The catalogue holds what has changed, in place of the command line, so that an admin can review it. */
function traced({ kind, name, entry, source, baseline, remote }: Supplier): TracedSource {
  const provenance = entry ?? { kind: kind === "mcp" ? kind : "pack", name };
  // A server is recorded unasked, and afresh on each new node, so its record is nobody's acceptance.
  return { ...source, provenance, baseline, remote, isVouchedFor: kind !== "mcp" };
}

function keyVariablesFor({ search, providerTools = [] }: Defaults): string[] {
  const backends: Record<string, SearchBackend> = searchBackends;
  return [
    ...PRESETS.flatMap(({ keyVariables }) => keyVariables),
    search?.keyVariable ?? backends[search?.backend ?? ""]?.keyVariable ?? [],
    ...providerTools.map((tool) => (tool.kind === "mcp" && tool.tokenVariable) || []),
  ].flat();
}
