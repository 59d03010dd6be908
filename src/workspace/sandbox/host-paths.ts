import fs from "node:fs";
import { delimiter, isAbsolute, join, resolve, sep } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { attempt } from "../../system/errors.ts";
import { isInside, realPath } from "../../system/paths.ts";

/** What package managers keep at the top of a monorepo on behalf of all its packages. Commands may change these. */
export const sharedFolders = [
  "node_modules",
  "target",
  ".venv",
  ".yarn/cache",
  ".yarn/unplugged",
  ".pnpm-store",
  ".turbo",
  ".nx",
];

type Place = { env: Environment; workspace: { root: string } };

/** Where Legato looks for the programs that it runs outside the sandbox: nowhere that a command could plant one. */
export function trustedPath(place: Place): string[] {
  const isShared = (folder: string) =>
    sharedFolders.some((name) => `${folder.replaceAll(sep, "/")}/`.includes(`/${name}/`));
  return pathOutsideWorkspace(place).filter((folder) => !isShared(folder) && !isShared(realPath(folder)));
}

export function pathOutsideWorkspace({ env, workspace }: Place): string[] {
  const folders = (env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(delimiter).filter((folder) => isAbsolute(folder));
  return [...new Set(folders.map((folder) => resolve(folder)))].filter(
    (folder) => !isInside(folder, workspace.root) && !isInside(realPath(folder), workspace.root),
  );
}

export function findProgram(name: string, folders: string[]): string | undefined {
  return folders
    .map((folder) => join(folder, name))
    .find((path) => attempt(() => fs.accessSync(path, fs.constants.X_OK)));
}

/** Nothing, if the folder cannot be listed. */
export function entriesOf(folder: string): fs.Dirent[] {
  try {
    return fs.readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Follows symlinks. Nothing, if the path cannot be reached. */
export function statOf(path: string): fs.Stats | undefined {
  try {
    return fs.statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** The text of a regular file of a size that settings could have, or else nothing. */
export function smallText(path: string): string {
  const stat = statOf(path);
  try {
    return stat?.isFile() && stat.size <= 1024 * 1024 ? fs.readFileSync(path, "utf8") : "";
  } catch {
    return "";
  }
}
