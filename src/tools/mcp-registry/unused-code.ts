import { existsSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../../system/errors.ts";
import { everyAcceptedEntry } from "../lock/accepted.ts";
import type { LockEntry } from "../lock/entry.ts";
import { InstalledTree, isRunning, treesFolder } from "./npm/tree.ts";
import { isPin } from "./pin.ts";

/** Deletes the downloaded code of entries that were removed. */
export function deleteCodeOf(state: string, entries: LockEntry[]): void {
  unneeded(state, foldersOf(state, entries)).forEach(deleteFolder);
}

/** Deletes the downloaded code that has not been started since `oldest`, and gives its folders. */
export function deleteOldCode(state: string, oldest: number, { dryRun = false }): string[] {
  const top = treesFolder(state);
  const all = existsSync(top) ? readdirSync(top).map((name) => join(top, name)) : [];
  const old = all.filter((folder) => (statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) <= oldest);
  return unneeded(state, old).filter((folder) => dryRun || deleteFolder(folder));
}

/** Projects share code, so it stays while any of them has it or could roll back to it, and while a process runs it. */
function unneeded(state: string, folders: string[]): string[] {
  const accepted = foldersOf(state, folders.length > 0 ? everyAcceptedEntry(state) : []);
  return folders.filter((folder) => !accepted.includes(folder) && !isRunning(folder));
}

function foldersOf(state: string, entries: LockEntry[]): string[] {
  return entries.flatMap(({ pin }) =>
    isPin(pin) && pin.type === "npm" ? new InstalledTree(state, pin.packages).folder : [],
  );
}

/** It is renamed first, since half a tree would look like tampered code and hold its server. */
function deleteFolder(folder: string): boolean {
  return attempt(() => {
    renameSync(folder, `${folder}.deleted`);
    rmSync(`${folder}.deleted`, { recursive: true, force: true });
  });
}
