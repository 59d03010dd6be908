import { digest } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { LegatoError } from "../core/errors.ts";
import { ancestorsOf, childOf } from "../core/paths.ts";
import type { Blobs, Entry, Workspace } from "../core/workspace.ts";
import { codeOf } from "../system/errors.ts";
import { modeOfAcl } from "./attributes.ts";
import { describeChanges } from "./describe.ts";
import { type Disk, type DiskStat, explainingErrors, realDisk } from "./disk.ts";
import { flusherFor } from "./flushing.ts";
import { ignoredByGit } from "./git-ignored.ts";
import { Outside } from "./outside.ts";
import { ProjectVolume } from "./project-volume.ts";
import { resolvePath } from "./resolve.ts";
import { capture, entryAt, wholeTree } from "./snapshot.ts";
import { Staging } from "./staging.ts";
import { sweep } from "./sweeping.ts";
import { pathSyntax } from "./volume.ts";

export interface WorkspaceOptions {
  disk?: Disk;
  /** Where to find git, and the user's own list of what it ignores. */
  env?: Environment;
  /** Folders that no tool may read, list or change, should they lie inside the workspace. */
  protectedFolders?: string[];
  /** Files whose contents no diff may give away. */
  isHidden?(path: string): boolean;
  /** A read may lead outside the workspace, for policy to ask about. Otherwise it is refused. */
  readsOutside?: boolean;
}

/** The core's port, and what the built-in tools need besides. */
export interface FileWorkspace extends Workspace {
  readonly platform: NodeJS.Platform;
  readonly umask: number;
  /** The permission bits that a default ACL leaves to a new entry at this path. It takes the place of the umask. */
  inheritedMode(path: string): number | undefined;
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
  locate(path: string): string;
  /** For the absolute paths that `locate` gives. Absent if it gives none. */
  readonly outside?: Pick<FileWorkspace, "stat" | "read" | "list">;
}

export function openWorkspace(root: string, options: WorkspaceOptions = {}): FileWorkspace {
  const disk = options.disk ?? realDisk();
  const protectedFolders = (options.protectedFolders ?? []).map((folder) => eventualPath(disk, folder));
  const volume = new ProjectVolume(disk, realRoot(disk, root), protectedFolders);
  if (volume.isReserved(".")) {
    throw new LegatoError("usage", `The workspace ${root} is Legato's state folder. Choose another folder for either.`);
  }
  const { onChanged, sync } = flusherFor(volume);
  const outside = options.readsOutside ? new Outside(volume, protectedFolders, options.env?.HOME) : undefined;

  const writtenAfter = (path: string, time: number) => {
    const stat = volume.stat(path);
    return stat?.kind === "file" && Number(stat.modifiedNs) / 1e6 > time;
  };
  return {
    id: digest(volume.root).slice(0, 16),
    root: volume.root,
    platform: disk.platform,
    umask: disk.umask,
    inheritedMode(path) {
      const folder = ancestorsOf(path).findLast((above) => volume.stat(above)) ?? ".";
      const acl = volume.defaultAcl(folder);
      return acl === undefined ? undefined : modeOfAcl(acl);
    },
    resolve: (path, access) => resolvePath(volume, path, access),
    locate: (path) => (outside ? outside.locate(path) : resolvePath(volume, path, "read")),
    outside,
    entry: (path, blobs) => entryAt(volume, path, blobs),
    examineEach: (items, look) => volume.examineEach(items, look),
    capture: (paths, blobs) => capture(volume, paths, blobs),
    describe: (set, reader) => describeChanges(set, reader, options.isHidden),
    ignored: (paths) => ignoredByGit({ env: options.env ?? {}, workspace: volume }, paths),
    stage: (set, owner, label) => Staging.of(volume, set, owner, label, onChanged),
    sweep: (paths, owner) => sweep(volume, paths, owner, onChanged),
    sync,
    predatesRestart(path, time) {
      const bootedAt = disk.bootedAt?.() ?? 0;
      return bootedAt > time && !writtenAfter(path, bootedAt);
    },
    writtenAfter,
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
