import { createHash } from "node:crypto";
import { expect, it } from "vitest";
import { digest } from "../../src/core/digest.ts";
import type { Store } from "../../src/core/store.ts";
import { begin, blobsOf, type Database, KEY, note, OTHER, onBothStores, refusal } from "./harness.ts";

/** Text that never repeats itself, and is the same on every run. */
const prose = (seed: string, length: number) =>
  Buffer.from(createHash("shake256", { outputLength: length }).update(seed).digest("base64").slice(0, length));

const holding = (...blobs: Uint8Array[]) => [note(1, { content: undefined, blobs: blobsOf(...blobs) })];
const storedIn = async (store: Store) => (await store.size("acme")).storedBytes;

async function expectIntact(store: Store, ...blobs: Uint8Array[]) {
  for (const blob of blobs) expect(digest((await store.readBlob("acme", digest(blob))) ?? "")).toBe(digest(blob));
}

onBothStores("large blobs", (fresh) => {
  it("stores about as much for an append as it adds", async () => {
    const store = (await fresh()).open();
    const lease = await begin(store);
    const text = prose("log", 200_000);
    const version = (count: number) => text.subarray(0, count * 2000);
    for (let seq = 0; seq < 100; seq++) await store.append(lease, seq, holding(version(seq), version(seq + 1)));
    expect(await storedIn(store)).toBeLessThan(100 * 8000);
    expect((await store.inspect(KEY)).problems).toEqual([]);
    await expectIntact(store, version(0), version(8), version(9), text);
  });

  it("an insertion anywhere in 8 MB stores a few pieces, and a repeat stores none", async () => {
    const store = (await fresh()).open();
    const text = prose("book", 8_000_000);
    const lease = await begin(store, KEY, holding(text));
    for (const [index, at] of [0, 4_000_000].entries()) {
      const before = await storedIn(store);
      const edited = Buffer.concat([text.subarray(0, at), Buffer.from("inserted"), text.subarray(at)]);
      await store.append(lease, index + 1, holding(edited));
      expect((await storedIn(store)) - before).toBeLessThan(40_000);
      await expectIntact(store, edited);
    }
    const before = await storedIn(store);
    await store.append(lease, 3, holding(text));
    expect((await storedIn(store)) - before).toBeLessThan(500);
  });

  it("keeps blobs of any shape, and each tenant's apart", async () => {
    const store = (await fresh()).open();
    const content = { text: String(prose("json", 50_000)) };
    const blobs = [
      prose("a", 16_384),
      prose("b", 16_385),
      Buffer.alloc(3_000_000),
      Buffer.from(JSON.stringify(content)),
    ];
    await begin(store, KEY, [note(1, { content, blobs: blobsOf(...blobs) })]);
    await expectIntact(store, ...blobs);
    expect(await storedIn(store)).toBeLessThan(200_000);
    expect(await store.read(KEY)).toMatchObject([{ content }]);
    expect(await store.readBlob("rival", digest(blobs[1]))).toBeUndefined();
  });

  it("takes thousands of small blobs in one append, some of them stored already", async () => {
    const store = (await fresh()).open();
    const blobs = Array.from({ length: 5000 }, (_, index) => Buffer.from(`module ${index}`));
    const lease = await begin(store, KEY, holding(...blobs.slice(0, 1000)));
    await store.append(lease, 1, holding(...blobs));
    await store.release(lease);
    await expectIntact(store, blobs[0], blobs[4999]);
    await store.deleteSession(KEY);
    expect(await store.reclaim("acme")).toMatchObject({ contents: 5000 });
  });

  it("reclaims the pieces of a deleted session, but not those that another shares", async () => {
    const store = (await fresh()).open();
    const kept = prose("kept", 2_000_000);
    const doomed = Buffer.concat([kept, prose("doomed", 100_000)]);
    await store.release(await begin(store, OTHER, holding(kept)));
    const alone = await storedIn(store);
    await store.release(await begin(store, KEY, holding(doomed)));
    await store.deleteSession(KEY);
    const bytes = (await storedIn(store)) - alone;
    expect(await store.reclaim("acme")).toEqual({ contents: 1, bytes });
    expect(await store.readBlob("acme", digest(doomed))).toBeUndefined();
    await expectIntact(store, kept);
    await store.deleteSession(OTHER);
    await store.reclaim("acme");
    expect(await storedIn(store)).toBe(0);
  });

  it("loses no piece that an append takes up while it is being reclaimed", async () => {
    const database = await fresh();
    const [writer, collector] = [database.open(), database.open()];
    for (let round = 0; round < 15; round++) {
      const blob = Buffer.concat([prose("shared", 200_000), prose(`${round}`, 100)]);
      const lease = await begin(writer);
      const collect = () => collector.reclaim("acme");
      await Promise.all([writer.append(lease, 0, holding(blob)), collect(), collect().then(collect)]);
      await expectIntact(writer, blob);
      await writer.release(lease);
      await writer.deleteSession(KEY);
    }
  });

  const text = prose("harmed", 300_000);
  const bent = Buffer.from("x");
  const pieceOf = async (database: Database, kind: "text" | "list") => {
    const rows = await database.all<{ hash: string; bytes: Uint8Array }>("SELECT hash, bytes FROM legato_pieces");
    return rows.find(({ bytes }) => text.includes(Buffer.from(bytes)) === (kind === "text"))?.hash ?? "";
  };
  const lose = (kind: "text" | "list") => async (db: Database) =>
    db.run("DELETE FROM legato_pieces WHERE hash = ?", await pieceOf(db, kind));
  const alter = (kind: "text" | "list") => async (db: Database) =>
    db.run("UPDATE legato_pieces SET bytes = ? WHERE hash = ?", bent, await pieceOf(db, kind));

  it.each([
    ["piece", "missing", lose("text")],
    ["piece", "altered", alter("text")],
    ["list of pieces", "missing", lose("list")],
    ["list of pieces", "altered", alter("list")],
    ["outline", "missing", (db: Database) => db.run("DELETE FROM legato_outlines")],
    ["outline", "altered", (db: Database) => db.run("UPDATE legato_outlines SET bytes = ?", bent)],
  ])("a blob whose %s is %s is reported, and storing it again repairs it", async (_part, fault, harm) => {
    const database = await fresh();
    const store = database.open();
    const lease = await begin(store, KEY, holding(text));
    expect(await harm(database)).toBe(1);
    expect((await store.inspect(KEY)).problems).toMatchObject([{ seq: 1, part: "blob", fault }]);
    const reading = store.readBlob("acme", digest(text));
    if (fault === "missing") expect(await reading).toBeUndefined();
    else expect(await refusal(reading, "store-damaged")).toContain(digest(text));

    await store.append(lease, 1, holding(text));
    expect((await store.inspect(KEY)).problems).toEqual([]);
    await expectIntact(store, text);
  });
});
