import { LegatoError } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";

export type Value = string | number | Uint8Array | null;

/** Statements mark their parameters with `?`. Every failure is a LegatoError. */
export interface Sql {
  all<Row>(statement: string, ...values: Value[]): Promise<Row[]>;
  /** Resolves to the number of rows changed. */
  run(statement: string, ...values: Value[]): Promise<number>;
}

export interface Transaction extends Sql {
  readonly dialect: Dialect;
  /** Held until the transaction ends. SQLite has one writer at a time, so there it does nothing. */
  lock(name: string, mode: "shared" | "exclusive"): Promise<void>;
}

/** The few pieces of SQL that the two databases spell differently. */
export interface Dialect {
  bytesType: string;
  /** The quickest way to fetch a `bytes` column that holds JSON: it may come as text or as bytes. */
  jsonBytes: string;
  /** Its driver spends more on each value than the database does, so a page of records travels as one value. */
  packsPages?: boolean;
  /** Ends the definition of a table whose rows are small, to keep them in its primary key's index. */
  compactTable: string;
  /** A table of the strings in one parameter, a JSON array, in a column named `value`. */
  jsonStrings: string;
  /** The function that finds one text in another. LIKE is several times slower where SQLite is built with ICU. */
  positionIn: string;
  /** Ends a SELECT, to lock its rows. */
  forUpdate: string;
  /** Selects the `name` of every table that has to be Legato's. */
  listTables: string;
  /** Its planner keeps sample values of each column, which would outlive an erasure. */
  samplesValues?: boolean;
  /** The server's time in milliseconds, where there is a server. */
  serverTime?: string;
}

/** How messages speak of a store. */
export interface Place {
  /** A path, or a host and database. Never a password. */
  name: string;
  /** How to use another one, such as "set LEGATO_HOME to another folder". */
  alternative: string;
}

/** `housekeeping` is for what only matters while its writer is alive, so a power cut may undo it. */
export type Durability = "durable" | "housekeeping";

export interface Driver extends Pick<Sql, "all"> {
  readonly dialect: Dialect;
  readonly place: Place;
  /** A transaction of one statement. */
  run(durability: Durability, statement: string, ...values: Value[]): Promise<number>;
  transaction<T>(durability: Durability, work: (sql: Transaction) => Promise<T>): Promise<T>;
  /** Gives free space back to the file system, where that is the store's job. True once there is no more. */
  releasePages?(mostPages: number): Promise<boolean>;
  /** If the error was a full disk, gives back the room that the log took, and resolves to true. */
  recoverRoom?(error: unknown): Promise<boolean>;
  /** Writes at least these tables' files afresh, since a deleted row stays readable until its space is used again. */
  rewrite(tables: readonly string[]): Promise<void>;
  diskBytes(): Promise<number>;
  close(): Promise<void>;
}

/** Each statement is cached, so there must be few shapes of it. */
const ROWS_PER_INSERT = 16;
const ROWS_PER_BULK_INSERT = 256;

/** Inserts several rows at a time, since a statement costs more than a row. */
export async function insertRows(sql: Sql, into: string, rows: Value[][], onConflict = ""): Promise<void> {
  for (let start = 0; start < rows.length; ) {
    const count = rows.length - start >= ROWS_PER_BULK_INSERT ? ROWS_PER_BULK_INSERT : ROWS_PER_INSERT;
    const batch = rows.slice(start, start + count);
    const marks = batch.map((row) => `(?${", ?".repeat(row.length - 1)})`).join(", ");
    await sql.run(`INSERT INTO ${into} VALUES ${marks} ${onConflict}`, ...([] as Value[]).concat(...batch));
    start += count;
  }
}

export async function tableNames(sql: Pick<Sql, "all">, dialect: Dialect): Promise<string[]> {
  return (await sql.all<{ name: string }>(dialect.listTables)).map(({ name }) => name);
}

export function damagedStore(place: Place, finding: string, cause?: unknown): LegatoError {
  const remedy = `Restore it from a backup, or ${place.alternative}.`;
  return new LegatoError("store-damaged", `The store at ${place.name} ${finding}. ${remedy}`, { cause });
}

export function unavailableStore(place: Place, reason: string, remedy: string, cause?: unknown): LegatoError {
  const message = `The store at ${place.name} is unavailable (${reason}). ${remedy}, or ${place.alternative}.`;
  return new LegatoError("store-unavailable", message, { cause });
}

export function newerStore(place: Place, format: number): LegatoError {
  const finding = `has format ${format}, which is newer than this version of Legato`;
  return new LegatoError("store-too-new", `The store at ${place.name} ${finding}. Upgrade, or ${place.alternative}.`);
}

export function isDamage(error: unknown): error is LegatoError {
  return error instanceof LegatoError && error.code === "store-damaged";
}

export async function orUnreadable<T>(query: Promise<T>): Promise<T | "unreadable"> {
  try {
    return await query;
  } catch (error) {
    if (isDamage(error)) return "unreadable";
    throw error;
  }
}

/** A column that holds JSON. Nothing if it is garbled, so that one session's row cannot break a list of many. */
export function parsedColumn<Parsed>(text: string | null): Parsed | undefined {
  return (parseJson(text ?? "") ?? undefined) as Parsed | undefined;
}
