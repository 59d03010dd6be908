import { defaultStorePath } from "../runtime/sessions.ts";
import { JobTable } from "../server/control/jobs.ts";
import { openStorage, type PostgresOptions } from "../store/index.ts";
import type { Host } from "./host.ts";
import type { StoreFlags } from "./place.ts";

export function storageOf({ env }: Host, { databaseUrl }: StoreFlags, options?: PostgresOptions) {
  return openStorage(databaseUrl ? { url: databaseUrl } : { path: defaultStorePath(env) }, options);
}

/** For what a server has taken on, which no journal need show yet. */
export async function withJobs<Result>(host: Host, flags: StoreFlags, read: (jobs: JobTable) => Promise<Result>) {
  const { store, database } = storageOf(host, flags);
  try {
    return await read(new JobTable(database));
  } finally {
    await store.close().catch(() => {});
  }
}
