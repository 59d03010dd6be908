import { expect, it } from "vitest";
import { digest } from "../../src/core/digest.ts";
import { begin, KEY, note, onBothStores } from "./harness.ts";

const files = Array.from({ length: 3500 }, (_, index) =>
  Buffer.from(`file ${index}`.padEnd(index === 7 ? 40_000 : 20)),
);
const blobs = new Map(files.map((bytes) => [digest(bytes), bytes]));

onBothStores("a record with thousands of blobs", (fresh) => {
  it("is stored in steps, and loses none to a reclaim that comes before it", async () => {
    const store = (await fresh()).open();
    const lease = await begin(store);
    // So that neither side has to wait for a connection.
    await Promise.all([store.reclaim(KEY.tenant), store.reclaim(KEY.tenant)]);
    let isStored = false;
    const appending = store.append(lease, 0, [{ ...note(1), blobs }]).finally(() => {
      isStored = true;
    });
    let reclaimed = 0;
    while (reclaimed === 0 && !isStored) reclaimed = (await store.reclaim(KEY.tenant)).contents;
    await appending;
    expect(reclaimed).toBeGreaterThan(0);
    expect((await store.inspect(KEY)).problems).toEqual([]);
    expect((await store.readBlobs?.(KEY.tenant, [...blobs.keys()]))?.size).toBe(files.length);
  });

  it("is refused if one is misnamed", async () => {
    const store = (await fresh()).open();
    const misnamed = new Map([...blobs, ["f".repeat(64), Buffer.from("other")]]);
    await expect(store.append(await begin(store), 0, [{ ...note(1), blobs: misnamed }])).rejects.toThrow("SHA-256");
    expect(await store.read(KEY)).toEqual([]);
  });
});
