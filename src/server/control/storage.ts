import { ADMIN_LOG } from "../../core/admin-log.ts";
import { LegatoError } from "../../core/errors.ts";
import type { SessionKey } from "../../core/store.ts";
import { type Transaction, tableNames } from "../../store/driver.ts";
import type { StoreExtension } from "../../store/extension.ts";
import { openStorage, type PostgresOptions } from "../../store/index.ts";
import { OF_SESSION } from "../../store/sessions.ts";
import type { Storage } from "../../store/sql-store.ts";
import { migrateServerTables } from "./migrations.ts";
import { queueLock } from "./run-queue.ts";

/** The tables that can hold people's words. */
const CONTENT_TABLES = ["legato_jobs", "legato_inbox", "legato_undelivered"];
/** The tables whose rows belong to one session. */
const SESSION_TABLES = [...CONTENT_TABLES, "legato_watches"];

/** The store with the server's tables beside it. Deleting or erasing a session removes its rows from those too. */
export function openServerStorage(place: { path: string } | { url: string }, options?: PostgresOptions): Storage {
  return openStorage(place, options, serverTables);
}

// A store that no server has used has none of these tables, and `gc` must not need disk space to make them. So each
// step looks at which exist.
const serverTables: StoreExtension = {
  migrate: migrateServerTables,
  contentTables: [...CONTENT_TABLES, "legato_connections"],
  lock: (sql, tenant) => sql.lock(queueLock(tenant), "exclusive"),

  // A run that waits for a worker or an approver holds no lease, so the store cannot tell that it is in use.
  async checkDeletable(sql, { tenant, session }) {
    if (session === ADMIN_LOG) throw new LegatoError("usage", "A tenant's own audit records cannot be deleted.");
    if (!(await tableNames(sql, sql.dialect)).includes("legato_jobs")) return;
    const entries = await sql.all(
      `SELECT run FROM legato_jobs WHERE ${OF_SESSION} AND state <> 'failed'`,
      tenant,
      session,
    );
    if (entries.length > 0)
      throw new LegatoError("session-busy", `Session ${session} has a run on the server. Wait for it, or cancel it.`);
  },

  async deleteSession(sql, key) {
    await deleteRows(sql, key, await tableNames(sql, sql.dialect));
  },

  async eraseSession(sql, key) {
    const tables = await tableNames(sql, sql.dialect);
    await deleteRows(sql, key, tables);
    // Idempotency keys and unsent webhooks expire by themselves, and name their session only inside their JSON.
    const mention = `"session":${JSON.stringify(key.session)}`;
    for (const [table, json] of Object.entries({ legato_requests: "answer", legato_outbox: "body" })) {
      const remove = `DELETE FROM ${table} WHERE tenant = ? AND replace(${json}, ?, '') <> ${json}`;
      if (tables.includes(table)) await sql.run(remove, key.tenant, mention);
    }
  },
};

async function deleteRows(sql: Transaction, { tenant, session }: SessionKey, existing: string[]): Promise<void> {
  for (const table of SESSION_TABLES.filter((name) => existing.includes(name)))
    await sql.run(`DELETE FROM ${table} WHERE ${OF_SESSION}`, tenant, session);
}
