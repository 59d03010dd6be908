import { basename, dirname } from "node:path";
import type { SessionKey } from "../../core/store.ts";
import type { Principal } from "../../core/tool.ts";
import { type Driver, insertRows, parsedColumn, type Sql, type Transaction, tableNames } from "../../store/driver.ts";
import { type Migration, runMigrations } from "../../store/format.ts";
import { setOwner } from "../../store/owners.ts";

/** In order, each under the name of a table that it makes. If that table exists, the migration has been run. */
const MIGRATIONS: Record<string, Migration> = {
  legato_jobs: ({ samplesValues }) => [
    "CREATE TABLE legato_tenants (tenant TEXT NOT NULL PRIMARY KEY, settings TEXT, created_at BIGINT NOT NULL)",
    `CREATE TABLE legato_keys (
      id TEXT NOT NULL PRIMARY KEY, hash TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, user_name TEXT NOT NULL,
      roles TEXT NOT NULL, created_at BIGINT NOT NULL, revoked_at BIGINT)`,
    "CREATE TABLE legato_stops (tenant TEXT NOT NULL, tool TEXT NOT NULL, stop TEXT NOT NULL, PRIMARY KEY (tenant, tool))",
    `CREATE TABLE legato_jobs (
      tenant TEXT NOT NULL, session TEXT NOT NULL, run BIGINT NOT NULL, state TEXT NOT NULL, version BIGINT NOT NULL,
      after_seq BIGINT NOT NULL, wake_at BIGINT, error TEXT, live TEXT, details TEXT NOT NULL,
      PRIMARY KEY (tenant, session))`,
    "CREATE INDEX legato_jobs_by_wake ON legato_jobs (wake_at)",
    `CREATE TABLE legato_inbox (
      tenant TEXT NOT NULL, session TEXT NOT NULL, place BIGINT NOT NULL, id TEXT NOT NULL, message TEXT NOT NULL,
      PRIMARY KEY (tenant, session, place))`,
    `CREATE TABLE legato_requests (
      tenant TEXT NOT NULL, key_hash TEXT NOT NULL, request TEXT NOT NULL, answer TEXT NOT NULL,
      expires_at BIGINT NOT NULL, PRIMARY KEY (tenant, key_hash))`,
    `CREATE TABLE legato_outbox (
      id TEXT NOT NULL PRIMARY KEY, tenant TEXT NOT NULL, body TEXT NOT NULL, attempts BIGINT NOT NULL,
      next_at BIGINT, expires_at BIGINT NOT NULL)`,
    "CREATE INDEX legato_outbox_by_time ON legato_outbox (next_at)",
    ...(samplesValues
      ? [
          "ALTER TABLE legato_jobs ALTER details SET STATISTICS 0, ALTER live SET STATISTICS 0, ALTER error SET STATISTICS 0",
          "ALTER TABLE legato_inbox ALTER message SET STATISTICS 0",
        ]
      : []),
  ],
  legato_workspaces: ({ samplesValues }) => [
    `CREATE TABLE legato_undelivered (
      tenant TEXT NOT NULL, session TEXT NOT NULL, place BIGINT NOT NULL, id TEXT NOT NULL, author TEXT NOT NULL,
      message TEXT NOT NULL, PRIMARY KEY (tenant, session, id))`,
    ...(samplesValues ? ["ALTER TABLE legato_undelivered ALTER message SET STATISTICS 0"] : []),
    "CREATE TABLE legato_workspaces (tenant TEXT NOT NULL, name TEXT NOT NULL, users TEXT NOT NULL, PRIMARY KEY (tenant, name))",
    assignQueuedOwners,
    assignWorkspaces,
  ],
  legato_rates: () => [
    "CREATE TABLE legato_rates (bucket TEXT NOT NULL PRIMARY KEY, full_at BIGINT NOT NULL)",
    "ALTER TABLE legato_keys ADD COLUMN service BIGINT NOT NULL DEFAULT 0",
    "CREATE INDEX legato_keys_by_user ON legato_keys (tenant, user_name)",
    "ALTER TABLE legato_jobs ADD COLUMN user_name TEXT",
  ],
  legato_connections: ({ samplesValues }) => [
    `CREATE TABLE legato_connections (
      tenant TEXT NOT NULL, user_name TEXT NOT NULL, server TEXT NOT NULL, connection TEXT, sealed TEXT, holder TEXT,
      held_until BIGINT NOT NULL, PRIMARY KEY (tenant, user_name, server))`,
    ...(samplesValues ? ["ALTER TABLE legato_connections ALTER sealed SET STATISTICS 0"] : []),
  ],
  legato_tool_versions: () => [
    `CREATE TABLE legato_tool_sources (
      tenant TEXT NOT NULL, source TEXT NOT NULL, revision BIGINT NOT NULL, PRIMARY KEY (tenant, source))`,
    `CREATE TABLE legato_tool_versions (
      tenant TEXT NOT NULL, id TEXT NOT NULL, tool TEXT NOT NULL, source TEXT NOT NULL, state TEXT NOT NULL,
      listed BIGINT NOT NULL, published TEXT NOT NULL, seen_at BIGINT NOT NULL, decision TEXT, summary TEXT NOT NULL,
      definition TEXT NOT NULL, PRIMARY KEY (tenant, id))`,
  ],
  legato_watches: () => [
    `CREATE TABLE legato_watches (
      tenant TEXT NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL, fence BIGINT NOT NULL,
      has_questions BIGINT NOT NULL, wake_at BIGINT, PRIMARY KEY (tenant, session))`,
    // A run that is parked now may have its question withdrawn, or see it expire, before a server next takes it.
    `INSERT INTO legato_watches (tenant, session, seq, fence, has_questions, wake_at)
     SELECT tenant, session, seq, fence, 0, 0 FROM legato_jobs JOIN legato_sessions USING (tenant, session)`,
    "CREATE INDEX legato_outbox_by_tenant ON legato_outbox (tenant, next_at) WHERE next_at IS NOT NULL",
    "CREATE TABLE legato_problems (tenant TEXT NOT NULL, node TEXT NOT NULL, cause TEXT NOT NULL, expires_at BIGINT NOT NULL)",
  ],
};

