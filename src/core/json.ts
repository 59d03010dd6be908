export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined if the text is not JSON. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined if the text is not a JSON object. */
export function parseObject(text: string): JsonObject | undefined {
  const value = parseJson(text);
  return isObject(value) ? value : undefined;
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, inner: unknown) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

/** A copy that shares no object with the original. Unlike `structuredClone`, it does not copy strings. */
export function copyOfJson<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOfJson) as Value;
  if (Object.getPrototypeOf(value) !== Object.prototype) return JSON.parse(JSON.stringify(value));
  const copy = { ...value } as Record<string, unknown>;
  for (const key in copy) {
    const member = copy[key];
    if (typeof member === "object") copy[key] = copyOfJson(member);
  }
  return copy as Value;
}

const BYTES_PER_VALUE = 24;

/** About how many bytes of memory it takes. */
export function sizeOfJson(value: unknown): number {
  if (typeof value === "string") return BYTES_PER_VALUE + value.length;
  let size = BYTES_PER_VALUE;
  if (typeof value === "object" && value !== null)
    for (const member of Object.values(value)) size += sizeOfJson(member);
  return size;
}

/** The JSON object that a text ends with. Prose may come before it, and a code fence around it. */
export function lastObjectIn(text: string): { value: JsonObject; start: number; end: number } | undefined {
  const body = text.slice(0, text.lastIndexOf("}") + 1);
  const start = matchingBrace(body);
  const value = start < 0 ? undefined : parseObject(body.slice(start));
  if (!value) return undefined;
  // After a colon or a comma inside an unclosed brace, it is only the end of a larger object that does not parse.
  const before = body.slice(0, start);
  const isInside = before.split("{").length > before.split("}").length && /[:,[]$/.test(before.trimEnd());
  return isInside ? undefined : { value, start, end: body.length };
}

/** Where the brace that ends the text was opened, or -1. It reads backwards, since prose may hold any quotes. */
function matchingBrace(text: string): number {
  let [depth, inString] = [0, false];
  for (let at = text.length - 1; at >= 0; at--) {
    // Read backwards, a quote within a string is one that has a backslash before it.
    if (text[at] === '"' && !(inString && text[at - 1] === "\\")) inString = !inString;
    else if (!inString && text[at] === "}") depth++;
    else if (!inString && text[at] === "{" && --depth === 0) return at;
  }
  return -1;
}
