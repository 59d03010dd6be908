import { expect, it } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { begin, blobsOf, type Database, KEY, note, notes, OTHER, onBothStores, refusal } from "./harness.ts";

const ONE = "session = 'one'";
const contentOf = (n: number) => digest(JSON.stringify(note(n).content));

/** Changes a record as someone would who knows to give it a matching hash. */
async function forge(database: Database, seq: number, change: object): Promise<void> {
  const where = `WHERE ${ONE} AND seq = ${seq}`;
  const [row] = await database.all<{ envelope: string }>(`SELECT envelope FROM legato_records ${where}`);
  const envelope = JSON.stringify({ ...JSON.parse(row?.envelope ?? ""), ...change });
  await database.run(`UPDATE legato_records SET envelope = ?, hash = ? ${where}`, envelope, digest(envelope));
}

const CASES: { name: string; harm: (database: Database) => Promise<unknown>; valid: number[]; said: string[] }[] = [
  {
    name: "an altered record",
    harm: (db) =>
      db.run(`UPDATE legato_records SET envelope = replace(envelope, 'ada', 'eve') WHERE ${ONE} AND seq = 3`),
    valid: [1, 2, 4, 5],
    said: ["record 3 was altered"],
  },
  {
    name: "an altered record with a matching hash",
    harm: (db) => forge(db, 3, { actor: "eve" }),
    valid: [1, 2, 4, 5],
    said: ["record 3 was altered"],
  },
  {
    name: "an altered last record with a matching hash",
    harm: (db) => forge(db, 5, { actor: "eve" }),
    valid: [1, 2, 3, 4],
    said: ["record 5 was altered"],
  },
  {
    name: "an altered type column",
    harm: (db) => db.run(`UPDATE legato_records SET type = 'hidden' WHERE ${ONE} AND seq = 2`),
    valid: [1, 3, 4, 5],
    said: ["record 2 was altered"],
  },
  {
    name: "a missing first record",
    harm: (db) => db.run(`DELETE FROM legato_records WHERE ${ONE} AND seq = 1`),
    valid: [2, 3, 4, 5],
    said: ["record 1 is missing"],
  },
  {
    name: "a lost tail",
    harm: (db) => db.run(`DELETE FROM legato_records WHERE ${ONE} AND seq > 3`),
    valid: [1, 2, 3],
    said: ["records 4 to 5 are missing"],
  },
  {
    name: "two records changing places",
    harm: (db) =>
      db.script(`UPDATE legato_records SET seq = seq - 5 WHERE ${ONE} AND seq IN (2, 3);
        UPDATE legato_records SET seq = -seq WHERE seq < 0`),
    valid: [1, 4, 5],
    said: ["record 2 was altered", "record 3 was altered"],
  },
  {
    name: "a head that was moved back",
    harm: (db) =>
      db.run(`UPDATE legato_sessions SET seq = 4,
        head = (SELECT hash FROM legato_records WHERE ${ONE} AND seq = 4) WHERE ${ONE}`),
    valid: [1, 2, 3, 4],
    said: ["record 5 is past the head"],
  },
  {
    name: "missing content",
    harm: (db) => db.run("DELETE FROM legato_contents WHERE hash = ?", contentOf(2)),
    valid: [1, 3, 4, 5],
    said: ["the content of record 2 is missing"],
  },
  {
    name: "altered content",
    harm: (db) => db.run("UPDATE legato_contents SET bytes = '{}' WHERE hash = ?", contentOf(2)),
    valid: [1, 3, 4, 5],
    said: ["the content of record 2 was altered"],
  },
];

onBothStores("damage", (fresh) => {
  it.each(CASES)("reports $name, and keeps the rest readable", async ({ harm, valid, said }) => {
    const database = await fresh();
    const store = database.open();
    const lease = await begin(store, KEY, notes(5));
    await begin(store, OTHER, [note(9)]);
    await store.release(lease);
    await harm(database);
    const everything = () => database.all("SELECT seq, hash, envelope FROM legato_records ORDER BY session, seq");
    const before = await everything();

    const message = await refusal(database.open().read(KEY), "store-damaged");
    expect(message).toContain(`in session one: ${said[0]}. Restore it from a backup`);
    const { records, problems } = await store.inspect(KEY);
    expect(records.map(({ seq }) => seq)).toEqual(valid);
    expect(problems.map((problem) => problem.message)).toEqual(said);
    expect(await store.read(OTHER)).toHaveLength(1);
    expect(await everything()).toEqual(before);
  });

  it("reports lost blobs, and keeps their records", async () => {
    const database = await fresh();
    const store = database.open();
    await begin(store, KEY, [note(1, { blobs: blobsOf("gone") }), note(2, { blobs: blobsOf("bent", "fine") })]);
    await database.run("DELETE FROM legato_contents WHERE hash = ?", digest("gone"));
    await database.run("UPDATE legato_contents SET bytes = ? WHERE hash = ?", Buffer.from("x"), digest("bent"));

    expect(await store.readBlob("acme", digest("gone"))).toBeUndefined();
    expect(await refusal(store.readBlob("acme", digest("bent")), "store-damaged")).toContain(digest("bent"));
    expect(await store.inspect(KEY)).toEqual({
      records: await store.read(KEY),
      problems: [
        { seq: 1, part: "blob", fault: "missing", message: `blob ${digest("gone")} of record 1 is missing` },
        { seq: 2, part: "blob", fault: "altered", message: `blob ${digest("bent")} of record 2 was altered` },
      ],
    });
  });

  it("does not rest a new record on a copy that has gone bad", async () => {
    const database = await fresh();
    const store = database.open();
    const records = [note(1, { blobs: blobsOf("snapshot") })];
    await begin(store, KEY, records);
    await database.run("UPDATE legato_contents SET bytes = ?", Buffer.from("x"));
    await begin(store, OTHER, records);
    expect((await store.inspect(OTHER)).problems).toEqual([]);
  });

  it("does not take a session with a garbled head for an empty one", async () => {
    const database = await fresh();
    const store = database.open();
    await begin(store, KEY, notes(2));
    await database.script("DELETE FROM legato_records; UPDATE legato_sessions SET seq = 0");
    expect(await refusal(store.read(KEY), "store-damaged")).toContain("its head is garbled");
  });

  it("checks the record that it finds by type", async () => {
    const database = await fresh();
    const store = database.open();
    await begin(store, KEY, notes(2));
    await database.run("UPDATE legato_records SET envelope = 'junk' WHERE seq = 2");
    expect(await refusal(store.lastRecord(KEY, ["note"]), "store-damaged")).toContain("record 2 was altered");
    expect(await refusal(store.excerpt(KEY, { types: ["note"] }), "store-damaged")).toContain("record 2 was altered");
  });

  it("does not take a newer record for a damaged one", async () => {
    const database = await fresh();
    const store = database.open();
    await begin(store, KEY, notes(1));
    await forge(database, 1, { v: 2 });
    await refusal(store.read(KEY), "store-too-new");
  });

  it("does not create a lost table again", async () => {
    const database = await fresh();
    await begin(database.open(), KEY, notes(1));
    await database.script("DROP TABLE legato_store");
    expect(await refusal(database.open().read(KEY), "store-damaged")).toContain("no legato_store");
    await refusal(database.all("SELECT format FROM legato_store"), "store-damaged");
  });
});
