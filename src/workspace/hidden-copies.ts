import fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { attempt } from "../system/errors.ts";
import { isInside, pathFrom } from "../system/paths.ts";
import { findProject } from "./project.ts";
import { credentialsInGitSettings } from "./sandbox/credentials.ts";
import { entriesOf, smallText } from "./sandbox/host-paths.ts";

/** Where git and git-lfs keep the contents of every file that was ever added, hidden ones included. */
const gitObject = /(^|\/)objects\/([0-9a-f]{2}\/[0-9a-f]{38,}|pack\/[^/]+\.pack)$|(^|\/)lfs\/objects\/[0-9a-f]{2}\//i;
const gitSettings = /\.git\/(.+\/)?config(\.worktree)?$/i;
/** Most of a project's files lie in these, and none of its secrets. */
const passedOver = ["node_modules", "site-packages", ".git"];

/**
 * Tells whether a path that is not hidden itself may give away a secret: it is a second hard link to a hidden file, one of
 * git's objects, or git's settings with a credential in them. The project is searched once at most, and only when a file
 * has several links, so make one for each call.
 */
export function hiddenCopies(workspace: { root: string }, hides: (path: string) => boolean): (path: string) => boolean {
  let linked: Set<string> | undefined;
  return (path) => {
    if (gitObject.test(path)) return true;
    const file = join(workspace.root, path);
    if (gitSettings.test(path) && credentialsInGitSettings(smallText(file)).length > 0) return true;
    const identity = identityIfLinked(file);
    if (!identity) return false;
    linked ??= linkedHiddenFiles(workspace.root, hides);
    return linked.has(identity);
  };
}

/** `hides`, widened to the paths that give a hidden file away. */
export function withHiddenCopies(workspace: { root: string } | undefined, hides: (path: string) => boolean) {
  const isCopy = workspace && hiddenCopies(workspace, hides);
  return (path: string) => hides(path) || isCopy?.(path) === true;
}

/** The same for all the names of a file. Nothing, if it has only one. */
export function identityIfLinked(file: string): string | undefined {
  let identity: string | undefined;
  attempt(() => {
    const stat = fs.lstatSync(file, { bigint: true, throwIfNoEntry: false });
    if (stat?.isFile() && stat.nlink > 1n) identity = `${stat.dev}:${stat.ino}`;
  });
  return identity;
}

function linkedHiddenFiles(root: string, hides: (path: string) => boolean): Set<string> {
  const { checkout, monorepo } = findProject(root);
  const top = [monorepo, checkout].find((folder) => folder && !isInside(homedir(), folder)) ?? root;
  const found = new Set<string>();
  const folders = [top];
  for (const folder of folders) {
    // Outside the workspace, patterns are tried from the project's top too, as they are for commands.
    const bases = isInside(folder, root) ? [root] : [root, top];
    const prefixes = bases.map((base) => pathFrom(base, folder)).map((path) => path && `${path}/`);
    for (const entry of entriesOf(folder)) {
      if (entry.isDirectory() && !passedOver.includes(entry.name)) folders.push(join(folder, entry.name));
      const isHidden = entry.isFile() && prefixes.some((prefix) => hides(prefix + entry.name));
      const identity = isHidden && identityIfLinked(join(folder, entry.name));
      if (identity) found.add(identity);
    }
  }
  return found;
}
