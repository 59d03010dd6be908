import { LegatoError } from "../../core/errors.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import type { Job } from "../control/job.ts";
import { type Call, sessionOf } from "../http/route.ts";
import { Refusal } from "../refusal.ts";

export interface Held {
  info: SessionInfo;
  job?: Job;
  last?: JournalRecord<"run.started">;
}

/** A session that the caller may change: their own, or any of the tenant's for an admin. */
export async function ownSession(call: Call<unknown, unknown>, id?: string): Promise<Held> {
  const { store, control, key } = call;
  const info = await sessionOf(call, id);
  const job = await control.jobs.find(info);
  const last = (await store.lastRecord(info, ["run.started"])) as Held["last"];
  const owner = (job?.order.principal ?? last?.facts.principal)?.user;
  if (owner !== key.user && !key.roles.includes("admin"))
    throw new Refusal(
      "forbidden",
      `This session is ${owner ?? "someone else"}'s. Only they or an admin can change it.`,
    );
  return { info, job, last };
}

export function checkIdle({ job }: Held): void {
  if (job?.state === "active") throw new Refusal("session-busy", "The session has a run going. Cancel it, or wait.");
}

export async function checkNotStopped({ control, key }: Call<unknown, unknown>): Promise<void> {
  const stop = (await control.tenants.stops(key.tenant)).find(({ tool }) => tool === undefined);
  if (stop)
    throw new Refusal("tenant-stopped", `${stop.by} has stopped this tenant${stop.reason ? `: ${stop.reason}` : "."}`);
}

/** Nobody, if the session has no run or can no longer be read. */
export async function lastUserOf(store: Store, key: Pick<SessionInfo, "tenant" | "session">): Promise<string | null> {
  try {
    const last = (await store.lastRecord(key, ["run.started"])) as Held["last"];
    return last?.facts.principal.user ?? null;
  } catch (error) {
    if (error instanceof LegatoError && ["session-erased", "store-damaged"].includes(error.code)) return null;
    throw error;
  }
}
