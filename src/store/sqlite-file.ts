import { randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  copyFileSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { attempt } from "../system/errors.ts";
import { damagedStore, type Place, unavailableStore } from "./driver.ts";
import type { Connect } from "./sqlite-binding.ts";

const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size;

/** Creates the database if it is missing, and refuses the cases in which SQLite would silently start afresh. */
export function ensureFile(path: string, connect: Connect, place: Place): void {
  const made = mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // SQLite flushes the folder that holds its files, but not the names that lead there.
  if (made)
    for (let at = resolve(dirname(path)); at.startsWith(resolve(made)); at = dirname(at)) flushFolder(dirname(at));
  // The log is looked at first: another process may be creating the database, and then the log, right now.
  const logBytes = sizeOf(`${path}-wal`);
  const file = statSync(path, { throwIfNoEntry: false });
  if (!file) {
    if (logBytes) throw damagedStore(place, "is missing, though its -wal file is still there");
    create(path, connect);
  } else if (!file.isFile()) {
    throw unavailableStore(place, "it is not a file", "Move it away");
  } else if (file.size < 100) {
    throw damagedStore(place, "is damaged (it is too short to be a database)");
  }
}

/** Windows cannot, and has no need to. */
function flushFolder(folder: string): void {
  attempt(() => {
    const handle = openSync(folder, "r");
    attempt(() => fsyncSync(handle));
    closeSync(handle);
  });
}

/** SQLite notices whole pages that are gone, but reads the lost part of a last page as zeros. */
export function endsInsidePage(path: string, pageBytes: number): boolean {
  // While there is a log, it may hold that page.
  return !sizeOf(`${path}-wal`) && (sizeOf(path) ?? 0) % pageBytes !== 0;
}

/** The file appears whole or not at all, so an empty one is always damage and racing processes agree on one. */
function create(path: string, connect: Connect): void {
  const draft = `${path}.${randomUUID()}.new`;
  try {
    // SQLite gives its -wal and -shm files the mode of this one.
    writeFileSync(draft, "", { flag: "wx", mode: 0o600 });
    const connection = connect(draft);
    try {
      connection.exec("PRAGMA auto_vacuum = INCREMENTAL");
      connection.exec("PRAGMA journal_mode = WAL");
    } finally {
      connection.close();
    }
    publish(draft, path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

function publish(draft: string, path: string): void {
  try {
    linkSync(draft, path);
  } catch {
    // Some file systems have no hard links. If the name is taken, this fails in the same way.
    copyFileSync(draft, path, constants.COPYFILE_EXCL);
  }
}
