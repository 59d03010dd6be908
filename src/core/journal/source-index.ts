const BYTES_PER_KEY = 150;
const BYTES_PER_PLACE = 10;

/** Finds the texts that hold all of some words, in time that depends on the rarest of them and not on the session. */
class WordIndex {
  private readonly places = new Map<string, number[]>();
  private placeCount = 0;

  get bytes(): number {
    return this.places.size * BYTES_PER_KEY + this.placeCount * BYTES_PER_PLACE;
  }

  /** Places must be added in rising order. */
  add(place: number, words: Iterable<string>): void {
    for (const word of words) {
      const places = this.places.get(word);
      if (places?.at(-1) === place) continue;
      if (places) places.push(place);
      else this.places.set(word, [place]);
      this.placeCount++;
    }
  }

  /** Earliest first. */
  *find(words: string[]): Generator<number> {
    const lists = [...new Set(words)].map((word) => this.places.get(word) ?? []);
    const [rarest = [], ...others] = lists.sort((a, b) => a.length - b.length);
    for (const place of rarest) if (others.every((list) => holds(list, place))) yield place;
  }
}

/** What has been read of a `SourceLog`, in forms that can be searched. Places are positions in its two lists. */
export class SourceIndex {
  inputsRead = 0;
  /** The words of each input that is a text, and the inputs that give each whole value. */
  readonly inputWords = new WordIndex();
  readonly inputValues = new WordIndex();

  stepsRead = 0;
  /** The words that each call was given, and those that it returned. */
  readonly argumentWords = new WordIndex();
  readonly resultWords = new WordIndex();
  /** The first step at which each value was a whole field of a structured result. */
  readonly fields = new Map<string, number>();

  private bytesCounted = 0;

  takeGrowth(): number {
    const parts = [this.inputWords, this.inputValues, this.argumentWords, this.resultWords];
    const before = this.bytesCounted;
    this.bytesCounted = parts.reduce((sum, { bytes }) => sum + bytes, this.fields.size * BYTES_PER_KEY);
    return this.bytesCounted - before;
  }
}

function holds(sorted: number[], wanted: number): boolean {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as number) < wanted) low = middle + 1;
    else high = middle;
  }
  return sorted[low] === wanted;
}
