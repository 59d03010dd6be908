import { ToolError } from "../../core/errors.ts";
import { childOf, fold, isWithin, parentOf } from "../../core/paths.ts";
import type { Plan, PlanningTool, SeenFile, SessionView } from "../../core/tool.ts";
import { fileProblems } from "../../core/wording/files.ts";
import { toolSummaries } from "../../core/wording/tools.ts";
import { type Blobs, type Entry, type FileChange, sameEntry, withAttributesOf } from "../../core/workspace.ts";
import type { FileWorkspace } from "../../workspace/index.ts";
import { splitNames } from "../../workspace/names.ts";
import { boolean, flatInput, string } from "../flat-input.ts";
import { changesFiles } from "../traits.ts";
import { filesIn, forgotten, removalOf } from "./entries.ts";
import { checkReplaceable, hardLinkNews, missingParents, openTarget, type Target } from "./targets.ts";

interface TransferInput {
  source: string;
  destination: string;
  overwrite?: boolean;
}

const TRANSFER_INPUT = flatInput({ source: string, destination: string }, { overwrite: boolean });

export function copyFile(workspace: FileWorkspace): PlanningTool<TransferInput> {
  return {
    ...changesFiles("copy_file"),
    ...TRANSFER_INPUT,
    effects: ({ source, destination }) => [
      { kind: "read", path: source },
      { kind: "write", path: destination },
    ],
    plan: (input, session) => planTransfer(workspace, input, session, "copy"),
  };
}

export function moveFile(workspace: FileWorkspace): PlanningTool<TransferInput> {
  return {
    ...changesFiles("move_file"),
    ...TRANSFER_INPUT,
    effects: ({ source, destination }) => [
      { kind: "delete", path: source },
      { kind: "write", path: destination },
    ],
    plan: (input, session) => planTransfer(workspace, input, session, "move"),
  };
}

async function planTransfer(
  workspace: FileWorkspace,
  input: TransferInput,
  session: SessionView,
  kind: "copy" | "move",
): Promise<Plan> {
  const source = workspace.resolve(input.source, kind === "move" ? "delete" : "read");
  const stat = workspace.stat(source);
  if (!stat) throw new ToolError(fileProblems.missing(source));
  const respelled = kind === "move" ? respelling(workspace, source, input.destination) : undefined;
  const target = respelled ?? destinationOf(workspace, source, stat.kind === "folder", input.destination);
  await checkReplaceable(workspace, target, input.overwrite ?? false, session);

  const blobs: Blobs = new Map();
  const tree = workspace.tree(source, blobs);
  const { existing } = target;
  for (const [hash, bytes] of existing?.blobs ?? []) blobs.set(hash, bytes);
  const newPath = (path: string) => target.path + path.slice(source.length);
  const inherited = workspace.inheritedMode(target.path) ?? 0o777;
  const arriving = (entry: Entry): Entry => {
    if (kind === "move" || entry.kind === "symlink") return entry;
    // Like cp, a copy over a file keeps that file's mode and ACL, and a default ACL limits a new one.
    if (existing) return withAttributesOf(existing.entry, { ...entry, mode: existing.entry.mode });
    return entry.attributes ? entry : { ...entry, mode: entry.mode & inherited };
  };
  const arrivals: FileChange[] = [...tree]
    .map(([path, entry]) => ({ path: newPath(path), before: existing?.entry ?? null, after: arriving(entry) }))
    .filter(({ before, after }) => !sameEntry(before, after));

  const files = filesIn(tree);
  const saw = files.map((path): SeenFile => {
    const known = session.knowledge(path);
    if (!known) return forgotten(newPath(path));
    return { path: newPath(path), hash: known.hash, extent: known.whole ? "all" : "part" };
  });
  const news = arrivals.length > 0 ? hardLinkNews(workspace, target) : { output: "" };
  if (kind === "copy") {
    const result = { ...news, summary: toolSummaries.copied(files.length), saw };
    return { changes: [...target.parents, ...arrivals], blobs, result, reads: files.filter((path) => path !== source) };
  }
  return {
    // The content is never without a name, unless the volume takes the two names for one.
    changes: respelled ? [...removalOf(tree), ...arrivals] : [...target.parents, ...arrivals, ...removalOf(tree)],
    blobs,
    // A move declares only a delete, yet it puts the content under a name that policy may not hide.
    reads: files,
    movedFrom: new Map(arrivals.length > 0 ? files.map((path) => [newPath(path), path]) : []),
    result: { ...news, summary: toolSummaries.moved(files.length), saw: [...files.map(forgotten), ...saw] },
  };
}

/** On a volume that ignores case, the destination of a rename such as `a.md` to `A.md` resolves to its source. */
function respelling(workspace: FileWorkspace, source: string, destination: string): Target | undefined {
  const path = childOf(parentOf(source), splitNames(destination, workspace.platform).at(-1) ?? "");
  if (path === source || fold(path) !== fold(source) || workspace.resolve(destination, "delete") !== source) {
    return undefined;
  }
  return { path, parents: [], existing: undefined };
}

function destinationOf(workspace: FileWorkspace, source: string, isFolder: boolean, written: string): Target {
  const path = workspace.resolve(written, "write");
  if (path === source) throw new ToolError(fileProblems.samePlace(source));
  if (isFolder && isWithin(path, source)) throw new ToolError(fileProblems.intoItself(source));
  const stat = workspace.stat(path);
  // Putting the source inside it, as mv would, writes to a path that the call did not declare.
  if (stat?.kind === "folder") throw new ToolError(fileProblems.destinationFolder(path));
  if (!isFolder) return openTarget(workspace, written);
  if (stat) throw new ToolError(fileProblems.folderOverFile(path));
  return { path, parents: missingParents(workspace, path), existing: undefined };
}
