import { resolve } from "node:path";
import { isObject } from "../../core/json.ts";
import type { LockEntry } from "../lock/entry.ts";

/** The absolute paths of the project's own files that a pack's entry pins. */
export function filesOf(entry: LockEntry | undefined, root: string): string[] {
  const files = isObject(entry?.pin) && isObject(entry.pin.files) ? Object.keys(entry.pin.files) : [];
  return files.map((file) => resolve(root, file));
}
