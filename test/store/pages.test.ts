import { expect, it } from "vitest";
import type { Store } from "../../src/core/store.ts";
import { begin, KEY, note, notes, onBothStores } from "./harness.ts";

async function pageLengths(store: Store, firstPageRecords?: number): Promise<number[]> {
  const lengths = [];
  for await (const page of store.readPages?.(KEY, 0, firstPageRecords) ?? []) lengths.push(page.length);
  return lengths;
}

onBothStores("pages of a journal", (fresh) => {
  it("start as short as a reader asks", async () => {
    const store = (await fresh()).open();
    await begin(store, KEY, notes(100));
    const lengths = await pageLengths(store, 10);
    expect(lengths[0]).toBeLessThanOrEqual(10);
    expect(lengths.reduce((a, b) => a + b)).toBe(100);
  });

  it("hold few records if their facts are large", async () => {
    const store = (await fresh()).open();
    await begin(
      store,
      KEY,
      [1, 2, 3, 4].map((n) => note(n, { facts: { paths: "x".repeat(2_500_000) } })),
    );
    expect(Math.max(...(await pageLengths(store)))).toBeLessThanOrEqual(2);
  });
});
