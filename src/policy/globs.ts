import { createRequire } from "node:module";
import { fold } from "../workspace/names.ts";

const LONGEST_GLOB = 500;
/** Matching time grows with the name's length to the power of these. */
const MOST_STARS_IN_A_NAME = 3;
const MOST_GLOBSTARS = 3;

const picomatch = () => createRequire(import.meta.url)("picomatch") as typeof import("picomatch");

function globExpression(glob: string): RegExp {
  // Folders such as `app/(shop)` are common, and picomatch would read them as regular expressions.
  const literal = glob.replace(/[()|+"]/g, "\\$&");
  const options = { dot: true, noextglob: true, nonegate: true, strictBrackets: true, windows: false, debug: true };
  return picomatch().makeRe(literal, { ...options, posix: true, flags: "s" });
}

export function globProblem(glob: string): string | undefined {
  if (glob.length > LONGEST_GLOB) return `is over the limit of ${LONGEST_GLOB} characters`;
  if (glob.startsWith("!")) return "starts with !, but patterns cannot be negated";
  if (glob.includes("\\")) return "has a backslash. Write / between names";
  const names = glob.split("/");
  if (
    names.filter((name) => name === "**").length > MOST_GLOBSTARS ||
    names.some((name) => name.split(/\*+/).length - 1 > MOST_STARS_IN_A_NAME)
  ) {
    return `has too many wildcards. The limit is ${MOST_STARS_IN_A_NAME} * in a name, and ${MOST_GLOBSTARS} **`;
  }
  try {
    if (/[[\]{}]/.test(glob)) globExpression(glob);
    return undefined;
  } catch {
    return "has a bracket or brace that does not pair up";
  }
}

export function pathGlobProblem(glob: string): string | undefined {
  if (/^(\/|~\/|[a-z]:[\\/])/i.test(glob) || glob.split("/").includes("..")) {
    return "is not inside the workspace. Write it from the workspace's root, as in ./db or db/**";
  }
  if (/\/\.?\//.test(glob)) return "has an empty name between two slashes";
  return globProblem(glob);
}

export function nameMatcher(globs: string[]): (name: string) => boolean {
  const expressions = globs.filter((glob) => /[*?[{]/.test(glob)).map(globExpression);
  return (name) => globs.includes(name) || expressions.some((expression) => expression.test(name));
}

export interface PathMatcher {
  /** The path, or a folder above it, matches. */
  covers(path: string): boolean;
  /** A pattern spells out this folder on its way to something inside. */
  startsUnder(folder: string): boolean;
}

/** As in .gitignore, a pattern with no slash before its end matches at any depth. */
export function pathMatcher(globs: string[], caseInsensitive: boolean): PathMatcher {
  const spell = (path: string) => (caseInsensitive ? fold(path) : path.normalize("NFC"));
  const rooted = globs.map((glob) => {
    const trimmed = spell(glob).replace(/\/$/, "");
    if (trimmed === "." || trimmed === "**") return "**";
    return trimmed.includes("/") ? trimmed.replace(/^\.\//, "").replace(/(\/\*\*)+$/, "") : `**/${trimmed}`;
  });
  const expressions = rooted.flatMap((glob) => [globExpression(glob), globExpression(`${glob}/**`)]);
  const starts = rooted.map((glob) => glob.replace(/[^/]*[*?[{].*$/s, ""));
  const everything = rooted.includes("**");
  return {
    covers(path) {
      if (everything || expressions.length === 0) return everything;
      const spelled = spell(path);
      return expressions.some((expression) => expression.test(spelled));
    },
    startsUnder: (folder) => starts.some((start) => folder === "." || start.startsWith(`${spell(folder)}/`)),
  };
}
