import { type Dialect, type Driver, damagedStore, newerStore, type Sql, type Transaction } from "./driver.ts";
import { assignOwners, assignWorkspaces } from "./owners.ts";

/** A statement, or code for what a statement cannot do. It runs inside the migration's transaction. */
type Step = string | ((sql: Transaction) => Promise<void>);
type Migration = (dialect: Dialect) => Step[];

/** Entry n turns format n into format n + 1. A released entry never changes, and none rewrites an envelope. */
const MIGRATIONS: readonly Migration[] = [
  ({ bytesType, compactTable, samplesValues }) => [
    "CREATE TABLE legato_store (format BIGINT NOT NULL, fence_floor BIGINT NOT NULL)",
    "INSERT INTO legato_store (format, fence_floor) VALUES (0, 0)",
    `CREATE TABLE legato_sessions (
      tenant TEXT NOT NULL, session TEXT NOT NULL, workspace_id TEXT, workspace_root TEXT,
      created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL, seq BIGINT NOT NULL, head TEXT,
      fence BIGINT NOT NULL, holder TEXT, expires_at BIGINT NOT NULL,
      PRIMARY KEY (tenant, session)) ${compactTable}`,
    `CREATE TABLE legato_records (
      tenant TEXT NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL,
      type TEXT NOT NULL, content TEXT, hash TEXT NOT NULL, envelope TEXT NOT NULL,
      PRIMARY KEY (tenant, session, seq))`,
    "CREATE INDEX legato_records_by_type ON legato_records (tenant, session, type, seq)",
    `CREATE TABLE legato_contents (
      tenant TEXT NOT NULL, hash TEXT NOT NULL, bytes ${bytesType} NOT NULL,
      PRIMARY KEY (tenant, hash))`,
    `CREATE TABLE legato_outlines (
      tenant TEXT NOT NULL, hash TEXT NOT NULL, bytes ${bytesType} NOT NULL,
      PRIMARY KEY (tenant, hash))`,
    `CREATE TABLE legato_pieces (
      tenant TEXT NOT NULL, hash TEXT NOT NULL, bytes ${bytesType} NOT NULL,
      PRIMARY KEY (tenant, hash))`,
    `CREATE TABLE legato_blob_uses (
      tenant TEXT NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL, hash TEXT NOT NULL,
      PRIMARY KEY (tenant, session, seq, hash)) ${compactTable}`,
    `CREATE TABLE legato_locks (
      workspace_id TEXT NOT NULL PRIMARY KEY, tenant TEXT NOT NULL, session TEXT NOT NULL) ${compactTable}`,
    `CREATE TABLE legato_ledger (
      tenant TEXT NOT NULL, name_hash TEXT NOT NULL, key_hash TEXT NOT NULL, entry TEXT NOT NULL,
      written_at BIGINT NOT NULL, session TEXT NOT NULL, seq BIGINT NOT NULL, place BIGINT NOT NULL, expires_at BIGINT,
      PRIMARY KEY (tenant, name_hash, key_hash))`,
    "CREATE INDEX legato_ledger_by_time ON legato_ledger (tenant, name_hash, written_at)",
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
          "ALTER TABLE legato_contents ALTER bytes SET STATISTICS 0",
          "ALTER TABLE legato_pieces ALTER bytes SET STATISTICS 0",
          "ALTER TABLE legato_ledger ALTER entry SET STATISTICS 0",
          "ALTER TABLE legato_jobs ALTER details SET STATISTICS 0, ALTER live SET STATISTICS 0, ALTER error SET STATISTICS 0",
          "ALTER TABLE legato_inbox ALTER message SET STATISTICS 0",
        ]
      : []),
  ],
  ({ bytesType, samplesValues }) => [
    `CREATE TABLE legato_checkpoints (
      tenant TEXT NOT NULL, session TEXT NOT NULL, part BIGINT NOT NULL, seq BIGINT NOT NULL, hash TEXT NOT NULL,
      version TEXT NOT NULL, digest TEXT NOT NULL, bytes ${bytesType} NOT NULL,
      PRIMARY KEY (tenant, session, part))`,
    ...(samplesValues ? ["ALTER TABLE legato_checkpoints ALTER bytes SET STATISTICS 0"] : []),
    `CREATE TABLE legato_shown (
      tenant TEXT NOT NULL, session TEXT NOT NULL, place BIGINT NOT NULL, round BIGINT NOT NULL, pieces TEXT NOT NULL,
      PRIMARY KEY (tenant, session, place))`,
    ...(samplesValues ? ["ALTER TABLE legato_shown ALTER pieces SET STATISTICS 0"] : []),
    `CREATE TABLE legato_undelivered (
      tenant TEXT NOT NULL, session TEXT NOT NULL, place BIGINT NOT NULL, id TEXT NOT NULL, author TEXT NOT NULL,
      message TEXT NOT NULL, PRIMARY KEY (tenant, session, id))`,
    ...(samplesValues ? ["ALTER TABLE legato_undelivered ALTER message SET STATISTICS 0"] : []),
    "ALTER TABLE legato_sessions ADD COLUMN owner TEXT",
    "ALTER TABLE legato_sessions ADD COLUMN sharing TEXT",
    "CREATE TABLE legato_workspaces (tenant TEXT NOT NULL, name TEXT NOT NULL, users TEXT NOT NULL, PRIMARY KEY (tenant, name))",
    assignOwners,
    assignWorkspaces,
  ],
];

export const FORMAT = MIGRATIONS.length;

/** Brings the store to the current format in one transaction. One that is newer, or not a store, is left untouched. */
export async function migrate(driver: Driver): Promise<void> {
  if ((await formatOf(driver, driver)) === FORMAT) return;
  await driver.transaction("durable", async (sql) => {
    await sql.lock("format", "exclusive");
    // Asked again, because another process may have got here first.
    for (const migration of MIGRATIONS.slice(await formatOf(driver, sql))) {
      for (const step of migration(driver.dialect)) await (typeof step === "string" ? sql.run(step) : step(sql));
    }
    await sql.run("UPDATE legato_store SET format = ?", FORMAT);
  });
}

async function formatOf({ dialect, place }: Driver, sql: Pick<Sql, "all">): Promise<number> {
  const tables = await sql.all<{ name: string }>(dialect.listTables);
  if (tables.length === 0) return 0;
  if (!tables.some((table) => table.name === "legato_store")) {
    throw damagedStore(place, "is not a Legato store: it has tables, but no legato_store");
  }
  const [row] = await sql.all<{ format: number }>("SELECT format FROM legato_store");
  if (!row || !Number.isInteger(row.format) || row.format < 1) throw damagedStore(place, "has lost its format number");
  if (row.format > FORMAT) throw newerStore(place, row.format);
  return row.format;
}
