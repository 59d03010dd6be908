import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { plural } from "../format.ts";

interface LatestProps<Item> {
  items: Item[];
  atOnce: number;
  noun: string;
  children(item: Item): ComponentChildren;
}

/** The end of a long list, and a button for what came before. */
export function Latest<Item>({ items, atOnce, noun, children }: LatestProps<Item>) {
  const [times, setTimes] = useState(1);
  const most = atOnce * times;
  return (
    <>
      {items.length > most && (
        <button type="button" class="button" onClick={() => setTimes(times * 2)}>
          Show more of {plural(items.length - most, `earlier ${noun}`)}
        </button>
      )}
      {items.slice(-most).map(children)}
    </>
  );
}
