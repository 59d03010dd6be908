import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { ancestorsOf } from "../core/paths.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
import { smallText, statOf } from "./sandbox/host-paths.ts";

/** What a workspace is a part of. The paths are absolute, and may be the workspace's own. */
export interface Project {
  /** The top of the git checkout that it lies in. */
  checkout?: string;
  /** Where that checkout's history is. A linked worktree or a submodule has it elsewhere than under its top. */
  gitFolder?: string;
  /** The folder above it whose manifest lists it as a package. */
  monorepo?: string;
}

export function findProject(root: string): Project {
  const folders = [root, ...foldersAbove(root)];
  const checkout = folders.find((folder) => statOf(join(folder, ".git")));
  // A manifest beyond the checkout is another project's, unless the workspace is a whole checkout, as a submodule is.
  const candidates = folders.slice(1).filter((folder) => !checkout || checkout === root || isInside(folder, checkout));
  const monorepo = candidates.findLast((folder) => listsPackage(folder, pathFrom(folder, root)));
  return { checkout, gitFolder: checkout && gitFolderOf(checkout), monorepo };
}

/** As git does, this stops at another user's folder: anyone can put a repository in `/tmp`. */
function foldersAbove(folder: string): string[] {
  const parent = dirname(folder);
  const isOwn = parent !== dirname(parent) && statOf(parent)?.uid === statOf(folder)?.uid;
  return isOwn ? [parent, ...foldersAbove(parent)] : [];
}

/** A `.git` file can come out of any archive, so it counts only if the repository that it names points back. */
function gitFolderOf(checkout: string): string | undefined {
  const mark = join(checkout, ".git");
  if (realPath(mark) !== mark) return undefined;
  if (statOf(mark)?.isDirectory()) return mark;
  const named = /^gitdir: (.+)/.exec(smallText(mark))?.[1];
  if (!named) return undefined;
  const folder = realPath(resolve(checkout, named));
  const leadsTo = (text = "") => realPath(resolve(folder, text.trim()));
  if (leadsTo(smallText(join(folder, "gitdir"))) === mark) {
    const common = leadsTo(smallText(join(folder, "commondir")));
    return dirname(folder) === join(common, "worktrees") ? common : undefined;
  }
  const worktree = /^\s*worktree\s*=(.+)/m.exec(smallText(join(folder, "config")))?.[1];
  return worktree && leadsTo(worktree) === checkout ? folder : undefined;
}

/** Where npm, Yarn, Bun, pnpm, Cargo and uv list the packages of a monorepo. */
const PACKAGE_LISTS = {
  "package.json": /"workspaces"\s*:\s*(?:\{[^}]*?"packages"\s*:\s*)?\[([^\]]*)\]/,
  "pnpm-workspace.yaml": /^packages:\s*(\[[^\]]*\]|(?:[ \t]*[-#].*\s*)+)/m,
  "Cargo.toml": /^members\s*=\s*\[([^\]]*)\]/m,
  "pyproject.toml": /^members\s*=\s*\[([^\]]*)\]/m,
};

function listsPackage(folder: string, path: string): boolean {
  const patterns = Object.entries(PACKAGE_LISTS)
    .flatMap(([name, list]) => list.exec(smallText(join(folder, name)))?.[1]?.match(/#.*|[^\s"',[\]]+/g) ?? [])
    .filter((word) => !/^[-#!]/.test(word))
    .map((pattern) => pattern.replace(/\/$/, ""));
  if (patterns.length === 0) return false;
  const picomatch = createRequire(import.meta.url)("picomatch") as typeof import("picomatch");
  return [...ancestorsOf(path), path].some((one) => picomatch.isMatch(one, patterns));
}
