import { CALL_TOOL, CANCEL_JOB, CONTINUE, FINISH, REDO, WITHDRAW } from "../core/control-tools.ts";
import { CHECK_TOOLS } from "../core/project-checks.ts";
import { isMisspellingOf } from "../core/suggestion.ts";
import { nameMatcher } from "../policy/globs.ts";
import { BUILT_IN } from "../policy/sample.ts";

/** Legato's own tools, of which any one runtime has only some. */
export const BUILT_IN_NAMES = [
  ...Object.keys(BUILT_IN),
  ...[REDO, CONTINUE, FINISH, WITHDRAW, CANCEL_JOB, CALL_TOOL, "find_tools", "load_skill"],
  ...CHECK_TOOLS,
];

export function isBuiltIn(name: string): boolean {
  return BUILT_IN_NAMES.includes(name);
}

/**
 * What a name or glob that matches no tool was most likely meant to be. Nothing if it is like none of them, since
 * settings are shared between runtimes that have different tools.
 */
export function intendedName(pattern: string, tools: readonly string[]): string | undefined {
  const [, before, choices, after] = /^([^{]*)\{([^{}]*)\}(.*)$/.exec(pattern) ?? [];
  if (choices !== undefined) {
    return choices
      .split(",")
      .map((choice) => intendedName(before + choice + after, tools))
      .find(Boolean);
  }
  if ([...tools, ...BUILT_IN_NAMES].some(nameMatcher([pattern]))) return undefined;
  if (!/[*?[]/.test(pattern)) {
    const lacksItsServer = (tool: string) => tool.startsWith("mcp__") && tool.endsWith(`__${pattern}`);
    return tools.find((tool) => isMisspellingOf(pattern, tool)) ?? tools.find(lacksItsServer);
  }
  const words = [...new Set(tools.flatMap((tool) => tool.split(/[-_]+/)))];
  const corrections = [...pattern.matchAll(/[A-Za-z\d]+/g)].flatMap(({ 0: word, index }) =>
    words
      .filter((real) => real !== word && isMisspellingOf(word, real))
      .map((real) => pattern.slice(0, index) + real + pattern.slice(index + word.length)),
  );
  const respelt = [pattern.toLowerCase(), pattern.replaceAll("-", "_"), pattern.replace(/^mcp_([^_]+)_+/, "mcp__$1__")];
  return [...respelt, ...corrections].find((glob) => tools.some(nameMatcher([glob])));
}
