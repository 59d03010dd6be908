import { type Clock, sleep } from "./clock.ts";

const LONGEST_SLICE_MS = 5;
/** A list this short is finished in one go, so that nothing can come between the steps of a small change. */
const FEWEST_ITEMS = 64;

/** Visits the items in order, and lets the process's other work run between slices of a long list. */
export async function inTurns<Item>(clock: Clock, items: Iterable<Item>, visit: (item: Item) => void): Promise<void> {
  let [count, sliceEndsAt] = [0, 0];
  for (const item of items) {
    if (++count > FEWEST_ITEMS && clock.nextTurn && clock.now() >= sliceEndsAt) {
      await clock.nextTurn();
      sliceEndsAt = clock.now() + LONGEST_SLICE_MS;
    }
    visit(item);
  }
}

/** Comes between two passes over a list, where each is too quick to be worth slicing. */
export async function betweenPasses(clock: Clock, length: number): Promise<void> {
  if (length > FEWEST_ITEMS) await clock.nextTurn?.();
}

/** For work on each slice that is itself asynchronous. Other work runs between the slices. */
export async function* inSlices<Item>(clock: Clock, items: Item[], size = 1000): AsyncGenerator<Item[]> {
  for (let from = 0; from < items.length; from += size) {
    if (from > 0) await sleep(clock, 0);
    yield items.slice(from, from + size);
  }
}
