import fs from "node:fs";
import { uptime } from "node:os";
import { ToolError } from "../core/errors.ts";
import { fileProblems } from "../core/wording/files.ts";
import { attempt, codeOf } from "../system/errors.ts";
import { type Attributes, type ExtendedAttributes, extendedAttributeReader, setAttributes } from "./attributes.ts";
import { syncfs } from "./syncfs.ts";

export interface DiskStat {
  kind: "file" | "folder" | "symlink" | "special";
  size: number;
  /** The nine permission bits. */
  mode: number;
  /** Setuid, setgid and sticky. */
  specialBits?: number;
  links: number;
  /** Equal for two names of one file. */
  identity: string;
  modifiedNs: bigint;
  owner: FileOwner;
}

export interface FileOwner {
  uid: number;
  gid: number;
}

/**
 * All that the workspace asks of a file system, so that a simulated or layered one can stand in. Paths are absolute,
 * in the platform's own syntax. Failures are errors with a `code` such as `ENOENT`, as in `node:fs`.
 */
export interface Disk {
  readonly platform: NodeJS.Platform;
  readonly umask: number;
  /** Who owns what this process creates. Absent where files have no owners. */
  readonly user?: FileOwner;
  /** Does not follow a final symlink. `undefined` if nothing is there. */
  lstat(path: string): DiskStat | undefined;
  realpath(path: string): string;
  readlink(path: string): string;
  list(folder: string): string[];
  /** Fewer than `length` bytes only at the end of the file. */
  read(path: string, offset: number, length: number): Uint8Array;
  writable(path: string): boolean;
  /** Fails if the name is taken. The umask does not apply. */
  create(path: string, bytes: Uint8Array, mode: number): void;
  /** Replaces the contents of a file in place, which is not atomic. */
  overwrite?(path: string, bytes: Uint8Array): void;
  extendedAttributes?(path: string): ExtendedAttributes;
  /** True if files here may have attributes that this process has no way to read. */
  hidesAttributes?(): boolean;
  /** False if some could not be set. Nobody gains access by that. */
  setAttributes?(path: string, attributes: Attributes, mode: number): boolean;
  /** The umask applies. */
  mkdir(path: string, mode: number): void;
  symlink(target: string, path: string): void;
  link(existing: string, path: string): void;
  rename(from: string, to: string): void;
  unlink(path: string): void;
  rmdir(path: string): void;
  /** Setuid, setgid and sticky stay as they are. */
  chmod(path: string, mode: number): void;
  /** Absent where times are not kept. */
  touch?(path: string, modifiedMs: number): void;
  /** Removes a folder with all that it holds. A disk that has this can rename folders too. */
  removeTree?(path: string): Promise<void>;
  fsync(path: string): Promise<void>;
  /** Flushes everything on the volumes that hold these folders. False if it could not. */
  syncfs?(folders: string[]): Promise<boolean>;
  /** When the machine last started, in milliseconds since 1970. */
  bootedAt?(): number;
  /** Blocks, between attempts at a file that another program holds. */
  pause(ms: number): void;
}

/** Runs `action`, and restates a system error as one about `path` that a model can act on. */
export function explainingErrors<Result>(path: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw explained(path, error);
  }
}

export function explained(path: string, error: unknown): unknown {
  const code = codeOf(error);
  return code ? new ToolError(fileProblems.disk(path, code), { cause: error }) : error;
}

export function realDisk(): Disk {
  const reader = extendedAttributeReader();
  return {
    platform: process.platform,
    user: process.geteuid && process.getegid && { uid: process.geteuid(), gid: process.getegid() },
    umask: process.platform === "win32" ? 0 : process.umask(),
    lstat,
    realpath: (path) => fs.realpathSync.native(path),
    readlink: (path) => fs.readlinkSync(path),
    list: (folder) => fs.readdirSync(folder),
    read,
    writable: (path) => attempt(() => fs.accessSync(path, fs.constants.W_OK)),
    create,
    overwrite,
    extendedAttributes: reader.read,
    hidesAttributes: () => process.platform !== "win32" && !reader.isAvailable(),
    setAttributes: (path, attributes, mode) => setAttributes(path, attributes, mode, reader.read(path)),
    mkdir: (path, mode) => fs.mkdirSync(path, mode),
    symlink: (target, path) => fs.symlinkSync(target, path),
    link: (existing, path) => fs.linkSync(existing, path),
    rename: (from, to) => fs.renameSync(from, to),
    unlink: (path) => fs.unlinkSync(path),
    rmdir: (path) => fs.rmdirSync(path),
    chmod: (path, mode) => fs.chmodSync(path, mode | (lstat(path)?.specialBits ?? 0)),
    touch: (path, modifiedMs) => fs.lutimesSync(path, Date.now() / 1000, modifiedMs / 1000),
    removeTree: (path) => fs.promises.rm(path, { recursive: true, force: true }),
    fsync,
    syncfs: process.platform === "linux" ? syncfs : undefined,
    bootedAt: () => Date.now() - uptime() * 1000,
    pause: (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  };
}

// Should a link or a FIFO take a file's place after it was examined, opening must neither follow it nor wait.
const readFlags = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;

function lstat(path: string): DiskStat | undefined {
  let stat: fs.BigIntStats | undefined;
  try {
    stat = fs.lstatSync(path, { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) !== "ENOTDIR") throw error;
  }
  if (!stat) return undefined;
  return {
    kind: stat.isFile() ? "file" : stat.isDirectory() ? "folder" : stat.isSymbolicLink() ? "symlink" : "special",
    size: Number(stat.size),
    mode: Number(stat.mode) & 0o777,
    specialBits: Number(stat.mode) & 0o7000,
    links: Number(stat.nlink),
    identity: `${stat.dev}:${stat.ino}`,
    modifiedNs: stat.mtimeNs,
    owner: { uid: Number(stat.uid), gid: Number(stat.gid) },
  };
}

function read(path: string, offset: number, length: number): Uint8Array {
  const file = fs.openSync(path, readFlags);
  try {
    const bytes = Buffer.allocUnsafeSlow(length);
    let filled = 0;
    while (filled < length) {
      const count = fs.readSync(file, bytes, filled, length - filled, offset + filled);
      if (count === 0) break;
      filled += count;
    }
    return bytes.subarray(0, filled);
  } finally {
    fs.closeSync(file);
  }
}

function create(path: string, bytes: Uint8Array, mode: number): void {
  const file = fs.openSync(path, "wx", mode);
  try {
    fs.writeFileSync(file, bytes);
    // Volumes without modes refuse this.
    attempt(() => fs.fchmodSync(file, mode));
  } finally {
    fs.closeSync(file);
  }
}

function overwrite(path: string, bytes: Uint8Array): void {
  const file = fs.openSync(path, fs.constants.O_WRONLY | fs.constants.O_TRUNC | fs.constants.O_NOFOLLOW);
  try {
    fs.writeFileSync(file, bytes);
  } finally {
    fs.closeSync(file);
  }
}

async function fsync(path: string): Promise<void> {
  // Windows flushes only through a handle that may write.
  const file = await fs.promises.open(path, process.platform === "win32" ? "r+" : readFlags);
  try {
    await file.sync();
  } finally {
    await file.close();
  }
}
