import type { Lease, SessionKey } from "../core/store.ts";
import type { Driver } from "./driver.ts";
import type { Leases } from "./leases.ts";
import { OF_SESSION } from "./sessions.ts";

/** A lock has no expiry of its own: its row goes when its holder's lease ends. */
export function lockWorkspace(driver: Driver, leases: Leases, lease: Lease, workspace: string): Promise<boolean> {
  return driver.transaction("housekeeping", async (sql) => {
    // Taken before any session's row, so that two rivals never wait for each other.
    await sql.lock(`workspace ${workspace}`, "exclusive");
    await leases.extend(sql, await leases.lockHeld(sql, lease));
    const take = () =>
      sql.run(
        "INSERT INTO legato_locks (workspace_id, tenant, session) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        workspace,
        lease.tenant,
        lease.session,
      );
    if (await take()) return true;

    const [owner] = await sql.all<SessionKey>(
      "SELECT tenant, session FROM legato_locks WHERE workspace_id = ?",
      workspace,
    );
    if (owner) {
      if (owner.tenant === lease.tenant && owner.session === lease.session) return true;
      const rival = await leases.lock(sql, owner);
      if (rival && leases.isLive(rival)) return false;
      // It may only be frozen. If it kept its lease, it would wake and carry on as though it still had the lock.
      await leases.depose(sql, owner);
    }
    return (await take()) > 0;
  });
}

export async function unlockWorkspace(driver: Driver, lease: Lease, workspace: string): Promise<void> {
  const { tenant, session, fence } = lease;
  await driver.transaction("housekeeping", (sql) =>
    sql.run(
      `DELETE FROM legato_locks WHERE workspace_id = ? AND ${OF_SESSION}
       AND EXISTS (SELECT 1 FROM legato_sessions WHERE ${OF_SESSION} AND fence = ?)`,
      workspace,
      tenant,
      session,
      tenant,
      session,
      fence,
    ),
  );
}
