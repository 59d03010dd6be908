import { canonicalJson, isObject, type Json, type JsonObject } from "./json.ts";

export const REDACTED = /\[redacted:(?:c\d+~)*c\d+\.\d+\]/g;
/** A shorter value would match in too much text that has nothing to do with it. */
const SHORTEST_MASKED_VALUE = 4;

/**
 * Swaps the arguments that policy keeps out of the journal for placeholders. The values live only here, in the memory of
 * the process that ran the call, and go back in just before the gate checks it.
 */
export class Redactor {
  constructor(
    private readonly values = new Map<string, Json>(),
    private readonly placeholders = new Map<string, string>(),
    private readonly texts = new Map<string, string>(),
    private readonly tasks = "",
  ) {}

  /** For the sub-agent of this task: the same values, and new placeholders that no other agent's can be taken for. */
  within(task: string): Redactor {
    return new Redactor(this.values, this.placeholders, this.texts, `${this.tasks}${task}~`);
  }

  get isEmpty(): boolean {
    return this.values.size === 0;
  }

  /** Takes over the values of an earlier run of the same session. */
  adopt(earlier: Redactor): void {
    for (const [placeholder, value] of earlier.values) this.values.set(placeholder, value);
    for (const [text, placeholder] of earlier.texts) this.texts.set(text, placeholder);
  }

  /** `fields` are dotted paths in which `*` is any key or index. */
  conceal(call: string, args: JsonObject, fields: string[]): JsonObject {
    const walk = (value: Json, paths: string[][]): Json => {
      if (paths.some((path) => path.length === 0)) return this.placeholderFor(call, value);
      if (paths.length === 0) return value;
      return mapChildren(value, (inner, key) =>
        walk(
          inner,
          paths.filter(([step]) => step === "*" || step === key).map((path) => path.slice(1)),
        ),
      );
    };
    return walk(
      args,
      fields.map((field) => field.split(".")),
    ) as JsonObject;
  }

  /** Conceals, in any other argument, the values that are concealed already. */
  concealWithin(args: JsonObject): JsonObject {
    return mapTexts(args, (text) => this.mask(text));
  }

  /** The same object if it held no placeholder. */
  reveal(args: JsonObject): JsonObject {
    let found = false;
    const lookUp = (placeholder: string) => {
      found ||= this.values.has(placeholder);
      return this.values.has(placeholder) ? (this.values.get(placeholder) ?? null) : placeholder;
    };
    const walk = (value: Json): Json => {
      if (typeof value !== "string") return mapChildren(value, walk);
      return this.values.has(value)
        ? lookUp(value)
        : value.replace(REDACTED, (placeholder) => String(lookUp(placeholder)));
    };
    const revealed = this.isEmpty ? args : walk(args);
    return found ? (revealed as JsonObject) : args;
  }

  /** Replaces concealed values wherever else they turn up: in prose, a result or an error. */
  mask(text: string): string {
    if (this.texts.size === 0) return text;
    const longestFirst = [...this.texts.keys()].sort((a, b) => b.length - a.length);
    // A placeholder is matched first, so that a value never matches inside one.
    const pieces = text.split(new RegExp(`(${REDACTED.source})`));
    const masked = (piece: string): string => {
      const value = longestFirst.find((candidate) => piece.includes(candidate));
      return value === undefined ? piece : piece.split(value).map(masked).join(this.texts.get(value));
    };
    return pieces.map((piece, index) => (index % 2 === 1 ? piece : masked(piece))).join("");
  }

  /** Where the text ends in what may be the start of a concealed value. Its length, if it does not. */
  startOfUnfinished(text: string): number {
    let start = text.length;
    for (const value of this.texts.keys()) {
      for (let at = Math.max(0, text.length - value.length + 1); at < start; at++)
        if (value.startsWith(text.slice(at))) start = at;
    }
    return start;
  }

  private placeholderFor(call: string, value: Json): string {
    if (typeof value === "string" && value.match(REDACTED)?.[0] === value) return value;
    // Each part gets a placeholder of its own, which stands for exactly the text that it replaces.
    for (const text of leavesOf(value).filter(({ length }) => length >= SHORTEST_MASKED_VALUE)) {
      for (const form of [text, JSON.stringify(text).slice(1, -1)]) this.texts.set(form, this.register(call, form));
    }
    return this.register(call, value);
  }

  private register(call: string, value: Json): string {
    const key = canonicalJson(value);
    const placeholder = this.placeholders.get(key) ?? `[redacted:${this.tasks}${call}.${this.values.size + 1}]`;
    this.placeholders.set(key, placeholder);
    this.values.set(placeholder, value);
    return placeholder;
  }
}

export function mapTexts(args: JsonObject, change: (text: string) => string): JsonObject {
  const walk = (value: Json): Json => (typeof value === "string" ? change(value) : mapChildren(value, walk));
  return walk(args) as JsonObject;
}

function mapChildren(value: Json, change: (inner: Json, key: string) => Json): Json {
  if (Array.isArray(value)) return value.map((inner, index) => change(inner, String(index)));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, change(inner, key)]));
}

/** Every string and number within a value, as text. */
export function leavesOf(value: Json): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value).trim()];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(leavesOf) : [];
}
