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

/** Whether words of the user's or the application's give a value. The name in an address is often an account's too. */
export function gives(spellings: string[], text: string): boolean {
  // With a dot it could be a host, and without a letter a phone or account number.
  const names = spellings.filter((value) => /^[\p{L}\p{N}_-]+$/u.test(value) && /\p{L}/u.test(value));
  return passageWith(spellings, text) !== undefined || passageWith(names, text, true) !== undefined;
}

/** The words around the first place where one of the spellings stands as a whole token, if there is one. */
export function passageWith(spellings: string[], given: string, inAddress = false): string | undefined {
  const text = given.normalize("NFC");
  const lower = lowered(text);
  for (const value of spellings) {
    const [wanted, path] = [lowered(value), startOfPath(value)];
    for (let at = lower.indexOf(wanted); at >= 0; at = lower.indexOf(wanted, at + wanted.length)) {
      const [before, after] = [text.slice(0, at), text.slice(at + value.length)];
      const isWhole = standsAlone(before, value, inAddress && after.startsWith("@") ? "" : after);
      if (!isWhole || !text.startsWith(value.slice(path), at + path)) continue;
      const [start, end] = [tail(before, PASSAGE_CHARS_EACH_SIDE), head(after, PASSAGE_CHARS_EACH_SIDE)];
      const found = text.slice(at, at + value.length);
      return `${start.length < before.length ? "…" : ""}${start}${found}${end}${end.length < after.length ? "…" : ""}`;
    }
  }
  return undefined;
}

function standsAlone(allBefore: string, value: string, allAfter: string): boolean {
  const [before, after] = [tail(allBefore, NEIGHBOURS_CHARS), head(allAfter, NEIGHBOURS_CHARS)];
  const [first = "", last = ""] = [[...head(value, 2)][0], [...tail(value, 2)].at(-1)];
  if (joins([...before].at(-1), first) || joins([...after][0], last)) return false;
  if (GOES_BACK.test(before) || GOES_ON.test(after)) return false;
  // Part of 1,200 or of 12:30.
  const endsNumber = (/\d,$/.test(before) && /^\d{3}(?!\d)/.test(value)) || (/\d:$/.test(before) && /^\d/.test(value));
  return !endsNumber && !(/\d/.test(last) && /^,\d{3}(?!\d)/.test(after));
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
