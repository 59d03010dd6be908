import { denied, invalid } from "../core/refusals.ts";
import { pathProblems } from "../core/wording/files.ts";
import type { PathAccess } from "../core/workspace.ts";
import { codeOf } from "../system/errors.ts";
import { type DiskStat, explainingErrors } from "./disk.ts";
import { isGitName, otherFormOf, problemWithName, problemWithPath, splitNames } from "./names.ts";
import type { Volume } from "./volume.ts";

const maxLinks = 40;

/** Turns a path as a model wrote it into a resolved one, or refuses it. */
export function resolvePath(volume: Volume, path: string, access: PathAccess): string {
  const trail = trailOf(volume, path, access);
  const links = trail.links.flatMap((link) => volume.relative(link) ?? []);
  const resolved = volume.relative(trail.end);
  if (resolved === undefined) {
    throw denied(links.length > 0 ? pathProblems.outsideByLink(path) : pathProblems.outside(path));
  }
  if (volume.isReserved(resolved)) throw denied(pathProblems.reserved(path));
  // `.git` may itself be a link to a folder with an innocent name.
  if (access !== "read" && [resolved, ...links].some((passed) => passed.split("/").some(isGitName))) {
    throw denied(pathProblems.git(path));
  }
  if (access === "delete" && resolved === ".") throw denied(pathProblems.root);
  if (trail.stat?.kind === "special") throw denied(pathProblems.special(path));
  // A backslash is legal in a POSIX name, but in a new one it is nearly always meant as a separator.
  if (!trail.stat && resolved.includes("\\")) throw invalid(pathProblems.windowsStyle(path));
  return resolved;
}

interface Trail {
  /** Absolute, and free of links. It need not exist. */
  end: string;
  stat: DiskStat | undefined;
  /** The absolute paths of the links that were followed. */
  links: string[];
}

/** Where a well-formed path leads, which may be outside the workspace. */
export function trailOf(volume: Volume, path: string, access: PathAccess): Trail {
  const { platform } = volume.disk;
  const problem = problemWithPath(path, platform);
  if (problem) throw invalid(problem);
  for (const name of startOf(volume, volume.root, path, path).names) {
    const nameProblem = problemWithName(name, platform);
    if (nameProblem) throw invalid(nameProblem);
  }
  return explainingErrors(path, () => walk(volume, path, access !== "delete"));
}

/** Follows a path name by name, as the kernel would. `realpath` cannot, because the end may not exist yet. */
function walk(volume: Volume, path: string, followFinalLink: boolean): Trail {
  const { disk, syntax } = volume;
  let { folder: here, names: pending } = startOf(volume, volume.root, path, path);
  const links: string[] = [];

  for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
    const { spelling, stat } = entryIn(volume, here, name);
    const next = syntax.join(here, spelling);
    if (stat?.kind !== "symlink" || (pending.length === 0 && !followFinalLink)) {
      here = next;
      if (pending.length === 0 && name !== "..") return { end: here, stat, links };
      continue;
    }
    if (links.push(next) > maxLinks) throw denied(pathProblems.linkLoop(path));
    const target = startOf(volume, here, disk.readlink(next), path);
    here = target.folder;
    pending = [...target.names, ...pending];
  }
  return { end: here, stat: lookUp(volume, here), links };
}

/** Where a path or a link's target starts from, and the names that follow. */
function startOf(volume: Volume, from: string, path: string, written: string): { folder: string; names: string[] } {
  const { syntax, disk } = volume;
  const plain = disk.platform === "win32" ? path.replace(/^\\\\\?\\(?=[a-z]:\\)/i, "") : path;
  const { root } = syntax.parse(plain);
  const names = splitNames(plain.slice(root.length), disk.platform);
  if (root === "") return { folder: from, names };

  const ownRoot = syntax.parse(volume.root).root;
  // Merely looking at another share would make Windows contact its host, so refuse by the text alone.
  if (root.length > 1 && syntax.resolve(root).toLowerCase() !== syntax.resolve(ownRoot).toLowerCase()) {
    throw denied(pathProblems.outside(written));
  }
  return { folder: ownRoot, names };
}

function lookUp(volume: Volume, absolute: string): DiskStat | undefined {
  return unlessOutside(volume, absolute, () => volume.disk.lstat(absolute));
}

/** What `name` means in an absolute folder, and how the disk spells it. */
function entryIn(volume: Volume, folder: string, name: string): { spelling: string; stat?: DiskStat } {
  const { disk, syntax } = volume;
  if (name === "..") return { spelling: name };
  const stat = lookUp(volume, syntax.join(folder, name));
  if (stat) return { spelling: unlessOutside(volume, folder, () => volume.spelling(folder, name, stat)) ?? name, stat };
  const list = () => (disk.lstat(folder)?.kind === "folder" ? disk.list(folder) : []);
  const other = unlessOutside(volume, folder, () => otherFormOf(name, list));
  return other ? { spelling: other, stat: lookUp(volume, syntax.join(folder, other)) } : { spelling: name };
}

/** An error met outside the workspace is not passed on: it would tell the model about what is there. */
function unlessOutside<Result>(volume: Volume, absolute: string, look: () => Result): Result | undefined {
  try {
    return look();
  } catch (error) {
    if (codeOf(error) && volume.relative(absolute) === undefined) return undefined;
    throw error;
  }
}
