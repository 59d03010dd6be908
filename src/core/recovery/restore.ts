import { ToolError } from "../errors.ts";
import { changesBetween } from "../gate/effects.ts";
import {
  type Blobs,
  type Entry,
  examining,
  type FileChange,
  folderOf,
  isTouch,
  sameEntry,
  type Workspace,
} from "../workspace.ts";
import { differInFolderMode } from "./landing.ts";

/** What it takes to put some changes back, given how the workspace stands now. */
export interface Restoration {
  /** From the present state, so they overwrite any conflict. */
  changes: FileChange[];
  /** The present contents of what would be overwritten. */
  blobs: Blobs;
  /** Paths that someone else has changed too. */
  conflicts: string[];
  /** Paths that are left alone even by force, such as one that now leads elsewhere. */
  unreachable: string[];
}

/** Plans the way back from `history`, a list of changes in the order they were made. Changes nothing. */
export function planRestoration(workspace: Workspace, history: FileChange[]): Restoration {
  return examining(workspace, () => wayBack(workspace, history));
}

function wayBack(workspace: Workspace, history: FileChange[]): Restoration {
  const wanted = new Map<string, Entry | null>();
  const left = new Map<string, Entry | null>();
  const touchedBetween = new Set<string>();
  for (const { path, before, after } of history.filter((change) => !isTouch(change))) {
    if (!wanted.has(path)) wanted.set(path, before);
    else if (!sameEntry(left.get(path) ?? null, before)) touchedBetween.add(path);
    left.set(path, after);
  }

  const blobs: Blobs = new Map();
  const now = new Map<string, Entry | null>();
  const [conflicts, unreachable]: [string[], string[]] = [[], []];
  const look = (path: string): Entry | null => {
    if (!now.has(path)) now.set(path, belowNonFolder(path) ? null : workspace.entry(path, blobs));
    return now.get(path) ?? null;
  };
  const belowNonFolder = (path: string) => path.includes("/") && look(folderOf(path))?.kind !== "folder";

  for (const [path, goal] of [...wanted]) {
    try {
      const found = look(path);
      if (sameEntry(found, goal)) continue;
      if (touchedBetween.has(path) || !sameEntry(found, left.get(path) ?? null)) conflicts.push(path);
      for (const parent of goal ? parentsOf(path) : []) {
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
  }

  // A folder that holds someone else's files stays, unless a file has to take its place.
  const folders = [...wanted].filter(([path, goal]) => goal?.kind !== "folder" && now.get(path)?.kind === "folder");
  for (const [path, goal] of folders.sort(([a], [b]) => b.length - a.length)) {
    const others = workspace.list(path).filter((name) => wanted.get(`${path}/${name}`) !== null);
    if (others.length === 0) continue;
    if (!goal) wanted.delete(path);
    else {
      conflicts.push(path);
      for (const [inner, entry] of workspace.capture([path], blobs)) {
        if (!inner.startsWith(`${path}/`)) continue;
        now.set(inner, entry);
        wanted.set(inner, null);
      }
    }
  }
  const present = new Map([...wanted.keys()].map((path) => [path, now.get(path) ?? null]));
  // A folder that was removed and made again is still there, but perhaps not with its old mode.
  const modes = [...wanted]
    .map(([path, after]) => ({ path, before: present.get(path) ?? null, after }))
    .filter(({ before, after }) => differInFolderMode(before, after));
  const changes = [...modes, ...changesBetween(present, wanted)];
  return { changes, blobs, conflicts: [...new Set(conflicts)].sort(), unreachable };
}

/** Outermost first. */
function parentsOf(path: string): string[] {
  const names = path.split("/");
  return names.slice(1).map((_name, index) => names.slice(0, index + 1).join("/"));
}
