// What `legato gc` and a server's retention share.
import { isBusy } from "../core/busy.ts";
import { LegatoError, ToolError } from "../core/errors.ts";
import { sweepLeftovers } from "../core/recovery/landing.ts";
import type { Deletion, SessionInfo, Store } from "../core/store.ts";
import { openWorkspace } from "../workspace/index.ts";
import { wireSessions } from "./sessions.ts";

/** False if the session is held, has a run on a server, or has been written since `info` was read. */
export async function deleteUnlessInUse(store: Store, info: SessionInfo, how?: Deletion): Promise<boolean> {
  try {
    await store.deleteSession(info, { ...how, unusedSince: info.updatedAt });
    return true;
  } catch (error) {
    if (isBusy(error)) return false;
    throw error;
  }
}

/** A crash can leave temporary files in the workspace, and only the session knows where. */
export async function removeTemporaryFiles(store: Store, info: SessionInfo): Promise<void> {
  try {
    const last = await store.lastRecord(info, [
      "run.started",
      "run.resumed",
      "run.ended",
      "undo.started",
      "undo.ended",
    ]);
    const mayBeOpen = (last && !last.type.endsWith(".ended")) || (await store.lastRecord(info, ["call.submitted"]));
    if (!info.workspace || !mayBeOpen) return;
    const { holder } = wireSessions({ store, workspace: openWorkspace(info.workspace.root) });
    await holder.hold(info.session, { principal: { tenant: info.tenant } }, async (session) => sweepLeftovers(session));
  } catch (error) {
    // The session is running, erased or damaged, or its workspace is gone: there is nothing that can safely be removed.
    const isExpected =
      error instanceof ToolError || (error instanceof LegatoError && error.code !== "store-unavailable");
    if (!isExpected) throw error;
  }
}