/** Makes the server's tables, or brings them up to date, in one transaction. */
export async function migrateServerTables(driver: Driver): Promise<void> {
  async function due(sql: Pick<Sql, "all">): Promise<Migration[]> {
    const tables = await tableNames(sql, driver.dialect);
    return Object.entries(MIGRATIONS).flatMap(([table, migration]) => (tables.includes(table) ? [] : migration));
  }
  if ((await due(driver)).length === 0) return;
  await driver.transaction("durable", async (sql) => {
    await sql.lock("format", "exclusive");
    // Asked again, because another process may have got here first.
    await runMigrations(sql, await due(sql));
  });
}

/** A session whose first run is still queued has no record that names its user. Its entry does. */
async function assignQueuedOwners(sql: Transaction): Promise<void> {
  const entries = await sql.all<SessionKey & { details: string }>(
    `SELECT tenant, session, details FROM legato_jobs AS j JOIN legato_sessions USING (tenant, session)
     WHERE owner IS NULL AND NOT EXISTS
       (SELECT 1 FROM legato_records AS r WHERE r.tenant = j.tenant AND r.session = j.session AND r.type = 'run.started')`,
  );
  for (const entry of entries)
    await setOwner(sql, entry, parsedColumn<{ principal?: Principal }>(entry.details)?.principal);
}

/** A workspace that a server made on first use stays open to those who own a session in it, and to nobody else. */
async function assignWorkspaces(sql: Transaction): Promise<void> {
  const rows = await sql.all<{ tenant: string; root: string; owner: string }>(
    "SELECT DISTINCT tenant, workspace_root AS root, owner FROM legato_sessions WHERE workspace_root IS NOT NULL AND owner IS NOT NULL",
  );
  const users = new Map<string, string[]>();
  for (const { tenant, root, owner } of rows) {
    if (basename(dirname(root)) !== tenant) continue;
    const key = JSON.stringify([tenant, basename(root)]);
    if (!users.get(key)?.push(owner)) users.set(key, [owner]);
  }
  const values = [...users].map(([key, owners]) => [...JSON.parse(key), `[${owners.join()}]`]);
  await insertRows(sql, "legato_workspaces (tenant, name, users)", values);
}
