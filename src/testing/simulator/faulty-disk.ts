import type { Disk } from "../../workspace/disk.ts";
import { ROOT, systemError } from "./memory-disk.ts";
import type { SimulatedProcess } from "./process.ts";

/** The disk as one process has it: every change is logged, and may meet a crash or a lack of space. */
export function faultyDisk(process: SimulatedProcess): Disk {
  const { disk, random, cache } = process.world;
  let refusalsLeft = 0;

  function change(action: string, absolute: string, make: () => void): void {
    const path = absolute.slice(ROOT.length + 1);
    if (process.crashesAt(`disk, before ${action} ${path}`)) throw gone();
    cache.change(action, path, make);
    process.log({ type: "disk", action, path, temporary: path.endsWith(".tmp") });
    if (process.crashesAt(`disk, after ${action} ${path}`)) throw gone();
  }

  function isFull(path: string): boolean {
    if (refusalsLeft === 0 && process.injects("disk-full", path)) refusalsLeft = random.pick([1, 2, 4, Infinity]);
    if (refusalsLeft === 0) return false;
    refusalsLeft--;
    return true;
  }

  function allocate(action: string, path: string, make: () => void): void {
    change(action, path, () => {
      if (isFull(path)) throw systemError("ENOSPC", path);
      make();
    });
  }

  function create(path: string, bytes: Uint8Array, mode: number): void {
    allocate("create", path, () => {
      // Unlike the other operations this one is not atomic.
      const [crashed, full] = [process.crashesAt(`disk, halfway through ${path}`), isFull(path)];
      disk.create(path, crashed || full ? bytes.subarray(0, bytes.length >> 1) : bytes, mode);
      if (crashed) throw gone();
      if (full) throw systemError("ENOSPC", path);
    });
  }

  return {
    platform: disk.platform,
    umask: disk.umask,
    lstat: (path) => disk.lstat(path),
    realpath: (path) => disk.realpath(path),
    readlink: (path) => disk.readlink(path),
    list: (folder) => disk.list(folder),
    read: (path, offset, length) => disk.read(path, offset, length),
    writable: (path) => disk.writable(path),
    create,
    mkdir: (path, mode) => allocate("mkdir", path, () => disk.mkdir(path, mode)),
    symlink: (target, path) => allocate("symlink", path, () => disk.symlink(target, path)),
    link: (existing, path) => allocate("link", path, () => disk.link(existing, path)),
    rename: (from, to) => change("rename", to, () => disk.rename(from, to)),
    unlink: (path) => change("unlink", path, () => disk.unlink(path)),
    rmdir: (path) => change("rmdir", path, () => disk.rmdir(path)),
    chmod: (path, mode) => change("chmod", path, () => disk.chmod(path, mode)),
    async fsync(path) {
      await process.wait(process.world.latency("storeMs"), "disk, fsync");
      await disk.fsync(path);
      cache.flush(path);
    },
    bootedAt: () => cache.bootedAt,
    pause: () => disk.pause(),
  };
}

/** A synchronous call cannot be left hanging, so it throws. Code that catches this can no longer reach the store or the disk. */
function gone(): Error {
  return new Error("The process has crashed.");
}
