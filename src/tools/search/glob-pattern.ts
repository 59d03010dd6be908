import { childOf } from "../../core/paths.ts";
import { readingsOf } from "../../policy/globs.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { otherFormOf } from "../../workspace/names.ts";

/** Parentheses are part of a name, as in `app/(shop)`, unless they hold a `|` or follow one of `@?*+!`. */
const special = /[*?[{\\|]|[@+!]\(/;
const plainText = /\\.|((?<![@?*+!])\([^()|\\]*\)|\+(?!\()|")/g;

export interface SplitGlob {
  /** What the pattern names outright. */
  folder: string;
  /** The part to match under it. */
  rest: string;
}

/** Splits by the text alone. The folder is then resolved like any path. */
export function splitGlob(pattern: string, platform: NodeJS.Platform): SplitGlob {
  const slashed = platform === "win32" ? pattern.replaceAll("\\", "/") : pattern;
  const cut = slashed.lastIndexOf("/", special.exec(slashed)?.index) + 1;
  return { folder: slashed.slice(0, cut) || ".", rest: slashed.slice(cut) || "*" };
}

/**
 * Resolves the folder, and goes on through names that stand on disk as they are written, such as `[id]`. If the whole
 * pattern is the path of a file, that is `under`, and nothing is left to match.
 */
export function resolveGlob(workspace: FileWorkspace, { folder, rest }: SplitGlob): { under: string; glob: string } {
  const names = rest.split("/");
  let under = workspace.resolve(folder, "read");
  while (names[0] && !/[*?]/.test(names[0]) && workspace.stat(under)?.kind === "folder") {
    const written = names[0].replace(/\\(.)/g, "$1");
    const listed = workspace.list(under);
    const name = listed.includes(written) ? written : otherFormOf(written, () => listed);
    if (!name || workspace.stat(childOf(under, name))?.kind !== (names.length > 1 ? "folder" : "file")) break;
    under = childOf(under, name);
    names.shift();
    if (names[0] === "") names[0] = "*";
  }
  return { under, glob: names.join("/") };
}

/** Unicode forms are equal. */
export async function globMatcher(glob: string): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import("picomatch");
  const escaped = glob
    .normalize("NFC")
    .replace(plainText, (found, plain?: string) => plain?.replace(/[()+"]/g, "\\$&") ?? found);
  // In `*(1).txt` and `!(draft)` the parentheses may be either.
  const readings = [escaped, escaped.replace(/(?<!\\)[()|+]/g, "\\$&")].flatMap(readingsOf);
  const matches = picomatch([...new Set(readings)], { dot: true, nonegate: true, posix: true, windows: false });
  return (path) => matches(path.normalize("NFC"));
}

/** The folders that a glob spells out, such as `dist` and `lib` in `packages/?/{dist,lib}/index.js`. */
export function foldersNamedIn(glob: string): string[] {
  const names = glob.split("/").slice(0, -1);
  return names.flatMap((name) => /^\{(.*)\}$/.exec(name)?.[1]?.split(",") ?? name).filter(isPlainName);
}

const isPlainName = (name: string) => /^(?!\.\.?$)[^*?{}\\]{1,60}$/.test(name);
