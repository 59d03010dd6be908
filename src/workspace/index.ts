import { digest } from "../core/digest.ts";
import { LegatoError, ToolError } from "../core/errors.ts";
import { childOf, parentOf } from "../core/paths.ts";
import { fileProblems } from "../core/wording/files.ts";
import type { Blobs, Entry, Workspace } from "../core/workspace.ts";
import { codeOf } from "../system/errors.ts";
import { describeChanges } from "./describe.ts";
import { type Disk, type DiskStat, explainingErrors, realDisk } from "./disk.ts";
import { resolvePath } from "./resolve.ts";
import { capture, entryAt, wholeTree } from "./snapshot.ts";
import { Staging, sweep } from "./staging.ts";
import { pathSyntax, Volume } from "./volume.ts";

export { type Disk, type DiskStat, type FileOwner, realDisk } from "./disk.ts";

export interface WorkspaceOptions {
  disk?: Disk;
  /** Folders that no tool may read, list or change, should they lie inside the workspace. */
  protectedFolders?: string[];
  /** Files whose contents no diff may give away. */
  isHidden?(path: string): boolean;
}

/** The core's port, and what the built-in tools need besides. */
export interface FileWorkspace extends Workspace {
  readonly platform: NodeJS.Platform;
  readonly umask: number;
  stat(path: string): DiskStat | undefined;
  writable(path: string): boolean;
  /** Part of a file of any size. */
  read(path: string, offset: number, length: number): Uint8Array;
  /** The names in a folder, sorted, without the reserved ones. */
  list(folder: string): string[];
  /** Everything at or under a path, parents first. Refuses a folder that holds anything no tool may change. */
  tree(path: string, blobs: Blobs): Map<string, Entry>;
  /** Whether this is the runtime's own state or a temporary file, which searches must leave out. */
  isReserved(path: string): boolean;
}

export function openWorkspace(root: string, options: WorkspaceOptions = {}): FileWorkspace {
  const disk = options.disk ?? realDisk();
  const protectedFolders = (options.protectedFolders ?? []).map((folder) => eventualPath(disk, folder));
  const volume = new Volume(disk, realRoot(disk, root), protectedFolders);
  if (volume.isReserved(".")) {
    throw new LegatoError("usage", `The workspace ${root} is Legato's state folder. Choose another folder for either.`);
  }
  const unsynced = new Set<string>();
  const onChanged = (path: string) => void unsynced.add(path).add(parentOf(path));

  return {
    id: digest(volume.root).slice(0, 16),
    root: volume.root,
    platform: disk.platform,
    umask: disk.umask,
    resolve: (path, access) => resolvePath(volume, path, access),
    entry: (path, blobs) => entryAt(volume, path, blobs),
    capture: (paths, blobs) => capture(volume, paths, blobs),
    describe: (set, reader) => describeChanges(set, reader, options.isHidden),
    stage: (set, owner, label) => new Staging(volume, set, owner, label, onChanged),
    sweep: (paths, owner) => sweep(volume, paths, owner),
    sync: oneAtATime(() => syncAll(volume, unsynced)),
    stat: (path) => volume.stat(path),
    writable: (path) => disk.writable(volume.absolute(path)),
    read: (path, offset, length) => explainingErrors(path, () => disk.read(volume.absolute(path), offset, length)),
    list: (folder) =>
      explainingErrors(folder, () => disk.list(volume.absolute(folder)))
        .filter((name) => !volume.isReserved(childOf(folder, name)))
        .sort(),
    tree: (path, blobs) => wholeTree(volume, path, blobs),
    isReserved: (path) => volume.isReserved(path),
  };
}

function realRoot(disk: Disk, root: string): string {
  let problem = "is not a folder";
  try {
    const real = disk.realpath(pathSyntax(disk).resolve(root));
    if (disk.lstat(real)?.kind === "folder") return real;
  } catch (error) {
    const code = codeOf(error);
    problem = code === "ENOENT" ? "does not exist" : `cannot be opened (${code ?? "bad path"})`;
  }
  throw new LegatoError("usage", `The workspace ${root} ${problem}. Name an existing folder.`);
}

/** The real path that a folder has, or will have once it is created. */
function eventualPath(disk: Disk, folder: string): string {
  const syntax = pathSyntax(disk);
  const absolute = syntax.resolve(folder);
  try {
    return disk.realpath(absolute);
  } catch {
    const parent = syntax.dirname(absolute);
    return parent === absolute ? absolute : syntax.join(eventualPath(disk, parent), syntax.basename(absolute));
  }
}

/** Two runs may share a workspace, and neither may return while the other is still flushing its files. */
function oneAtATime(task: () => Promise<void>): () => Promise<void> {
  let latest = Promise.resolve();
  return () => {
    latest = latest.then(task, task);
    return latest;
  };
}

/** The path has gone since, or it is something that this user or platform cannot flush, such as a Windows folder. */
const unflushableCodes = ["ENOENT", "ENOTDIR", "ELOOP", "EISDIR", "EINVAL", "ENOTSUP", "EPERM", "EACCES", "EBADF"];
const flushesAtOnce = 8;

async function syncAll(volume: Volume, unsynced: Set<string>): Promise<void> {
  const flush = async (path: string) => {
    unsynced.delete(path);
    try {
      const absolute = volume.absolute(path);
      const kind = volume.disk.lstat(absolute)?.kind;
      if (kind === "file" || kind === "folder") await volume.disk.fsync(absolute);
    } catch (error) {
      const code = codeOf(error);
      if (code && unflushableCodes.includes(code)) return;
      unsynced.add(path);
      throw code ? new ToolError(fileProblems.disk(path, code), { cause: error }) : error;
    }
  };
  const paths = [...unsynced];
  for (let start = 0; start < paths.length; start += flushesAtOnce) {
    await Promise.all(paths.slice(start, start + flushesAtOnce).map(flush));
  }
}
