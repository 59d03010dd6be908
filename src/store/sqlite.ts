import { setTimeout as pause, setImmediate } from "node:timers/promises";
import { LegatoError, messageOf } from "../core/errors.ts";
import { oneLine } from "../core/text.ts";
import {
  type Dialect,
  type Driver,
  type Durability,
  damagedStore,
  type Place,
  type Transaction,
  unavailableStore,
  type Value,
} from "./driver.ts";
import { type Connection, loadSqlite, resultCode, type Statement } from "./sqlite-binding.ts";
import { endsInsidePage, ensureFile } from "./sqlite-file.ts";

export const IN_MEMORY = ":memory:";

const CODE = { error: 1, busy: 5, corrupt: 11, full: 13, protocol: 15, constraint: 19, notADatabase: 26 };
const INCREMENTAL_VACUUM = 2;
const LONGEST_PAUSE_MS = 20;
/** SQLite answers without the event loop, so a run of quick calls would otherwise shut out requests and signals. */
const LONGEST_STRETCH_MS = 20;
const CACHE_KIB = 32 * 1024;
/** Four times SQLite's default. Appends keep rewriting the same pages, so rarer checkpoints copy far less. */
const CHECKPOINT_PAGES = 4000;
const LARGE_TEXT_CHARS = 2 * 1024 * 1024;
const LOG_LIMIT_BYTES = 32 * 1024 * 1024;

export async function openSqlite(path: string, busyTimeoutMs: number): Promise<Driver> {
  const place = { name: path, alternative: "set LEGATO_HOME to another folder" };
  let driver: SqliteDriver | undefined;
  try {
    const connect = loadSqlite();
    if (path !== IN_MEMORY) ensureFile(path, connect, place);
    driver = new SqliteDriver(connect(path), place, busyTimeoutMs);
    await driver.start();
    return driver;
  } catch (error) {
    await driver?.close();
    throw explain(error, place);
  }
}

class SqliteDriver implements Driver {
  readonly dialect: Dialect = {
    bytesType: "BLOB",
    jsonBytes: "CAST(bytes AS TEXT)",
    packsPages: true,
    compactTable: "WITHOUT ROWID",
    jsonStrings: "json_each(?)",
    positionIn: "instr",
    forUpdate: "",
    listTables: "SELECT name FROM sqlite_master WHERE type = 'table'",
  };
  private readonly statements = new Map<string, Statement>();
  private queue: Promise<unknown> = Promise.resolve();
  /** Undefined until the first write, so that a file which is only read, or refused, stays as it was. */
  private durability: Durability | undefined;
  private yieldedAt = 0;
  private truncated = false;
  private closed = false;
  /** The open transaction has written a large record. */
  private isLarge = false;

  private readonly sql: Transaction = {
    dialect: this.dialect,
    all: <Row>(text: string, ...values: Value[]) => this.attempt(() => this.prepared(text).all(values) as Row[]),
    run: (text, ...values) => {
      this.isLarge ||= values.some((value) => typeof value === "string" && value.length > LARGE_TEXT_CHARS);
      return this.attempt(() => this.prepared(text).run(values).changes);
    },
    lock: async () => {},
  };

  constructor(
    private readonly connection: Connection,
    readonly place: Place,
    private readonly busyTimeoutMs: number,
  ) {}

  /** A truncated file is opened for reading only, so that what is left of it can be saved. */
  async start(): Promise<void> {
    try {
      await this.sql.all(this.dialect.listTables);
    } catch (error) {
      if (resultCode((error as LegatoError).cause ?? {}) !== CODE.corrupt) throw error;
      // Despite its name, this only makes SQLite accept a file that is shorter than its header says.
      await this.exec("PRAGMA writable_schema = ON");
      this.truncated = true;
    }
    // libsql would abort the process on first meeting a column whose definition is not UTF-8.
    const definitions = await this.sql.all<{ sql: unknown }>("SELECT sql FROM sqlite_master");
    if (definitions.some(({ sql }) => String(sql).includes("\ufffd"))) {
      throw damagedStore(this.place, "is damaged (a table's definition is garbled)");
    }
    await this.exec(`PRAGMA cache_size = -${CACHE_KIB}`);
    if (this.place.name !== IN_MEMORY)
      this.truncated ||= endsInsidePage(this.place.name, await this.pragma("page_size"));
  }

  all<Row>(text: string, ...values: Value[]): Promise<Row[]> {
    return this.inTurn(() => this.sql.all<Row>(text, ...values));
  }

  run(durability: Durability, text: string, ...values: Value[]): Promise<number> {
    return this.inTurn(async () => {
      if (durability !== this.durability) await this.prepareToWrite(durability);
      return this.sql.run(text, ...values);
    });
  }

