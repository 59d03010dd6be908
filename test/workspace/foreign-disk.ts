import fs from "node:fs";
import { join } from "node:path";
import { type Disk, realDisk } from "../../src/workspace/disk.ts";

/**
 * A real folder presented as a whole Windows or macOS volume: `C:\` or `/` is `backing`, names match in any case and
 * Unicode form, and on Windows a long name also answers to its 8.3 alias.
 */
export function foreignDisk(platform: "win32" | "darwin", backing: string): Disk {
  const disk = realDisk();
  const fold = (name: string) => name.normalize("NFC").toLowerCase();
  const alias = (name: string) => `${name.replace(/[. ]/g, "").slice(0, 6).toLowerCase()}~1`;

  function names(path: string): string[] {
    if (platform === "win32" && !/^c:\\/i.test(path)) throw new Error(`Looked at another volume: ${path}`);
    const found: string[] = [];
    for (const name of (platform === "win32" ? path.slice(3).split("\\") : path.split("/")).filter(Boolean)) {
      const folder = join(backing, ...found);
      const listed = disk.lstat(folder)?.kind === "folder" ? fs.readdirSync(folder) : [];
      const matches = (other: string) =>
        fold(other) === fold(name) || (platform === "win32" && alias(other) === fold(name));
      found.push(listed.find(matches) ?? name);
    }
    return found;
  }
  const real = (path: string) => join(backing, ...names(path));

  return {
    platform,
    umask: disk.umask,
    lstat: (path) => disk.lstat(real(path)),
    realpath: (path) => {
      disk.realpath(real(path));
      return platform === "win32" ? `C:\\${names(path).join("\\")}` : `/${names(path).join("/")}`;
    },
    readlink: (path) => disk.readlink(real(path)),
    list: (path) => disk.list(real(path)),
    read: (path, offset, length) => disk.read(real(path), offset, length),
    writable: (path) => disk.writable(real(path)),
    create: (path, bytes, mode, owner) => disk.create(real(path), bytes, mode, owner),
    mkdir: (path, mode) => disk.mkdir(real(path), mode),
    symlink: (target, path) => disk.symlink(target, real(path)),
    link: (from, to) => disk.link(real(from), real(to)),
    rename: (from, to) => disk.rename(real(from), real(to)),
    unlink: (path) => disk.unlink(real(path)),
    rmdir: (path) => disk.rmdir(real(path)),
    chmod: (path, mode) => disk.chmod(real(path), mode),
    fsync: (path) => disk.fsync(real(path)),
    pause: () => {},
  };
}
