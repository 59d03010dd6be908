// Resolved paths: from the workspace's root, with forward slashes, and "." for the root itself.

/** One spelling for all the names that some volume takes to be the same. HFS+ skips certain format characters. */
export function fold(name: string): string {
  return name
    .normalize("NFC")
    .replace(/\p{Cf}/gu, "")
    .toUpperCase()
    .toLowerCase();
}

/** The folder of a resolved path. */
export function parentOf(path: string): string {
  const slash = path.lastIndexOf("/");
  return slash < 0 ? "." : path.slice(0, slash);
}

export function lastNameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function childOf(folder: string, name: string): string {
  return folder === "." ? name : `${folder}/${name}`;
}

/** The folders between the root and a resolved path, outermost first. */
export function ancestorsOf(path: string): string[] {
  const parent = parentOf(path);
  return parent === "." ? [] : [...ancestorsOf(parent), parent];
}

export function isWithin(path: string, folder: string): boolean {
  return folder === "." || path === folder || path.startsWith(`${folder}/`);
}

/** Legato's own tools cannot name such a path. A command's changes can, and so can another agent's calls. */
export function isOutside(path: string): boolean {
  return path === ".." || path.startsWith("../");
}

/** Git's own files. Outside the workspace they may be those of a bare repository that it is a worktree of. */
export function isGitRecord(path: string): boolean {
  return /(^|\/)\.git(\/|$)|^\.\.\/.*\.(git|bare)\//i.test(path);
}

/** A tool's change to this path can be put back from a snapshot. */
export function isRestorable(path: string): boolean {
  return !isOutside(path) && !isGitRecord(path);
}
