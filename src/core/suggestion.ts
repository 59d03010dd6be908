/** The likely intended name, or else all of them. */
export function suggestion(given: string, known: readonly string[]): string {
  return didYouMean(given, known) ?? `Use one of: ${known.join(", ")}.`;
}

/** Nothing, if no name is near. */
export function didYouMean(given: string, known: readonly string[]): string | undefined {
  const plain = (name: string) => name.slice(0, 40).toLowerCase().replace(/[-_ ]/g, "");
  const [nearest] = known
    .map((name) => ({ name, edits: editDistance(plain(given), plain(name)) }))
    .filter(({ name, edits }) => edits <= Math.max(1, Math.floor(name.length / 3)))
    .sort((a, b) => a.edits - b.edits);
  return nearest && `Did you mean ${nearest.name}?`;
}

/** Swapping two neighbours counts as one edit. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_cell, column) => column)];
  const at = (row: number, column: number) => rows[row]?.[column] ?? Infinity;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Infinity;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]), swapped));
    }
  }
  return at(a.length, b.length);
}

/** In a shorter word one letter tells real names apart, as in `get` and `set`, or `cc` and `bcc`. */
const SHORTEST_WITH_A_TYPO = 4;

/** Whether two names differ only by case, by `_` and `-`, by a plural, or by one slip of the keyboard. */
export function isMisspellingOf(given: string, real: string): boolean {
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
