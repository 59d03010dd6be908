import type { Lease, SessionKey } from "../core/store.ts";
import type { Driver, Transaction } from "./driver.ts";
import type { Leases } from "./leases.ts";
import { OF_SESSION } from "./sessions.ts";

/** A lock has no expiry of its own: its row goes when its holder's lease ends. */
export async function lockWorkspace(driver: Driver, leases: Leases, lease: Lease, workspace: string): Promise<boolean> {
  const { tenant, session, fence } = lease;
  const { serverTime, forUpdate } = driver.dialect;
  // The usual case, a free lock and a lease in good standing, takes one statement.
  const taken = await driver.run(
    "housekeeping",
    `INSERT INTO legato_locks (workspace_id, tenant, session)
     SELECT ?, tenant, session FROM legato_sessions
     WHERE ${OF_SESSION} AND fence = ? AND holder IS NOT NULL AND expires_at > ${serverTime ?? "?"} ${forUpdate}
     ON CONFLICT DO NOTHING`,
    workspace,
    tenant,
    session,
    fence,
    ...(serverTime ? [] : [leases.clock.now()]),
  );
  return taken > 0 || driver.transaction("housekeeping", (sql) => contend(sql, leases, lease, workspace));
}

async function contend(sql: Transaction, leases: Leases, lease: Lease, workspace: string): Promise<boolean> {
  // Taken before any session's row, so that two rivals never wait for each other.
  await sql.lock(`workspace ${workspace}`, "exclusive");
  await leases.extend(sql, await leases.lockHeld(sql, lease));
  const select = "SELECT tenant, session FROM legato_locks WHERE workspace_id = ?";
  const [owner] = await sql.all<SessionKey>(select, workspace);
  if (owner) {
    if (owner.tenant === lease.tenant && owner.session === lease.session) return true;
    const rival = await leases.lock(sql, owner);
    if (rival && leases.isLive(rival)) return false;
    // It may only be frozen. If it kept its lease, it would wake and carry on as though it still had the lock.
    await leases.depose(sql, owner);
  }
  const insert = "INSERT INTO legato_locks (workspace_id, tenant, session) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
  return (await sql.run(insert, workspace, lease.tenant, lease.session)) > 0;
}

export async function unlockWorkspace(driver: Driver, lease: Lease, workspace: string): Promise<void> {
  const { tenant, session, fence } = lease;
  await driver.run(
    "housekeeping",
    `DELETE FROM legato_locks WHERE workspace_id = ? AND ${OF_SESSION}
     AND EXISTS (SELECT 1 FROM legato_sessions WHERE ${OF_SESSION} AND fence = ?)`,
    workspace,
    tenant,
    session,
    tenant,
    session,
    fence,
  );
}
