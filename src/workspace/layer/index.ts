import { ToolError } from "../../core/errors.ts";
import { layerProblems } from "../../core/wording/layer.ts";
import type { ChangeSet, Entry } from "../../core/workspace.ts";
import { realDisk } from "../disk.ts";
import { type FileWorkspace, openWorkspace, type WorkspaceOptions } from "../index.ts";
import { ProjectVolume } from "../project-volume.ts";
import { LayeredDisk } from "./layered-disk.ts";
import { netChanges } from "./pending.ts";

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
