import type { Invocation } from "./history.ts";
import { UMASK } from "./memory-disk.ts";
import { bytesOf, type Tree, type TreeNode } from "./tree.ts";

const MOST_LINKS = 40;

type Draft = Map<string, TreeNode>;

/**
 * What a file tool does to a tree, by the manual alone: this shares no code with the tools or the workspace.
 * Nothing, if the call cannot succeed there. Other tools leave the tree as it is.
 */
export function applyToTree(tree: Tree, { tool, args }: Invocation): Tree | undefined {
  const draft: Draft = new Map(tree);
  const path = locate(tree, String(args.path), tool !== "delete_file");
  const content = bytesOf(String(args.content));
  const done = (possible: boolean) => (possible ? draft : undefined);
  switch (tool) {
    case "write_file":
      return done(rewrite(draft, path, () => content));
    case "append_file":
      return done(rewrite(draft, path, (old = "") => old + content));
    case "edit_file":
      return done(
        rewrite(draft, path, (old) => {
          const pieces = old?.split(bytesOf(String(args.old_text))) ?? [];
          const matches = args.replace_all ? pieces.length >= 2 : pieces.length === 2;
          return matches ? pieces.join(bytesOf(String(args.new_text))) : undefined;
        }),
      );
    case "touch_file":
      return done(draft.get(path ?? "")?.kind === "file" || rewrite(draft, path, () => ""));
    case "make_dir":
      return done(path !== undefined && makeFolders(draft, path.split("/")));
    case "delete_file":
      return done(path !== undefined && remove(draft, path).length > 0);
    case "copy_file":
    case "move_file": {
      const moves = tool === "move_file";
      const [from, to] = [locate(tree, String(args.source), !moves), locate(tree, String(args.destination), true)];
      return done(from !== undefined && to !== undefined && transfer(draft, from, to, moves));
    }
    default:
      return tree;
  }
}

/** Where a path leads. Nothing, if that is outside the workspace or the links go round in a circle. */
export function locate(tree: Tree, path: string, followsLastLink: boolean): string | undefined {
  const reached: string[] = [];
  const ahead = path.split("/");
  for (let links = 0, name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    const node = tree.get([...reached, name].join("/"));
    if (name === "..") {
      if (reached.pop() === undefined) return undefined;
    } else if (node?.kind === "symlink" && (followsLastLink || ahead.length > 0)) {
      if (++links > MOST_LINKS) return undefined;
      ahead.unshift(...node.target.split("/"));
    } else reached.push(name);
  }
  return reached.join("/");
}

function makeFolders(draft: Draft, names: string[]): boolean {
  return names.every((_name, index) => {
    const path = names.slice(0, index + 1).join("/");
    if (!draft.has(path)) draft.set(path, { kind: "folder", mode: 0o777 & ~UMASK });
    return draft.get(path)?.kind === "folder";
  });
}

function makeRoomFor(draft: Draft, path: string): boolean {
  const old = draft.get(path);
  const replaceable = !old || (old.kind === "file" && (old.mode & 0o222) !== 0);
  return replaceable && makeFolders(draft, path.split("/").slice(0, -1));
}

function rewrite(draft: Draft, path: string | undefined, change: (old?: string) => string | undefined): boolean {
  if (path === undefined || !makeRoomFor(draft, path)) return false;
  const found = draft.get(path);
  const old = found?.kind === "file" ? found : undefined;
  const bytes = change(old?.bytes);
  if (bytes !== undefined) draft.set(path, { kind: "file", mode: old?.mode ?? 0o666 & ~UMASK, bytes });
  return bytes !== undefined;
}

function subtree(draft: Draft, top: string): [string, TreeNode][] {
  return [...draft].filter(([path]) => path === top || path.startsWith(`${top}/`));
}

function remove(draft: Draft, top: string): [string, TreeNode][] {
  const removed = subtree(draft, top);
  for (const [path] of removed) draft.delete(path);
  return removed;
}

function transfer(draft: Draft, from: string, to: string, moves: boolean): boolean {
  const [source, old] = [draft.get(from), draft.get(to)];
  if (!source || to === from || to.startsWith(`${from}/`) || (old && source.kind === "folder")) return false;
  if (!makeRoomFor(draft, to)) return false;
  for (const [path, node] of moves ? remove(draft, from) : subtree(draft, from)) {
    const keepsMode = !moves && node.kind === "file" && old?.kind === "file";
    draft.set(to + path.slice(from.length), keepsMode ? { ...node, mode: old.mode } : node);
  }
  return true;
}
