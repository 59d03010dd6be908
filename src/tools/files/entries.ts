import { ToolError } from "../../core/errors.ts";
import type { Plan, PlanningTool, SeenFile } from "../../core/tool.ts";
import { fileProblems } from "../../core/wording/files.ts";
import { toolSummaries } from "../../core/wording/tools.ts";
import type { Blobs, Entry, FileChange } from "../../core/workspace.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { flatInput, string } from "../flat-input.ts";
import { changesFiles } from "../traits.ts";
import { filePath, missingParents, newFolder, openTarget } from "./targets.ts";
import { planContent } from "./write.ts";

type PathTool = PlanningTool<{ path: string }>;

function withoutContent(changes: FileChange[], summary: string): Plan {
  return { changes, blobs: new Map(), result: { output: "", summary } };
}

const PATH_INPUT = flatInput({ path: string });

export function makeDir(workspace: FileWorkspace): PathTool {
  return {
    ...changesFiles("make_dir"),
    ...PATH_INPUT,
    effects: ({ path }) => [{ kind: "write", path }],
    plan(input) {
      const path = workspace.resolve(input.path, "write");
      const stat = workspace.stat(path);
      if (stat?.kind === "folder") return withoutContent([], toolSummaries.alreadyThere);
      if (stat) throw new ToolError(fileProblems.notFolder(path));
      return withoutContent([...missingParents(workspace, path), newFolder(workspace, path)], toolSummaries.created);
    },
  };
}

export function touchFile(workspace: FileWorkspace): PathTool {
  return {
    ...changesFiles("touch_file"),
    ...PATH_INPUT,
    effects: ({ path }) => [{ kind: "write", path }],
    plan({ path }) {
      if (workspace.stat(filePath(workspace, path))) return withoutContent([], toolSummaries.alreadyThere);
      return planContent(workspace, openTarget(workspace, path), new Uint8Array(), toolSummaries.created, "all");
    },
  };
}

export function deleteFile(workspace: FileWorkspace): PathTool {
  return {
    ...changesFiles("delete_file"),
    ...PATH_INPUT,
    effects: ({ path }) => [{ kind: "delete", path }],
    plan(input) {
      const path = workspace.resolve(input.path, "delete");
      const blobs: Blobs = new Map();
      const tree = workspace.tree(path, blobs);
      if (tree.size === 0) throw new ToolError(fileProblems.missing(path));
      const files = filesIn(tree);
      return {
        changes: removalOf(tree),
        blobs,
        risk: tree.size > 1 ? "critical" : undefined,
        result: { output: "", summary: toolSummaries.deleted(files.length), saw: files.map(forgotten) },
      };
    },
  };
}

export function removalOf(tree: Map<string, Entry>): FileChange[] {
  return [...tree].reverse().map(([path, before]) => ({ path, before, after: null }));
}

export function filesIn(tree: Map<string, Entry>): string[] {
  return [...tree].flatMap(([path, entry]) => (entry.kind === "file" ? path : []));
}

export function forgotten(path: string): SeenFile {
  return { path, hash: null, extent: "all" };
}
