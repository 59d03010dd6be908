import { ripgrep, type Scope } from "./ripgrep.ts";

/** One line of a search's result, and the file that it is about. */
export interface Hit {
  path: string;
  line: string;
}

/** Gives hits in path order. */
export type Searcher = (scope: Scope) => AsyncGenerator<Hit>;

const maxColumns = 300;
const binaryRemark =
  /: (binary file matches|WARNING: stopped searching binary file[^(]*) \(found .* byte around offset \d+\)\r?$/;

const withoutDot = (path: string) => path.replace(/^(\.\/)+/, "");

export async function* listFiles(scope: Scope, flags: string[] = []): AsyncGenerator<Hit> {
  for await (const record of ripgrep({ ...scope, flags: ["--files", ...flags], separator: "\0" })) {
    const path = withoutDot(record);
    yield { path, line: path };
  }
}

export async function* matchLines(scope: Scope, pattern: string): AsyncGenerator<Hit> {
  const format = ["--line-number", "--with-filename", "--no-heading", "--crlf", "--max-columns-preview"];
  const flags = [...format, `--max-columns=${maxColumns}`, `--regexp=${pattern}`];
  let nameSoFar = "";
  for await (const record of ripgrep({ ...scope, flags, separator: "\n" })) {
    const nameEnd = record.indexOf("\0");
    // Either a file name holds a newline, or this is a remark on a binary file.
    if (nameEnd < 0) {
      const isRemark = binaryRemark.test(record);
      if (isRemark && record.startsWith(`./${scope.under}: `)) {
        yield { path: scope.under, line: withoutDot(record.trimEnd()) };
      }
      nameSoFar = isRemark ? "" : `${nameSoFar}${record}\n`;
      continue;
    }
    const path = withoutDot(nameSoFar + record.slice(0, nameEnd));
    nameSoFar = "";
    yield { path, line: `${path}:${record.slice(nameEnd + 1).replace(/\r$/, "")}` };
  }
}
