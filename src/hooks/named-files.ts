import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { CommandPart } from "../policy/commands/index.ts";
import { entriesOf } from "../workspace/sandbox/host-paths.ts";

/** These tell no more of a file than its name and size. */
const OPENS_NOTHING = /^(cd|ls|echo|printf|stat|test|\[)$/;
/** Quotes, operators, and what joins a path to an option, as in `--env-file=.env`, `@.env` and `HEAD:.env`. */
const SEPARATORS = /[\s'"`()<>|&;,=@:]+/;

/**
 * The files that a command's parts name, by absolute path. No sandbox hides anything from another agent's command, so
 * its words are all there is to go by. What it finds by itself, as `grep -r` does, is not among them.
 */
export function namedFiles(parts: CommandPart[], cwd: string, home: string): { path: string; isOnlyRead: boolean }[] {
  const expanded = (word: string) => word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => home);
  let folder = cwd;
  return parts.flatMap(({ words, text, readOnly }) => {
    const [program = "", first] = words;
    if (program === "cd" && first) folder = resolve(folder, expanded(first));
    if (OPENS_NOTHING.test(program)) return [];
    const names = new Set([...words, ...text.split(SEPARATORS)].flatMap((word) => (word ? expanded(word) : [])));
    // A `cd` may have failed, or have been in a subshell.
    const paths = [...new Set([cwd, folder])].flatMap((from) =>
      [...names].flatMap((name) => existing(resolve(from, name))),
    );
    return paths.map((path) => ({ path, isOnlyRead: readOnly }));
  });
}

/** A name with wildcards is taken for every file that starts and ends as it does. */
function existing(path: string): string[] {
  const pieces = basename(path).split(/[*?]/);
  if (pieces.length === 1) return existsSync(path) ? [path] : [];
  const [start = "", end = ""] = [pieces[0], pieces.at(-1)];
  const matches = (name: string) => name.startsWith(start) && name.endsWith(end) && (start !== "" || name[0] !== ".");
  return entriesOf(dirname(path)).flatMap(({ name }) => (matches(name) ? join(dirname(path), name) : []));
}
