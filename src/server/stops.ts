import { LegatoError } from "../core/errors.ts";
import type { Facts } from "../core/journal/records.ts";
import type { SessionKey, Store } from "../core/store.ts";
import { nameMatcher } from "../policy/globs.ts";
import { BUILT_IN_NAMES, intendedName } from "../tools/names.ts";
import type { Control } from "./control/index.ts";
import type { Message } from "./control/job.ts";
import type { NewStop } from "./control/tenants.ts";

const RECENT_SESSIONS = 20;

/** Why a tool may not run. It asks the store each time, so that a stop holds at once on every node. */
export function stopsOf({ tenants }: Control, tenant: string) {
  return async (tool: string): Promise<string | undefined> => {
    const stop = (await tenants.stops(tenant)).find((one) => one.tool === undefined || nameMatcher([one.tool])(tool));
    return stop && `${stop.by} has stopped ${stop.tool ?? "every tool"}${stop.reason ? `: ${stop.reason}` : "."}`;
  };
}

/** From here on the gate denies the stopped tools. Stopping a whole tenant also cancels its runs, which it counts. */
export async function applyStop(
  { tenants, jobs }: Control,
  tenant: string,
  stop: NewStop,
  post: (key: SessionKey, message: Message) => Promise<unknown>,
): Promise<number> {
  await tenants.stop(tenant, stop);
  const going = stop.tool === undefined ? (await jobs.states(tenant)).filter(({ state }) => state !== "failed") : [];
  for (const job of going) await post(job, { kind: "cancel", by: stop.by });
  return going.length;
}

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
