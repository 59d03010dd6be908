import { digest } from "../digest.ts";

// A model that quotes a customer or a web page may copy a tag out of it. The session remembers each tag that came in
// such text, in a form that other spacing, quotes or escapes do not change, so that the copy is not taken for a call.

/** Hashes of the bodies that have come with each opening tag, by that tag's hash. Most sessions never hear one. */
export type HeardTags = Map<string, Set<string>>;

export const CONFIRM = "act:confirm";

/** A tag that was never closed may be repeated with any body. */
const ANY_BODY = "*";
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: " " };

export interface TagPrint {
  opening: string;
  body: string;
  /** The value of its `act:confirm`. */
  mark?: string;
}

export function hear(heard: HeardTags, text: string): void {
  if (!/act\s*:/i.test(text)) return;
  const add = (key: string, body: string) => heard.set(key, (heard.get(key) ?? new Set()).add(body));
  for (const { opening, body, mark } of printsIn(text)) {
    add(opening, body);
    if (mark) add(hashOf(mark), ANY_BODY);
  }
}

export function wasHeard(heard: HeardTags, { opening, body }: TagPrint): boolean {
  const bodies = heard.get(opening);
  return bodies !== undefined && (body === ANY_BODY || bodies.has(ANY_BODY) || bodies.has(body));
}

export function wasMarkHeard(heard: HeardTags, mark: string): boolean {
  return heard.has(hashOf(mark));
}

/** Each piece ends where the next tag starts, so the work is linear whatever the text. */
export function printsIn(text: string): TagPrint[] {
  const pieces = unescaped(text).split(/<\s?act\s?:\s?/);
  return pieces.slice(1).map((piece) => {
    const [head = "", name, inside = ""] = /^([\w.-]*)([^<>]*)/.exec(piece) ?? [];
    const attributes = inside
      .replace(/\/\s?$/, "")
      .split(/[\s"'](?=[\w:.-]{1,128}\s?=)/)
      .map((attribute) => attribute.replace(/[\s"']/g, "").replace(/(?<==)\d+\.\d+$/, (number) => `${Number(number)}`));
    const own = attributes.filter((attribute) => attribute !== "" && !attribute.startsWith("act:"));
    const closer = piece.search(/<\s?\/\s?act\s?:/);
    // Only letters count in a body, since a search or a file read puts numbers and marks before each line.
    const letters = (body: string) => hashOf(body.replace(/\P{L}/gu, ""));
    const isSelfClosing = /\/\s?$/.test(inside);
    return {
      opening: hashOf([name, ...own.sort()].join(" ")),
      body: isSelfClosing ? letters("") : closer < 0 ? ANY_BODY : letters(piece.slice(head.length, closer)),
      mark: attributes.find((attribute) => attribute.startsWith(`${CONFIRM}=`))?.slice(CONFIRM.length + 1),
    };
  });
}

/** Undoes what JSON, HTML, mail programs and word processors do to a tag. */
function unescaped(text: string): string {
  const character = (code: number) => (code <= 0x10ffff ? String.fromCodePoint(code) : "");
  return text
    .replace(/\\+(?:u([\da-f]{4})|([nrt]))?/gi, (_, hex, space) =>
      hex ? character(Number.parseInt(hex, 16)) : space ? "\n" : "",
    )
    .replace(/&(?:amp;){0,4}(?:(amp|lt|gt|quot|apos|nbsp)|#(\d{1,7}|x[\da-f]{1,6}));/gi, (_, name, code) =>
      name ? (ENTITIES[name.toLowerCase()] ?? "") : character(Number(`0${code}`)),
    )
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Cf}/gu, "")
    .replace(/[“”„‘’«»`]/g, '"')
    .replace(/^(?:>[ >]*|\d+\|)/gm, "")
    .replace(/\s+/g, " ");
}

function hashOf(text: string): string {
  return digest(text).slice(0, 12);
}
