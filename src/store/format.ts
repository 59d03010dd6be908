import {
  type Dialect,
  type Driver,
  damagedStore,
  newerStore,
  type Sql,
  type Transaction,
  tableNames,
} from "./driver.ts";
import { assignOwners } from "./owners.ts";

/** A statement, or code for what a statement cannot do. It runs inside the migration's transaction. */
type Step = string | ((sql: Transaction) => Promise<void>);
export type Migration = (dialect: Dialect) => Step[];

/** Entry n turns format n into format n + 1. What a released entry makes never changes, and none rewrites a record. */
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
    ...(samplesValues
      ? [
          "ALTER TABLE legato_contents ALTER bytes SET STATISTICS 0",
          "ALTER TABLE legato_pieces ALTER bytes SET STATISTICS 0",
          "ALTER TABLE legato_ledger ALTER entry SET STATISTICS 0",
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
    "ALTER TABLE legato_sessions ADD COLUMN owner TEXT",
    "ALTER TABLE legato_sessions ADD COLUMN sharing TEXT",
    assignOwners,
  ],
];

export const FORMAT = MIGRATIONS.length;

/** Brings the store to the current format in one transaction. One that is newer, or not a store, is left untouched. */
export async function migrate(driver: Driver): Promise<void> {
  if ((await formatOf(driver, driver)) === FORMAT) return;
  await driver.transaction("durable", async (sql) => {
    await sql.lock("format", "exclusive");
    // Asked again, because another process may have got here first.
    await runMigrations(sql, MIGRATIONS.slice(await formatOf(driver, sql)));
    await sql.run("UPDATE legato_store SET format = ?", FORMAT);
  });
}

export async function runMigrations(sql: Transaction, migrations: readonly Migration[]): Promise<void> {
  for (const step of migrations.flatMap((migration) => migration(sql.dialect)))
    await (typeof step === "string" ? sql.run(step) : step(sql));
}

async function formatOf({ dialect, place }: Driver, sql: Pick<Sql, "all">): Promise<number> {
  const tables = await tableNames(sql, dialect);
  if (tables.length === 0) return 0;
  if (!tables.includes("legato_store")) {
    throw damagedStore(place, "is not a Legato store: it has tables, but no legato_store");
  }
  const [row] = await sql.all<{ format: number }>("SELECT format FROM legato_store");
  if (!row || !Number.isInteger(row.format) || row.format < 1) throw damagedStore(place, "has lost its format number");
  if (row.format > FORMAT) throw newerStore(place, row.format);
  return row.format;
}
