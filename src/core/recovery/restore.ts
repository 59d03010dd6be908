import type { SessionContext } from "../context.ts";
import { LegatoError, ToolError } from "../errors.ts";
import { changesBetween } from "../gate/effects.ts";
import { type Blobs, type Entry, type FileChange, sameEntry, type Workspace } from "../workspace.ts";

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

export function reversed(changes: FileChange[]): FileChange[] {
  return changes.map(({ path, before, after }) => ({ path, before: after, after: before })).reverse();
}

/** Sorts interrupted changes into those made, those not yet made, and those whose path matches neither side. */
export function standing(workspace: Workspace, changes: FileChange[]) {
  const sorted = { made: [] as FileChange[], pending: [] as FileChange[], foreign: [] as FileChange[] };
  for (const change of changes) {
    const { path, before, after } = change;
    const now = workspace.entry(path);
    // Changing between a folder and anything else takes two steps, with nothing at the path in between.
    const midway = now === null && before && after && (before.kind === "folder") !== (after.kind === "folder");
    if (sameEntry(now, after)) sorted.made.push(change);
    else if (sameEntry(now, before)) sorted.pending.push(change);
    else if (!midway) sorted.foreign.push(change);
    else {
      sorted.made.push({ path, before, after: null });
      sorted.pending.push({ path, before: null, after });
    }
  }
  return sorted;
}

/** The stored contents that these changes lead to. */
export async function loadBlobs({ store, lease }: Pick<SessionContext, "store" | "lease">, changes: FileChange[]) {
  const blobs: Blobs = new Map();
  for (const { path, after } of changes) {
    if (after?.kind !== "file" || blobs.has(after.hash)) continue;
    const bytes = await store.readBlob(lease.tenant, after.hash);
    if (!bytes) {
      const message = `The snapshot of ${path} is missing from the store, so nothing was changed. Restore the store from a backup.`;
      throw new LegatoError("store-damaged", message);
    }
    blobs.set(after.hash, bytes);
  }
  return blobs;
}

/** Plans the way back from `history`, a list of changes in the order they were made. Changes nothing. */
export function planRestoration(workspace: Workspace, history: FileChange[]): Restoration {
  const wanted = new Map<string, Entry | null>();
  const left = new Map<string, Entry | null>();
  const touchedBetween = new Set<string>();
  for (const { path, before, after } of history) {
    if (!wanted.has(path)) wanted.set(path, before);
    else if (!sameEntry(left.get(path) ?? null, before)) touchedBetween.add(path);
    left.set(path, after);
  }

  const blobs: Blobs = new Map();
  const now = new Map<string, Entry | null>();
  const [conflicts, unreachable]: [string[], string[]] = [[], []];
  const look = (path: string) => {
    if (!now.has(path)) now.set(path, belowNonFolder(path) ? null : workspace.entry(path, blobs));
    return now.get(path) ?? null;
  };
  const belowNonFolder = (path: string) => parentsOf(path).some((parent) => look(parent)?.kind !== "folder");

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
  return { changes: changesBetween(present, wanted), blobs, conflicts: [...new Set(conflicts)].sort(), unreachable };
}

/** Outermost first. */
function parentsOf(path: string): string[] {
  const names = path.split("/");
  return names.slice(1).map((_name, index) => names.slice(0, index + 1).join("/"));
}
