import { ToolError } from "../errors.ts";
import { inWorkableOrder } from "../executor/snapshots.ts";
import { ancestorsOf } from "../paths.ts";
import {
  attributesOf,
  type Blobs,
  type Entry,
  type FileChange,
  folderOf,
  isTouch,
  sameEntry,
  type Workspace,
  withAttributesOf,
} from "../workspace.ts";
import { differInFolderMode } from "./landing.ts";

/** What it takes to put some changes back, given how the workspace stands now. */
export interface Restoration {
  /** They start from what stands there now, so they overwrite any conflict. */
  changes: FileChange[];
  /** The present contents of what would be overwritten. */
  blobs: Blobs;
  /** Paths that someone else has changed too. */
  conflicts: string[];
  /** Paths that are left alone even by force, such as one that now leads elsewhere. */
  unreachable: string[];
}

/** Plans the way back from `history`, a list of changes in the order they were made. Changes nothing. */
export async function planRestoration(workspace: Workspace, history: FileChange[]): Promise<Restoration> {
  const wanted = new Map<string, Entry | null>();
  const left = new Map<string, Entry | null>();
  const touchedBetween = new Set<string>();
  await workspace.examineEach(history, (change) => {
    if (isTouch(change)) return;
    const { path, before, after } = change;
    if (!wanted.has(path)) wanted.set(path, before);
    else if (!sameEntry(left.get(path) ?? null, before)) touchedBetween.add(path);
    left.set(path, after);
  });

  const blobs: Blobs = new Map();
  const now = new Map<string, Entry | null>();
  const [conflicts, unreachable]: [string[], string[]] = [[], []];
  const look = (path: string): Entry | null => {
    if (!now.has(path)) now.set(path, belowNonFolder(path) ? null : workspace.entry(path, blobs));
    return now.get(path) ?? null;
  };
  const belowNonFolder = (path: string) => path.includes("/") && look(folderOf(path))?.kind !== "folder";

  await workspace.examineEach([...wanted], ([path, goal]) => {
    try {
      const found = look(path);
      if (sameEntry(found, goal)) return;
      // Attributes that these changes left alone are the user's, who may have narrowed an ACL since.
      const last = left.get(path);
      if (goal && found?.kind === goal.kind && last?.kind === goal.kind && attributesOf(last) === attributesOf(goal)) {
        wanted.set(path, withAttributesOf(found, goal));
      }
      if (touchedBetween.has(path) || !sameEntry(found, left.get(path) ?? null)) conflicts.push(path);
      for (const parent of goal ? ancestorsOf(path) : []) {
        if (wanted.has(parent) || look(parent)?.kind === "folder") continue;
        // A missing folder is simply made again, but a file or link that took its place is the user's.
        if (look(parent)) conflicts.push(parent);
        wanted.set(parent, { kind: "folder", mode: 0o755 });
      }
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      unreachable.push(path);
      wanted.delete(path);
    }
  });

  // A folder that holds someone else's files stays, unless a file has to take its place.
  const folders = [...wanted].filter(([path, goal]) => goal?.kind !== "folder" && now.get(path)?.kind === "folder");
  folders.sort(([a], [b]) => b.length - a.length);
  await workspace.examineEach(folders, ([path, goal]) => {
    const others = workspace.list(path).filter((name) => wanted.get(`${path}/${name}`) !== null);
    if (others.length === 0) return;
    if (!goal) wanted.delete(path);
    else {
      conflicts.push(path);
      for (const [inner, entry] of workspace.capture([path], blobs)) {
        if (!inner.startsWith(`${path}/`)) continue;
        now.set(inner, entry);
        wanted.set(inner, null);
      }
    }
  });
  const [modes, others]: [FileChange[], FileChange[]] = [[], []];
  await workspace.examineEach(wanted, ([path, after]) => {
    const before = now.get(path) ?? null;
    // A folder that was removed and made again is still there, but perhaps not with its old mode.
    if (differInFolderMode(before, after)) modes.push({ path, before, after });
    else if (!sameEntry(before, after)) others.push({ path, before, after });
  });
  const changes = [...modes, ...inWorkableOrder(others)];
  return { changes, blobs, conflicts: [...new Set(conflicts)].sort(), unreachable };
}
