import { editDistance } from "./suggestion.ts";

/** In a shorter word one letter tells real names apart, as in `get` and `set`, or `cc` and `bcc`. */
const SHORTEST_WITH_A_TYPO = 4;

/** Whether two names differ only by case, by `_` and `-`, by a plural, or by one slip of the keyboard. */
export function isNearMiss(given: string, real: string): boolean {
  const [words, realWords] = [wordsOf(given), wordsOf(real)];
  const [plain, realPlain] = [words.join(""), realWords.join("")];
  if (plain === realPlain || isPlural(plain, realPlain) || isPlural(realPlain, plain)) return true;
  const digitsOf = (name: string) => name.replace(/\D/g, "");
  if (Math.abs(plain.length - realPlain.length) > 1 || digitsOf(plain) !== digitsOf(realPlain)) return false;
  const isAnotherShortWord = (word: string, index: number) =>
    word.length < SHORTEST_WITH_A_TYPO &&
    word.length === realWords[index]?.length &&
    [...word].sort().join() !== [...(realWords[index] ?? "")].sort().join();
  if (Math.max(plain.length, realPlain.length) < SHORTEST_WITH_A_TYPO || words.some(isAnotherShortWord)) return false;
  return editDistance(plain, realPlain) === 1;
}

function wordsOf(name: string): string[] {
  return name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[-_. ]+/);
}

function isPlural(many: string, one: string): boolean {
  return [`${one}s`, `${one}es`, one.replace(/y$/, "ies")].includes(many);
}
