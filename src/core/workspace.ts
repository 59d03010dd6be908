/**
 * What stands at a path. `mode` holds the permission bits only. `attributes` is the hash of a blob with its owner, its
 * other mode bits and its extended attributes, such as an ACL. It is absent if a new entry there would have the same.
 */
export type Entry =
  | { kind: "file"; hash: string; size: number; mode: number; attributes?: string }
  | { kind: "folder"; mode: number; attributes?: string }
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
 * appears once, and `blobs` holds the contents and attributes of either side.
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
  commit(): Promise<void>;
  /** Removes whatever temporary files are left. */
  discard(): Promise<void>;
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
  /** `resolve` for a read. Where a person may approve one outside the workspace, it gives that real, absolute path. */
  locate?(path: string): string;
  /** What stands at exactly this path now. Only with `blobs`, which gets its contents, are its attributes read. */
  entry(path: string, blobs?: Blobs): Entry | null;
  /** For looking at many paths: it checks each folder above them only once, and lets other work run now and then. */
  examineEach<Item>(items: Iterable<Item>, look: (item: Item) => void): Promise<void>;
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
  ignored?(paths: string[]): Promise<Set<string>>;
  /** Writes temporary files, named after `owner` and `label`, and changes nothing else. */
  stage(set: ChangeSet, owner: string, label: string): Promise<StagedChanges>;
  /** Removes every temporary file of `owner` that staging a change to these paths could have left. */
  sweep(paths: string[], owner: string): Promise<void>;
  /** Makes every change committed so far survive a power cut, and these paths too, whoever changed them. */
  sync(paths?: Iterable<string>): Promise<void>;
  /** True if the machine has started since `time`, and no file has been written at the path since it started. */
  predatesRestart(path: string, time: number): boolean;
  /** True if a file stands at the path, and was last written after `time`. */
  writtenAfter(path: string, time: number): boolean;
}

export function attributesOf(entry: Entry | null | undefined): string | undefined {
  return entry && entry.kind !== "symlink" ? entry.attributes : undefined;
}

/** The blobs that it takes to make an entry. */
export function hashesIn(entry: Entry | null): string[] {
  const hashes = entry?.kind === "file" ? [entry.hash] : [];
  const attributes = attributesOf(entry);
  return attributes ? [...hashes, attributes] : hashes;
}

/** The entry with the attributes of `other`, in place of its own. */
export function withAttributesOf(other: Entry | null | undefined, entry: Entry): Entry {
  if (entry.kind === "symlink" || entry.attributes === attributesOf(other)) return entry;
  const { attributes: _own, ...plain } = entry;
  const attributes = attributesOf(other);
  return attributes ? { ...plain, attributes } : plain;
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

/** It makes, removes or alters a folder. A folder that gives way to a file counts as that file's change. */
export function isFolderChange({ before, after }: FileChange): boolean {
  return (after ?? before)?.kind === "folder";
}

/** Changing between a folder and anything else takes two steps, with nothing at the path in between. */
export function takesTwoSteps({ before, after }: FileChange): boolean {
  return before !== null && after !== null && (before.kind === "folder") !== (after.kind === "folder");
}

/** Empty for a path in the root. */
export function folderOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}
