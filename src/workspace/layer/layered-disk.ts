import type nodePath from "node:path";
import { fold } from "../../core/paths.ts";
import type { Attributes, ExtendedAttributes } from "../attributes.ts";
import type { Disk, DiskStat, FileOwner } from "../disk.ts";
import { pathSyntax } from "../volume.ts";

/** A file, folder or symlink, shared by all its names. */
interface Inode {
  stat: DiskStat;
  /** Where the disk below has its bytes, target or entries. Without it, the inode was made in the layer. */
  origin?: string;
  bytes?: Uint8Array;
  target?: string;
  extended?: ExtendedAttributes;
}

/** A name that the layer has taken over. It has no inode if it was deleted. */
interface Slot {
  path: string;
  inode: Inode | undefined;
}

const [readBit, writeBit] = [0o400, 0o200];

const failure = (code: string, path: string) => Object.assign(new Error(`${code}: ${path}`), { code });

/**
 * Reads through to another disk, and keeps every change in memory.
 * Like the workspace above it, it takes paths that pass through no symlink.
 */
export class LayeredDisk implements Disk {
  readonly platform: NodeJS.Platform;
  readonly umask: number;
  private readonly syntax: nodePath.PlatformPath;
  private readonly keyOf: (path: string) => string;
  readonly user: FileOwner = { uid: process.geteuid?.() ?? -1, gid: process.getegid?.() ?? -1 };
  /** By folder, then by path. */
  private readonly slots = new Map<string, Map<string, Slot>>();
  /** The paths below that were deleted, replaced or given another mode. */
  private readonly displaced = new Set<string>();
  /** What has happened to inodes below, by identity, so that their other hard links show it too. */
  private readonly amended = new Map<string, { extraLinks: number; mode?: number }>();
  private inodesMade = 0;
  /** The files made here and those displaced below, which are the two sides of the net change. */
  heldBytes = 0;

  constructor(
    private readonly below: Disk,
    root: string,
  ) {
    this.platform = below.platform;
    this.umask = below.umask;
    this.syntax = pathSyntax(below);
    this.keyOf = ignoresCase(below, root) ? fold : (path) => path;
  }

  /** Every path that may differ from the disk below. */
  touched(): Set<string> {
    const paths = new Set(this.displaced);
    for (const slots of this.slots.values()) for (const { path } of slots.values()) paths.add(path);
    return paths;
  }

  /** The path below of what now stands at `path`, unless that was made in the layer. */
  originOf(path: string): string | undefined {
    return this.find(path)?.origin;
  }

  lstat(path: string): DiskStat | undefined {
    const inode = this.find(path);
    return inode && this.statOf(inode);
  }

  /** Asked only while the workspace opens, when the layer is empty. */
  realpath(path: string): string {
    return this.below.realpath(path);
  }

  readlink(path: string): string {
    const { origin, target } = this.existing(path);
    if (origin) return this.below.readlink(origin);
    if (target === undefined) throw failure("EINVAL", path);
    return target;
  }

  list(folder: string): string[] {
    const { origin, stat } = this.existing(folder);
    if (stat.kind !== "folder") throw failure("ENOTDIR", folder);
    const names = origin ? this.below.list(origin) : [];
    const slots = this.slots.get(this.keyOf(folder));
    if (!slots) return names;
    return [
      ...names.filter((name) => !slots.has(this.keyOf(this.syntax.join(folder, name)))),
      ...[...slots.values()].flatMap(({ path, inode }) => (inode ? this.syntax.basename(path) : [])),
    ];
  }

  read(path: string, offset: number, length: number): Uint8Array {
    const { origin, bytes, stat } = this.existing(path);
    if (origin) return this.below.read(origin, offset, length);
    if (!bytes) throw failure(stat.kind === "folder" ? "EISDIR" : "ELOOP", path);
    if (!this.permits(stat.mode, readBit)) throw failure("EACCES", path);
    return Buffer.from(bytes.subarray(offset, offset + length));
  }

  writable(path: string): boolean {
    const inode = this.find(path);
    if (!inode) return false;
    const { mode } = this.statOf(inode);
    return inode.origin && mode === inode.stat.mode ? this.below.writable(inode.origin) : this.permits(mode, writeBit);
  }

  create(path: string, bytes: Uint8Array, mode: number): void {
    this.add(path, { stat: this.newStat("file", bytes.length, mode), bytes: new Uint8Array(bytes) });
  }

  extendedAttributes(path: string): ExtendedAttributes {
    const { origin, extended = {} } = this.find(path) ?? {};
    return (origin && this.below.extendedAttributes?.(origin)) || extended;
  }

  setAttributes(path: string, { uid, gid, specialBits, extended }: Attributes, mode: number): boolean {
    this.chmod(path, mode);
    const inode = this.existing(path);
    if (inode.origin) return true;
    Object.assign(inode.stat, { owner: { uid, gid }, specialBits });
    inode.extended = extended;
    return true;
  }

  mkdir(path: string, mode: number): void {
    this.add(path, { stat: this.newStat("folder", 0, mode & ~this.umask) });
  }

  symlink(target: string, path: string): void {
    this.add(path, { stat: this.newStat("symlink", Buffer.byteLength(target), 0o777), target });
  }

