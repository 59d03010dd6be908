/** What stands at a path. `mode` holds the permission bits only. */
export type Entry =
  | { kind: "file"; hash: string; size: number; mode: number }
  | { kind: "folder"; mode: number }
  | { kind: "symlink"; target: string };

/** One path going from one state to another; `null` is absence. Swapping the two undoes it. */
export interface FileChange {
  path: string;
  before: Entry | null;
  after: Entry | null;
  /** When a command left the file, which build tools go by. If the two sides are equal, it only touched the file. */
  modifiedMs?: number;
  protection?: Protection;
}

/** Why a command's change needs a person's yes in every mode. */
export type Protection = "settings" | "git-hook" | "git-settings" | "hidden" | "outside";

/** File contents by hash. */
export type Blobs = Map<string, Uint8Array>;

/**
 * Changes in the order they are made: a folder is created before its contents and removed after them. Each path
 * appears once, and `blobs` holds every file on either side.
 */
export interface ChangeSet {
  changes: FileChange[];
  blobs: Blobs;
  /** New path to old path, for files that are moved and should keep their identity and times. */
  movedFrom?: Map<string, string>;
}

export interface StagedChanges {
  /** The temporary files that now hold the new contents. */
  temps: string[];
  /** Makes the changes. If one fails, it restores those already made and throws a ToolError. */
  commit(): void;
  /** Removes whatever temporary files are left. */
  discard(): void;
}

/** `delete` means the entry itself; the other two follow a final symlink. */
export type PathAccess = "read" | "write" | "delete";

/**
 * The folder that a run may touch. Except for the argument of `resolve`, every path is a resolved one: relative to
 * the root, with `/` between names, through no symlink, and spelled as on disk. The root itself is `.`. `resolve`
 * never gives a path outside it, but a command's changes may lie in the project around it, and then begin with `../`.
 * What the model should hear about (a refused path, a full disk, a file over the limit) is thrown as a ToolError.
 */
export interface Workspace {
  readonly id: string;
  readonly root: string;
  resolve(path: string, access: PathAccess): string;
  /** What stands at exactly this path now. A file's bytes are added to `blobs`, if given. */
  entry(path: string, blobs?: Blobs): Entry | null;
  /** Runs `work`, which looks at many paths and changes nothing, with each folder above them checked only once. */
  examine?<Result>(work: () => Result): Result;
  /** The names in a folder. */
  list(folder: string): string[];
  /** Everything at or under these paths, and the folders above them, parents first. */
  capture(paths: string[], blobs: Blobs): Map<string, Entry>;
  /**
   * A diff. A model, by default, gets a short one, with nothing from a hidden file. A person gets all that they could
   * read, and of a hidden file only the lines that would be added.
   */
  describe(set: ChangeSet, reader?: "model" | "person"): string;
  /** Those of these paths that git ignores and does not track. A folder's path ends in `/`. */
  ignored?(paths: string[]): Set<string>;
  /** Writes temporary files, named after `owner` and `label`, and changes nothing else. */
  stage(set: ChangeSet, owner: string, label: string): StagedChanges;
  /** Removes every temporary file of `owner` that staging a change to these paths could have left. */
  sweep(paths: string[], owner: string): void;
  /** Makes every change committed so far survive a power cut. */
  sync(): Promise<void>;
}

export function examining<Result>(workspace: Workspace, work: () => Result): Result {
  return workspace.examine ? workspace.examine(work) : work();
}

export function sameEntry(a: Entry | null, b: Entry | null): boolean {
  if (a === null || b === null) return a === b;
  if (a.kind === "file") return b.kind === "file" && a.hash === b.hash && a.mode === b.mode;
  if (a.kind === "symlink") return b.kind === "symlink" && a.target === b.target;
  // A new folder's mode depends on its parent and the platform, so it cannot be foretold.
  return b.kind === "folder";
}

/** A command gave the file a new time and nothing else, so there is nothing to show or to undo. */
export function isTouch({ before, after }: FileChange): boolean {
  return before?.kind !== "folder" && sameEntry(before, after);
}

/** Empty for a path in the root. */
export function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}
