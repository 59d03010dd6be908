import { once } from "node:events";
import { join, resolve } from "node:path";
import { LegatoError } from "../core/errors.ts";
import { DEFAULT_TENANT } from "../core/journal/session.ts";
import { withTelemetry } from "../insight/telemetry/index.ts";
import { listProviders } from "../providers/index.ts";
import { type Control, controlOf } from "../server/control/index.ts";
import { jsonLog } from "../server/log.ts";
import type { NodeOptions } from "../server/node.ts";
import { credentialsIn, type TemporalSettings } from "../server/temporal/settings.ts";
import { DEFAULT_QUOTAS, type TenantSettings } from "../server/tenants/settings.ts";
import { checkCaps, policyLayers } from "../settings/index.ts";
import { DEFAULT_LEASE_MS } from "../store/leases.ts";
import { stateFolder } from "../system/state-folder.ts";
import { openWorkspace } from "../workspace/index.ts";
import { type Host, screensOf } from "./host.ts";
import { storageOf } from "./jobs.ts";
import type { StoreFlags } from "./place.ts";
import { modelOf, type Settings, settingsOf } from "./settings.ts";
import { toolSourcesOf } from "./tool-sources.ts";

const CLUSTER_LEASE_MS = 10_000;

export interface NodeFlags extends StoreFlags, Settings {
  workspaces?: string;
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

/** Gives `work` what an API node or a worker stands on, and closes the store afterwards. */
export async function withNode<Result>(
  host: Host,
  flags: NodeFlags,
  work: (options: NodeOptions) => Promise<Result>,
): Promise<Result> {
  const { err } = screensOf(host);
  const log = jsonLog((line) => err.json(line));
  const home = stateFolder(host.env);
  const defaults = defaultTenant(host, flags);
  const premises = {
    env: host.env,
    stateFolder: join(home, "server"),
    workspaces: resolve(host.cwd(), flags.workspaces ?? join(home, "workspaces")),
    organisation: defaults.layers.filter(({ origin }) => origin === "organisation"),
    defaults,
  };
  const opened = storageOf(host, flags, { maxConnections: flags.maxConnections, leaseMs: leaseMsOf(flags) });
  const store = withTelemetry(opened.store, host.env, { warn: (message) => log("warn", message) });
  try {
    return await work({ store, database: opened.database, premises, log });
  } finally {
    await store.close().catch(() => {});
  }
}

export async function withControl<Result>(host: Host, flags: StoreFlags, work: (control: Control) => Promise<Result>) {
  const { store, database } = storageOf(host, flags);
  try {
    const control = controlOf(database);
    await control.tenants.add(DEFAULT_TENANT, undefined);
    return await work(control);
  } finally {
    await store.close().catch(() => {});
  }
}

/** Set up as `legato run` would be: from flags, the environment and the user's files, with the user's own keys. */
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
  const withKeys = listProviders().filter(({ needsKey, keyVariable }) => needsKey && host.env[keyVariable]);
  const env = Object.fromEntries(
    Object.entries(host.env).filter(([name]) => !/^(LEGATO_DATABASE_URL$|TEMPORAL_)/.test(name)),
  );
  return {
    // As the first named file, the flags outrank every other file, but not what a caller chooses for one run.
    layers: [...policyLayers({}).map((layer) => ({ ...layer, origin: "file" as const, defaults })), ...loaded.layers],
    models: settings.model === undefined ? withKeys.map(({ name }) => `${name}/*`) : [],
    env,
    guidance: true,
    workspaces: new Map(workspace === undefined ? [] : [["default", workspace]]),
    quotas: DEFAULT_QUOTAS,
    toolsIn: () => toolSourcesOf(host, { workspace, loaded, mcpConfigs: mcpConfig, packs: tools }),
  };
}

/** Resolves when the process is told to stop. Telling it again ends it at once. */
export function untilAborted(signal: AbortSignal): Promise<unknown> {
  return signal.aborted ? Promise.resolve() : once(signal, "abort");
}
