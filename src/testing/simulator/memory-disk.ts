import type { Disk, DiskStat } from "../../workspace/disk.ts";
import type { Tree, TreeNode } from "./tree.ts";

export const ROOT = "/project";
export const UMASK = 0o022;

interface Inode {
  number: number;
  links: number;
  node: TreeNode;
}

export function systemError(code: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${path}`), { code });
}

/** A POSIX file system as its superuser sees it. Paths are taken literally: the workspace follows links by itself. */
export class MemoryDisk implements Disk {
  readonly platform = "linux";
  readonly umask = UMASK;
  private readonly names = new Map<string, Inode>();
  private inodes = 0;

  constructor(tree: Tree) {
    this.replaceWith(tree);
  }

  replaceWith(tree: Tree): void {
    this.names.clear();
    this.names.set("/", { number: 0, links: 1, node: { kind: "folder", mode: 0o755 } });
    this.mkdir(ROOT, 0o777);
    for (const [path, node] of tree) this.add(`${ROOT}/${path}`, node);
  }

  /** Everything under the workspace's root, temporary files included. */
  tree(): Tree {
    const tree = new Map<string, TreeNode>();
    for (const [path, { node }] of this.names) {
      if (path.startsWith(`${ROOT}/`)) tree.set(path.slice(ROOT.length + 1), node);
    }
    return tree;
  }

  nodeAt(path: string): TreeNode | undefined {
    return this.names.get(path)?.node;
  }

  lstat(path: string): DiskStat | undefined {
    const inode = this.names.get(path);
    if (!inode) return undefined;
    const { node, links, number } = inode;
    return {
      kind: node.kind,
      size: node.kind === "file" ? node.bytes.length : 0,
      mode: node.kind === "symlink" ? 0o777 : node.mode,
      links,
      identity: String(number),
      // Contents never change in place.
      modifiedNs: BigInt(number),
      owner: { uid: 0, gid: 0 },
    };
  }

  realpath(path: string): string {
    this.find(path);
    return path;
  }

  readlink(path: string): string {
    const { node } = this.find(path);
    if (node.kind !== "symlink") throw systemError("EINVAL", path);
    return node.target;
  }

  list(folder: string): string[] {
    if (this.find(folder).node.kind !== "folder") throw systemError("ENOTDIR", folder);
    const inside = [...this.names.keys()].filter((path) => path !== "/" && folderOf(path) === folder);
    return inside.map((path) => path.slice(path.lastIndexOf("/") + 1));
  }

  read(path: string, offset: number, length: number): Uint8Array {
    const { node } = this.find(path);
    if (node.kind !== "file") throw systemError(node.kind === "folder" ? "EISDIR" : "ELOOP", path);
    return Buffer.from(node.bytes.slice(offset, offset + length), "latin1");
  }

  writable(path: string): boolean {
    return this.names.has(path);
  }

  create(path: string, bytes: Uint8Array, mode: number): void {
    this.add(path, { kind: "file", mode, bytes: Buffer.from(bytes).toString("latin1") });
  }

  mkdir(path: string, mode: number): void {
    this.add(path, { kind: "folder", mode: mode & ~this.umask });
  }

  symlink(target: string, path: string): void {
    this.add(path, { kind: "symlink", target });
  }

  link(existing: string, path: string): void {
    const inode = this.find(existing);
    if (inode.node.kind === "folder") throw systemError("EPERM", existing);
    this.name(path, inode);
  }

  /** The workspace renames only files and links. */
  rename(from: string, to: string): void {
    const inode = this.find(from);
    if (this.names.get(to) === inode) return;
    if (this.names.has(to)) this.unlink(to);
    this.link(from, to);
    this.unlink(from);
  }

  unlink(path: string): void {
    const inode = this.find(path);
    if (inode.node.kind === "folder") throw systemError("EISDIR", path);
    inode.links--;
    this.names.delete(path);
  }

  rmdir(path: string): void {
    if (this.list(path).length > 0) throw systemError("ENOTEMPTY", path);
    this.names.delete(path);
  }

  chmod(path: string, mode: number): void {
    const inode = this.find(path);
    if (inode.node.kind === "symlink") throw systemError("ELOOP", path);
    inode.node = { ...inode.node, mode };
  }

  async fsync(path: string): Promise<void> {
    this.find(path);
  }

  /** Only Windows makes the workspace wait. */
  pause(): void {}

  private find(path: string): Inode {
    const inode = this.names.get(path);
    if (!inode) throw systemError("ENOENT", path);
    return inode;
  }

  private add(path: string, node: TreeNode): void {
    this.name(path, { number: ++this.inodes, links: 0, node });
  }

  private name(path: string, inode: Inode): void {
    if (this.find(folderOf(path)).node.kind !== "folder") throw systemError("ENOTDIR", path);
    if (this.names.has(path)) throw systemError("EEXIST", path);
    inode.links++;
    this.names.set(path, inode);
  }
}

function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}
