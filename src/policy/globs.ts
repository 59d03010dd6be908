import { createRequire } from "node:module";
import { fold } from "../core/paths.ts";

const LONGEST_GLOB = 500;
/** Matching time grows with the name's length to the power of this. */
const MOST_STARS_IN_A_NAME = 3;

const picomatch = () => createRequire(import.meta.url)("picomatch") as typeof import("picomatch");

/**
 * A glob, then the same with its brackets and with its braces too taken as plain text. Web frameworks put them in names,
 * as in `[...slug].tsx`, so a name matches if any of these does.
 */
export function readingsOf(glob: string): string[] {
  const escaped = (text: string, marks = /(?<!\\)[[\]]/g) => text.replace(marks, "\\$&");
  // Nobody writes a class with three dots in it.
  const pattern = glob.replace(/(?<!\\)\[{1,2}\.\.\.[^[\]/]*\]{1,2}/g, (name) => escaped(name));
  return [...new Set([pattern, escaped(glob), escaped(glob, /(?<!\\)[[\]{}]/g)])];
}

function globExpressions(glob: string): RegExp[] {
  // Folders such as `app/(shop)` are common, and picomatch would read them as regular expressions.
  const literal = glob.replace(/[()|+"]/g, "\\$&");
  const options = { dot: true, noextglob: true, nonegate: true, windows: false, posix: true, flags: "s" };
  return readingsOf(literal).map((reading) => picomatch().makeRe(reading, options));
}

function pairsUp(name: string): boolean {
  const rest = name.replace(/\[[^[\]]*\]|\{[^{}[\]]*\}/g, "");
  return rest === name ? !/[[\]{}]/.test(name) : pairsUp(rest);
}

export function globProblem(glob: string): string | undefined {
  if (glob.length > LONGEST_GLOB) return `is over the limit of ${LONGEST_GLOB} characters`;
  if (glob.startsWith("!")) return "starts with !, but patterns cannot be negated";
  if (glob.includes("\\")) return "has a backslash. Write / between names";
  const names = glob.split("/");
  if (names.some((name) => name.split(/\*+/).length - 1 > MOST_STARS_IN_A_NAME)) {
    return `has too many wildcards. The limit is ${MOST_STARS_IN_A_NAME} * in a name`;
  }
  if (/\{[^}]*\/[^}]*\}/.test(glob)) return "has a slash inside braces. Write a list of patterns instead";
  if (names.some((name) => name.split("{").length > 3)) return "has more than two pairs of braces in a name";
  return names.every(pairsUp) ? undefined : "has a bracket or brace that does not pair up";
}

export function pathGlobProblem(glob: string): string | undefined {
  if (/^(\/|~\/|[a-z]:[\\/])/i.test(glob) || glob.split("/").includes("..")) {
    return "is not inside the workspace. Write it from the workspace's root, as in ./db or db/**";
  }
  if (/\/\.?\//.test(glob)) return "has an empty name between two slashes";
  return globProblem(glob);
}

export function nameMatcher(globs: string[]): (name: string) => boolean {
  const expressions = globs.filter((glob) => /[*?[{]/.test(glob)).flatMap(globExpressions);
  return (name) => globs.includes(name) || expressions.some((expression) => expression.test(name));
}

export interface PathMatcher {
  /** The path, or a folder above it, matches. */
  covers(path: string): boolean;
  /** A pattern leads through this folder to something inside. */
  startsUnder(folder: string): boolean;
}

/** One name of a pattern, or any number of folders. */
type Step = "**" | ((name: string) => boolean);

/**
 * As in .gitignore, a pattern with no slash before its end matches at any depth. Names are matched one at a time, since
 * one expression for a whole path can take exponential time.
 */
export function pathMatcher(globs: string[], caseInsensitive: boolean): PathMatcher {
  const namesOf = (path: string) =>
    (caseInsensitive ? fold(path) : path.normalize("NFC")).split("/").filter((name) => name !== "" && name !== ".");
  const patterns = globs.map((glob) => {
    const names = [...(/\/./.test(glob) ? [] : ["**"]), ...namesOf(glob)];
    return names.map((name): Step => (name === "**" ? name : nameMatcher([name])));
  });
  return {
    covers(path) {
      const names = patterns.length > 0 ? namesOf(path) : [];
      return patterns.some((steps) => matchesStart(steps, names));
    },
    startsUnder(folder) {
      const names = namesOf(folder);
      const leadsThrough = (step: Step | undefined, name: string) => typeof step === "function" && step(name);
      return patterns.some((steps) => names.every((name, at) => leadsThrough(steps[at], name)));
    },
  };
}

function matchesStart(steps: Step[], names: string[]): boolean {
  /** How many names the steps so far can have used up, in rising order. */
  let used = [0];
  for (const step of steps) {
    const [fewest = 0] = used;
    used =
      step === "**"
        ? Array.from({ length: names.length + 1 - fewest }, (_none, more) => fewest + more)
        : used.filter((count) => count < names.length && step(names[count] ?? "")).map((count) => count + 1);
    if (used.length === 0) return false;
  }
  return true;
}
