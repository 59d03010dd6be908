import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { detectFormat } from "../../workspace/encoding.ts";
import { filesNotInUtf8, type Hit, inPathOrder, matchLines, only } from "./hits.ts";
import type { Scope } from "./ripgrep.ts";

/** A character outside ASCII, or an escape that may stand for one. Other patterns match the same bytes in any encoding. */
const beyondAscii = /\P{ASCII}|\\[pPuUx]/u;
const largestFileBytes = 64 * 1024 * 1024;
/** So many paths fit on a command line. */
const filesAtOnce = 100;

/** Matches the text that `read_file` would give. Ripgrep alone would look for the bytes of UTF-8 in a GBK file. */
export async function* matchText(scope: Scope, pattern: string, context: number): AsyncGenerator<Hit> {
  const legacy = beyondAscii.test(pattern) ? await legacyFilesIn(scope) : new Map<string, string>();
  async function* matchIn(encoding: string) {
    const files = [...legacy.keys()].filter((path) => legacy.get(path) === encoding);
    while (files.length > 0)
      yield* matchLines({ ...scope, recoded: { files: files.splice(0, filesAtOnce), encoding } }, pattern, context);
  }
  const inUtf8 = only(matchLines(scope, pattern, context), (path) => !legacy.has(path));
  yield* [...new Set(legacy.values())].map(matchIn).reduce(inPathOrder, inUtf8);
}

/** Each file's encoding, in path order. */
async function legacyFilesIn(scope: Scope): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  for await (const { path } of filesNotInUtf8(scope)) {
    // One that has gone meanwhile spoils no other result.
    const encoding = await encodingOf(join(scope.root, path)).catch(() => undefined);
    if (encoding && !/^utf-(8|32)/.test(encoding)) found.set(path, encoding);
  }
  return found;
}

async function encodingOf(file: string): Promise<string | undefined> {
  return (await stat(file)).size > largestFileBytes ? undefined : detectFormat(await readFile(file))?.encoding;
}