  link(existing: string, path: string): void {
    const inode = this.existing(existing);
    if (inode.stat.kind === "folder") throw failure("EPERM", existing);
    this.add(path, inode);
  }

  rename(from: string, to: string): void {
    const inode = this.existing(from);
    // As on overlayfs. The workspace moves a folder entry by entry.
    if (inode.stat.kind === "folder") throw failure("EXDEV", from);
    const replaced = this.find(to)?.stat;
    if (replaced?.kind === "folder") throw failure("EISDIR", to);
    this.checkFolderOf(from);
    this.checkFolderOf(to);
    this.place(from, undefined);
    this.place(to, inode);
  }

  unlink(path: string): void {
    if (this.existing(path).stat.kind === "folder") throw failure("EISDIR", path);
    this.checkFolderOf(path);
    this.place(path, undefined);
  }

  rmdir(path: string): void {
    this.checkFolderOf(path);
    if (this.list(path).length > 0) throw failure("ENOTEMPTY", path);
    this.place(path, undefined);
    this.slots.delete(this.keyOf(path));
  }

  chmod(path: string, mode: number): void {
    const inode = this.existing(path);
    if (this.user.uid > 0 && inode.stat.owner.uid !== this.user.uid) throw failure("EPERM", path);
    if (inode.origin) {
      this.amendmentOf(inode).mode = mode;
      this.displace(inode);
    } else inode.stat.mode = mode;
  }

  async fsync(): Promise<void> {}

  pause(): void {}

  private find(path: string): Inode | undefined {
    const slot = this.slotAt(path);
    return slot ? slot.inode : this.findBelow(path);
  }

  /** Nothing shows through a folder that the layer has deleted or replaced, even with another folder. */
  private findBelow(path: string): Inode | undefined {
    for (let at = path; this.syntax.dirname(at) !== at; at = this.syntax.dirname(at)) {
      if (at !== path && this.slotAt(at)) return undefined;
    }
    const stat = this.below.lstat(path);
    return stat && { stat, origin: path };
  }

  private slotAt(path: string): Slot | undefined {
    return this.slots.get(this.keyOf(this.syntax.dirname(path)))?.get(this.keyOf(path));
  }

  private existing(path: string): Inode {
    const inode = this.find(path);
    if (!inode) throw failure("ENOENT", path);
    return inode;
  }

  private statOf({ stat }: Inode): DiskStat {
    const { extraLinks = 0, mode = stat.mode } = this.amended.get(stat.identity) ?? {};
    return { ...stat, mode, links: stat.links + extraLinks };
  }

  private newStat(kind: DiskStat["kind"], size: number, mode: number): DiskStat {
    const identity = `layer:${++this.inodesMade}`;
    return { kind, size, mode, links: 0, identity, modifiedNs: BigInt(Date.now()) * 1_000_000n, owner: this.user };
  }

  private permits(mode: number, ownerBit: number): boolean {
    return this.user.uid === 0 || (mode & ownerBit) !== 0;
  }

  private checkFolderOf(path: string): void {
    const folder = this.syntax.dirname(path);
    if (this.existing(folder).stat.kind !== "folder") throw failure("ENOTDIR", path);
    if (!this.writable(folder)) throw failure("EACCES", path);
  }

  private add(path: string, inode: Inode): void {
    if (this.find(path)) throw failure("EEXIST", path);
    this.checkFolderOf(path);
    this.place(path, inode);
  }

  private place(path: string, inode: Inode | undefined): void {
    const previous = this.find(path);
    if (previous) {
      this.countLink(previous, -1);
      if (!this.slotAt(path)) this.displace(previous);
    }
    if (inode) this.countLink(inode, 1);

    const folder = this.keyOf(this.syntax.dirname(path));
    const slots = this.slots.get(folder) ?? new Map<string, Slot>();
    this.slots.set(folder, slots);
    if (inode || this.findBelow(path)) slots.set(this.keyOf(path), { path, inode });
    else slots.delete(this.keyOf(path));
  }

  private displace({ origin, stat }: Inode): void {
    if (!origin || this.displaced.has(origin)) return;
    this.displaced.add(origin);
    if (stat.kind === "file") this.heldBytes += stat.size;
  }

  private countLink(inode: Inode, change: 1 | -1): void {
    if (inode.origin) {
      this.amendmentOf(inode).extraLinks += change;
      return;
    }
    const isFirstOrLast = inode.stat.links === (change === 1 ? 0 : 1);
    inode.stat.links += change;
    if (isFirstOrLast) this.heldBytes += change * (inode.bytes?.length ?? 0);
  }

  private amendmentOf({ stat }: Inode) {
    const amendment = this.amended.get(stat.identity) ?? { extraLinks: 0 };
    this.amended.set(stat.identity, amendment);
    return amendment;
  }
}

/** Finds out without writing: by the root's own name, or by the platform if that has no letters. */
function ignoresCase(disk: Disk, root: string): boolean {
  const syntax = pathSyntax(disk);
  const name = syntax.basename(root);
  const variant = [name.toUpperCase(), name.toLowerCase()].find((other) => other !== name);
  if (variant === undefined) return disk.platform === "win32" || disk.platform === "darwin";
  return disk.lstat(syntax.join(syntax.dirname(root), variant))?.identity === disk.lstat(root)?.identity;
}
