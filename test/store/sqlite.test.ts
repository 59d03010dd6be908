import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { sqlStore } from "../../src/store/sql-store.ts";
import { openSqlite } from "../../src/store/sqlite.ts";
import { loadSqlite } from "../../src/store/sqlite-binding.ts";
import { stateFolder } from "../../src/system/state-folder.ts";
import {
  begin,
  blobsOf,
  closedAfterTest,
  KEY,
  note,
  notes,
  OTHER,
  refusal,
  sqliteDatabase,
  tempFolder,
} from "./harness.ts";

/** The file of a closed store: a short session, then a long one. */
async function soundFile(change = ""): Promise<Buffer> {
  const database = sqliteDatabase();
  const store = database.open();
  await begin(store, OTHER, [note(0)]);
  await begin(store, KEY, notes(600));
  if (change) await database.run(change);
  await store.close();
  return readFileSync(database.target);
}

function databaseOf(bytes: Uint8Array) {
  const database = sqliteDatabase();
  writeFileSync(database.target, bytes);
  return { ...database, untouched: () => readFileSync(database.target).equals(bytes) };
}

describe("the database file", () => {
  it("is created on first use, for its owner alone", async () => {
    const folder = join(tempFolder(), "state");
    const store = sqliteDatabase(join(folder, "legato.db")).open();
    expect(existsSync(folder)).toBe(false);
    await begin(store, KEY, notes(1));
    const modeOf = (name: string) => [name, statSync(join(folder, name)).mode & 0o777];
    expect(Object.fromEntries([".", ...readdirSync(folder)].map(modeOf))).toEqual({
      ".": 0o700,
      "legato.db": 0o600,
      "legato.db-shm": 0o600,
      "legato.db-wal": 0o600,
    });
  });

  it("is synced in full by an append that follows housekeeping", async () => {
    const driver = await openSqlite(sqliteDatabase().target, 1000);
    const store = closedAfterTest(sqlStore(async () => driver, {}).store);
    const lease = await begin(store);
    await store.lockWorkspace(lease, "w1");
    await store.append(lease, 0, notes(1));
    expect(await driver.all("PRAGMA synchronous")).toEqual([{ synchronous: 2 }]);
    expect(await driver.all("PRAGMA journal_mode")).toEqual([{ journal_mode: "wal" }]);
  });

  it("names the path and the remedy when it cannot be made", async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, "file"), "");
    mkdirSync(join(folder, "folder.db"));
    for (const path of [join(folder, "file", "legato.db"), join(folder, "folder.db")]) {
      const message = await refusal(sqliteDatabase(path).open().findSession(KEY), "store-unavailable");
      expect(message).toContain(path);
      expect(message).toContain("set LEGATO_HOME");
    }
  });

  it("refuses an append when the disk is full, and takes it once there is room", async () => {
    const driver = await openSqlite(sqliteDatabase().target, 1000);
    const store = closedAfterTest(sqlStore(async () => driver, {}).store);
    const lease = await begin(store, KEY, notes(1));
    const large = [note(2, { blobs: blobsOf(randomBytes(1_000_000)) })];
    await driver.all("PRAGMA max_page_count = 50");
    expect(await refusal(store.append(lease, 1, large), "store-unavailable")).toContain("Free some space");
    expect(await store.read(KEY)).toHaveLength(1);
    await driver.all("PRAGMA max_page_count = 5000");
    await store.append(lease, 1, large);
    expect(await store.inspect(KEY)).toMatchObject({ records: { length: 2 }, problems: [] });
  });

  it("waits for another writer, but not for ever", async () => {
    const database = sqliteDatabase();
    const [hasty, patient] = [database.open({ timeoutMs: 20 }), database.open()];
    const [one, two] = [await begin(hasty), await begin(patient, OTHER)];
    const blocker = (await loadSqlite())(database.target);
    blocker.exec("BEGIN IMMEDIATE");
    const waiting = patient.append(two, 0, notes(1));
    expect(await refusal(hasty.append(one, 0, notes(1)), "store-unavailable")).toContain("keeps it locked");
    blocker.exec("COMMIT");
    blocker.close();
    await waiting;
    await hasty.append(one, 0, notes(2));
    expect(await patient.read(KEY)).toHaveLength(2);
  });
});

