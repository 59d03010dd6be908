import { type Blobs, type ChangeSet, type Entry, type FileChange, sameEntry } from "../../core/workspace.ts";
import type { ProjectVolume } from "../project-volume.ts";
import { entryAt } from "../snapshot.ts";
import type { LayeredDisk } from "./layered-disk.ts";

/** What turns the real folder, as it is now, into the staged view. */
export function netChanges(real: ProjectVolume, staged: ProjectVolume, layer: LayeredDisk): ChangeSet {
  const paths = [...layer.touched()].map((absolute) => real.pathOf(absolute));
  const blobs: Blobs = new Map();
  const removals: FileChange[] = [];
  const others: FileChange[] = [];
  for (const path of paths.filter((path) => !real.isReserved(path)).sort()) {
    const sides: Blobs = new Map();
    const [before, after] = [entryAt(real, path, sides), entryAt(staged, path, sides)];
    if (identical(before, after)) continue;
    for (const [hash, bytes] of sides) blobs.set(hash, bytes);
    const removes = after === null || (before?.kind === "folder" && after.kind !== "folder");
    (removes ? removals : others).push({ path, before, after });
  }

  const deleted = new Map(removals.flatMap(({ path, before, after }) => (after ? [] : [[path, before]])));
  const movedFrom = new Map<string, string>();
  for (const { path, after } of others) {
    const origin = after?.kind === "file" && layer.originOf(staged.absolute(path));
    const source = origin && real.relative(origin);
    if (source && sameEntry(deleted.get(source) ?? null, after)) movedFrom.set(path, source);
  }
  // Removals go first, since on some volumes a new name is only another spelling of an old one.
  return { changes: [...removals.reverse(), ...others], blobs, movedFrom };
}

function identical(a: Entry | null, b: Entry | null): boolean {
  return a?.kind === "folder" && b?.kind === "folder" ? a.mode === b.mode : sameEntry(a, b);
}
