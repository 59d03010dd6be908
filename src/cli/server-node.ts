import { once } from "node:events";
import { join, resolve } from "node:path";
import type { Author } from "../core/admin-log.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { Secrets } from "../core/secrets.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { Store } from "../core/store.ts";
import { PRESETS } from "../providers/presets.ts";
import { isServerKeyVariable } from "../providers/settings.ts";
import { baseUrlProblem } from "../runtime/callbacks.ts";
import { type Control, controlOf } from "../server/control/index.ts";
import { NO_SIGN_IN } from "../server/identity/settings.ts";
import { jsonLog, maskedLog } from "../server/log.ts";
import type { ServerNodeOptions } from "../server/node.ts";
import { credentialsIn, type TemporalSettings } from "../server/temporal/settings.ts";
import { DEFAULT_QUOTAS } from "../server/tenants/quotas.ts";
import type { TenantSettings } from "../server/tenants/settings.ts";
import { checkCaps, type Defaults, policyLayers } from "../settings/index.ts";
import { DEFAULT_LEASE_MS } from "../store/leases.ts";
import { stateFolder } from "../system/state-folder.ts";
import { withTelemetry } from "../telemetry/index.ts";
import { ownPack, type TracedSource } from "../tools/provenance.ts";
import { type SearchBackend, searchBackends } from "../tools/web/search-backends.ts";
import { openWorkspace } from "../workspace/index.ts";
import { keepHeapSmall } from "./heap.ts";
import { type Host, screensOf } from "./host.ts";
import type { StoreFlags } from "./place.ts";
import { localUser } from "./place.ts";
import { storageOf } from "./server-storage.ts";
import { modelOf, type Settings, settingsOf } from "./settings.ts";
import { type Supplier, toolSourcesOf } from "./tool-sources.ts";

const CLUSTER_LEASE_MS = 10_000;

export interface NodeFlags extends StoreFlags, Settings {
  workspaces?: string;
  publicUrl?: string;
  grace: number;
  maxConnections: number;
  lease?: number;
  temporal?: string;
  temporalNamespace: string;
  taskQueue: string;
  dir?: string;
}

/** A cluster's lease is shorter, since that is how long a lost worker's runs stand still. */
export function leaseMsOf({ lease, temporal }: NodeFlags): number {
  return lease === undefined ? (temporal ? CLUSTER_LEASE_MS : DEFAULT_LEASE_MS) : Math.round(lease * 1000);
}

/** Checks all that can be checked without a connection. */
export function temporalOf({ env }: Host, flags: NodeFlags & { temporal: string }): TemporalSettings {
  if (!flags.databaseUrl)
    throw new LegatoError(
      "usage",
      "--temporal needs PostgreSQL, which every node shares. Give --database-url, or set LEGATO_DATABASE_URL.",
    );
  const { temporal: address, temporalNamespace: namespace, taskQueue } = flags;
  return { address, namespace, taskQueue, leaseMs: leaseMsOf(flags), ...credentialsIn(env) };
}

function checkedPublicUrl({ env }: Host, { publicUrl, temporal }: NodeFlags): string | undefined {
  if (publicUrl === undefined) return undefined;
  const problem = baseUrlProblem(publicUrl);
  if (problem) throw new LegatoError("usage", `--public-url ${problem}.`);
  if (temporal === undefined || env.LEGATO_SECRETS_KEY?.trim()) return publicUrl;
  throw new LegatoError(
    "usage",
    "--public-url with --temporal needs the same LEGATO_SECRETS_KEY on every node, to sign callbacks.",
  );
}

/** Gives `work` what an API node or a worker stands on, and closes the store afterwards. */
export async function withNode<Result>(
  host: Host,
  flags: NodeFlags,
  work: (options: ServerNodeOptions) => Promise<Result>,
): Promise<Result> {
  const { err } = screensOf(host);
  const log = maskedLog(
    jsonLog((line) => err.json(line)),
    new Secrets(host.env),
  );
  const home = stateFolder(host.env);
  const defaults = defaultTenant(host, flags);
  const premises = {
    env: host.env,
    stateFolder: join(home, "server"),
    workspaces: resolve(host.cwd(), flags.workspaces ?? join(home, "workspaces")),
    isCluster: flags.temporal !== undefined,
    publicUrl: checkedPublicUrl(host, flags),
    organisation: defaults.layers.filter(({ origin }) => origin === "organisation"),
    defaults,
  };
  const opened = storageOf(host, flags, { maxConnections: flags.maxConnections, leaseMs: leaseMsOf(flags) });
  const store = withTelemetry(opened.store, host.env, { warn: (message) => log("warn", message) });
  // Node would end the process, and with it every tenant's runs, for a promise that one tenant's pack has dropped.
  const onRejection = (error: unknown) =>
    log("error", "A promise was rejected, and nothing handled that.", { cause: messageOf(error) });
  host.on("unhandledRejection", onRejection);
  const stopWatchingHeap = keepHeapSmall();
  try {
    return await work({ store, database: opened.database, premises, log });
  } finally {
    stopWatchingHeap();
    host.off("unhandledRejection", onRejection);
    await store.close().catch(() => {});
  }
}

/** Whom the admin log names for a command. */
export function operator(): Author {
  return { by: localUser().user ?? "the operator", via: "cli" };
}

export async function withControl<Result>(
  host: Host,
  flags: StoreFlags,
  work: (control: Control, store: Store) => Promise<Result>,
) {
  const { store, database } = storageOf(host, flags);
  try {
    const control = controlOf(database);
    await control.tenants.ensure(DEFAULT_TENANT);
    return await work(control, store);
  } finally {
    await store.close().catch(() => {});
  }
}

/** Set up as `legato run` would be: from flags and the user's files, with the user's own keys for models and search. */
function defaultTenant(host: Host, flags: NodeFlags): TenantSettings {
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

/** Resolves when the process is told to stop. Telling it again ends it at once. */
export function untilAborted(signal: AbortSignal): Promise<unknown> {
  return signal.aborted ? Promise.resolve() : once(signal, "abort");
}
