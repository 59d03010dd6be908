import { head, tail } from "./text.ts";

// Whether a text gives a value. A false yes lets a planted value through, and a false no only costs a question, so
// every doubt is settled as no.

/** Scripts that are written without spaces, in which a Latin word may stand right beside a letter. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Hang}\p{scx=Thai}`;
const WORDS = new RegExp(String.raw`[[${UNSPACED}]&&[\p{L}\p{M}\p{N}]]+|[[\p{L}\p{M}\p{N}]--[${UNSPACED}]]+`, "gv");
const IS_UNSPACED = new RegExp(`[${UNSPACED}]`, "u");
/** Invisible characters count, so that one cannot split a longer token. */
const LETTER = String.raw`[\p{L}\p{M}\p{N}\p{Cf}_]`;
const IS_LETTER = new RegExp(LETTER, "u");
/** The token goes on through punctuation, as `x.com` does in `bob@x.com` and in `x.com.evil.org`. */
const GOES_BACK = new RegExp(String.raw`(?:${LETTER}[.@+%~&'’-]+|[/\\][.@+%~&-]*)$`, "u");
const GOES_ON = new RegExp(String.raw`^[.@+%~&/\\?=#:-]+${LETTER}`, "u");
/** As in `No.12` and `wait...12`. Inside an address these are no gaps: `no.reply@x.com` does not give `reply@x.com`. */
const GAP_BEFORE_NUMBER = /(?:(?:^|\s)n[or]\.|\.\.|--)$/i;
/** As in `bob@x.com...thanks`, where the last word ends the token and so is no part of a host. */
const GAP_BEFORE_WORD = /^(?:\.\.|--)[.-]*\p{L}{0,63}[.,!?]?(?:\s|$)/u;
/** As in `订单号-12`. Beside an unspaced script only a dot joins, since it may be in a host. */
const GAP_AFTER_UNSPACED = new RegExp(`[${UNSPACED}][#:-]$`, "u");
const GAP_BEFORE_UNSPACED = new RegExp(`^[?:~-]+[${UNSPACED}]`, "u");
const SEPARATOR = "\0";
/** A text can be written so that a value stands in it at every step, and never alone. */
const MOST_TRIES = 1000;
const NEIGHBOURS_CHARS = 16;
const PASSAGE_CHARS_EACH_SIDE = 160;

/** The runs of letters and digits in a text, in lower case. */
export function wordsOf(text: string): string[] {
  return lowered(text.normalize("NFC")).match(WORDS) ?? [];
}

/** The spellings that stand for the same target. None, if it holds a look-alike that normalising would hide. */
export function spellingsOf(value: string): string[] {
  const plain = value.normalize("NFC");
  // The Kelvin sign is one: both forms turn it into the letter K.
  if (value !== plain && value !== value.normalize("NFD")) return [];
  // A URL parser adds a slash after the host, and people leave out https://.
  const urls = /^https?:\/\/[^/?#]+\/$/i.test(plain) ? [plain, plain.slice(0, -1)] : [plain];
  return urls.flatMap((url) => (/^https:\/\/[^/?#]+\./i.test(url) ? [url, url.slice("https://".length)] : url));
}

/** Equal for two values that differ only in Unicode form, or in case where that does not matter. */
export function keyOf(value: string): string {
  const plain = value.normalize("NFC");
  const path = startOfPath(plain);
  return lowered(plain.slice(0, path)) + plain.slice(path);
}

/** Texts made ready to be searched for many values. No match or passage runs from one into the next. */
export class Searchable {
  readonly text: string;
  private readonly lower: string;

  constructor(texts: string[]) {
    this.text = texts.join(SEPARATOR).normalize("NFC");
    this.lower = lowered(this.text);
  }

  /** The words around the first place where the value stands as a whole token, if there is one. */
  passageWith(value: string): string | undefined {
    const at = this.find(value, false);
    if (at === undefined) return undefined;
    const { text } = this;
    const end = at + value.length;
    const before = tail(text.slice(0, at), PASSAGE_CHARS_EACH_SIDE).split(SEPARATOR).at(-1) ?? "";
    const [after = ""] = head(text.slice(end), PASSAGE_CHARS_EACH_SIDE).split(SEPARATOR);
    const mark = (next = SEPARATOR) => (next === SEPARATOR ? "" : "…");
    return mark(text[at - before.length - 1]) + before + text.slice(at, end) + after + mark(text[end + after.length]);
  }

  /** For the user's or the application's words, in which an address also gives its name: that is often an account's. */
  gives(value: string): boolean {
    // With a dot the name could be a host, and without a letter a phone or account number.
    return this.find(value, /^[\p{L}\p{N}_-]+$/u.test(value) && /\p{L}/u.test(value)) !== undefined;
  }

  private find(value: string, mayBeName: boolean): number | undefined {
    const { text, lower } = this;
    const [wanted, path] = [lowered(value), startOfPath(value)];
    let at = value.includes(SEPARATOR) ? -1 : lower.indexOf(wanted);
    for (let tries = 0; at >= 0 && tries < MOST_TRIES; tries++, at = lower.indexOf(wanted, at + wanted.length)) {
      const after = text.slice(at + value.length);
      const isWhole = standsAlone(text.slice(0, at), value, mayBeName && after.startsWith("@") ? "" : after);
      if (isWhole && text.startsWith(value.slice(path), at + path)) return at;
    }
    return undefined;
  }
}

function standsAlone(allBefore: string, value: string, allAfter: string): boolean {
  const [before, after] = withinSentence(tail(allBefore, NEIGHBOURS_CHARS), value, head(allAfter, 100));
  const [first = "", last = ""] = [[...head(value, 2)][0], [...tail(value, 2)].at(-1)];
  if (joins([...before].at(-1), first) || joins([...after][0], last)) return false;
  if (GOES_BACK.test(before) || GOES_ON.test(after)) return false;
  // Part of 1,200 or of 12:30.
  const endsNumber = (/\d,$/.test(before) && /^\d{3}(?!\d)/.test(value)) || (/\d:$/.test(before) && /^\d/.test(value));
  return !endsNumber && !(/\d/.test(last) && /^,\d{3}(?!\d)/.test(after));
}

/** The neighbours of a value, less any that are set apart from it by the punctuation of prose. */
function withinSentence(before: string, value: string, after: string): [string, string] {
  const isEmphasised = /(^|\s)_+$/.test(before) && /^_+(?![\p{L}\p{N}])/u.test(after);
  const starts =
    isEmphasised || GAP_AFTER_UNSPACED.test(before) || (/^\d+$/.test(value) && GAP_BEFORE_NUMBER.test(before));
  const ends = isEmphasised || GAP_BEFORE_UNSPACED.test(after) || GAP_BEFORE_WORD.test(after);
  return [starts ? "" : before, ends ? "" : head(after, NEIGHBOURS_CHARS)];
}

function joins(neighbour = "", edge: string): boolean {
  return IS_LETTER.test(neighbour) && IS_UNSPACED.test(neighbour) === IS_UNSPACED.test(edge);
}

/** Case matters from here on: `short.link/aB` and `short.link/Ab` are different pages. */
function startOfPath(value: string): number {
  const afterScheme = /^[a-z][\w+.-]*:\/\//i.exec(value)?.[0].length ?? 0;
  const slash = value.indexOf("/", afterScheme);
  return slash < 0 ? value.length : slash;
}

/** Every offset stays as it was: the dotted capital I alone would become two characters. */
function lowered(text: string): string {
  return text.replace(/[^İ]+/g, (run) => run.toLowerCase());
}
