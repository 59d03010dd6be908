import { ToolError } from "../core/errors.ts";
import { fileProblems } from "../core/wording/files.ts";
import { attributesOf, type Blobs, type FileChange, sameEntry } from "../core/workspace.ts";
import { type Attributes, decodeAttributes } from "./attributes.ts";
import type { DiskStat } from "./disk.ts";
import type { Volume } from "./volume.ts";

/** One operation on the disk. */
export interface Step extends FileChange {
  /** Holds the new file or symlink. */
  temp?: string;
  /** What stood at the path when the step was prepared. */
  seen?: DiskStat;
  /** For a large new folder, the steps that are built inside its `temp` and land with it. */
  inside?: Step[];
  /** A new file could not be given the owner or ACL of the old one, so the old one is written over. */
  inPlace?: boolean;
}

/** No system call swaps a folder for anything else, so that takes two steps. */
export function stepsOf({ path, before, after, modifiedMs }: FileChange): Step[] {
  if (before?.kind === "folder" && after?.kind === "folder") {
    return before.mode === after.mode ? [] : [{ path, before, after }];
  }
  if (sameEntry(before, after) && modifiedMs === undefined) return [];
  if (before && after && (before.kind === "folder" || after.kind === "folder")) {
    return [
      { path, before, after: null },
      { path, before: null, after, modifiedMs },
    ];
  }
  return [{ path, before, after, modifiedMs }];
}

export function onlyModeDiffers({ before, after }: FileChange): boolean {
  return before?.kind === "file" && after?.kind === "file" && before.hash === after.hash;
}

export function blobOf(blobs: Blobs, hash: string, path: string): Uint8Array {
  const bytes = blobs.get(hash);
  if (!bytes) throw new ToolError(fileProblems.contentLost(path));
  return bytes;
}

export function changesAttributes({ before, after }: FileChange): boolean {
  return before?.kind !== after?.kind || attributesOf(before) !== attributesOf(after);
}

/** A step that leaves the attributes alone takes them from the disk, since they may have changed after it was planned. */
export function attributesAfter(volume: Volume, step: Step, blobs: Blobs): Attributes | undefined {
  if (step.seen && !changesAttributes(step)) return volume.attributes(step.path, step.seen);
  const hash = attributesOf(step.after);
  return hash === undefined ? undefined : decodeAttributes(blobOf(blobs, hash, step.path));
}
