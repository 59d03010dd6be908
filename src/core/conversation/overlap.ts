const LONGEST_OVERLAP = 65_536;
/** Shorter than this, a match that starts mid-line may well be chance. */
const SHORTEST_MID_LINE = 24;

/**
 * How many leading characters of `rest` merely repeat the end of `draft`. Models often restate their last line before
 * going on. Text that repeats by nature (rows, closing braces, a refrain) is left alone, since it may be meant.
 */
export function overlapOf(draft: string, rest: string): number {
  const convincing = matchLengths(draft.slice(-LONGEST_OVERLAP), rest.slice(0, LONGEST_OVERLAP)).filter((length) => {
    const startsLine = length === draft.length || draft[draft.length - length - 1] === "\n";
    const letters = rest.slice(0, Math.min(length, 200)).match(/[\p{L}\p{N}]/gu)?.length ?? 0;
    return letters >= 4 && (startsLine || length >= SHORTEST_MID_LINE);
  });
  // Only text with a period matches at a second length that is at least half the first.
  const [length, shorter = 0] = convincing;
  if (length === undefined || shorter * 2 >= length) return 0;
  const repeated = rest.slice(0, length);
  const withinOneLine = !repeated.includes("\n") && draft[draft.length - length - 1] === "\n";
  const recurs = withinOneLine ? false : draft.indexOf(repeated) < draft.length - length;
  return recurs ? 0 : length;
}

/** Every length at which the end of `text` equals the start of `pattern`, by Knuth-Morris-Pratt in linear time. */
function matchLengths(text: string, pattern: string): number[] {
  const fallback = new Int32Array(pattern.length + 1);
  const advance = (from: number, char: string | undefined) => {
    let length = from;
    while (length > 0 && pattern[length] !== char) length = fallback[length] ?? 0;
    return pattern[length] === char ? length + 1 : 0;
  };
  for (let index = 1; index < pattern.length; index++)
    fallback[index + 1] = advance(fallback[index] ?? 0, pattern[index]);
  let matched = 0;
  for (let index = 0; index < text.length; index++) matched = advance(matched, text[index]);
  const lengths: number[] = [];
  for (; matched > 0; matched = fallback[matched] ?? 0) lengths.push(matched);
  return lengths;
}
