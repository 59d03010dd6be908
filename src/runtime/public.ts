// The library's view of a store. Its methods are Legato's own business, and change with the journal.
import { type KeysOf, refuseUnknownKeys } from "../core/known-keys.ts";
import { createRuntime as createOnStore } from "../runtime.ts";
import * as stores from "../store/index.ts";
import type { AnyToolDefinition, ToolSource } from "../tools/define-tool.ts";
import { RUNTIME_OPTIONS, withOptionsChecked } from "./known-options.ts";
import type { Runtime, RuntimeSetup } from "./options.ts";

declare const opaque: unique symbol;

/** Where sessions are kept. Make one with `sqliteStore` or `postgresStore`, and give it to any number of runtimes. */
export interface Store {
  readonly [opaque]: true;
  /** Releases its files or connections. Close the runtimes that use it first. */
  close(): Promise<void>;
}

export interface StoreOptions {
  /** How long to wait for a locked file or a silent server before giving up with `store-unavailable`. */
  timeoutMs?: number;
  /** How long a session stays held by a process that has stopped answering. */
  leaseMs?: number;
}

export interface PostgresOptions extends StoreOptions {
  maxConnections?: number;
}

const STORE_OPTIONS: KeysOf<StoreOptions> = { timeoutMs: true, leaseMs: true };
const POSTGRES_OPTIONS: KeysOf<PostgresOptions> = { ...STORE_OPTIONS, maxConnections: true };

export interface RuntimeOptions<Tools = AnyToolDefinition | ToolSource> extends RuntimeSetup<Tools> {
  /** Default: `legato.db` in `LEGATO_HOME`, or in the platform's data folder. */
  store?: Store;
}

/** Gives a runtime that any number of runs may share. Wrong options throw a `LegatoError`. */
export function createRuntime<Tools extends AnyToolDefinition | ToolSource = AnyToolDefinition>(
  options: RuntimeOptions<Tools>,
): Runtime<Tools> {
  refuseUnknownKeys("createRuntime", options, RUNTIME_OPTIONS);
  return withOptionsChecked(createOnStore(options as RuntimeSetup)) as Runtime<Tools>;
}

/** A store in one file, which many processes on one machine may share, or in memory if the path is ":memory:". */
export function sqliteStore(path: string, options?: StoreOptions): Store {
  refuseUnknownKeys("sqliteStore", options, STORE_OPTIONS);
  return stores.sqliteStore(path, options) as unknown as Store;
}

/** A store in a PostgreSQL database, which many machines may share. Its tables' names start with `legato_`. */
export function postgresStore(url: string, options?: PostgresOptions): Store {
  refuseUnknownKeys("postgresStore", options, POSTGRES_OPTIONS);
  return stores.postgresStore(url, options) as unknown as Store;
}
