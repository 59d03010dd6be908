import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { CommandPart } from "../policy/commands/index.ts";
import { entriesOf } from "../workspace/sandbox/host-paths.ts";

/** These tell no more of a file than its name and size. */
const OPENS_NOTHING = /^(cd|ls|echo|printf|stat|test|\[|git (check-ignore|ls-files|status))( |$)/;
/** These change git's index, and none of the files that they name. */
const ONLY_STAGES = /^git (add|commit)( |$)/;
/** Options whose value is prose, or says what to leave alone. */
const NAMES_NO_FILE = /^--(message|title|body|notes|exclude(-dir)?|ignore(-pattern)?)(=|$)/;
/** Quotes, operators, and what joins a path to an option, as in `--env-file=.env`, `@.env` and `HEAD:.env`. */
const SEPARATORS = /[\s'"`()<>|&;,=@:]+/;

export interface NamedFile {
  /** Absolute. */
  path: string;
  exists: boolean;
  mayChange: boolean;
}

/**
 * The files that a command's parts name. No sandbox hides anything from another agent's command, so its words are all
 * there is to go by. What it finds by itself, as `grep -r` does, is not among them.
 */
export function namedFiles(parts: CommandPart[], cwd: string, home: string): NamedFile[] {
  const expanded = (word: string) => word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => home);
  let folder = cwd;
  return parts.flatMap((part) => {
    const [program, first] = part.words;
    if (program === "cd" && first) folder = resolve(folder, expanded(first));
    const start = `${program} ${first}`;
    if (OPENS_NOTHING.test(start)) return [];
    const names = namesIn(part).map(expanded);
    // A `cd` may have failed, or have been in a subshell.
    const paths = [...new Set([cwd, folder])].flatMap((from) => names.flatMap((name) => matches(resolve(from, name))));
    const mayChange = !part.programReadOnly && !ONLY_STAGES.test(start);
    return paths.map((path) => ({ path, exists: existsSync(path), mayChange }));
  });
}

function namesIn({ text, argv, wrappers, reads, words: [program] }: CommandPart): string[] {
  const takesProse = (option = "") => NAMES_NO_FILE.test(option) || (program === "git" && /^-[a-z]*m$/.test(option));
  const assignments = /^(\w+=\S* +)*/.exec(text)?.[0] ?? "";
  const words = [assignments, ...(wrappers[0]?.argv ?? argv).map((word) => word.text)];
  const kept = words.filter((word, at) => {
    const option = words[at - 1];
    return !takesProse(word) && !(takesProse(option) && !option?.includes("="));
  });
  return [...new Set([...reads, ...kept, ...kept.flatMap((word) => word.split(SEPARATORS))])].filter(Boolean);
}

/** A name with wildcards is taken for every file that starts and ends as it does. */
function matches(path: string): string[] {
  const pieces = basename(path).split(/[*?]/);
  if (pieces.length === 1) return [path];
  const [start = "", end = ""] = [pieces[0], pieces.at(-1)];
  const fits = (name: string) => name.startsWith(start) && name.endsWith(end) && (start !== "" || name[0] !== ".");
  return entriesOf(dirname(path)).flatMap(({ name }) => (fits(name) ? join(dirname(path), name) : []));
}
