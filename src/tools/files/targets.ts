import { ToolError } from "../../core/errors.ts";
import { QuotingError } from "../../core/executor/quotations.ts";
import { ancestorsOf } from "../../core/paths.ts";
import type { SessionView } from "../../core/tool.ts";
import { conflicts, fileProblems } from "../../core/wording/files.ts";
import type { Blobs, Entry, FileChange } from "../../core/workspace.ts";
import type { FileWorkspace } from "../../workspace/index.ts";

type FileEntry = Extract<Entry, { kind: "file" }>;

/** A place where a file is about to be written. */
export interface Target {
  path: string;
  /** The folders that must be made first. */
  parents: FileChange[];
  existing: { entry: FileEntry; bytes: Uint8Array; blobs: Blobs } | undefined;
}

/** What the umask, or a default ACL, leaves of `mode` to a new entry. */
export function newMode(workspace: FileWorkspace, path: string, mode: number): number {
  return mode & (workspace.inheritedMode(path) ?? ~workspace.umask);
}

export function newFolder(workspace: FileWorkspace, path: string): FileChange {
  return { path, before: null, after: { kind: "folder", mode: newMode(workspace, path, 0o777) } };
}

export function missingParents(workspace: FileWorkspace, path: string): FileChange[] {
  return ancestorsOf(path).flatMap((folder) => {
    const stat = workspace.stat(folder);
    if (stat && stat.kind !== "folder") throw new ToolError(fileProblems.parentNotFolder(path, folder));
    return stat ? [] : newFolder(workspace, folder);
  });
}

/** Resolves the path of a file, which need not exist. */
export function filePath(workspace: FileWorkspace, written: string): string {
  const path = workspace.resolve(written, "write");
  if (/[\\/]$/.test(written) || workspace.stat(path)?.kind === "folder") {
    throw new ToolError(fileProblems.isFolder(written));
  }
  return path;
}

/** Throws if no content at all could be written there. */
export function openTarget(workspace: FileWorkspace, written: string): Target {
  const path = filePath(workspace, written);
  const parents = missingParents(workspace, path);
  const blobs: Blobs = new Map();
  const entry = workspace.entry(path, blobs);
  const bytes = entry?.kind === "file" && blobs.get(entry.hash);
  if (entry?.kind !== "file" || !bytes) return { path, parents, existing: undefined };
  // A rename would replace it regardless, and root may write anything, so the mode is honoured here.
  if ((entry.mode & 0o222) === 0 || !workspace.writable(path)) throw new ToolError(fileProblems.readOnly(path));
  return { path, parents, existing: { entry, bytes, blobs } };
}

/** Throws if replacing the target would destroy text that the model has not seen. */
export async function checkReplaceable(
  workspace: FileWorkspace,
  { path, existing }: Target,
  overwrite: boolean,
  session: SessionView,
): Promise<void> {
  if (!existing) return;
  const { entry, bytes } = existing;
  const known = session.knowledge(path);
  if (known && known.hash !== entry.hash) {
    const seen = await session.blob(known.hash);
    const diff =
      seen &&
      workspace.describe({
        changes: [{ path, before: { ...entry, hash: known.hash, size: seen.length }, after: entry }],
        blobs: new Map([
          [known.hash, seen],
          [entry.hash, bytes],
        ]),
      });
    throw new QuotingError(conflicts.stale(path, diff), path, conflicts.stale(path, undefined));
  }
  if (entry.size > 0 && !known?.whole && !overwrite) {
    throw new ToolError(conflicts.unseen(path, entry.size, known !== undefined));
  }
}

/** Replacing a file by rename parts it from its other names, which the model could not have foreseen. */
export function hardLinkNews(workspace: FileWorkspace, { path, existing }: Target) {
  const others = existing ? (workspace.stat(path)?.links ?? 1) - 1 : 0;
  return others > 0 ? { output: fileProblems.hardLinkBroken(path, others), informative: true } : { output: "" };
}
