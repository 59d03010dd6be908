import { may } from "../../core/access.ts";
import { skipPending } from "../../core/loop/pending.ts";
import { findSession } from "../../core/session/hold.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { credentialsOf, type Job } from "../control/job.ts";
import type { ServerNode } from "../node.ts";
import type { OpenCalls } from "./job-progress.ts";

/**
 * What cancels a run also ends the calls that it left waiting: its key is revoked, the session is no longer shared with
 * its user, or the tenant is stopped. Otherwise a later approval would start a run in their name. True if any was skipped.
 */
export async function skipRevokedCalls(
  { store, control }: ServerNode,
  job: Job,
  { owners }: OpenCalls,
): Promise<boolean> {
  if (owners.length === 0) return false;
  const info = await findSession(store, job);
  const isStopped = (await control.tenants.stops(job.tenant)).some(({ tool }) => tool === undefined);
  const revoked = new Set<number | undefined>();
  for (const [run, principal] of new Map(owners.map(({ run, principal }) => [run, principal]))) {
    const id = credentialsOf(job)[run]?.key;
    const key = id === undefined ? undefined : await control.keys.find(id);
    if (isStopped || key?.revokedAt !== undefined || !may(principal, "write", info)) revoked.add(run);
  }
  if (revoked.size === 0) return false;

  const holding = { principal: { tenant: job.tenant }, anywhere: true };
  return wireSessions({ store }).holder.hold(job.session, holding, async (session) => {
    const { pending } = session.conversation;
    const before = pending.size;
    skipPending(session, "cancel", (call) => revoked.has(call.run));
    await session.journal.commit();
    return pending.size < before;
  });
}
