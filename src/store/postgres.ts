import { createHash } from "node:crypto";
import type { Pool, PoolClient } from "pg";
import { LegatoError, messageOf } from "../core/errors.ts";
import { oneLine } from "../core/text.ts";
import {
  type Dialect,
  type Driver,
  type Durability,
  damagedStore,
  type Place,
  type Transaction,
  tableNames,
  unavailableStore,
  type Value,
} from "./driver.ts";

export interface PostgresSettings {
  maxConnections: number;
  /** How long to wait for a connection, and for the answer to a statement. */
  timeoutMs: number;
  leaseMs: number;
}

const DEADLOCK = "40P01";
const DEADLOCK_ATTEMPTS = 3;
/** A missing table or column, a stray row, and corrupt data or indexes. */
const DAMAGE = ["42P01", "42703", "23505", "XX001", "XX002"];

export async function openPostgres(url: string, settings: PostgresSettings): Promise<Driver> {
  const place = { name: addressOf(url), alternative: "use another database" };
  const { default: pg } = await import("pg");
  // Given to this pool alone, because the host application may use pg too.
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    types,
    fallback_application_name: "legato",
    max: settings.maxConnections,
    connectionTimeoutMillis: settings.timeoutMs,
    query_timeout: settings.timeoutMs,
    keepAlive: true,
    allowExitOnIdle: true,
  });
  // Without listeners a dropped connection would end the process. Whoever uses it next hears of it.
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));
  return new PostgresDriver(pool, place, settings.leaseMs);
}

/**
 * Nothing here outlasts a transaction: no start-up parameter, setting, lock or named statement. So a pooler such as
 * PgBouncer may give each transaction another connection.
 */
class PostgresDriver implements Driver {
  readonly dialect: Dialect = {
    bytesType: "BYTEA",
    jsonBytes: "bytes",
    compactTable: "",
    jsonStrings: "json_array_elements_text(CAST(? AS JSON))",
    positionIn: "strpos",
    forUpdate: "FOR UPDATE",
    listTables:
      "SELECT tablename AS name FROM pg_tables WHERE schemaname = current_schema() AND starts_with(tablename, 'legato_')",
    samplesValues: true,
    serverTime: "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
  };
  private readonly begin: string;

  constructor(
    private readonly pool: Pool,
    readonly place: Place,
    leaseMs: number,
  ) {
    this.begin = [
      // The locking relies on each statement seeing what was committed while the one before it waited.
      "BEGIN ISOLATION LEVEL READ COMMITTED",
      // A writer that freezes inside a transaction must not keep its session's row locked beyond its lease.
      `SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(Math.max(leaseMs, 1000))}`,
    ].join("; ");
  }

  all<Row>(text: string, ...values: Value[]): Promise<Row[]> {
    return this.withConnection((sql) => sql.all<Row>(text, ...values));
  }

  /** Everything is durable here: writers outlive a crash of the server, so their leases and locks must too. */
  run(_durability: Durability, text: string, ...values: Value[]): Promise<number> {
    return this.withConnection((sql) => sql.run(text, ...values));
  }

  async transaction<T>(_durability: Durability, work: (sql: Transaction) => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.withConnection(async (sql, client) => {
          await client.query(this.begin);
          try {
            const result = await work(sql);
            await client.query("COMMIT");
            return result;
          } catch (error) {
            if (error instanceof LegatoError) await client.query("ROLLBACK");
            throw error;
          }
        });
      } catch (error) {
        if (sqlState((error as LegatoError).cause) !== DEADLOCK || attempt === DEADLOCK_ATTEMPTS) throw error;
      }
    }
  }

  /** Autovacuum makes the space reusable. */
  async rewrite(tables: readonly string[]): Promise<void> {
    const present = await tableNames(this, this.dialect);
    for (const table of tables.filter((name) => present.includes(name))) {
      const fileOf = async () =>
        (await this.all<{ file: string }>(`SELECT pg_relation_filepath('${table}') AS file`))[0]?.file;
      const before = await fileOf();
      await this.run("durable", `VACUUM FULL ${table}`);
      // For anyone but its owner, the server skips a table with only a warning.
      if ((await fileOf()) === before)
        throw unavailableStore(this.place, `this user may not rewrite ${table}`, "Connect as its owner");
    }
  }

  async diskBytes(): Promise<number> {
    const [row] = await this.all<{ size: number }>(
      `SELECT CAST(sum(pg_total_relation_size(CAST(name AS TEXT))) AS BIGINT) AS size FROM (${this.dialect.listTables}) AS tables`,
    );
    return row?.size ?? 0;
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  /** After any failure but the store's own refusals the connection is dropped, which also rolls back. */
  private async withConnection<T>(work: (sql: Transaction, client: PoolClient) => Promise<T>): Promise<T> {
    let client: PoolClient | undefined;
    try {
      client = await this.pool.connect();
      const result = await work(this.statementsOn(client), client);
      client.release();
      return result;
    } catch (error) {
      client?.release(!(error instanceof LegatoError));
      throw explain(error, this.place);
    }
  }

  private statementsOn(client: PoolClient): Transaction {
    const query = (text: string, values: Value[]) => client.query(numbered(text), values);
    return {
      dialect: this.dialect,
      all: async <Row>(text: string, ...values: Value[]) => (await query(text, values)).rows as Row[],
      run: async (text, ...values) => (await query(text, values)).rowCount ?? 0,
      async lock(name, mode) {
        const id = createHash("sha256").update(`legato ${name}`).digest().readBigInt64BE();
        await query(`SELECT pg_advisory_xact_lock${mode === "shared" ? "_shared" : ""}(?)`, [String(id)]);
      },
    };
  }
}

function numbered(statement: string): string {
  let count = 0;
  return statement.replaceAll("?", () => `$${++count}`);
}

/** The host and database alone: a password may stand before the host or among the parameters. */
function addressOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  // An @ further on means that a password with a slash or the like in it was taken for the host and path.
  if (!parsed || !/^postgres(ql)?:$/.test(parsed.protocol) || `${parsed.pathname}${parsed.hash}`.includes("@")) {
    const form = "postgres://user:password@host:5432/database, with special characters percent-encoded";
    throw new LegatoError("usage", `The database URL is not valid. Write it as ${form}.`);
  }
  return `${parsed.searchParams.get("host") ?? (parsed.host || "localhost")}${parsed.pathname}`;
}

function sqlState(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code ?? "");
}

function explain(error: unknown, place: Place): LegatoError {
  if (error instanceof LegatoError) return error;
  const state = sqlState(error);
  // Failing to reach any of a host's several addresses gives a code and no message.
  const reason = oneLine(messageOf(error), 200) || state;
  if (DAMAGE.includes(state)) return damagedStore(place, `is damaged (${reason})`, error);
  return unavailableStore(place, reason, remedyFor(state, reason), error);
}

function remedyFor(state: string, reason: string): string {
  if (reason.includes("unsupported startup parameter"))
    return "The pooler refuses that parameter, so take it out of the URL and PGOPTIONS, and set it with ALTER ROLE";
  if (state.startsWith("28")) return "Check the user and password in the URL";
  if (state === "3D000") return "Create the database";
  if (state === "42501") return "Grant this user the right to create and change Legato's tables";
  if (state === "53100") return "Free some space on the server";
  return "Check that the server is running and the URL is right";
}
