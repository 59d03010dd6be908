import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { expect, it } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { begin, blobsOf, KEY, note, notes, OTHER, onBothStores, refusal, sqliteDatabase } from "./harness.ts";

onBothStores("garbage collection", (fresh) => {
  it("deletes a session only when nobody holds it", async () => {
    const store = (await fresh()).open();
    const lease = await begin(store, KEY, notes(3));
    await refusal(store.deleteSession(KEY), "session-busy");
    await store.release(lease);
    expect(await store.deleteSession(KEY)).toEqual({ records: 3 });
    expect(await store.findSession(KEY)).toBeUndefined();
  });

  it("keeps out the old writer of a deleted session whose name is used again", async () => {
    const database = await fresh();
    const store = database.open();
    const old = await begin(store);
    await store.lockWorkspace(old, "w1");
    await database.run("UPDATE legato_sessions SET expires_at = 1");
    await store.deleteSession(KEY);
    await begin(store);
    await refusal(store.append(old, 0, notes(1)), "lease-lost");
    expect(await store.lockWorkspace(await begin(store, OTHER), "w1")).toBe(true);
  });

  it("reclaims exactly what no record of the tenant refers to", async () => {
    const store = (await fresh()).open();
    const rival = { tenant: "rival", session: "one" };
    const doomed = [note(1, { blobs: blobsOf("shared", "own") }), note(2)];
    await store.release(await begin(store, KEY, doomed));
    await begin(store, OTHER, [note(1, { blobs: blobsOf("shared") }), note(3, { content: undefined })]);
    await begin(store, rival, doomed);
    expect(await store.reclaim("acme")).toEqual({ contents: 0, bytes: 0 });

    await store.deleteSession(KEY);
    const before = await store.size("acme");
    const bytes = "own".length + JSON.stringify(note(2).content).length;
    expect(await store.reclaim("acme")).toEqual({ contents: 2, bytes });
    expect((await store.size("acme")).storedBytes).toBe(before.storedBytes - bytes);
    expect(before.diskBytes).toBeGreaterThan(before.storedBytes);
    expect(await store.readBlob("acme", digest("own"))).toBeUndefined();
    for (const key of [OTHER, rival]) expect((await store.inspect(key)).problems).toEqual([]);
    expect((await store.size("nobody")).storedBytes).toBe(0);
  });

  it("runs alongside appends and deletions without losing content", async () => {
    const database = await fresh();
    const [writer, collector] = [database.open(), database.open()];
    const records = [note(1, { blobs: blobsOf("snapshot") }), ...notes(20)];
    for (let round = 0; round < 40; round++) {
      const lease = await begin(writer);
      const collect = () => collector.reclaim("acme");
      await Promise.all([writer.append(lease, 0, records), collect(), collect().then(collect)]);
      expect((await writer.inspect(KEY)).problems).toEqual([]);
      await writer.release(lease);
      await writer.deleteSession(KEY);
    }
  });
});

it("gives SQLite's disk space back", async () => {
  const database = sqliteDatabase();
  const store = database.open();
  const onDisk = () => statSync(database.target).size + statSync(`${database.target}-wal`).size;
  await store.release(await begin(store, KEY, [note(1, { blobs: blobsOf(randomBytes(8_000_000)) })]));
  expect(onDisk()).toBeGreaterThan(8_000_000);
  await store.deleteSession(KEY);
  await store.reclaim("acme");
  expect(onDisk()).toBeLessThan(200_000);
  expect(await store.size("acme")).toEqual({ storedBytes: 0, diskBytes: onDisk() });
});
