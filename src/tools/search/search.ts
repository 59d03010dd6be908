import { ToolError } from "../../core/errors.ts";
import { childOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import { invalid } from "../../core/refusals.ts";
import type { ExecutingTool, Execution } from "../../core/tool.ts";
import { fileProblems } from "../../core/wording/files.ts";
import { searchWords, toolSummaries } from "../../core/wording/tools.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { flatInput, integer, string } from "../flat-input.ts";
import { onlyReads, pageChars } from "../traits.ts";
import { resolveGlob, splitGlob } from "./glob-pattern.ts";
import { hiddenFrom, readableHits } from "./hidden.ts";
import { type Hit, listFiles } from "./hits.ts";
import { matchText } from "./legacy-encodings.ts";
import { type Selection, selectedHits } from "./selection.ts";

const maxFiles = 500;
const maxMatches = 200;
const maxContextLines = 50;
const maxPatternChars = 4000;
const maxWildcards = 8;

const GREP_INPUT = flatInput({ pattern: string }, { path: string, glob: string, context: integer(0) });

export function grep(
  workspace: FileWorkspace,
  boundaries?: Boundaries,
): ExecutingTool<{ pattern: string; path?: string; glob?: string; context?: number }> {
  return {
    ...onlyReads("grep"),
    ...GREP_INPUT,
    effects: ({ path }) => [{ kind: "read", path: path || "." }],
    async execute({ pattern, path, glob, context = 0 }, call) {
      checkPattern(pattern);
      const under = workspace.resolve(path || ".", "read");
      const kind = workspace.stat(under)?.kind;
      if (!kind) throw new ToolError(fileProblems.missing(under));
      const hits = selectedHits(
        workspace,
        // As in ripgrep, a file that is named is searched whatever the filter.
        glob && kind === "folder" ? filtered(workspace, under, glob) : { under },
        { isHidden: hiddenFrom(call, boundaries), signal: call.signal },
        (scope) => matchText(scope, pattern, Math.min(context, maxContextLines)),
      );
      return firstOf(readableHits(hits, workspace, call, boundaries), maxMatches, searchWords.noMatches, context > 0);
    },
  };
}

/** As in ripgrep, a filter with no slash matches a name at any depth, and one that starts with `!` excludes. */
function filtered(workspace: FileWorkspace, under: string, written: string): Selection {
  checkPattern(written);
  const isList = /^\*\.[\w.]+([, ]+\*\.[\w.]+)+$/.test(written);
  const filter = isList ? `{${written.split(/[, ]+/).join(",")}}` : written;
  // Models write a filter from the root as often as from the folder that they search.
  const starts = ["!", `${workspace.root}/`, "./", `${under}/`];
  const bare = starts.reduce((text, start) => (text.startsWith(start) ? text.slice(start.length) : text), filter);
  const glob = checkedGlob(filter.replace(/\/$/, "").includes("/") ? bare : `**/${bare}`).replace(/\/$/, "/**");
  if (filter.startsWith("!")) return { under, glob, excludes: true };
  const { folder, rest } = splitGlob(glob, workspace.platform);
  return resolveGlob(workspace, { folder: childOf(under, folder), rest });
}

const GLOB_INPUT = flatInput({ pattern: string });

export function glob(workspace: FileWorkspace, boundaries?: Boundaries): ExecutingTool<{ pattern: string }> {
  return {
    ...onlyReads("glob"),
    ...GLOB_INPUT,
    effects: ({ pattern }) => [{ kind: "read", path: splitGlob(pattern, workspace.platform).folder }],
    async execute({ pattern }, call) {
      checkPattern(pattern);
      const { folder, rest } = splitGlob(pattern, workspace.platform);
      const selection = resolveGlob(workspace, { folder, rest: checkedGlob(rest) });
      if (selection.glob && workspace.stat(selection.under)?.kind !== "folder")
        return firstOf([], 0, searchWords.noFiles);
      // Ripgrep's own --glob would override .gitignore, so it only lists.
      const depth = rest.includes("**") ? [] : [`--max-depth=${selection.glob.split("/").length}`];
      const reader = { isHidden: hiddenFrom(call, boundaries), signal: call.signal };
      const hits = selectedHits(workspace, selection, reader, (scope) => listFiles(scope, depth));
      return firstOf(hits, maxFiles, searchWords.noFiles);
    },
  };
}

function checkPattern(pattern: string): void {
  if (pattern === "") throw invalid(searchWords.emptyPattern);
  if (pattern.includes("\0")) throw invalid(searchWords.badPattern(searchWords.nulInPattern));
  if (pattern.length > maxPatternChars) throw invalid(searchWords.badPattern(searchWords.tooIntricate));
}

/** A glob becomes a backtracking regex, whose cost is exponential in the number of wildcards. */
function checkedGlob(glob: string): string {
  if (glob.split(/\*+/).length - 1 > maxWildcards) throw invalid(searchWords.badPattern(searchWords.tooIntricate));
  if (glob.split("/").includes("..")) throw invalid(searchWords.badPattern(searchWords.upwards));
  return glob;
}

async function firstOf(
  hits: AsyncIterable<Hit> | Hit[],
  most: number,
  whenNone: string,
  marksGaps = false,
): Promise<Execution> {
  const lines: string[] = [];
  let [chars, found] = [0, 0];
  let last: Hit | undefined;
  for await (const hit of hits) {
    const isAfterGap = marksGaps && last && (last.path !== hit.path || last.number !== Number(hit.number) - 1);
    const line = isAfterGap ? `${searchWords.gap}\n${hit.line}` : hit.line;
    chars += line.length + 1;
    if ((found === most && !hit.isContext) || chars > pageChars) {
      return { output: [...lines, searchWords.more].join("\n"), summary: toolSummaries.found(found, true) };
    }
    lines.push(line);
    if (!hit.isContext) found++;
    last = hit;
  }
  return { output: lines.join("\n") || whenNone, summary: toolSummaries.found(found, false) };
}
