import { checkAccess, hasRole, may } from "../../core/access.ts";
import { LegatoError } from "../../core/errors.ts";
import { questionId } from "../../core/journal/questions.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { isSessionId } from "../../core/session/hold.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { hasAsked, isForTheirRole, questionsOf } from "../../runtime/access.ts";
import { isDamageOrErasure } from "../../trace/reading.ts";
import type { QueueEntry } from "../control/queue-entry.ts";
import { anySessionOf, type Call, sessionOf } from "../http/route.ts";
import { hasExpired, isCustomer } from "../identity/caller.ts";
import { isRevoked } from "../identity/tokens.ts";
import { Refusal } from "../refusal.ts";

export interface Held {
  info: SessionInfo;
  entry?: QueueEntry;
  last?: JournalRecord<"run.started">;
}

/** A session that the caller may change: their own, one that is shared with them to write, or any for an admin. */
export async function ownSession(call: Call<unknown, unknown>, id?: string): Promise<Held> {
  const { store, control } = call;
  const info = await sessionOf(call, id, "write");
  const entry = await control.runQueue.find(info);
  const last = (await store.lastRecord(info, ["run.started"])) as Held["last"];
  return { info, entry, last };
}

/** An approver reaches another's session only by way of a call that has asked for approval. */
export async function sessionToDecide(call: Call<unknown, unknown>, question?: string): Promise<SessionInfo> {
  const { store, principal, params } = call;
  const info = await anySessionOf(call);
  const reaches = hasRole(principal, "approver")
    ? await hasAsked(store, info, params.call ?? "")
    : await asksTheirRole(call, question);
  if (!reaches) checkAccess(principal, "read", info);
  return info;
}

/** Whether this question, or else the call's latest, names one of the caller's roles. */
export async function asksTheirRole(call: Call<unknown, unknown>, question?: string): Promise<boolean> {
  const { store, caller, params } = call;
  const { session = "" } = params;
  const info = isSessionId(session) && (await store.findSession({ tenant: caller.tenant, session }));
  const all = info ? await questionsOf(store, info, params.call ?? "") : [];
  const asked = question ? all.find((facts) => questionId(facts) === question) : all.at(-1);
  return asked !== undefined && isForTheirRole(asked, caller);
}

/** For a stream that is open: throws once its key is revoked, its token has expired, or the session is no longer shared with its reader. */
export async function checkStillReads(call: Call<unknown, unknown>, info: SessionInfo): Promise<void> {
  const { caller, principal } = call;
  if (hasExpired(caller)) throw new Refusal("unauthorized", "The token has expired. Follow again with a new one.");
  try {
    if (await isRevoked(call, caller))
      throw new Refusal("unauthorized", caller.key ? "The key has been revoked." : "The token is no longer accepted.");
    if (!may(principal, "read", { owner: info.owner })) await sessionOf(call, info.session);
  } catch (error) {
    // While the database is away there is nothing from it to give away either.
    if (!(error instanceof LegatoError && error.code === "store-unavailable")) throw error;
  }
}

export function checkIdle({ entry }: Held): void {
  if (entry?.state === "active") throw new Refusal("session-busy", "The session has a run going. Cancel it, or wait.");
}

export async function checkNotStopped({ control, caller }: Call<unknown, unknown>): Promise<void> {
  const stop = await control.tenants.wholeStop(caller.tenant);
  if (stop && isCustomer(caller)) throw new Refusal("tenant-stopped", "This service has been stopped for now.");
  if (stop)
    throw new Refusal("tenant-stopped", `${stop.by} has stopped this tenant${stop.reason ? `: ${stop.reason}` : "."}`);
}

/** Nobody, if the session has no run or can no longer be read. */
export async function lastUserOf(store: Store, key: Pick<SessionInfo, "tenant" | "session">): Promise<string | null> {
  try {
    const last = (await store.lastRecord(key, ["run.started"])) as Held["last"];
    return last?.facts.principal.user ?? null;
  } catch (error) {
    if (isDamageOrErasure(error)) return null;
    throw error;
  }
}
