import { may } from "../../core/access.ts";
import { skipPending } from "../../core/loop/pending.ts";
import { findSession } from "../../core/session/hold.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { type Job, leftBy } from "../control/job.ts";
import type { Node } from "../node.ts";
import type { Waits } from "./standing.ts";

/**
 * What cancels a run also ends the calls that it left waiting: its key is revoked, the session is no longer shared with
 * its user, or the tenant is stopped. Otherwise a later approval would start a run in their name. True if any was skipped.
 */
export async function skipLapsedCalls({ store, control }: Node, job: Job, { makers }: Waits): Promise<boolean> {
  if (makers.length === 0) return false;
  const info = await findSession(store, job);
  const isStopped = (await control.tenants.stops(job.tenant)).some(({ tool }) => tool === undefined);
  const lapsed = new Set<number | undefined>();
  for (const [run, principal] of new Map(makers.map(({ run, principal }) => [run, principal]))) {
    const id = leftBy(job)[run]?.key;
    const key = id === undefined ? undefined : await control.keys.find(id);
    if (isStopped || key?.revokedAt !== undefined || !may(principal, "write", info)) lapsed.add(run);
  }
  if (lapsed.size === 0) return false;

  const holding = { principal: { tenant: job.tenant }, anywhere: true };
  return wireSessions({ store }).holder.hold(job.session, holding, async (session) => {
    // No tools are loaded for this, and a replay needs to know that.
    session.journal.open(session.tools);
    const { pending } = session.conversation;
    const before = pending.size;
    skipPending(session, "cancel", (call) => lapsed.has(call.run));
    await session.journal.commit();
    return pending.size < before;
  });
}
