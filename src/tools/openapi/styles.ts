import { isObject, type Json } from "../../core/json.ts";

/** How a parameter or a form's field is written. */
export interface Style {
  name: string;
  style: string;
  explode: boolean;
  allowReserved: boolean;
}

export type Pair = [name: string, value: string];

/** What a server may take for a slash, once it has decoded a path. */
export const ENCODED_SLASH = /%(?:25)?(?:2F|5C)/i;

const DELIMITERS: Record<string, string> = { spaceDelimited: "%20", pipeDelimited: "%7C" };

export function encode(text: string): string {
  return encodeURIComponent(text.toWellFormed());
}

/** Even with `allowReserved`, what would end the value or the query stays encoded. */
function encodeAllowingReserved(text: string): string {
  return encode(text).replace(/%(3A|2F|3F|40|24|2C|5B|5D)/g, decodeURIComponent);
}

/** No style says how to write a value within a value, so that is JSON. */
export function asText(value: Json): string {
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** The styles `simple`, `label` and `matrix`, for a path or a header. */
export function expand({ name, style, explode }: Style, value: Json, escaped = encode): string {
  const text = (item: Json) => escaped(asText(item));
  const items = isObject(value)
    ? Object.entries(value).map(([key, item]) => `${text(key)}${explode ? "=" : ","}${text(item)}`)
    : [value].flat().map(text);
  if (style === "simple") return items.join(",");
  if (style === "label") return `.${items.join(explode ? "." : ",")}`;
  const named = (item: string) => `;${encode(name)}${item && `=${item}`}`;
  if (!explode) return named(items.join(","));
  return items.map((item) => (isObject(value) ? `;${item}` : named(item))).join("");
}

/** The styles of a query, a cookie or a form. Names and values come percent-encoded. */
export function pairsOf({ name, style, explode, allowReserved }: Style, value: Json): Pair[] {
  const text = (item: Json) => (allowReserved ? encodeAllowingReserved : encode)(item === null ? "" : asText(item));
  if (style === "deepObject") return bracketed(name, value).map(([key, item]) => [encode(key), text(item)]);
  if (explode && isObject(value)) {
    return Object.entries(value).flatMap(([key, item]) => [item].flat().map((each): Pair => [encode(key), text(each)]));
  }
  const items = (isObject(value) ? Object.entries(value).flat() : [value].flat()).map(text);
  if (explode) return items.map((item) => [encode(name), item]);
  return [[encode(name), items.join(DELIMITERS[style] ?? ",")]];
}

/** The specification stops at one level. Deeper ones are written as `a[b][0]`, which is what such APIs read. */
function bracketed(name: string, value: Json): [string, Json][] {
  if (typeof value !== "object" || value === null) return [[name, value]];
  return Object.entries(value).flatMap(([key, item]) => bracketed(`${name}[${key}]`, item));
}

export function joined(pairs: Pair[], separator: string): string {
  return pairs.map((pair) => pair.join("=")).join(separator);
}
