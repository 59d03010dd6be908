import { createRequire } from "node:module";
import type { Value } from "./driver.ts";

export interface Statement {
  all(values: Value[]): unknown[];
  run(values: Value[]): { changes: number };
}

export interface Connection {
  prepare(sql: string): Statement;
  exec(sql: string): void;
  close(): void;
}

export type Connect = (path: string) => Connection;

interface NodeSqlite {
  DatabaseSync: new (
    path: string,
    options: { defensive: boolean },
  ) => Omit<Connection, "prepare"> & {
    prepare(sql: string): { all(...values: Value[]): unknown[]; run(...values: Value[]): { changes: number } };
  };
}

/** Node's own SQLite where it has one, and libsql elsewhere. */
export function loadSqlite(): Connect {
  const builtIn = loadBuiltIn();
  return builtIn ? withBuiltIn(builtIn) : withLibsql();
}

/** SQLite's primary result code, if the error came from SQLite. */
export function resultCode(error: unknown): number | undefined {
  const { errcode, rawCode } = error as { errcode?: number; rawCode?: number };
  const code = errcode ?? rawCode;
  return code === undefined ? undefined : code & 0xff;
}

function loadBuiltIn(): NodeSqlite | undefined {
  // Node 22 warns that the module is experimental. Loading is synchronous, so no other warning can be lost.
  const emitWarning = process.emitWarning;
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule("node:sqlite") as NodeSqlite | undefined;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** Node 22 binds an empty array that has no memory behind it as NULL. */
const NO_BYTES = Buffer.alloc(1).subarray(0, 0);
const bindable = (value: Value) => (value instanceof Uint8Array && value.length === 0 ? NO_BYTES : value);

function withBuiltIn({ DatabaseSync }: NodeSqlite): Connect {
  return (path) => {
    // Defensive mode ignores the pragma that lets a truncated file be read.
    const database = new DatabaseSync(path, { defensive: false });
    return {
      prepare(sql) {
        const statement = database.prepare(sql);
        return {
          all: (values) => statement.all(...values.map(bindable)),
          run: (values) => statement.run(...values.map(bindable)),
        };
      },
      exec: (sql) => database.exec(sql),
      close: () => database.close(),
    };
  };
}

function withLibsql(): Connect {
  const Database = createRequire(import.meta.url)("libsql") as typeof import("libsql");
  const open = (path: string) => {
    try {
      return new Database(path);
    } catch (cause) {
      // libsql's own message is a debugging dump.
      throw new Error("unable to open database file", { cause });
    }
  };
  return (path) => {
    const database = open(path);
    return {
      prepare(sql) {
        let statement = database.prepare<[Value[]]>(sql);
        const columns = statement.columns().map((column) => column.name);
        // libsql aborts the process on text that is not UTF-8, which one flipped bit can cause. So text leaves as hex.
        const hexText = sql.startsWith("SELECT");
        if (hexText) {
          const guarded = columns.map((name) => `iif(typeof(${name}) = 'text', hex(${name}), ${name}) AS ${name}`);
          statement = database.prepare<[Value[]]>(`SELECT ${guarded.join(", ")} FROM (${sql})`);
        }
        const decode = (row: Record<string, unknown>) => {
          for (const name of columns) {
            const value = row[name];
            if (value instanceof ArrayBuffer) row[name] = new Uint8Array(value);
            else if (hexText && typeof value === "string") row[name] = Buffer.from(value, "hex").toString();
          }
          return row;
        };
        return {
          all: (values) => (statement.all(values) as Record<string, unknown>[]).map(decode),
          run: (values) => statement.run(values),
        };
      },
      exec: (sql) => database.exec(sql),
      close: () => database.close(),
    };
  };
}
