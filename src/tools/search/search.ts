import { ToolError } from "../../core/errors.ts";
import type { Boundaries } from "../../core/policy.ts";
import { invalid } from "../../core/refusals.ts";
import type { ExecutingTool, Execution } from "../../core/tool.ts";
import { fileProblems } from "../../core/wording/files.ts";
import { searchWords, toolSummaries } from "../../core/wording/tools.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { isStaged } from "../../workspace/layer/index.ts";
import { flatInput } from "../flat-input.ts";
import { onlyReads, pageChars, string } from "../traits.ts";
import { hiddenFrom, type IsHidden } from "./hidden.ts";
import { listFiles, matchLines, type Searcher } from "./hits.ts";
import type { Scope } from "./ripgrep.ts";
import { searchStaged } from "./staged.ts";

const maxFiles = 500;
const maxMatches = 200;
const maxPatternChars = 4000;
/** A glob becomes a backtracking regex, whose cost is exponential in the number of wildcards. */
const maxWildcards = 8;

export function grep(
  workspace: FileWorkspace,
  boundaries?: Boundaries,
): ExecutingTool<{ pattern: string; path?: string }> {
  async function* matches(pattern: string, under: string, isHidden: IsHidden, signal: AbortSignal) {
    if (isHidden(under)) return;
    yield* visibleLines(workspace, { under, signal }, isHidden, (scope) => matchLines(scope, pattern));
  }

  return {
    ...onlyReads("grep"),
    ...flatInput({ pattern: string }, { path: string }),
    effects: ({ path }) => [{ kind: "read", path: path || "." }],
    async execute({ pattern, path }, { signal, principal }) {
      checkPattern(pattern);
      const under = workspace.resolve(path || ".", "read");
      if (!workspace.stat(under)) throw new ToolError(fileProblems.missing(under));
      return firstOf(
        matches(pattern, under, hiddenFrom(principal, boundaries), signal),
        maxMatches,
        searchWords.noMatches,
      );
    },
  };
}

export function glob(workspace: FileWorkspace, boundaries?: Boundaries): ExecutingTool<{ pattern: string }> {
  // Ripgrep's own --glob would override .gitignore, so it only lists.
  async function* files(under: string, pattern: string, isHidden: IsHidden, signal: AbortSignal) {
    if (workspace.stat(under)?.kind !== "folder") return;
    const { default: picomatch } = await import("picomatch");
    const matches = picomatch(pattern, { dot: true, windows: false });
    const depth = pattern.includes("**") ? [] : [`--max-depth=${pattern.split("/").length}`];
    yield* visibleLines(workspace, { under, signal }, isHidden, async function* (scope) {
      for await (const hit of listFiles(scope, depth)) {
        if (matches(under === "." ? hit.path : hit.path.slice(under.length + 1))) yield hit;
      }
    });
  }

  return {
    ...onlyReads("glob"),
    ...flatInput({ pattern: string }),
    effects: ({ pattern }) => [{ kind: "read", path: splitGlob(pattern, workspace.platform).folder }],
    async execute({ pattern }, { signal, principal }) {
      checkPattern(pattern);
      const { folder, rest } = splitGlob(pattern, workspace.platform);
      if (rest.split(/\*+/).length - 1 > maxWildcards) throw invalid(searchWords.badPattern(searchWords.tooIntricate));
      if (rest.split("/").includes("..")) throw invalid(searchWords.badPattern(searchWords.upwards));
      const under = workspace.resolve(folder, "read");
      return firstOf(files(under, rest, hiddenFrom(principal, boundaries), signal), maxFiles, searchWords.noFiles);
    },
  };
}

async function* visibleLines(
  workspace: FileWorkspace,
  where: Pick<Scope, "under" | "signal">,
  isHidden: IsHidden,
  search: Searcher,
): AsyncGenerator<string> {
  const scope = { ...where, root: workspace.root };
  for await (const { path, line } of isStaged(workspace) ? searchStaged(workspace, scope, search) : search(scope)) {
    if (!workspace.isReserved(path) && !isHidden(path)) yield line;
  }
}

function checkPattern(pattern: string): void {
  if (pattern === "") throw invalid(searchWords.emptyPattern);
  if (pattern.includes("\0")) throw invalid(searchWords.badPattern(searchWords.nulInPattern));
  if (pattern.length > maxPatternChars) throw invalid(searchWords.badPattern(searchWords.tooIntricate));
}

/** The folder that a pattern names outright, which is resolved like any path, and the part to match under it. */
function splitGlob(pattern: string, platform: NodeJS.Platform): { folder: string; rest: string } {
  const slashed = platform === "win32" ? pattern.replaceAll("\\", "/") : pattern;
  const firstSpecial = slashed.search(/[*?[{(!\\]|$/);
  const cut = slashed.lastIndexOf("/", firstSpecial) + 1;
  return { folder: slashed.slice(0, cut) || ".", rest: slashed.slice(cut) || "*" };
}

async function firstOf(results: AsyncIterable<string>, most: number, whenNone: string): Promise<Execution> {
  const lines: string[] = [];
  let chars = 0;
  for await (const line of results) {
    chars += line.length + 1;
    if (lines.length === most || chars > pageChars) {
      return { output: [...lines, searchWords.more].join("\n"), summary: toolSummaries.found(lines.length, true) };
    }
    lines.push(line);
  }
  return { output: lines.join("\n") || whenNone, summary: toolSummaries.found(lines.length, false) };
}
