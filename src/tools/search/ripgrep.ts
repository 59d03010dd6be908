import { spawn } from "node:child_process";
import { messageOf, ToolError } from "../../core/errors.ts";
import { invalid } from "../../core/refusals.ts";
import { head } from "../../core/text.ts";
import { searchWords } from "../../core/wording/tools.ts";
import { isInRepository } from "../../workspace/git.ts";

const maxErrorChars = 1000;

export interface Scope {
  root: string;
  /** A resolved path. */
  under: string;
  /** Disregards ignore files. */
  everything?: boolean;
  /** Only these of the files under it are searched, and are read in this encoding. */
  recoded?: { files: string[]; encoding: string };
  signal: AbortSignal;
}

interface Search extends Scope {
  flags: string[];
  /** Ends each record of the output. */
  separator: "\0" | "\n";
}

/** Ripgrep's output, record by record, in path order. Leaving the loop ends the search. */
export async function* ripgrep(search: Search): AsyncGenerator<Buffer> {
  const { root, under, everything, recoded, flags, separator, signal } = search;
  const { rgPath } = await import("@vscode/ripgrep").catch((error: unknown) => {
    throw new ToolError(searchWords.unavailable(messageOf(error)), { cause: error });
  });
  const fixed = ["--no-config", "--no-follow", "--no-messages", "--hidden", "--iglob=!.git", "--sort=path", "--null"];
  const ignoring = everything ? ["--no-ignore"] : ignoreFlags(root, under);
  const encoding = recoded ? [`--encoding=${recoded.encoding}`] : [];
  const paths = (recoded?.files ?? [under]).map((path) => `./${path}`);
  const args = [...fixed, "--path-separator=/", ...ignoring, ...encoding, ...flags, "--", ...paths];
  const child = spawn(rgPath, args, {
    cwd: root,
    env: {},
    stdio: ["ignore", "pipe", "pipe"],
    signal,
    windowsHide: true,
  });
  const ended = new Promise<number | Error | null>((resolve) => child.on("error", resolve).on("close", resolve));
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint = head(complaint + text, maxErrorChars);
  });

  try {
    let pieces: Buffer[] = [];
    for await (const chunk of child.stdout as AsyncIterable<Buffer>) {
      let from = 0;
      for (let to = chunk.indexOf(separator); to >= 0; to = chunk.indexOf(separator, from)) {
        yield Buffer.concat([...pieces, chunk.subarray(from, to)]);
        [pieces, from] = [[], to + 1];
      }
      pieces.push(chunk.subarray(from));
    }
    const end = await ended;
    if (signal.aborted || end === null) throw new ToolError(searchWords.stopped);
    if (end instanceof Error) throw new ToolError(searchWords.unavailable(end.message), { cause: end });
    // Code 2 with nothing said means that some file could not be read, which spoils no other result.
    if (end === 2 && complaint) {
      throw invalid(searchWords.badPattern(complaint.replace(/^rg: /, "").trim()));
    }
  } finally {
    child.kill();
  }
}

/** Outside a repository, ripgrep would skip the workspace's .gitignore, or else obey every one above it too. */
function ignoreFlags(root: string, under: string): string[] {
  if (isInRepository(root)) return ["--no-ignore-global"];
  return ["--no-ignore-global", "--no-require-git", ...(under === "." ? ["--no-ignore-parent"] : [])];
}
