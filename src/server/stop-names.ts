import { LegatoError } from "../core/errors.ts";
import type { Facts } from "../core/journal/records.ts";
import type { Store } from "../core/store.ts";
import { BUILT_IN_NAMES, intendedName } from "../tools/names.ts";

const RECENT_SESSIONS = 20;

/** A stop on a misspelt name would be reported as made, and stop nothing. `loaded` are tools that are known to exist. */
export async function checkStopName(store: Store, tenant: string, pattern: string, loaded: string[] = []) {
  const intended = intendedName(pattern, [...loaded, ...(await toolsLatelyOffered(store, tenant)), ...BUILT_IN_NAMES]);
  if (!intended) return;
  throw new LegatoError("usage", `There is no tool ${pattern}, so nothing was stopped. Did you mean ${intended}?`);
}

/** The journal knows a tenant's tools even where its packs cannot be loaded, as on an operator's machine. */
async function toolsLatelyOffered(store: Store, tenant: string): Promise<string[]> {
  const sessions = await store.listSessions({ tenant, erased: false, limit: RECENT_SESSIONS });
  // A damaged session must not keep a stop from being made.
  const epochs = await Promise.all(sessions.map((key) => store.lastRecord(key, ["epoch.started"]).catch(() => {})));
  return epochs.flatMap((epoch) => (epoch?.facts as Facts<"epoch.started">)?.versions.map(({ name }) => name) ?? []);
}
