import type { Author } from "../core/admin-log.ts";
import { namesFor } from "../core/project-checks.ts";
import type { SessionKey } from "../core/store.ts";
import { nameMatcher } from "../policy/globs.ts";
import type { Authorize } from "../policy/index.ts";
import type { Control } from "./control/index.ts";
import type { Message } from "./control/queue-entry.ts";
import type { NewStop } from "./control/tenants.ts";

/**
 * Why a tool may not run. It asks the store each time, so that a stop holds at once on every node. Who made
 * it, and why, is not for an end user to read.
 */
export function stopsOf({ tenants }: Control, tenant: string, { givesReason }: { givesReason: boolean }) {
  return async (tool: string): Promise<string | undefined> => {
    const stop = (await tenants.stops(tenant)).find((one) => covers(one)(tool));
    if (stop && !givesReason) return "it has been stopped for now.";
    return stop && `${stop.by} has stopped ${stop.tool ?? "every tool"}${stop.reason ? `: ${stop.reason}` : "."}`;
  };
}

export function covers({ tool: pattern }: Pick<NewStop, "tool">): (tool: string) => boolean {
  const matches = pattern === undefined ? () => true : nameMatcher([pattern]);
  return (tool) => namesFor(tool).some(matches);
}

/** From here on the gate denies the stopped tools. Stopping a whole tenant also cancels its runs, which it counts. */
export async function applyStop(
  { tenants, runQueue }: Control,
  tenant: string,
  { via, ...stop }: NewStop & Author,
  post: (key: SessionKey, message: Message) => Promise<unknown>,
): Promise<number> {
  await tenants.stop(tenant, stop, via);
  const going =
    stop.tool === undefined ? (await runQueue.states(tenant)).filter(({ state }) => state !== "failed") : [];
  for (const entry of going) await post(entry, { kind: "cancel", by: stop.by, via });
  return going.length;
}

/** Has policy deny whatever `whyNot` gives a reason against. */
export function denying(whyNot: (tool: string) => Promise<string | undefined>): Authorize {
  return async ({ tool }) => {
    const reason = await whyNot(tool);
    return reason === undefined ? undefined : { decision: "deny", reason };
  };
}
