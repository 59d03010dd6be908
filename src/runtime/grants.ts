import { randomBytes } from "node:crypto";
import { LegatoError } from "../core/errors.ts";
import type { SessionContext } from "../core/executor/context.ts";
import { revokeGrant, type StoredGrant } from "../core/executor/grants.ts";
import type { Store } from "../core/store.ts";
import type { GrantSummary } from "./options.ts";

const CANNOT_TAKE_A_RECORD = ["session-busy", "unknown-session", "session-erased", "store-damaged"];

export function summaryOf({
  id,
  tool,
  rule,
  label,
  lasts,
  session,
  user,
  workspace,
  by,
  time,
}: StoredGrant): GrantSummary {
  return {
    id,
    tool,
    rule,
    scope: label,
    session: lasts === "session" ? session : null,
    user,
    workspace,
    by,
    grantedAt: time,
  };
}

interface Revoking {
  store: Store;
  tenant: string;
  now: number;
  hold(session: string, work: (session: SessionContext) => Promise<void>): Promise<void>;
}

/**
 * The record goes into the session that made the grant. A revocation must not wait for a run to let go of that session,
 * or fail because it is gone, so the record then gets a session of its own.
 */
export async function revoke({ store, tenant, now, hold }: Revoking, { id, session }: StoredGrant): Promise<void> {
  const record = (held: SessionContext) => revokeGrant(held, { grant: id, session });
  try {
    await hold(session, record);
  } catch (error) {
    if (!(error instanceof LegatoError && CANNOT_TAKE_A_RECORD.includes(error.code))) throw error;
    const own = await store.createSession(
      { tenant, session: `revocation-${randomBytes(6).toString("hex")}` },
      null,
      now,
    );
    await hold(own.session, record);
  }
}
