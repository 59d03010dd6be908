const isLowSurrogate = (code: number) => code >= 0xdc00 && code <= 0xdfff;

/** The first `length` characters, or one fewer if that would split a surrogate pair: providers reject half of one. */
export function head(text: string, length: number): string {
  return text.slice(0, isLowSurrogate(text.charCodeAt(length)) ? length - 1 : length);
}

/** The last `length` characters, likewise. */
export function tail(text: string, length: number): string {
  const start = Math.max(0, text.length - length);
  return text.slice(isLowSurrogate(text.charCodeAt(start)) ? start + 1 : start);
}

/** The text on one line of at most `length` characters. */
export function oneLine(text: string, length: number): string {
  const flat = head(text, length * 4)
    .replace(/\s+/g, " ")
    .trim();
  return flat.length > length ? `${head(flat, length - 1)}…` : flat;
}

/** With commas between thousands. `toLocaleString` would cost 20 ms to load its data. */
export function grouped(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Names with commas, shortened if there are very many. */
export function listOf(names: string[]): string {
  return names.length > 40
    ? `${names.slice(0, 39).join(", ")}, … ${names.at(-1)} (${names.length} in all)`
    : names.join(", ");
}

/** Node 20 and 22 lack `RegExp.escape`. */
export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** One UTF-16 code unit as JSON escapes it, such as `\u001b`. */
export function unicodeEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