  transaction<T>(durability: Durability, work: (sql: Transaction) => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      if (durability !== this.durability) await this.prepareToWrite(durability);
      await this.exec("BEGIN IMMEDIATE");
      this.isLarge = false;
      try {
        const result = await work(this.sql);
        await (this.isLarge ? this.commitThenCheckpoint() : this.exec("COMMIT"));
        return result;
      } catch (error) {
        // After some failures, such as a full disk, SQLite has rolled back already.
        await this.exec("ROLLBACK").catch(() => {});
        throw error;
      }
    });
  }

  async releasePages(mostPages: number): Promise<boolean> {
    // Otherwise, as in memory or in a file that was restored from a dump, the free pages would never run out.
    if ((await this.inTurn(() => this.pragma("auto_vacuum"))) !== INCREMENTAL_VACUUM) return true;
    const pages = Number.isFinite(mostPages) ? mostPages : 0;
    await this.transaction("durable", () => this.exec(`PRAGMA incremental_vacuum(${pages})`));
    await this.inTurn(() => this.exec("PRAGMA wal_checkpoint(TRUNCATE)"));
    return (await this.inTurn(() => this.pragma("freelist_count"))) === 0;
  }

  async recoverRoom(error: unknown): Promise<boolean> {
    if (resultCode((error as LegatoError).cause ?? {}) !== CODE.full) return false;
    await this.inTurn(() => this.exec("PRAGMA wal_checkpoint(TRUNCATE)")).catch(() => {});
    return true;
  }

  async rewrite(): Promise<void> {
    await this.run("durable", "VACUUM");
    await this.inTurn(() =>
      this.attempt(() => {
        const [result] = this.prepared("PRAGMA wal_checkpoint(TRUNCATE)").all([]) as { busy: number }[];
        // A checkpoint that a reader holds up says so in its result, and leaves the log as it was.
        if (result?.busy) throw Object.assign(new Error("a reader still uses its log"), { errcode: CODE.busy });
      }),
    );
  }

  diskBytes(): Promise<number> {
    return this.inTurn(async () => (await this.pragma("page_count")) * (await this.pragma("page_size")));
  }

  close(): Promise<void> {
    return this.inTurn(async () => {
      // libsql lets go of the file only when its statements are collected, so the log is emptied by hand.
      if (this.durability) await this.exec("PRAGMA wal_checkpoint(TRUNCATE)").catch(() => {});
      this.closed = true;
      this.statements.clear();
      this.connection.close();
    });
  }

  /** A commit that fills the log also copies it into the database. For a large one, both at once take too long. */
  private async commitThenCheckpoint(): Promise<void> {
    await this.exec("PRAGMA wal_autocheckpoint = 0");
    try {
      await this.exec("COMMIT");
    } finally {
      await this.exec(`PRAGMA wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
    }
    // The commit stands even if there is no room for this.
    await this.exec("PRAGMA wal_checkpoint(PASSIVE)").catch(() => {});
  }

  private async prepareToWrite(durability: Durability): Promise<void> {
    if (this.truncated) throw damagedStore(this.place, "is damaged (part of the file is lost), so it can only be read");
    if (!this.durability) {
      await this.exec("PRAGMA journal_mode = WAL");
      // On macOS, a plain fsync leaves the data in the drive's own cache.
      await this.exec("PRAGMA fullfsync = ON");
      await this.exec(`PRAGMA wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
      await this.exec(`PRAGMA journal_size_limit = ${LOG_LIMIT_BYTES}`);
    }
    await this.exec(`PRAGMA synchronous = ${durability === "durable" ? "FULL" : "NORMAL"}`);
    this.durability = durability;
  }

  /** There is one connection, so nothing may slip in between the statements of a transaction. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => {});
    return result;
  }

  /** SQLite's own busy timeout would block the event loop, and with it any other store in this process. */
  private async attempt<T>(action: () => T): Promise<T> {
    if (this.closed) throw new LegatoError("store-unavailable", `The store at ${this.place.name} has been closed.`);
    if (this.mustYield) await this.yieldToEventLoop();
    for (let waitedMs = 0; ; ) {
      try {
        const result = action();
        // What took long to fetch will take long to parse too.
        if (this.mustYield) await this.yieldToEventLoop();
        return result;
      } catch (error) {
        if (!isBusy(error) || waitedMs >= this.busyTimeoutMs) throw explain(error, this.place);
      }
      const pauseMs = 1 + Math.random() * Math.min(waitedMs, LONGEST_PAUSE_MS);
      await pause(pauseMs);
      waitedMs += pauseMs;
    }
  }

  private get mustYield(): boolean {
    return performance.now() - this.yieldedAt > LONGEST_STRETCH_MS;
  }

  private async yieldToEventLoop(): Promise<void> {
    await setImmediate();
    this.yieldedAt = performance.now();
  }

  private exec(text: string): Promise<void> {
    return this.attempt(() => this.connection.exec(text));
  }

  private async pragma(name: string): Promise<number> {
    const [row] = await this.sql.all<Record<string, number>>(`PRAGMA ${name}`);
    return row?.[name] ?? 0;
  }

  private prepared(text: string): Statement {
    let statement = this.statements.get(text);
    if (!statement) {
      statement = this.connection.prepare(text);
      this.statements.set(text, statement);
    }
    return statement;
  }
}

function isBusy(error: unknown): boolean {
  const code = resultCode(error);
  return code === CODE.busy || code === CODE.protocol;
}

function explain(error: unknown, place: Place): LegatoError {
  if (error instanceof LegatoError) return error;
  const reason = oneLine(messageOf(error), 200);
  if (isBusy(error)) return unavailableStore(place, reason, "Stop the process that keeps it locked", error);
  switch (resultCode(error)) {
    // The statements are fixed, so an error in one means a missing table, and a broken constraint a stray row.
    case CODE.error:
    case CODE.constraint:
    case CODE.corrupt:
    case CODE.notADatabase:
      return damagedStore(place, `is damaged (${reason})`, error);
    case CODE.full:
      return unavailableStore(place, reason, "Free some space", error);
    default:
      return unavailableStore(place, reason, "Check that its folder is writable and its disk has room", error);
  }
}
