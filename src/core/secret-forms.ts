import { unicodeEscape } from "./text.ts";

/** The search looks at this many characters at a time, and anything shorter would match in too much other text. */
export const SHORTEST_FORM = 4;
const SHORTEST_BASE64 = 7;
const FILTER_SIZE = 1 << 14;

/** A value as it is, and as it looks in JSON, in a URL and in base64. */
export function formsOf(value: string): string[] {
  const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
  const text = value.toWellFormed();
  const inAscii = inJson(text).replace(/[^ -~]/g, unicodeEscape);
  const json = [inJson(text), inJson(inJson(text)), inJson(text).replaceAll("/", "\\/"), inAscii];
  const url = [encodeURIComponent(text), encodeURI(text), new URLSearchParams({ "": text }).toString().slice(1)];
  const inLowerCase = url.map((form) => form.replace(/%[\dA-F]{2}/g, (code) => code.toLowerCase()));
  const base64 = base64Forms(text).flatMap((form) => [
    form,
    encodeURIComponent(form),
    form.replaceAll("+", "-").replaceAll("/", "_"),
  ]);
  return [...new Set([value, ...json, ...url, ...inLowerCase, ...base64])];
}

/**
 * Base64 takes three bytes at a time, so within a longer text, such as `user:password`, a value has one of three forms.
 * Each leaves out the characters at its ends that also depend on its neighbours.
 */
function base64Forms(text: string): string[] {
  const bytes = Buffer.from(text);
  const within = [0, 1, 2].map((before) => {
    const encoded = Buffer.concat([Buffer.alloc(before), bytes]).toString("base64");
    return encoded.slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3));
  });
  return [bytes.toString("base64"), ...within].filter(({ length }) => length >= SHORTEST_BASE64);
}

export interface Match {
  from: number;
  to: number;
  placeholder: string;
}

/** Finds any number of texts in one pass, so that masking costs no more on a server with a thousand tenants. */
export class FormIndex {
  private readonly byStart = new Map<number, { form: string; placeholder: string }[]>();
  /** Rules most places out more quickly than the map could. */
  private filter?: Uint8Array;

  add(form: string, placeholder: string): void {
    let key = 0;
    for (let at = 0; at < SHORTEST_FORM; at++) key = rolled(key, form.charCodeAt(at));
    if (!this.byStart.get(key)?.push({ form, placeholder })) this.byStart.set(key, [{ form, placeholder }]);
    this.filter ??= new Uint8Array(FILTER_SIZE);
    this.filter[slotOf(key)] = 1;
  }

  matchesIn(text: string): Match[] {
    const { filter, byStart } = this;
    const matches: Match[] = [];
    for (let at = 0, key = 0; filter && at < text.length; at++) {
      key = rolled(key, text.charCodeAt(at));
      const from = at + 1 - SHORTEST_FORM;
      if (filter[slotOf(key)] === 0 || from < 0) continue;
      for (const { form, placeholder } of byStart.get(key) ?? [])
        if (text.startsWith(form, from)) matches.push({ from, to: from + form.length, placeholder });
    }
    return matches;
  }
}

/** Seven bits of each of the last four characters. */
const rolled = (key: number, code: number) => ((key << 7) | (code & 0x7f)) & 0xfffffff;
const slotOf = (key: number) => (key ^ (key >> 14)) & (FILTER_SIZE - 1);
