// JSON for a graph of objects: it keeps shared references, cycles, Maps, Sets and class instances. The text comes in
// parts of a bounded size, so that a large graph can be written and read without holding up the event loop.

export type Classes = Record<string, { prototype: object }>;

/** Its kind, its members as JSON, and the members that are other nodes, by their numbers. Node 0 is the root. */
type Node = [kind: string, members: object, links: [key: string | number, node: number][]];
type Members = Record<string | number, unknown>;

const PART_CHARS = 256 * 1024;
/** Objects this near the root are always nodes, so that a long list of them can be split between parts. */
const SPLIT_DEPTH = 2;
const NOT_JSON = [undefined, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, Number.NaN];

/** Throws if the graph holds an instance of any other class. The graph must not change until the last part is made. */
export function* encodeGraph(root: object, classes: Classes): Generator<string> {
  const kinds = new Map<unknown, string>(Object.entries({ ...classes, Map, Set }).map(([k, c]) => [c.prototype, k]));
  const shared = sharedIn(root);
  const numbers = new Map<unknown, number>([[root, 0]]);
  const queue: [value: unknown, depth: number][] = [[root, 0]];

  /** Plain JSON can stand for it. */
  const isInline = (value: unknown): boolean => {
    if (typeof value !== "object" || value === null) return !NOT_JSON.includes(value as number);
    if (shared.has(value) || !isPlain(value)) return false;
    if (Array.isArray(value)) return value.every(isInline);
    return Object.values(value).every((member) => member === undefined || isInline(member));
  };

  function nodeOf(value: unknown, depth: number): Node {
    if (typeof value !== "object" || value === null) return ["constant", [String(value)], []];
    const kind = isPlain(value) ? "plain" : kinds.get(Object.getPrototypeOf(value));
    if (!kind) throw new Error(`A ${value.constructor.name} cannot be stored.`);
    const isList = Array.isArray(value) || value instanceof Map || value instanceof Set;
    const members = (isList ? [...membersOf(value)] : { ...value }) as Members;
    const links: Node[2] = [];
    for (const key of isList ? (members as unknown as unknown[]).keys() : Object.keys(members)) {
      const member = members[key];
      if (member === undefined && !isList) continue;
      const isSplit = depth < SPLIT_DEPTH && typeof member === "object" && member !== null;
      if (!isSplit && isInline(member)) continue;
      if (!numbers.has(member)) numbers.set(member, queue.push([member, depth + 1]) - 1);
      links.push([key, numbers.get(member) as number]);
      members[key] = null;
    }
    return [kind, members, links];
  }

  let part = "";
  for (const [value, depth] of queue) {
    if (part.length >= PART_CHARS) {
      yield `[${part}]`;
      part = "";
    }
    part += (part && ",") + JSON.stringify(nodeOf(value, depth));
  }
  yield `[${part}]`;
}

/** Throws if a part is missing. */
export async function decodeGraph(parts: AsyncIterable<string> | Iterable<string>, classes: Classes): Promise<unknown> {
  const nodes: Node[] = [];
  for await (const part of parts) for (const node of JSON.parse(part)) nodes.push(node);
  const values = nodes.map(([kind, members]): unknown => {
    if (kind === "plain") return members;
    if (kind === "constant") return NOT_JSON.find((constant) => String(constant) === String(members));
    if (kind === "Map" || kind === "Set") return kind === "Map" ? new Map() : new Set();
    return Object.setPrototypeOf(members, (classes[kind] as Classes[string]).prototype);
  });
  const valueAt = (node: number) => {
    if (node >= values.length) throw new Error("The graph is cut short.");
    return values[node];
  };
  for (const [index, [, members, links]] of nodes.entries()) {
    for (const [key, node] of links) (members as Members)[key] = valueAt(node);
    const [value, list] = [values[index], members as unknown[]];
    if (value instanceof Set) for (const member of list) value.add(member);
    if (value instanceof Map) for (let at = 0; at < list.length; at += 2) value.set(list[at], list[at + 1]);
  }
  return valueAt(0);
}

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === Array.prototype || prototype === null;
}

function membersOf(value: object): Iterable<unknown> {
  if (value instanceof Map) return [...value].flat();
  return Array.isArray(value) || value instanceof Set ? value : Object.values(value);
}

/** The objects that are reached in more than one way. */
function sharedIn(root: object): Set<object> {
  const [seen, shared] = [new Set([root]), new Set<object>()];
  for (const value of seen) {
    for (const member of membersOf(value)) {
      if (typeof member === "object" && member !== null) (seen.has(member) ? shared : seen).add(member);
    }
  }
  return shared;
}
