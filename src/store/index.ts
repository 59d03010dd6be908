import { resolve } from "node:path";
import type { Store } from "../core/store.ts";
import type { StoreExtension } from "./extension.ts";
import { DEFAULT_LEASE_MS, type LeaseOptions } from "./leases.ts";
import { openPostgres } from "./postgres.ts";
import { type Storage, sqlStore } from "./sql-store.ts";
import { IN_MEMORY, openSqlite } from "./sqlite.ts";

export type { Holder } from "./holder.ts";

export interface StoreOptions extends LeaseOptions {
  /** How long to wait for a locked file or a silent server before giving up with `store-unavailable`. */
  timeoutMs?: number;
}

export interface PostgresOptions extends StoreOptions {
  maxConnections?: number;
}

const DEFAULT_TIMEOUT_MS = 30_000;

/** A store in one file, which many processes on one machine may share, or in memory if the path is ":memory:". */
export function sqliteStore(path: string, options: StoreOptions = {}): Store {
  return openStorage({ path }, options).store;
}

/** A store in a PostgreSQL database, which many machines may share. Its tables' names start with `legato_`. */
export function postgresStore(url: string, options: PostgresOptions = {}): Store {
  return openStorage({ url }, options).store;
}

/** Either store, with the connection that an extension keeps its own tables through. */
export function openStorage(
  place: { path: string } | { url: string },
  options: PostgresOptions = {},
  extension?: StoreExtension,
): Storage {
  const { maxConnections = 10, timeoutMs = DEFAULT_TIMEOUT_MS, leaseMs = DEFAULT_LEASE_MS } = options;
  if ("url" in place)
    return sqlStore(() => openPostgres(place.url, { maxConnections, timeoutMs, leaseMs }), options, extension);
  const file = place.path === IN_MEMORY ? place.path : resolve(place.path);
  return sqlStore(() => openSqlite(file, timeoutMs), options, extension);
}
