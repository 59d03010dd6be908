import { LegatoError } from "../../core/errors.ts";
import { listApprovals } from "../../core/executor/answers.ts";
import { sessionsWithJobs } from "../../core/executor/ledger.ts";
import { MS_PER } from "../../core/field.ts";
import { DAY_MS } from "../../core/journal/spending.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { isChild, rootOf } from "../../core/task-ids.ts";
import { listOf, plural } from "../../core/text.ts";
import { deleteUnlessInUse, removeTemporaryFiles } from "../../runtime/deleting.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { deleteOldCode } from "../../tools/mcp-registry/unused-code.ts";
import { quantityIn } from "../../usage/periods.ts";
import { type Host, screensOf } from "../host.ts";
import { type StoreFlags, tenantOf } from "../place.ts";
import { withStoreAndQueue } from "../server-storage.ts";

/** A bare number is of days. */
const AGES = { ...MS_PER, "": DAY_MS };
const BYTES_PER: Record<string, number> = { b: 1, kb: 2 ** 10, mb: 2 ** 20, gb: 2 ** 30 };

type GcFlags = StoreFlags & { retention: string; maxSize?: string; dryRun?: boolean };

export async function gc(host: Host, flags: GcFlags): Promise<number> {
  const oldest = Date.now() - quantity(flags.retention, AGES, "an age, such as 12h or 30d");
  const cap = flags.maxSize === undefined ? Infinity : quantity(flags.maxSize, BYTES_PER, "a size, such as 500MB");
  const report = await withStoreAndQueue(host, flags, async (store, runQueue) => {
    // A real run learns of these from the store, which refuses to delete them.
    const states = (flags.dryRun && (await runQueue?.states(tenantOf(flags)))) || [];
    const served = new Set(states.flatMap(({ session, state }) => (state === "failed" ? [] : session)));
    const all = (await store.listSessions({ tenant: tenantOf(flags) })).reverse();
    // A sub-agent's session goes with its root's, which could otherwise be resumed and start it again.
    const trees = new Map(all.map((info) => [info.session, [] as SessionInfo[]]));
    const oldestFirst = all.filter((info) => !(isChild(info.session) && trees.get(rootOf(info.session))?.push(info)));
    const size = () => store.size(tenantOf(flags));
    const before = await size();
    const [deleted, inUse]: [string[], string[]] = [[], []];
    const awaited = await sessionsAwaitingCaller(store, tenantOf(flags));
    const remove = async (info: SessionInfo) => {
      const isKept = awaited.has(info.session) || served.has(info.session);
      const isDeleted = !isKept && (flags.dryRun || (await deleteUnlessInUse(store, info)));
      (isDeleted ? deleted : inUse).push(info.session);
      for (const child of (isDeleted && trees.get(info.session)) || []) await remove(child);
    };

    let failure: LegatoError | undefined;
    try {
      if (!flags.dryRun) for (const info of all) await removeTemporaryFiles(store, info);
      for (const info of oldestFirst) if (info.updatedAt <= oldest) await remove(info);
      if (!flags.dryRun) await store.reclaim(tenantOf(flags));
      for (const info of flags.dryRun ? [] : oldestFirst.filter(({ updatedAt }) => updatedAt > oldest)) {
        if (cap === Infinity || (await size()).storedBytes <= cap) break;
        await remove(info);
        await store.reclaim(tenantOf(flags));
      }
    } catch (error) {
      if (!(error instanceof LegatoError) || deleted.length === 0) throw error;
      failure = error;
      // What has been deleted so far may still be freed.
      await store.reclaim(tenantOf(flags)).catch(() => {});
    }
    const after = await size().catch(() => before);
    const unstored = before.storedBytes - after.storedBytes;
    // After a failure, rows may be gone while the file still holds their space.
    const freedBytes = Math.max(0, failure ? Math.min(unstored, before.diskBytes - after.diskBytes) : unstored);
    const error = failure && { code: failure.code, message: failure.message };
    return {
      deleted,
      inUse,
      kept: oldestFirst.length - deleted.length,
      freedBytes,
      storedBytes: after.storedBytes,
      error,
    };
  });

  // Downloaded code is the machine's, and no one tenant's.
  const code = flags.tenant === undefined ? deleteOldCode(stateFolder(host.env), oldest, flags) : [];

  const { out, err } = screensOf(host);
  const { deleted, inUse, kept, freedBytes, storedBytes, error } = report;
  const megabytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(2)} MB`;
  if (flags.json) out.json({ ...report, deletedCode: code });
  else if (flags.dryRun)
    out.line(`Would delete ${plural(deleted.length, "session")}${deleted.length > 0 ? `: ${listOf(deleted)}` : ""}.`);
  else {
    out.line(
      `Deleted ${plural(deleted.length, "session")} and freed ${megabytes(freedBytes)}. Kept ${kept}, in ${megabytes(storedBytes)}.`,
    );
  }
  if (!flags.json && code.length > 0)
    out.line(`${flags.dryRun ? "Would delete" : "Deleted"} the code of ${plural(code.length, "unused server")}.`);
  if (!flags.json && inUse.length > 0) out.line(`In use, and so kept: ${listOf(inUse)}.`);
  if (error) err.line(`gc stopped after deleting ${listOf(deleted)}. ${error.message} Then run it again.`);
  return error ? 2 : 0;
}

/** Those with a job, or an outside call that may yet run. Like a parked run, each is still owed to its caller. */
async function sessionsAwaitingCaller(store: Store, tenant: string): Promise<Set<string>> {
  const approvals = (await listApprovals(store, tenant, Date.now())).filter(
    ({ origin, status }) => origin !== "model" && (status === "waiting" || status === "approved"),
  );
  return new Set([...approvals.map(({ session }) => session), ...(await sessionsWithJobs(store, tenant))]);
}

function quantity(text: string, units: Record<string, number>, wanted: string): number {
  const amount = quantityIn(text, units);
  if (amount === undefined) throw new LegatoError("usage", `${JSON.stringify(text)} is not ${wanted}.`);
  return amount;
}
