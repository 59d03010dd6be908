import { digest } from "../../core/digest.ts";

const LONGEST_NAME = 64;

/** The API's part never holds `__` or ends in `_`, so `api__a__*` cannot match the tools of an API `a__b`. */
export function prefixOf(api: string): string {
  const legal = (api.match(/[A-Za-z0-9-]+/g) ?? []).join("_");
  return `api__${legal === api ? api : marked(legal, api, 32)}__`;
}

/**
 * A valid name for each item, of at most `room` characters. Names that are too long or alike all get a mark made from
 * their item's `key`, so none depends on the order of the document.
 */
export function uniqueNames(items: { wanted: string; key: string }[], room = LONGEST_NAME): string[] {
  const names = items.map(({ wanted }) =>
    unaccented(wanted)
      .replace(/[^\w-]+/g, "_")
      .replace(/^_+|(?<=[^_])_+$/g, ""),
  );
  const counts = countsOf(names);
  return items.map(({ key }, index) => {
    const name = names[index] ?? "";
    return name !== "" && name.length <= room && counts.get(name) === 1 ? name : marked(name, key, room);
  });
}

export function toolNames(api: string, operations: { wanted: string; key: string }[]): string[] {
  const prefix = prefixOf(api);
  return uniqueNames(operations, LONGEST_NAME - prefix.length).map((name) => prefix + name);
}

export const unaccented = (text: string) => text.normalize("NFKD").replace(/\p{M}/gu, "");

export function countsOf(names: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

function marked(name: string, key: string, room: number): string {
  const mark = digest(key).slice(0, 8);
  return [name.slice(0, room - mark.length - 1).replace(/_+$/, ""), mark].filter(Boolean).join("_");
}
