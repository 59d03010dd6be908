import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished } from "vitest";
import type { Clock } from "../../src/core/clock.ts";
import { digest } from "../../src/core/digest.ts";
import { type ErrorCode, LegatoError } from "../../src/core/errors.ts";
import type { Lease, NewRecord, SessionKey, Store } from "../../src/core/store.ts";
import type { Driver, Value } from "../../src/store/driver.ts";
import { postgresStore, type StoreOptions, sqliteStore } from "../../src/store/index.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { openSqlite } from "../../src/store/sqlite.ts";
import { loadSqlite } from "../../src/store/sqlite-binding.ts";
import { describePostgres, queryPostgres } from "../support/postgres.ts";
import { describePgBouncer } from "./pgbouncer.ts";

/** One empty database, which a test may open many times and reach behind the store's back. */
export interface Database {
  kind: "sqlite" | "postgres";
  /** Its path or URL. */
  target: string;
  open(options?: StoreOptions): Store;
  all<Row>(sql: string, ...values: Value[]): Promise<Row[]>;
  run(sql: string, ...values: Value[]): Promise<number>;
  script(sql: string): Promise<void>;
}

export const KEY: SessionKey = { tenant: "acme", session: "one" };
export const OTHER: SessionKey = { tenant: "acme", session: "two" };
export const WORKSPACE = { id: "w1", root: "/projects/novel" };

/** `pooled` also runs it through PgBouncer. LEGATO_TEST_PGBOUNCER=1 does so for every suite. */
export function onBothStores(
  name: string,
  suite: (fresh: () => Promise<Database>) => void,
  { pooled = Boolean(process.env.LEGATO_TEST_PGBOUNCER) } = {},
): void {
  describe(`${name} on SQLite`, () => suite(async () => sqliteDatabase()));
  describePostgres(`${name} on PostgreSQL`, (server) => {
    suite(async () => postgresDatabase(await server().createDatabase()));
    if (pooled) describePgBouncer(server, (url) => suite(async () => postgresDatabase(await url())));
  });
}

export function sqliteDatabase(path = join(tempFolder(), "legato.db")): Database {
  return {
    kind: "sqlite",
    target: path,
    open: (options) => closedAfterTest(sqliteStore(path, options)),
    ...through(() => openSqlite(path, 30_000)),
    async script(sql) {
      const connection = (await loadSqlite())(path);
      connection.exec(sql);
      connection.close();
    },
  };
}

export function postgresDatabase(url: string): Database {
  return {
    kind: "postgres",
    target: url,
    open: (options) => closedAfterTest(postgresStore(url, options)),
    ...through(() => openPostgres(url, { maxConnections: 1, timeoutMs: 30_000, leaseMs: 30_000 })),
    script: (sql) => queryPostgres(url, sql),
  };
}

function through(connect: () => Promise<Driver>): Pick<Database, "all" | "run"> {
  let driver: Promise<Driver> | undefined;
  const connected = () => {
    driver ??= connect().then(closedAfterTest);
    return driver;
  };
  return {
    all: async (sql, ...values) => (await connected()).all(sql, ...values),
    run: async (sql, ...values) => (await connected()).run("durable", sql, ...values),
  };
}

export function closedAfterTest<T extends { close(): Promise<void> }>(resource: T): T {
  onTestFinished(() => resource.close());
  return resource;
}

export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "legato-store-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function note(n: number, more: Partial<NewRecord> = {}): NewRecord {
  return { type: "note", time: 1000 + n, actor: "ada", facts: { n }, content: { text: `note ${n}` }, ...more };
}

export function notes(count: number): NewRecord[] {
  return Array.from({ length: count }, (_, index) => note(index + 1));
}

export function blobsOf(...contents: (string | Uint8Array)[]): Map<string, Uint8Array> {
  return new Map(contents.map((data) => [digest(data), typeof data === "string" ? Buffer.from(data) : data]));
}

/** Creates a session, takes it, and appends these records. */
export async function begin(store: Store, key = KEY, records: NewRecord[] = []): Promise<Lease> {
  await store.createSession(key, WORKSPACE, 1000);
  const lease = await store.acquire(key);
  await store.append(lease, 0, records);
  return lease;
}

/** Asserts a one-line LegatoError with this code, and returns the line. */
export async function refusal(attempt: Promise<unknown>, code: ErrorCode): Promise<string> {
  const error = await attempt.then(
    () => "no error",
    (thrown: unknown) => thrown,
  );
  expect(error).toBeInstanceOf(LegatoError);
  expect(error).toMatchObject({ code, message: expect.not.stringContaining("\n") });
  return (error as LegatoError).message;
}

/** Time moves, and timers fire, only when the test says so. */
export function manualClock(): Clock & { advance(ms: number): void; fire(): void; timers(): number } {
  let now = Date.now();
  const actions = new Set<() => void>();
  return {
    now: () => now,
    after(_delayMs, action) {
      actions.add(action);
      return () => actions.delete(action);
    },
    advance(ms) {
      now += ms;
    },
    fire() {
      const due = [...actions];
      actions.clear();
      for (const action of due) action();
    },
    timers: () => actions.size,
  };
}
