import { parentOf } from "../../core/paths.ts";
import { type MemoryDisk, ROOT } from "./memory-disk.ts";
import type { Random } from "./random.ts";
import type { Tree, TreeNode } from "./tree.ts";

/**
 * Knows what of a disk has not been flushed. It promises as little as POSIX does: flushing a file saves its contents,
 * flushing a folder saves the names in it, and the rest reaches the disk in any order.
 */
export class PageCache {
  bootedAt = 0;
  /** All that has stood at each path since its folder was flushed, besides what stands there now. */
  private readonly earlier = new Map<string, (TreeNode | undefined)[]>();
  private readonly unsaved = new Set<TreeNode>();

  constructor(
    private readonly disk: MemoryDisk,
    private readonly random: Random,
  ) {}

  /** Makes a change to one path. */
  change(action: string, path: string, make: () => void): void {
    const before = this.nodeAt(path);
    make();
    const after = this.nodeAt(path);
    if (after && (action === "create" || (action === "chmod" && before && this.unsaved.has(before)))) {
      this.unsaved.add(after);
    }
    // A temporary file may be torn, but one that is gone stays gone.
    if (!path.endsWith(".tmp")) this.earlier.set(path, [...(this.earlier.get(path) ?? []), before]);
  }

  flush(absolute: string): void {
    const path = absolute.slice(ROOT.length + 1) || ".";
    const node = this.nodeAt(path);
    if (node) this.unsaved.delete(node);
    // What lay in a folder that is gone cannot come back without it.
    const isSaved = (other: string): boolean =>
      parentOf(other) === path || (this.nodeAt(parentOf(other))?.kind !== "folder" && isSaved(parentOf(other)));
    for (const other of this.earlier.keys()) if (isSaved(other)) this.earlier.delete(other);
  }

  flushAll(): void {
    this.earlier.clear();
    this.unsaved.clear();
  }

  /** Loses some of what was not flushed, and gives the kinds of damage. */
  cutPower(time: number): string[] {
    const kinds: string[] = [];
    const tree = new Map(this.disk.tree());
    for (const [path, versions] of this.earlier) {
      if (this.random.chance(0.6)) continue;
      const version = this.random.pick(versions);
      kinds.push(!version ? "missing" : tree.has(path) ? "reverted" : "back again");
      if (version) tree.set(path, version);
      else tree.delete(path);
    }
    for (const [path, node] of tree) {
      if (node.kind !== "file" || !this.unsaved.has(node) || node.bytes === "" || this.random.chance(0.4)) continue;
      const kind = this.random.pick(["emptied", "truncated", "zero-filled"] as const);
      kinds.push(kind);
      tree.set(path, { ...node, bytes: this.torn(node.bytes, kind) });
    }
    this.disk.replaceWith(withoutOrphans(tree));
    this.flushAll();
    this.bootedAt = time;
    return kinds;
  }

  private torn(bytes: string, kind: "emptied" | "truncated" | "zero-filled"): string {
    const kept = bytes.slice(0, this.random.between(0, bytes.length - 1));
    if (kind === "zero-filled") return kept.padEnd(bytes.length, "\0");
    // These files are shorter than a sector, and one that ends between two lines is taken for a person's edit.
    const endsAtLine = kept.endsWith("\n") || bytes[kept.length] === "\n";
    return kind === "emptied" || endsAtLine ? "" : kept;
  }

  private nodeAt(path: string): TreeNode | undefined {
    return this.disk.nodeAt(path === "." ? ROOT : `${ROOT}/${path}`);
  }
}

/** Parents first. */
function withoutOrphans(tree: Tree): Tree {
  const kept = new Map<string, TreeNode>();
  for (const [path, node] of [...tree].sort(([a], [b]) => a.length - b.length)) {
    if (parentOf(path) === "." || kept.get(parentOf(path))?.kind === "folder") kept.set(path, node);
  }
  return kept;
}
