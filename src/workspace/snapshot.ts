import { digest } from "../core/digest.ts";
import { ToolError } from "../core/errors.ts";
import { ancestorsOf, childOf } from "../core/paths.ts";
import { denied } from "../core/refusals.ts";
import { fileProblems, pathProblems } from "../core/wording/files.ts";
import type { Blobs, Entry } from "../core/workspace.ts";
import { type Attributes, encodeAttributes } from "./attributes.ts";
import { type DiskStat, explainingErrors } from "./disk.ts";
import { limits } from "./limits.ts";
import { isGitName } from "./names.ts";
import type { Volume } from "./volume.ts";

export function entryAt(volume: Volume, path: string, blobs?: Blobs): Entry | null {
  const stat = volume.stat(path);
  return stat ? readEntry(volume, path, stat, blobs) : null;
}

/** Everything at or under these paths and the folders above them, without what no tool may change. */
export function capture(volume: Volume, paths: string[], blobs: Blobs): Map<string, Entry> {
  const reader = new TreeReader(volume, () => {});
  for (const path of paths) {
    for (const folder of ancestorsOf(path)) {
      const stat = volume.stat(folder);
      if (stat?.kind === "folder") reader.found.set(folder, stat);
    }
    reader.add(path);
  }
  return reader.read(blobs);
}

/** Everything at or under one path. A copy, move or delete that left something out would be a lie, so it refuses. */
export function wholeTree(volume: Volume, path: string, blobs: Blobs): Map<string, Entry> {
  const reader = new TreeReader(volume, (reason) => {
    throw denied(reason);
  });
  reader.add(path);
  return reader.read(blobs);
}

/** Sizes up whole trees before reading any file, so that one over the limits is refused quickly. */
class TreeReader {
  readonly found = new Map<string, DiskStat>();
  private bytes = 0;

  constructor(
    private readonly volume: Volume,
    private readonly onOmitted: (reason: string) => void,
  ) {}

  add(top: string): void {
    const stat = this.volume.stat(top);
    if (stat) this.visit(top, stat, top);
  }

  read(blobs: Blobs): Map<string, Entry> {
    return new Map([...this.found].map(([path, stat]) => [path, readEntry(this.volume, path, stat, blobs)]));
  }

  private visit(path: string, stat: DiskStat, top: string): void {
    if (stat.kind === "file" && !this.found.has(path)) {
      checkFileSize(path, stat.size);
      this.bytes += stat.size;
    }
    if (path !== ".") this.found.set(path, stat);
    if (this.found.size > limits.callEntries || this.bytes > limits.callBytes) {
      throw new ToolError(fileProblems.treeTooLarge(top, limits.callEntries, limits.callBytes));
    }
    if (stat.kind !== "folder") return;

    const { volume } = this;
    for (const name of explainingErrors(path, () => volume.disk.list(volume.absolute(path))).sort()) {
      const child = childOf(path, name);
      const childStat = explainingErrors(child, () => volume.disk.lstat(volume.absolute(child)));
      if (isGitName(name)) this.onOmitted(pathProblems.holdsGit(top, child));
      else if (volume.isReserved(child)) this.onOmitted(pathProblems.holdsReserved(top));
      else if (!childStat) this.onOmitted(pathProblems.unreadableName(child));
      else if (childStat.kind === "special") this.onOmitted(pathProblems.special(child));
      else this.visit(child, childStat, top);
    }
  }
}

export function checkFileSize(path: string, size: number): void {
  if (size > limits.fileBytes) throw new ToolError(fileProblems.tooLarge(path, size, limits.fileBytes));
}

/** Attributes may hold people's text, so they are stored like contents, and can be erased like them. */
export function saved(attributes: Attributes | undefined, blobs: Blobs): { attributes: string } | undefined {
  if (!attributes) return undefined;
  const bytes = encodeAttributes(attributes);
  const hash = digest(bytes);
  blobs.set(hash, bytes);
  return { attributes: hash };
}

function readEntry(volume: Volume, path: string, stat: DiskStat, blobs?: Blobs): Entry {
  const absolute = volume.absolute(path);
  switch (stat.kind) {
    case "folder":
      return { kind: "folder", mode: stat.mode, ...(blobs && saved(volume.attributes(path, stat), blobs)) };
    case "symlink":
      return { kind: "symlink", target: explainingErrors(path, () => volume.disk.readlink(absolute)) };
    case "special":
      throw denied(pathProblems.special(path));
    case "file": {
      checkFileSize(path, stat.size);
      const bytes = explainingErrors(path, () => volume.disk.read(absolute, 0, stat.size));
      const hash = digest(bytes);
      blobs?.set(hash, bytes);
      return {
        kind: "file",
        hash,
        size: bytes.length,
        mode: stat.mode,
        ...(blobs && saved(volume.attributes(path, stat), blobs)),
      };
    }
  }
}
