import type { Word, WordPart } from "unbash";
import type { Argument } from "./types.ts";

export const literal = (value: string): Argument => ({ value, text: value, prefix: value, many: false, glob: false });

export const computed = (text: string, prefix = "", many = false): Argument => ({
  value: undefined,
  text,
  prefix,
  many,
  glob: false,
});

export const wordSet = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

export const mayStartWith = ({ value, prefix }: Argument, start: string): boolean =>
  prefix.startsWith(start) || (value === undefined && start.startsWith(prefix));

export const mayBe = ({ value, prefix }: Argument, word: string): boolean =>
  value === undefined ? word.startsWith(prefix) : value === word;

/** Lower case, since some file systems ignore it. */
export const programName = (path: string): string => path.slice(path.lastIndexOf("/") + 1).toLowerCase();

/** Whether a name means the program that is usually meant by it. */
export const isSystemProgram = (path: string): boolean => /^((\/usr)?\/bin\/)?[^/A-Z]+$/.test(path);

export function toArgument(word: Word): Argument {
  // `~` follows HOME, whose change is caught as an alteration, but `~+` and `~-` follow PWD and OLDPWD.
  if (/^~[-+\d]/.test(word.text)) return computed(word.value);
  const pieces = (word.parts ?? []).flatMap((part) =>
    part.type === "DoubleQuoted"
      ? part.parts.map((inner) => ({ part: inner as WordPart, quoted: true }))
      : [{ part, quoted: false }],
  );
  const expansions = pieces.filter(({ part }) => textOf(part) === undefined);
  const [first] = expansions;
  if (!first) return literal(word.value);

  const splits = expansions.some(({ part, quoted }) => (quoted ? /^\$(@|\{.*[@!])/s.test(part.text) : isSplit(part)));
  const lead = pieces.slice(0, pieces.indexOf(first)).map(({ part }) => textOf(part));
  if (first.part.type === "ProcessSubstitution") lead.push("/dev/fd/");
  return {
    value: undefined,
    text: word.value,
    prefix: splits ? "" : lead.join(""),
    many: splits || expansions.some(({ part }) => /Glob|Brace/.test(part.type)),
    glob: expansions.every(({ part }) => part.type === "Glob"),
  };
}

function textOf(part: WordPart): string | undefined {
  return part.type === "Literal" || part.type === "SingleQuoted" || part.type === "AnsiCQuoted"
    ? part.value
    : undefined;
}

function isSplit(part: WordPart): boolean {
  if (part.type === "BraceExpansion" || part.type === "ExtendedGlob" || part.type === "Glob") {
    return /[$`]/.test(part.text);
  }
  return part.type !== "ProcessSubstitution";
}

export const quoteWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;
