import { ADMIN_LOG } from "../core/admin-log.ts";
import { LegatoError } from "../core/errors.ts";
import { findSession } from "../core/session/hold.ts";
import type { ChainPage, SessionInfo, SessionKey, Store } from "../core/store.ts";
import type { AuditProblem } from "./report.ts";

/** One session, or all of a tenant's, oldest first, and then its admin log. */
export async function sessionsOf(store: Store, tenant: string, session?: string): Promise<SessionInfo[]> {
  if (session !== undefined) return [await findSession(store, { tenant, session })];
  const all = await store.listSessions({ tenant });
  all.sort((a, b) => a.createdAt - b.createdAt || (a.session < b.session ? -1 : 1));
  return all.concat((await store.findSession({ tenant, session: ADMIN_LOG })) ?? []);
}

/** A session's pages. One that cannot be read at all, or is deleted meanwhile, is a problem like any other. */
export async function* pagesOf(
  store: Store,
  { tenant, session }: SessionKey,
): AsyncGenerator<{ records: ChainPage["records"]; problems: AuditProblem[] }> {
  try {
    for await (const { records, problems } of store.chain({ tenant, session })) {
      yield { records, problems: problems.map(({ seq, fault, message }) => ({ session, seq, fault, message })) };
    }
  } catch (error) {
    if (!(error instanceof LegatoError && ["store-damaged", "unknown-session"].includes(error.code))) throw error;
    const message = error.code === "store-damaged" ? error.message : "it was deleted while it was being read";
    yield { records: [], problems: [{ session, seq: null, fault: "unreadable", message: message.replace(/\.$/, "") }] };
  }
}
