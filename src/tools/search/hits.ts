import { head, tail } from "../../core/text.ts";
import { searchWords } from "../../core/wording/tools.ts";
import { ripgrep, type Scope } from "./ripgrep.ts";

/** One line of a search's result, and the file that it is about. */
export interface Hit {
  path: string;
  line: string;
  /** For a line of a file's text. */
  number?: number;
  isContext?: boolean;
}

/** Gives hits in path order. */
export type Searcher = (scope: Scope) => AsyncGenerator<Hit>;

const shownChars = 300;
const charsBeforeMatch = 100;
const maxLineBytes = 32 * 1024 * 1024;
const maxBytesPerChar = 4;
const binaryRemark =
  /: (binary file matches|WARNING: stopped searching binary file[^(]*) \(found .* byte around offset \d+\)\r?$/;

const withoutDot = (path: string) => path.replace(/^(\.\/)+/, "");

export function listFiles(scope: Scope, flags: string[] = []): AsyncGenerator<Hit> {
  return filesBy(scope, ["--files", ...flags]);
}

/** The text files with a line that is not valid UTF-8, which is the only kind that `.*` does not match. */
export function filesNotInUtf8(scope: Scope): AsyncGenerator<Hit> {
  return filesBy(scope, ["--files-with-matches", "--invert-match", "--regexp=^.*$"]);
}

async function* filesBy(scope: Scope, flags: string[]): AsyncGenerator<Hit> {
  for await (const record of ripgrep({ ...scope, flags, separator: "\0" })) {
    const path = withoutDot(String(record));
    yield { path, line: path };
  }
}

export async function* matchLines(scope: Scope, pattern: string, context: number): AsyncGenerator<Hit> {
  const format = ["--line-number", "--column", "--with-filename", "--no-heading", "--no-context-separator", "--crlf"];
  const width = [`--max-columns=${maxLineBytes}`, "--max-columns-preview"];
  const flags = [...format, ...width, `--context=${context}`, `--regexp=${pattern}`];
  let nameSoFar = "";
  for await (const record of ripgrep({ ...scope, flags, separator: "\n" })) {
    const nameEnd = record.indexOf(0);
    // Either a file name holds a newline, or this is a remark on a binary file.
    if (nameEnd < 0) {
      const text = String(record);
      const isRemark = binaryRemark.test(text);
      if (isRemark && text.startsWith(`./${scope.under}: `)) {
        yield { path: scope.under, line: withoutDot(text.trimEnd()) };
      }
      nameSoFar = isRemark ? "" : `${nameSoFar}${text}\n`;
      continue;
    }
    yield hitOf(withoutDot(nameSoFar + record.toString("utf8", 0, nameEnd)), record.subarray(nameEnd + 1));
    nameSoFar = "";
  }
}

/** Ripgrep writes `12:5:text` for a match at the fifth byte of line 12, and `12-text` for context. */
function hitOf(path: string, record: Buffer): Hit {
  const [prefix = "", number, column] = /^(\d+)(?::(\d+):|[:-])/.exec(record.toString("latin1", 0, 40)) ?? [];
  const isContext = prefix.endsWith("-");
  const text = record.subarray(prefix.length, record.at(-1) === 0x0d ? -1 : undefined);
  const line = [path, number, excerpt(text, Number(column ?? 1) - 1)].join(isContext ? "-" : ":");
  return { path, line, number: Number(number), isContext };
}

/** A whole line, or of a long one the part around the byte at which its first match starts. */
function excerpt(line: Buffer, offset: number): string {
  if (offset > line.length) return searchWords.farMatch(offset + 1);
  const reach = (shownChars + 1) * maxBytesPerChar;
  const before = line.toString("utf8", Math.max(0, offset - reach), offset);
  const after = line.toString("utf8", offset, offset + reach);
  const lead = tail(before, Math.max(charsBeforeMatch, shownChars - after.length));
  const rest = head(after, shownChars - lead.length);
  return `${lead === before ? "" : "…"}${lead}${rest}${rest === after ? "" : "…"}`;
}

export async function* only(hits: AsyncIterable<Hit>, keeps: (path: string) => boolean): AsyncGenerator<Hit> {
  for await (const hit of hits) if (keeps(hit.path)) yield hit;
}

export async function* inPathOrder(left: AsyncGenerator<Hit>, right: AsyncGenerator<Hit>): AsyncGenerator<Hit> {
  // Ripgrep sorts each folder's names by their bytes.
  const keyOf = ({ path }: Hit) => Buffer.from(path.replaceAll("/", "\0"));
  try {
    let waiting = await right.next();
    for await (const hit of left) {
      while (!waiting.done && keyOf(waiting.value).compare(keyOf(hit)) < 0) {
        yield waiting.value;
        waiting = await right.next();
      }
      yield hit;
    }
    if (!waiting.done) yield waiting.value;
    yield* right;
  } finally {
    await right.return(undefined);
  }
}
