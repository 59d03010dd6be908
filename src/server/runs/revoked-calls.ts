import { may } from "../../core/access.ts";
import { skipPending } from "../../core/loop/pending.ts";
import { findSession } from "../../core/session/hold.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { credentialsOf, type QueueEntry } from "../control/queue-entry.ts";
import { hasLostIssuer } from "../identity/claims.ts";
import type { ServerNode } from "../node.ts";
import type { CallOwner, OpenCalls } from "./run-progress.ts";

/**
 * What cancels a run also ends the calls that it left waiting: its key is revoked, the session is no longer shared with
 * its user, or the tenant is stopped. Otherwise a later approval would start a run in their name. True if any was skipped.
 */
export async function skipRevokedCalls(node: ServerNode, entry: QueueEntry, { owners }: OpenCalls): Promise<boolean> {
  if (owners.length === 0) return false;
  const { store } = node;
  const isStopped = await node.control.tenants.wholeStop(entry.tenant);
  const revoked = isStopped ? new Set(owners.map(({ run }) => run)) : await revokedRuns(node, entry, owners);
  if (revoked.size === 0) return false;

  const holding = { principal: { tenant: entry.tenant }, anywhere: true };
  return wireSessions({ store }).holder.hold(entry.session, holding, async (session) => {
    const { pending } = session.conversation;
    const before = pending.size;
    skipPending(session, "cancel", (call) => revoked.has(call.run));
    await session.journal.commit();
    return pending.size < before;
  });
}

/** The runs whose key is revoked or whose issuer is gone, or whose user may no longer write to the session. */
export async function revokedRuns(node: ServerNode, entry: QueueEntry, owners: CallOwner[]): Promise<Set<number>> {
  const { store, control, directory } = node;
  const info = await findSession(store, entry);
  const revoked = new Set<number>();
  for (const [run, principal] of new Map(owners.map(({ run, principal }) => [run, principal]))) {
    const id = credentialsOf(entry)[run]?.key;
    const key = id === undefined ? undefined : await control.keys.find(id);
    const byToken = !key && principal.via?.startsWith("oidc:");
    const isLost = byToken && hasLostIssuer(principal, (await directory.get(entry.tenant)).settings.oidc);
    if (key?.revokedAt !== undefined || isLost || !may(principal, "write", info)) revoked.add(run);
  }
  return revoked;
}