describe("a damaged database file", () => {
  const foreignFile = async () => {
    const database = sqliteDatabase();
    await database.script("CREATE TABLE recipes (name TEXT)");
    return readFileSync(database.target);
  };

  const garbledFile = async () => {
    const bytes = await soundFile();
    // Free space in the file may hold an earlier copy.
    const next = () => bytes.indexOf("BIGINT NOT NULL, fence_floor");
    for (let at = next(); at >= 0; at = next()) bytes[at] = 0xc2;
    return bytes;
  };

  it.each([
    { name: "has a garbled table definition", bytes: garbledFile },
    { name: "is empty", bytes: async () => Buffer.alloc(0) },
    { name: "is not a database", bytes: async () => Buffer.from("Dear diary. ".repeat(1000)) },
    { name: "is someone else's", bytes: foreignFile },
    { name: "is cut inside its first page", bytes: async () => (await soundFile()).subarray(0, 1000) },
    { name: "is cut in half", bytes: async () => (await soundFile()).subarray(0, 4096 * 60) },
    { name: "has lost its last bytes", bytes: async () => (await soundFile()).subarray(0, -10) },
  ])("that $name is refused and left as it is", async ({ bytes }) => {
    const database = databaseOf(await bytes());
    const store = database.open();
    const message = await refusal(store.createSession({ tenant: "acme", session: "new" }, null, 1), "store-damaged");
    expect(message).toContain(database.target);
    expect(message).toContain("Restore it from a backup, or set LEGATO_HOME");
    await store.close();
    expect(database.untouched()).toBe(true);
  });

  it("is told apart from one of a newer format, which is also left as it is", async () => {
    const database = databaseOf(await soundFile("UPDATE legato_store SET format = 99"));
    const store = database.open();
    await refusal(store.acquire(KEY), "store-too-new");
    await store.close();
    expect(database.untouched()).toBe(true);
  });

  it("gives up what is left after it was cut short", async () => {
    const store = databaseOf((await soundFile()).subarray(0, -4096 * 3)).open();
    expect(await store.read(OTHER)).toHaveLength(1);
    await refusal(store.read(KEY), "store-damaged");
    const { records, problems } = await store.inspect(KEY);
    expect(records.length).toBeGreaterThan(400);
    expect(records.length + problems.length).toBe(600);
  });

  it("is read on past a page that was wiped", async () => {
    const bytes = await soundFile();
    const page = Math.floor(bytes.indexOf('"seq":300,') / 4096) * 4096;
    const { records, problems } = await databaseOf(bytes.fill(0, page, page + 4096))
      .open()
      .inspect(KEY);
    expect(problems).toContainEqual({ seq: 300, part: "record", fault: "unreadable", message: expect.any(String) });
    expect(problems.length).toBeLessThan(20);
    expect(records.length + problems.length).toBe(600);
  });

  it("survives a flipped bit that makes a record invalid UTF-8", async () => {
    const bytes = await soundFile();
    bytes[bytes.indexOf('"seq":300,')] = 0xa2;
    const { problems } = await databaseOf(bytes).open().inspect(KEY);
    expect(problems).toMatchObject([{ seq: 300, fault: "altered" }]);
  });

  it("is not started afresh over a log that has lost its database", async () => {
    const database = sqliteDatabase();
    writeFileSync(`${database.target}-wal`, "recent commits");
    await refusal(database.open().findSession(KEY), "store-damaged");
    expect(readdirSync(dirname(database.target))).toEqual(["legato.db-wal"]);
  });
});

it.each<[NodeJS.Platform, NodeJS.ProcessEnv, string]>([
  ["linux", { LEGATO_HOME: "/state", XDG_DATA_HOME: "/data" }, "/state"],
  ["linux", { LEGATO_HOME: "", XDG_DATA_HOME: "/data" }, "/data/legato"],
  ["linux", { XDG_DATA_HOME: "relative", HOME: "/home/ada" }, "/home/ada/.local/share/legato"],
  ["darwin", { HOME: "/Users/ada" }, "/Users/ada/Library/Application Support/legato"],
  ["win32", { LOCALAPPDATA: "D:\\Local" }, "D:\\Local\\legato"],
  ["win32", { USERPROFILE: "C:\\Users\\ada" }, "C:\\Users\\ada\\AppData\\Local\\legato"],
])("finds the state folder on %s with %j", (platform, env, folder) => {
  expect(stateFolder(env, platform)).toBe(folder);
});
