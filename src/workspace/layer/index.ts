import { ToolError } from "../../core/errors.ts";
import { layerProblems } from "../../core/wording/layer.ts";
import { type Blobs, type ChangeSet, type Entry, type FileChange, sameEntry } from "../../core/workspace.ts";
import { realDisk } from "../disk.ts";
import { type FileWorkspace, openWorkspace, type WorkspaceOptions } from "../index.ts";
import { ProjectVolume } from "../project-volume.ts";
import { entryAt } from "../snapshot.ts";
import { LayeredDisk } from "./layered-disk.ts";

export interface StagedWorkspace extends FileWorkspace {
  /** The net changes from the real folder, as it is now, to the staged view. */
  pending(): ChangeSet;
}

/** The most that a layer holds. Both sides of a change count, since `pending` loads both. */
export interface Capacity {
  paths: number;
  bytes: number;
}

const defaultCapacity: Capacity = { paths: 100_000, bytes: 512 * 1024 * 1024 };

/** A workspace that shows its own changes, and never writes to the real folder. */
export function openStagedWorkspace(
  root: string,
  { capacity = defaultCapacity, ...options }: WorkspaceOptions & { capacity?: Capacity } = {},
): StagedWorkspace {
  const disk = options.disk ?? realDisk();
  const real = new ProjectVolume(disk, openWorkspace(root, options).root);
  const layer = new LayeredDisk(disk, real.root);
  const staged = new ProjectVolume(layer, real.root);
  const workspace = openWorkspace(root, { ...options, disk: layer });

  /** Checked for the whole set beforehand, because undoing half of one would take room too. */
  function checkRoom({ changes }: ChangeSet): void {
    const touched = layer.touched();
    let [paths, bytes] = [touched.size, layer.heldBytes];
    for (const { path, before, after } of changes) {
      bytes += sizeOf(after);
      if (touched.has(real.absolute(path))) continue;
      paths++;
      bytes += sizeOf(before);
    }
    if (paths > capacity.paths || bytes > capacity.bytes) {
      throw new ToolError(layerProblems.full(capacity.paths, capacity.bytes));
    }
  }

  return {
    ...workspace,
    async stage(set, owner, label) {
      checkRoom(set);
      return workspace.stage(set, owner, label);
    },
    pending: () => netChanges(real, staged, layer),
  };
}

export function isStaged(workspace: FileWorkspace): workspace is StagedWorkspace {
  return "pending" in workspace;
}

const sizeOf = (entry: Entry | null) => (entry?.kind === "file" ? entry.size : 0);

/** What turns the real folder, as it is now, into the staged view. */
function netChanges(real: ProjectVolume, staged: ProjectVolume, layer: LayeredDisk): ChangeSet {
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
