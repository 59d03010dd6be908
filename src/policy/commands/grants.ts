import { programName, quoteWord, wordSet } from "./arguments.ts";
import { SHELLS } from "./invocation.ts";
import { surelyMatches } from "./patterns.ts";
import { DOWNLOADERS, FILE_WRITERS, INTERPRETERS } from "./programs/judge.ts";
import { isWrapper } from "./programs/wrappers.ts";
import type { CommandPart } from "./types.ts";

/** Granted by name alone, these would cover far more than the command that was seen. */
const MANY_SIDED = wordSet(
  "git npm pnpm yarn bun pip pip3 uv cargo go docker kubectl gh make find eval trap source . ssh",
);
/** Subcommands that mean little without the next word. */
const GROUPS = wordSet(
  "run run-script exec x dlx config stash remote worktree submodule compose pr issue repo mod pip",
);
const isName = (word: string | undefined) => /^[a-z][\w:-]*$/i.test(word ?? "");

/** The prefix that "always allow" would store, or undefined if none is narrow enough. */
export function grantPattern(part: CommandPart): string | undefined {
  const own = narrowWords(part.words);
  return own && patternOf(part, own);
}

/** The pattern for `own`, the first of a part's words, if it surely matches the part. */
export function patternOf(part: CommandPart, own: CommandPart["words"]): string | undefined {
  if (part.destroys) return undefined;
  const outer = part.wrappers.find(({ harmless }) => !harmless)?.argv.map(({ value }) => value);
  // Behind a wrapper such as npx, the grant must name the wrapper too.
  const words = outer ? outer.slice(0, outer.length - (part.words.length - own.length)) : own;
  if (words.length === 0 || (outer && words.at(-1) !== own.at(-1))) return undefined;
  if (!words.every((word) => word !== undefined)) return undefined;
  const pattern = words.map(quoteWord).join(" ");
  return surelyMatches(pattern, part) ? pattern : undefined;
}

function narrowWords(words: CommandPart["words"]): CommandPart["words"] | undefined {
  const [path, verb, object] = words;
  if (path === undefined) return undefined;
  const name = programName(path);
  if (isWrapper(name) || /^(rm|rimraf)$/.test(name)) return undefined;
  if (INTERPRETERS.test(name) || SHELLS.has(name) || FILE_WRITERS.has(name) || DOWNLOADERS.has(name)) {
    return words.slice(1).some((word) => !word?.startsWith("-")) ? words : undefined;
  }
  if (words.length === 1) return MANY_SIDED.has(name) ? undefined : words;
  if (!isName(verb) || /^(find|eval|source|\.|ssh)$/.test(name)) return words;
  if (!MANY_SIDED.has(name) || !GROUPS.has(verb ?? "")) return words.slice(0, 2);
  if (words.length === 2) return undefined;
  return isName(object) ? words.slice(0, 3) : words;
}
