import { join } from "node:path";
import {
  checkReason,
  type ErasurePlan,
  type ErasureTarget,
  erase,
  type PlannedSession,
  planErasure,
  previewIdOf,
} from "../../audit/erase.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Store } from "../../core/store.ts";
import { listOf, oneLine, plural } from "../../core/text.ts";
import { removeTemporaryFiles } from "../../runtime/deleting.ts";
import type { RunQueueTable } from "../../server/control/run-queue.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { sweep } from "../../workspace/sandbox/scratch.ts";
import { checkPreview, confirmed } from "../confirm.ts";
import { type Host, type Screen, screensOf } from "../host.ts";
import { History } from "../interactive/history.ts";
import { localUser, type StoreFlags, tenantOf } from "../place.ts";
import { withStoreAndQueue } from "../server-storage.ts";

const STALE = "The sessions have changed since that preview. Nothing was erased.";
const NOT_REVOKED = "are deleted, but could not be revoked. End those sign-ins at their providers.";

interface EraseFlags extends StoreFlags {
  session?: string;
  user?: string;
  shared?: boolean;
  reason?: string;
  dryRun?: boolean;
  yes?: boolean;
  preview?: string;
  rewrite: boolean;
}

export async function eraseContent(host: Host, flags: EraseFlags): Promise<number> {
  const target = targetOf(flags);
  if (flags.reason === undefined && !flags.dryRun)
    throw new LegatoError("usage", 'Say why with --reason, as in --reason "ticket 412", or look first with --dry-run.');
  const reason = flags.dryRun ? "" : checkReason(flags.reason ?? "");
  const { out, err } = screensOf(host);
  return withStoreAndQueue(host, flags, async (store, runQueue, tables) => {
    const planNow = async () => {
      const found = await planErasure(store, tenantOf(flags), target);
      if (runQueue) await addQueued(runQueue, flags, store, found);
      return found;
    };
    const plan = await planNow();
    const previewId = previewIdOf(plan);
    checkPreview(flags.preview, previewId, STALE);
    const [tenant, { user }] = [tenantOf(flags), plan];
    const connections = (user !== undefined && (await tables?.connections.serversOf(tenant, user))) || [];
    const hasAny = plan.sessions.length + connections.length > 0;
    const asks = !flags.yes && !flags.dryRun && hasAny;
    if (!flags.json || asks) showPlan(asks ? err : out, plan, connections);
    if (flags.dryRun && !flags.json && hasAny) out.line(`To erase this and nothing newer, add --preview ${previewId}.`);
    if (asks && !host.stdin.isTTY)
      throw new LegatoError("usage", "There is no terminal to ask on. Add --yes to erase.");
    if (asks && !(await confirmed(host, "Erase?"))) {
      err.line("Nothing was erased.");
      return 1;
    }
    if (asks) checkPreview(previewId, previewIdOf(await planNow()), STALE);

    let removed: Awaited<ReturnType<typeof erase>> | null = null;
    let unrevoked: string[] = [];
    if (!flags.dryRun && hasAny) {
      for (const { session } of plan.sessions) {
        const info = await store.findSession({ tenant: tenantOf(flags), session });
        if (info) await removeTemporaryFiles(store, info);
        if (info?.workspace) new History(host.env, info.workspace.root).clear();
      }
      // A killed run leaves what its command wrote in a sandbox folder.
      for (const home of [stateFolder(host.env), join(stateFolder(host.env), "server")])
        await sweep(join(home, "sandbox"));
      const request = { actor: localUser().user ?? "user", reason, time: Date.now(), rewrite: flags.rewrite };
      // First, so that the rewrite takes their bytes too.
      if (tables && user !== undefined && connections.length > 0) {
        const { eraseConnections } = await import("../../server/connections/erase.ts");
        const site = { env: host.env, stateFolder: join(stateFolder(host.env), "server") };
        unrevoked = await eraseConnections(tables, site, { tenant, user, author: { by: request.actor, via: "cli" } });
        if (unrevoked.length > 0) err.line(`legato: Their tokens for ${listOf(unrevoked)} ${NOT_REVOKED}`);
      }
      removed = await erase(store, tenant, plan, request);
    }
    if (flags.json) out.json({ ...plan, connections, unrevoked, previewId, removed });
    else if (removed) {
      const fresh = plan.sessions.filter(({ state }) => state !== "erased").length;
      const files = removed.rewritten
        ? "rewrote the database"
        : "left them in the database's files, until you erase again without --no-rewrite";
      out.line(`Erased ${plural(fresh, "session")}: deleted ${plural(removed.bytes, "byte")}, and ${files}.`);
    }
    // A script must not take a user for erased while some of their content is left, or their name is misspelt.
    return flags.dryRun || (removed && plan.shared.length === 0) ? 0 : 1;
  });
}

/** A server keeps a prompt, a steer or a note outside the journal until a run takes it up. */
async function addQueued(runQueue: RunQueueTable, flags: EraseFlags, store: Store, plan: ErasurePlan): Promise<void> {
  const [tenant, { user }] = [tenantOf(flags), plan];
  if (user === undefined) return;
  for (const entry of await runQueue.involving(tenant, user)) {
    if ([...plan.sessions, ...plan.shared].some(({ session }) => session === entry.session)) continue;
    for (const found of (await planErasure(store, tenant, { session: entry.session })).sessions) {
      const users = [...new Set([...found.users, entry.user ?? user])];
      const isLeft = !flags.shared && users.some((other) => other !== user);
      (isLeft ? plan.shared : plan.sessions).push({ ...found, users });
    }
  }
}

function targetOf({ session, user, shared }: EraseFlags): ErasureTarget {
  if (session !== undefined) return { session };
  if (user !== undefined) return { user, shared };
  throw new LegatoError("usage", "Say what to erase, with --session <id> or --user <name>.");
}

function showPlan(screen: Screen, { user, sessions, shared }: ErasurePlan, connections: string[]): void {
  const rowOf = ({ session, state, records, users, awaitsApproval, grants, damage }: PlannedSession) => {
    const notes = [
      state === "erased" && "erased already",
      state === "deleted" && "deleted already",
      awaitsApproval ? "its parked calls will never run" : state === "unfinished" && "its run can never be resumed",
      grants.length > 0 && `ends ${plural(grants.length, "standing grant")}`,
      damage && `damaged: ${damage}`,
    ];
    return [session, String(records), oneLine(listOf(users), 60), notes.filter(Boolean).join("; ")];
  };
  if (sessions.length > 0) {
    screen.table([["SESSION", "RECORDS", "USERS", "NOTES"], ...sessions.map(rowOf)]);
    screen.line("Prompts, arguments, outputs and snapshots go for good, and with them resume, rollback and replay.");
    screen.line("Names, paths, hashes, times and costs stay, as do the workspace's files and any backups.");
  } else if (shared.length === 0) screen.line(`No session holds content of ${user}. Names must match exactly.`);
  if (connections.length > 0)
    screen.line(`The tokens of their connections to ${listOf(connections)} are revoked and deleted.`);
  if (shared.length === 0) return;
  const names = listOf(shared.map(({ session }) => session));
  screen.line(`Left, since others ran in them too: ${names}. --shared erases those as well.`, "yellow");
}
