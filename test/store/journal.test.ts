import { randomBytes } from "node:crypto";
import { expect, it } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { begin, blobsOf, KEY, note, notes, OTHER, onBothStores, refusal, WORKSPACE } from "./harness.ts";

onBothStores(
  "sessions",
  (fresh) => {
    it("creates a session once and keeps its first workspace", async () => {
      const store = (await fresh()).open();
      const created = await store.createSession(KEY, WORKSPACE, 5);
      expect(created).toEqual({ ...KEY, workspace: WORKSPACE, createdAt: 5, updatedAt: 5, seq: 0 });
      expect(await store.createSession(KEY, null, 9)).toEqual(created);
      expect(await store.findSession(KEY)).toEqual(created);
      expect(await store.read(KEY)).toEqual([]);
    });

    it("lists the most recently written first, by tenant and workspace", async () => {
      const store = (await fresh()).open();
      await store.createSession(OTHER, null, 2000);
      await store.createSession({ tenant: "rival", session: "three" }, WORKSPACE, 9000);
      await begin(store, KEY, [note(1, { time: 3000.5 })]);
      const names = async (filter: object) =>
        (await store.listSessions({ tenant: "acme", ...filter })).map(({ session }) => session);
      expect(await names({})).toEqual(["one", "two"]);
      expect(await names({ limit: 1 })).toEqual(["one"]);
      expect(await names({ workspace: "w1" })).toEqual(["one"]);
      expect(await store.findSession(KEY)).toMatchObject({ updatedAt: 3000, seq: 1 });
    });

    it("shows a tenant nothing of another's", async () => {
      const store = (await fresh()).open();
      await begin(store, KEY, [note(1, { blobs: blobsOf("secret") })]);
      const foreign = { ...KEY, tenant: "rival" };
      expect(await store.findSession(foreign)).toBeUndefined();
      expect(await store.readBlob("rival", digest("secret"))).toBeUndefined();
      expect(await store.lastRecord(foreign, ["note"])).toBeUndefined();
      await refusal(store.read(foreign), "unknown-session");
      await refusal(store.acquire(foreign), "unknown-session");
      await refusal(store.deleteSession(foreign), "unknown-session");
    });

    it("refuses names that a driver would change", async () => {
      const store = (await fresh()).open();
      for (const tenant of ["acme\0x", "acme\ud800", "x".repeat(257)]) {
        await refusal(store.createSession({ tenant, session: "s" }, null, 1), "usage");
      }
      const key = { tenant: "续".repeat(256), session: "it's a ? 😀" };
      await begin(store, key, notes(1));
      expect(await store.listSessions({ tenant: key.tenant })).toMatchObject([key]);
    });

    it("finishes what is under way before it closes, and refuses the rest", async () => {
      const database = await fresh();
      const store = database.open();
      const lease = await begin(store);
      await Promise.all([store.append(lease, 0, notes(1)), store.close()]);
      await refusal(store.read(KEY), "store-unavailable");
      expect(await database.open().read(KEY)).toHaveLength(1);
    });
  },
  { pooled: true },
);

