import { posix } from "node:path";
import type { Argument, Folders } from "./types.ts";

const MAX_FOLDERS = 8;

export function eitherOf(...choices: Folders[]): Folders {
  const folders = [...new Set(choices.flat())];
  return folders.length > MAX_FOLDERS ? [undefined] : folders;
}

/** Where a path leads from each folder. */
export function locate(path: string | undefined, folders: Folders): Folders {
  // In `link/../x`, the answer depends on where the link points.
  if (path === undefined || path.startsWith("~") || /[^./]\.*\/(\.?\/)*\.\.(\/|$)/.test(path)) return [undefined];
  const tidy = (whole: string) => posix.normalize(whole).replace(/(?<=.)\/$/, "");
  if (path.startsWith("/")) return [tidy(path)];
  return eitherOf(folders.map((folder) => (folder === undefined ? undefined : tidy(`${folder}/${path}`))));
}

export const staysInWorkspace = (path: string | undefined): path is string =>
  path !== undefined && !/^(\/|\.\.(\/|$))/.test(path);

/** Whether removing this tree could take the whole workspace, its history, or anything outside it. */
export function isSweeping(target: Argument, folders: Folders): boolean {
  return locate(target.glob ? target.text : target.value, folders).some((path) => {
    if (!staysInWorkspace(path)) return true;
    const [top = ""] = path.split("/");
    const everything = target.glob && (/^[*?]+$/.test(path) || /^(\.[*?[]|\[)|^\.g.*[*?[]|^[*/]+$/.test(path));
    return path === "." || top === ".git" || everything;
  });
}
