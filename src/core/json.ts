export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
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