onBothStores("records", (fresh) => {
  it("reads back what was appended, from any point", async () => {
    const database = await fresh();
    const written = [...notes(2500), { type: "bare", time: 7, actor: "model", facts: {} }];
    await begin(database.open(), KEY, written);
    const store = database.open();
    const records = await store.read(KEY);
    expect(records.map(({ hash: _, ...record }) => record)).toStrictEqual(
      written.map((record, index) => ({ ...record, seq: index + 1 })),
    );
    expect(await store.read(KEY, 2499)).toEqual(records.slice(2499));
    expect(await store.read(KEY, 2501)).toEqual([]);
    expect(await store.inspect(KEY)).toEqual({ records, problems: [] });
  });

  it("chains the envelopes exactly as they are stored", async () => {
    const database = await fresh();
    const store = database.open();
    await begin(store, KEY, [note(1), note(2, { blobs: blobsOf("b") })]);
    const rows = await database.all<{ envelope: string }>("SELECT envelope FROM legato_records ORDER BY seq");
    const hashes = rows.map(({ envelope }) => digest(envelope));
    expect((await store.read(KEY)).map(({ hash }) => hash)).toEqual(hashes);
    expect(JSON.parse(rows[1]?.envelope ?? "")).toEqual({
      v: 1,
      ...KEY,
      seq: 2,
      workspace: "w1",
      time: 1002,
      actor: "ada",
      type: "note",
      facts: { n: 2 },
      content: digest('{"text":"note 2"}'),
      blobs: [digest("b")],
      prev: hashes[0],
    });
  });

  it("keeps NULs, lone surrogates and empty blobs", async () => {
    const store = (await fresh()).open();
    const text = "a\0b \ud800 \udfff \ufeff 续想 😀 \\x00";
    const blobs = [new Uint8Array(0), new Uint8Array([9, 0, 255, 0, 9]).subarray(1, 4)];
    await begin(store, KEY, [note(1, { actor: text, facts: { text }, content: { text }, blobs: blobsOf(...blobs) })]);
    expect(await store.read(KEY)).toMatchObject([{ actor: text, facts: { text }, content: { text } }]);
    for (const blob of blobs) expect(await store.readBlob("acme", digest(blob))).toEqual(blob);
  });

  it("keeps a 32 MB body and a 32 MB blob", async () => {
    const store = (await fresh()).open();
    const text = "0123456789abcd\0\n".repeat(2 ** 21);
    const blob = randomBytes(2 ** 25);
    await begin(store, KEY, [note(1, { content: { text }, blobs: blobsOf(blob) })]);
    const [record] = await store.read(KEY);
    expect(digest(JSON.stringify(record?.content))).toBe(digest(JSON.stringify({ text })));
    expect(blob.equals((await store.readBlob("acme", digest(blob))) ?? Buffer.alloc(0))).toBe(true);
  });

  it("stores equal content once per tenant", async () => {
    const database = await fresh();
    const store = database.open();
    for (const key of [KEY, OTHER, { tenant: "rival", session: "one" }]) await begin(store, key, [note(1), note(1)]);
    const rows = await database.all("SELECT tenant FROM legato_contents ORDER BY tenant");
    expect(rows).toEqual([{ tenant: "acme" }, { tenant: "rival" }]);
  });

  it("appends all or nothing", async () => {
    const database = await fresh();
    const store = database.open();
    const lease = await begin(store);
    await refusal(store.append(lease, 0, [note(1), note(2, { facts: { n: 2n } })]), "usage");
    await refusal(store.append(lease, 0, [note(1, { blobs: new Map([["misnamed", Buffer.from("x")]]) })]), "usage");
    await database.run("INSERT INTO legato_records VALUES ('acme', 'one', 30, 'stray', NULL, '', '')");
    await refusal(store.append(lease, 0, notes(30)), "store-damaged");
    expect(await database.all("SELECT seq FROM legato_records")).toEqual([{ seq: 30 }]);
    expect(await database.all("SELECT hash FROM legato_contents")).toEqual([]);
  });

  it("accepts a repeat of the last append, and no other stale number", async () => {
    const store = (await fresh()).open();
    const lease = await begin(store, KEY, notes(2));
    await store.append(lease, 0, notes(2));
    await store.append(lease, 2, [note(3)]);
    await store.append(lease, 2, [note(3)]);
    await refusal(store.append(lease, 2, [note(3, { content: { text: "other" } })]), "lease-lost");
    await refusal(store.append(lease, 7, [note(8)]), "lease-lost");
    expect(await store.read(KEY)).toHaveLength(3);
  });

  it("finds the last record of given types", async () => {
    const store = (await fresh()).open();
    const types = ["run.started", "run.ended", "run.started", "note"];
    await begin(
      store,
      KEY,
      types.map((type, index) => note(index + 1, { type })),
    );
    const records = await store.read(KEY);
    expect(await store.lastRecord(KEY, ["run.ended"])).toEqual(records[1]);
    expect(await store.lastRecord(KEY, ["run.started", "run.ended"])).toEqual(records[2]);
    expect(await store.lastRecord(KEY, ["absent"])).toBeUndefined();
  });

  it("gives an excerpt by type and number, in order across its pages", async () => {
    const store = (await fresh()).open();
    const typeOf = (index: number) => ["rare", "also"][index % 1000] ?? "note";
    await begin(
      store,
      KEY,
      Array.from({ length: 4002 }, (_, index) => ({ type: typeOf(index), time: 1, actor: "ada", facts: {} })),
    );
    const numbers = async (filter = {}) =>
      (await store.excerpt(KEY, { types: ["also", "rare"], ...filter })).map(({ seq }) => seq);
    expect(await numbers()).toEqual([1, 2, 1001, 1002, 2001, 2002, 3001, 3002, 4001, 4002]);
    expect(await numbers({ afterSeq: 1, throughSeq: 1001 })).toEqual([2, 1001]);
    expect(await store.excerpt(KEY, { types: ["also"], afterSeq: 4001 })).toEqual(await store.read(KEY, 4001));
  });

  it("serves many sessions at once, through two stores opened together", async () => {
    const database = await fresh();
    const [even, odd] = [database.open(), database.open()];
    const write = async (index: number) => {
      const store = index % 2 ? odd : even;
      const key = { tenant: "acme", session: `s${index}` };
      const lease = await begin(store, key);
      // The same new contents in opposite orders, which would deadlock if they were inserted as given.
      for (let seq = 0; seq < 10; seq += 2) {
        const pair = [note(seq), note(seq + 1)];
        await store.append(lease, seq, index % 2 ? pair : pair.reverse());
      }
      return (await store.read(key)).length;
    };
    expect(await Promise.all(Array.from({ length: 30 }, (_, index) => write(index)))).toEqual(Array(30).fill(10));
  });
});
