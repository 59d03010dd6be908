import { existsSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { planErasure } from "../../src/audit/erase.ts";
import { verifyStore } from "../../src/audit/verify.ts";
import { digest } from "../../src/core/digest.ts";
import { type NewRecord, TOMBSTONE } from "../../src/core/store.ts";
import { openSqlite } from "../../src/store/sqlite.ts";
import {
  begin,
  blobsOf,
  closedAfterTest,
  type Database,
  KEY,
  note,
  notes,
  OTHER,
  onBothStores,
  refusal,
  sqliteDatabase,
} from "../store/harness.ts";
import { erased } from "./harness.ts";

/** SQLite's file and log, or the files of PostgreSQL's tables and indexes. */
async function filesHold(database: Database, text: string): Promise<boolean> {
  if (database.kind === "sqlite")
    return [database.target, `${database.target}-wal`].some(
      (path) => existsSync(path) && readFileSync(path).includes(text),
    );
  await database.script("CHECKPOINT");
  const rows = await database.all(
    `SELECT 1 FROM pg_class WHERE (starts_with(relname, 'legato_') OR starts_with(relname, 'pg_toast_') OR relname = 'pg_statistic')
     AND position(CAST(? AS BYTEA) IN pg_read_binary_file(pg_relation_filepath(oid))) > 0`,
    Buffer.from(text),
  );
  return rows.length > 0;
}

const long = (mark: string) => Array.from({ length: 600 }, (_, n) => `${mark} ${digest(`${mark}${n}`)}\n`).join("");
const ran = (user: string): NewRecord =>
  note(1, { type: "run.started", actor: user, facts: { principal: { user } }, content: { prompt: `from ${user}` } });
const answered = (user: string, text?: string) =>
  note(2, { type: "approval.answered", actor: user, content: { note: text } });

onBothStores("erasure", (fresh) => {
  it("takes the bytes out of the files, and leaves facts, amounts and whatever another session uses", async () => {
    const database = await fresh();
    const store = database.open();
    const ledger = [
      { name: "grant", key: "g", value: { id: "g", label: "PRIVATE-grant" } },
      { name: "spend", key: "s", value: { cost: 0.5 } },
    ];
    const common = note(50, { content: { text: "COMMON" }, blobs: blobsOf(long("both")) });
    const own = Array.from({ length: 40 }, (_, n) =>
      note(n, { content: { text: `PRIVATE-text ${"x".repeat(n * 30)}` } }),
    );
    const blobs = blobsOf("PRIVATE-blob", long("PRIVATE-piece"), long("both") + long("PRIVATE-tail"));
    await store.release(await begin(store, KEY, [...own, common, note(60, { blobs, ledger })]));
    await begin(store, OTHER, [...notes(40), common]);
    await database.script("ANALYZE");
    const marks = ["text", "grant", "blob", "piece", "tail"].map((kind) => `PRIVATE-${kind}`);
    for (const mark of marks) expect(await filesHold(database, mark), mark).toBe(true);
    const before = await store.read(KEY);

    await erased(store, "acme", { session: "one" });
    expect(await filesHold(database, "PRIVATE")).toBe(false);
    expect(await filesHold(database, "COMMON")).toBe(true);
    expect(await store.inspect(KEY)).toEqual({
      records: [
        ...before.map(({ content: _, ...record }) => ({ ...record, erased: true })),
        expect.objectContaining({ seq: 43, type: TOMBSTONE, actor: "dpo", facts: { reason: "ticket 412" } }),
      ],
      problems: [],
    });
    expect((await verifyStore(store, "acme")).ok).toBe(true);
    expect(await store.readLedger("acme", "grant")).toEqual([]);
    expect(await store.readLedger("acme", "spend")).toMatchObject([{ value: { cost: 0.5 } }]);
    expect(await store.scan({ tenant: "acme", sessions: ["one"], types: ["note"] })).toHaveLength(42);
    for (const attempt of [() => store.read(KEY), () => store.acquire(KEY), () => store.lastRecord(KEY, ["note"])])
      expect(await refusal(attempt(), "session-erased")).toContain("Session one was erased");
    expect(await store.listSessions({ tenant: "acme", erased: false })).toMatchObject([OTHER]);
  });

  it("does all or nothing, and a repeat adds no tombstone but finishes the rewrite", async () => {
    const database = await fresh();
    const store = database.open();
    await store.release(await begin(store, KEY, [ran("ada")]));
    const running = await begin(store, OTHER, [ran("ada")]);
    await refusal(erased(store, "acme", { user: "ada" }), "session-busy");
    expect(await store.read(KEY)).toMatchObject([{ content: { prompt: "from ada" } }]);
    await refusal(store.append(running, 1, [note(2, { type: TOMBSTONE })]), "usage");

    await store.release(running);
    await erased(store, "acme", { user: "ada" }, false);
    expect(await filesHold(database, "from ada")).toBe(true);
    const again = await erased(store, "acme", { user: "ada" });
    expect(again).toMatchObject({ bytes: 0, sessions: [{ state: "erased" }, { state: "erased" }] });
    expect(await filesHold(database, "from ada")).toBe(false);
    expect(await verifyStore(store, "acme")).toMatchObject({ ok: true, records: 4 });
  });

  it("finds a user's own sessions, their shared ones, and the grant of a deleted one", async () => {
    const store = (await fresh()).open();
    const grant = { name: "grant", key: "g", value: { id: "g", user: "ada" } };
    const sessions = {
      own: [ran("ada"), answered("lead", "fine")],
      joint: [ran("ada"), ran("bob")],
      noted: [ran("bob"), answered("ada", "not this")],
      approved: [ran("bob"), answered("ada")],
      other: [ran("Ada"), note(2, { facts: { path: "ada" } })],
      gone: [{ ...ran("ada"), ledger: [grant] }],
    };
    for (const [session, records] of Object.entries(sessions))
      await store.release(await begin(store, { tenant: "acme", session }, records));
    await store.release(await begin(store, { tenant: "rival", session: "own" }, [ran("ada")]));
    await store.deleteSession({ tenant: "acme", session: "gone" });

    expect(await erased(store, "acme", { user: "ada" }, false)).toMatchObject({
      sessions: [{ session: "own" }, { session: "gone", state: "deleted", grants: ["g"] }],
      shared: [{ session: "joint", users: ["ada", "bob"] }, { session: "noted" }],
    });
    expect(await store.readLedger("acme", "grant")).toEqual([]);
    await erased(store, "acme", { user: "ada", shared: true }, false);
    const { ok, erased: tombstones } = await verifyStore(store, "acme");
    expect([ok, tombstones.map(({ session }) => session).sort()]).toEqual([true, ["gone", "joint", "noted", "own"]]);
    expect(await store.read({ tenant: "rival", session: "own" })).toMatchObject([{ content: { prompt: "from ada" } }]);
    await refusal(planErasure(store, "acme", { session: "none" }), "unknown-session");
  });

  it("keeps earlier damage in the tombstone, and does not take an erasure during a read for damage", async () => {
    const database = await fresh();
    const store = database.open();
    await store.release(await begin(store, KEY, notes(1100)));
    const pages = store.chain(KEY)[Symbol.asyncIterator]();
    expect((await pages.next()).value.problems).toEqual([]);
    await database.run("DELETE FROM legato_contents WHERE hash = ?", digest(JSON.stringify(note(2).content)));
    await erased(store, "acme", { session: "one" }, false);
    await refusal(pages.next(), "session-erased");
    expect((await verifyStore(store, "acme")).erased).toMatchObject([{ damage: "the content of record 2 is missing" }]);
  });
});

it("says so when a reader keeps erased bytes in SQLite's log", async () => {
  const database = sqliteDatabase();
  const store = database.open({ timeoutMs: 50 });
  await store.release(await begin(store, KEY, [ran("ada")]));
  const reader = closedAfterTest(await openSqlite(database.target, 50));
  await reader.all("BEGIN");
  await reader.all("SELECT count(*) AS n FROM legato_contents");
  expect(await refusal(erased(store, "acme", { user: "ada" }), "store-unavailable")).toContain("until you repeat it");
  await reader.all("COMMIT");
  await erased(store, "acme", { user: "ada" });
  expect(await filesHold(database, "from ada")).toBe(false);
});
