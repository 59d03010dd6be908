import type { Author } from "../core/admin-log.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { Store } from "../core/store.ts";
import { defaultStorePath } from "../runtime/sessions.ts";
import { ConnectionTable } from "../server/control/connections.ts";
import { type Control, controlOf } from "../server/control/index.ts";
import { RunQueueTable } from "../server/control/run-queue.ts";
import { openServerStorage } from "../server/control/storage.ts";
import { TenantTable } from "../server/control/tenants.ts";
import type { PostgresOptions } from "../store/index.ts";
import type { Host } from "./host.ts";
import { localUser, type StoreFlags } from "./place.ts";

export function storageOf({ env }: Host, { databaseUrl }: StoreFlags, options?: PostgresOptions) {
  return openServerStorage(databaseUrl ? { url: databaseUrl } : { path: defaultStorePath(env) }, options);
}

/** For commands that delete or erase sessions, which must reach the server's rows too. Its tables are absent if it has none. */
export async function withStoreAndQueue<Result>(
  host: Host,
  flags: StoreFlags,
  work: (store: Store, runQueue?: RunQueueTable, tables?: Pick<Control, "connections" | "tenants">) => Promise<Result>,
): Promise<Result> {
  const { store, database } = storageOf(host, flags);
  try {
    if (!(await database.hasTable("legato_jobs"))) return await work(store);
    const tables = { connections: new ConnectionTable(database), tenants: new TenantTable(database) };
    return await work(store, new RunQueueTable(database), tables);
  } finally {
    await store.close().catch(() => {});
  }
}

/** Whom the admin log names for a command. */
export function operator(): Author {
  return { by: localUser().user ?? "the operator", via: "cli" };
}

/** For commands that manage a server's tenants, keys and catalogue. */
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
