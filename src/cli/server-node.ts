import { join, resolve } from "node:path";
import { LegatoError, messageOf } from "../core/errors.ts";
import { Secrets } from "../core/secrets.ts";
import { baseUrlProblem } from "../runtime/callbacks.ts";
import { jsonLog, maskedLog } from "../server/log.ts";
import type { ServerNodeOptions } from "../server/node.ts";
import { credentialsIn, type TemporalSettings } from "../server/temporal/settings.ts";
import { DEFAULT_LEASE_MS } from "../store/leases.ts";
import { stateFolder } from "../system/state-folder.ts";
import { withTelemetry } from "../telemetry/index.ts";
import { defaultTenant } from "./default-tenant.ts";
import { keepHeapSmall } from "./heap.ts";
import { type Host, screensOf } from "./host.ts";
import type { StoreFlags } from "./place.ts";
import { storageOf } from "./server-storage.ts";
import type { Settings } from "./settings.ts";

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
function leaseMsOf({ lease, temporal }: NodeFlags): number {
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
