import { useRef, useState } from "preact/hooks";

/**
 * A list that others change while it is being read. Each row keeps its place, even once its item is gone, and new rows
 * join at the end, up to `most` that are not gone. `clear` drops those that are.
 */
export function useStableRows<Item>(items: Item[], keyOf: (item: Item) => string, most = Infinity) {
  const shown = useRef(new Map<string, Item>()).current;
  const [, setClears] = useState(0);
  const present = new Map(items.map((item) => [keyOf(item), item]));
  const gone = [...shown.keys()].filter((key) => !present.has(key));
  for (const [key, item] of present) if (shown.has(key) || shown.size - gone.length < most) shown.set(key, item);
  return {
    rows: [...shown].map(([key, item]) => ({ key, item, isGone: !present.has(key) })),
    gone: gone.length,
    unshown: present.size - (shown.size - gone.length),
    clear() {
      for (const key of gone) shown.delete(key);
      setClears((clears) => clears + 1);
    },
  };
}
