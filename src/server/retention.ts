import { isStoreFailure, LegatoError, messageOf } from "../core/errors.ts";
import { statusOf } from "../core/executor/approval.ts";
import { MS_PER } from "../core/field.ts";
import { type Call, isUnresolved } from "../core/journal/call.ts";
import { readState } from "../core/journal/checkpoint.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { isChild, rootOf } from "../core/task-ids.ts";
import { deleteUnlessInUse, removeTemporaryFiles } from "../runtime/deleting.ts";
import { isDamage } from "../store/driver.ts";
import type { ServerNode } from "./node.ts";
import { objectionToRetention } from "./tenants/retention.ts";
import { Tenant } from "./tenants/tenant.ts";

/** So many of one tenant's sessions are looked at before the next tenant has its turn. */
const BATCH = 100;
const LONGEST_PAUSE_MS = MS_PER.h;

/** Why a session that is old enough stays. */
type Kept = "run" | "approval" | "job" | "unknown" | "webhook" | "damaged";

/** One walk through a tenant's old sessions, from the youngest back. */
interface Pass {
  after: Pick<SessionInfo, "session" | "createdAt" | "updatedAt">;
  deleted: number;
  kept: Partial<Record<Kept, number>>;
}

/** Deletes the sessions that tenants no longer keep. Each deletion is checked under a lock, so nodes need not take turns. */
export class Retention {
  /** By version of a tenant's settings, so that a change of them drops the pass that is under way. */
  private readonly plans = new WeakMap<Tenant, { dueAt: number; pass?: Pass; hasFreed?: boolean }>();

  constructor(
    private readonly node: ServerNode,
    private readonly stopping: AbortSignal,
  ) {}

  /** One batch for each tenant that is due. */
  async step(): Promise<void> {
    const { directory, metrics, log } = this.node;
    for (const [name, tenant] of await directory.all()) {
      if (!(tenant instanceof Tenant) || this.stopping.aborted) continue;
      await this.advance(tenant).catch((error) => {
        metrics.retentionFailures.inc();
        log("error", "Retention failed, and will be tried again.", { tenant: name, cause: messageOf(error) });
      });
    }
  }

  private async advance(tenant: Tenant): Promise<void> {
    const { store, metrics, log } = this.node;
    const { retention } = tenant.settings;
    const plan = this.plans.get(tenant) ?? { dueAt: 0 };
    if (!retention || Date.now() < plan.dueAt) return;
    const start = { updatedAt: Date.now() - retention.afterMs, createdAt: 0, session: "" };
    const { pass = { after: start, deleted: 0, kept: {} }, hasFreed } = plan;
    // Set first, so that a failure is not repeated at once.
    const dueAt = Date.now() + Math.min(retention.afterMs / 10, LONGEST_PAUSE_MS);
    this.plans.set(tenant, { dueAt });
    const objection = objectionToRetention(tenant.name, retention);
    if (objection) throw new LegatoError("usage", objection);

    const batch = await store.listSessions({ tenant: tenant.name, after: pass.after, limit: BATCH });
    for (const info of batch) {
      if (this.stopping.aborted) return;
      await this.expire(info, pass);
      pass.after = info;
    }
    if (batch.length === BATCH) return void this.plans.set(tenant, { dueAt: 0, pass, hasFreed });
    // A node's first pass frees content in any case, since the last one may have been cut short.
    const { bytes } = pass.deleted > 0 || !hasFreed ? await store.reclaim(tenant.name) : { bytes: 0 };
    this.plans.set(tenant, { dueAt, hasFreed: true });
    metrics.freed.inc(bytes);
    const { deleted, kept } = pass;
    if (deleted > 0 || Object.keys(kept).length > 0)
      log("info", "Retention has run.", { tenant: tenant.name, deleted, kept, freedBytes: bytes });
  }

  private async expire(info: SessionInfo, pass: Pass): Promise<void> {
    const { store, metrics, log } = this.node;
    const { tenant, session } = info;
    // A child goes only after its root, which could otherwise be resumed and start it again.
    if (isChild(session) && (await store.findSession({ tenant, session: rootOf(session) }))) return;
    const outcome = await this.deleteOrKeep(info).catch(async (error) => {
      // Another node may have deleted it meanwhile.
      if (!(await store.findSession(info))) return undefined;
      // Deleting it would hide the damage from `audit verify`.
      if (isDamage(error)) return "damaged" as const;
      if (isStoreFailure(error)) throw error;
      // One session that cannot be read must not keep all older ones.
      log("warn", "Retention cannot read a session.", { tenant, session, cause: messageOf(error) });
      return "damaged" as const;
    });
    if (outcome === "deleted") {
      pass.deleted++;
      metrics.expired.inc();
      log("info", "Retention deleted a session.", { tenant, session });
    } else if (outcome) pass.kept[outcome] = (pass.kept[outcome] ?? 0) + 1;
  }

  private async deleteOrKeep(info: SessionInfo): Promise<Kept | "deleted"> {
    const { store, control } = this.node;
    // What a child waits for, or is in doubt about, shows in its root.
    const kept = isChild(info.session) ? undefined : await reasonToKeep(store, info);
    if (kept) return kept;
    if (await control.watches.hasUnread(info)) return "webhook";
    await removeTemporaryFiles(store, info);
    return (await deleteUnlessInUse(store, info, { hasExpired: true })) ? "deleted" : "run";
  }
}

/** By the journal. The store itself refuses to delete a session that is held, or whose run is queued or parked. */
async function reasonToKeep(store: Store, info: SessionInfo): Promise<Kept | undefined> {
  const isAwaited = ({ approval }: Call) =>
    approval && ["waiting", "approved"].includes(statusOf(approval, Date.now()));
  try {
    return await readState(store, info, ({ calls }) => {
      if ([...calls.open].some(isAwaited)) return "approval";
      if (calls.jobs.size > 0) return "job";
      // A call that a crash has interrupted is as much in doubt, though nobody has recorded that yet.
      const isInDoubt = [...calls.all.values()].some(isUnresolved) || [...calls.open].some(({ intent }) => intent);
      return isInDoubt ? "unknown" : undefined;
    });
  } catch (error) {
    if (error instanceof LegatoError && error.code === "session-erased") return undefined;
    throw error;
  }
}
