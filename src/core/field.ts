import { LegatoError } from "./errors.ts";
import { isObject } from "./json.ts";
import { suggestion } from "./suggestion.ts";
import { oneLine } from "./text.ts";

const LONGEST_LIST = 1000;
export const MS_PER = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const LONGEST_DURATION_MS = 366 * MS_PER.d;

export type KeyPath = (string | number)[];

/** One value in a settings file or in the library's options, which knows where it stands and so can be refused well. */
export class Field {
  constructor(
    readonly value: unknown,
    private readonly placeOf: (path: KeyPath) => string,
    private readonly path: KeyPath = [],
  ) {}

  /** `file:line`, or the option's name. */
  get place(): string {
    return this.placeOf(this.path);
  }

  get name(): string {
    const key = this.path.findLast((step) => typeof step === "string");
    if (key === undefined) return "the settings";
    return typeof this.path.at(-1) === "number" ? `each entry of ${key}` : key;
  }

  fail(cause: string): never {
    throw new LegatoError("usage", `${this.place}: ${cause}`);
  }

  /** The keys that are present, whatever they are called. */
  entries(): [string, Field][] {
    if (!isObject(this.value)) return this.mustBe("a mapping of keys to values");
    const present = Object.entries(this.value).filter(([, value]) => value !== undefined);
    return present.map(([key, value]) => [key, new Field(value, this.placeOf, [...this.path, key])]);
  }

  keys<Key extends string>(known: readonly Key[]): Partial<Record<Key, Field>> {
    const entries = this.entries();
    for (const [key, field] of entries) {
      if (!known.includes(key as Key)) field.fail(`unknown key ${shown(key)}. ${suggestion(key, known)}`);
    }
    return Object.fromEntries(entries) as Partial<Record<Key, Field>>;
  }

  /** A list, or one value standing for a list of one. A key with nothing after it is an empty list. */
  items(): Field[] {
    if (this.value === null) return [];
    if (!Array.isArray(this.value)) return [this];
    if (this.value.length > LONGEST_LIST) this.fail(`${this.name} has more than ${LONGEST_LIST} entries. Use fewer.`);
    return Array.from(this.value, (value, index) => new Field(value, this.placeOf, [...this.path, index]));
  }

  text(problemWith?: (text: string) => string | undefined): string {
    if (typeof this.value === "number" || typeof this.value === "boolean") return this.mustBe("text in quotes");
    if (typeof this.value !== "string" || this.value.trim() === "") return this.mustBe("text");
    const text = this.value.trim();
    const problem = problemWith?.(text);
    return problem ? this.fail(`${shown(text)} ${problem}.`) : text;
  }

  texts(problemWith?: (text: string) => string | undefined): string[] {
    // Each of these would be valid YAML, and a pattern that silently matches nothing.
    const mistake = (text: string) => {
      if (/^[“”‘’„]/.test(text)) return "is in curly quotes. Use straight ones";
      if (/[\u200b\u2060\ufeff]/.test(text)) return "holds an invisible character. Type it again";
      const isOneValue = !Array.isArray(this.value);
      return isOneValue && /,\s/.test(text) ? "is one value. Write several as a list: [a, b]" : undefined;
    };
    return this.items().map((item) => item.text((text) => mistake(text) ?? problemWith?.(text)));
  }

  url(): string {
    return this.text((url) =>
      /^https?:\/\//i.test(url) && URL.canParse(url) ? undefined : "is not a URL. Start it with https:// or http://",
    );
  }

  /** A wrong value is not quoted back: what stands here by mistake is usually the key itself. */
  variableName(): string {
    if (/^[A-Z_][A-Z\d_]*$/.test(this.text())) return this.text();
    return this.fail(`${this.name} must be the name of an environment variable, in capitals, and not the key.`);
  }

  choice<Choice extends string>(choices: readonly Choice[]): Choice {
    if (choices.includes(this.value as Choice)) return this.value as Choice;
    return this.fail(`${this.name} cannot be ${shown(this.value)}. ${suggestion(String(this.value), choices)}`);
  }

  flag(): boolean {
    return typeof this.value === "boolean" ? this.value : this.mustBe("true or false");
  }

  number(): number {
    return typeof this.value === "number" && Number.isFinite(this.value) ? this.value : this.mustBe("a number");
  }

  count(most: number): number {
    const { value } = this;
    const fits = typeof value === "number" && Number.isInteger(value) && value >= 1 && value <= most;
    return fits ? value : this.mustBe(`a whole number from 1 to ${most}`);
  }

  whole(): number {
    const { value } = this;
    const fits = typeof value === "number" && Number.isSafeInteger(value) && value >= 0;
    return fits ? value : this.mustBe("a whole number of 0 or more, in plain digits");
  }

  dollars(): number {
    const amount =
      typeof this.value === "string" && /^\$\d+(\.\d+)?$/.test(this.value) ? Number(this.value.slice(1)) : this.value;
    const fits = typeof amount === "number" && Number.isFinite(amount) && amount >= 0;
    return fits ? amount : this.mustBe("an amount in dollars, such as 2.50");
  }

  durationMs(longestMs = LONGEST_DURATION_MS): number {
    const [, amount, unit] = (typeof this.value === "string" && /^(\d+(?:\.\d+)?) ?([smhdw])$/.exec(this.value)) || [];
    const ms = Math.round(Number(amount) * MS_PER[unit as keyof typeof MS_PER]);
    return ms > 0 && ms <= longestMs
      ? ms
      : this.mustBe(`a time such as 90s, 15m, 24h or 7d, up to ${longestMs / MS_PER.d}d`);
  }

  private mustBe(wanted: string): never {
    return this.fail(`${this.name} must be ${wanted}, not ${shown(this.value)}.`);
  }
}

function shown(value: unknown): string {
  if (value === null || value === undefined) return "empty";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a mapping";
  if (typeof value === "function") return "a function";
  return typeof value === "string" ? JSON.stringify(oneLine(value, 80)) : String(value);
}

/** Where a value stands in the library's options, such as `policy.rules[0].id`. */
export function optionName(path: KeyPath): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index > 0 ? `.${step}` : step)).join("");
}
