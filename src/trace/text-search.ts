import { oneLine } from "../core/text.ts";

const STEP_CHARS = 20;
const LONGEST_EXCERPT_CHARS = 160;
/** Normalising sorts each run of accents, in quadratic time, so long runs are broken up as Unicode advises. */
const MANY_ACCENTS = /[\p{M}\uff9e\uff9f]{30}/gu;

/**
 * Without the differences that nobody means by a search: case, full-width forms, composed accents and curly quotes.
 * It is done here and not in SQL, where the two databases disagree about all but ASCII.
 */
function folded(text: string): string {
  return text
    .replace(MANY_ACCENTS, "$&\u034f")
    .normalize("NFKC")
    .toLowerCase()
    .replaceAll("i\u0307", "i")
    .toUpperCase()
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"');
}

/** What must all be found. No character has a special meaning, and a word may be part of a longer one. */
export function wordsIn(query: string): string[] {
  return [...new Set(folded(query).split(/\s+/).filter(Boolean))];
}

/** Looks for words in the texts of one session, which it is shown one at a time. */
export class WordSearch {
  /** From the first message that held one of the words. */
  excerpt?: string;

  constructor(private missing: string[]) {}

  get isMatch(): boolean {
    return this.missing.length === 0;
  }

  lookIn(text: string, kind: "message" | "name"): void {
    if (this.isMatch) return;
    const flat = folded(text);
    const places = this.missing.map((word) => flat.indexOf(word));
    const first = places.find((at) => at >= 0);
    if (first === undefined) return;
    this.missing = this.missing.filter((_word, index) => places[index] === -1);
    if (kind === "message") this.excerpt ??= excerptAt(text, first);
  }
}

/** `at` counts folded characters, of which there may be more or fewer. */
function excerptAt(text: string, at: number): string {
  let start = 0;
  for (let passed = 0; passed + 2 * STEP_CHARS < at; start += STEP_CHARS)
    passed += folded(text.slice(start, start + STEP_CHARS)).length;
  if (start === 0) return oneLine(text, LONGEST_EXCERPT_CHARS);
  // Not from the middle of a word, or of a surrogate pair.
  const rest = text.slice(start).replace(/^(\S{0,10}\s+|[\udc00-\udfff])/, "");
  return `…${oneLine(rest, LONGEST_EXCERPT_CHARS)}`;
}
