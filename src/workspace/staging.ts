import { messageOf, ToolError } from "../core/errors.ts";
import { childOf, parentOf } from "../core/paths.ts";
import { fileProblems } from "../core/wording/files.ts";
import { type ChangeSet, type Entry, type FileChange, type StagedChanges, sameEntry } from "../core/workspace.ts";
import { attempt, codeOf } from "../system/errors.ts";
import { type DiskStat, explainingErrors } from "./disk.ts";
import { tempName } from "./names.ts";
import { newTreesIn } from "./new-trees.ts";
import { entryAt } from "./snapshot.ts";
import type { Volume } from "./volume.ts";

/** Virus scanners and indexers on Windows hold a file open for a moment after it is written. */
const busyCodes = ["EPERM", "EBUSY", "EACCES"];
const busyPausesMs = [10, 20, 40, 80, 160, 320, 640];
const ownerAccess = 0o700;

interface Step extends FileChange {
  /** Holds the new file or symlink. */
  temp?: string;
  /** What stood at the path when the step was prepared. */
  seen?: DiskStat;
  /** For a large new folder, the steps that are built inside its `temp` and land with it. */
  inside?: Step[];
}

/** A change set whose new contents wait in temporary files. Removing those withdraws it. */
export class Staging implements StagedChanges {
  readonly temps: string[] = [];
  private readonly steps: Step[];
  private readonly outcomes: Map<string, Entry | null>;
  private readonly made: FileChange[] = [];
  /** Temporary files that need no removing. A removal that fails costs more than one that works. */
  private readonly gone = new Set<string>();
  /** Where the temporary files for each folder go. */
  private readonly homes = new Map([[".", "."]]);
  /** For each path in a large new folder, that folder. */
  private readonly trees: Map<string, string>;
  /** The step that makes each of those. */
  private readonly treeSteps = new Map<string, Step>();

  constructor(
    private readonly volume: Volume,
    private readonly set: ChangeSet,
    private readonly owner: string,
    private readonly label: string,
    private readonly onChanged: (path: string) => void,
  ) {
    this.steps = set.changes.flatMap(stepsOf);
    this.outcomes = new Map(set.changes.map(({ path, after }) => [path, after]));
    this.trees = volume.disk.removeTree ? newTreesIn(this.steps) : new Map();
    try {
      volume.examine(() => {
        this.checkParents();
        for (const step of this.steps) explainingErrors(step.path, () => this.prepare(step));
      });
      // Deletions and new folders have no content, but a successor must be able to withdraw them too.
      const [first] = this.steps;
      if (first && this.temps.length === 0) {
        const token = volume.absolute(this.nameTemp(first.path));
        explainingErrors(first.path, () => volume.disk.create(token, new Uint8Array(), 0o600));
      }
    } catch (error) {
      this.discard();
      throw error;
    }
  }

  commit(): void {
    try {
      this.apply();
    } catch (error) {
      // Once withdrawn, the paths belong to the successor, and even restoring them would be a stray write.
      if (error instanceof Withdrawn) {
        throw new ToolError(fileProblems.withdrawn, { outcome: this.made.length > 0 ? "unknown" : "failed" });
      }
      this.discard();
      this.restore(error);
      throw error;
    } finally {
      this.discard();
    }
  }

  discard(): void {
    const { disk } = this.volume;
    const folders = new Set([...this.treeSteps.values()].map(({ temp }) => temp));
    for (const temp of this.temps.filter((name) => !this.gone.has(name))) {
      const absolute = this.volume.absolute(temp);
      if (attempt(() => (folders.has(temp) ? disk.removeTree?.(absolute) : disk.unlink(absolute)))) this.gone.add(temp);
    }
  }

  private checkParents(): void {
    const parents = new Map(this.steps.map(({ path }) => [parentOf(path), path]));
    for (const [parent, path] of parents) {
      if (this.outcomes.get(parent)?.kind !== "folder" && this.volume.stat(parent)?.kind !== "folder") {
        throw new ToolError(fileProblems.parentNotFolder(path, parent));
      }
    }
  }

  private prepare(step: Step): void {
    const { volume } = this;
    const { path, before, after } = step;
    if (before) step.seen = volume.stat(path);
    const top = before ? undefined : this.trees.get(path);
    if (!after || (after.kind === "folder" && top === undefined) || onlyModeDiffers(step)) return;

    const temp = volume.absolute(this.placeFor(step, top));
    if (after.kind === "folder") {
      volume.disk.mkdir(temp, after.mode | ownerAccess);
      return;
    }
    if (after.kind === "symlink") {
      volume.disk.symlink(after.target, temp);
      return;
    }
    // A second name for a moved file keeps its identity and times. Across volumes, it is copied.
    const source = this.set.movedFrom?.get(path);
    if (source && attempt(() => volume.disk.link(volume.absolute(source), temp))) return;
    const bytes = this.set.blobs.get(after.hash);
    if (!bytes) throw new ToolError(fileProblems.contentLost(path));
    volume.disk.create(temp, bytes, after.mode, step.seen?.owner);
    this.keepTime(step, temp);
  }

  /** Where a step's new entry waits: under a temporary name of its own, or inside that of the new folder `top`. */
  private placeFor(step: Step, top: string | undefined): string {
    const tree = top === undefined ? undefined : this.treeSteps.get(top);
    if (tree) {
      tree.inside?.push(step);
      return tree.temp + step.path.slice(tree.path.length);
    }
    if (top !== undefined) this.treeSteps.set(top, Object.assign(step, { inside: [] }));
    step.temp = this.nameTemp(step.path);
    return step.temp;
  }

  private keepTime({ modifiedMs }: Step, absolute: string): void {
    if (modifiedMs !== undefined) attempt(() => this.volume.disk.touch?.(absolute, modifiedMs));
  }

  private nameTemp(path: string): string {
    const temp = childOf(this.homeFor(parentOf(path)), tempName(this.owner, this.label, this.temps.length));
    this.temps.push(temp);
    return temp;
  }

  /** The nearest folder at or above this one that is there now and will stay. */
  private homeFor(folder: string): string {
    let home = this.homes.get(folder);
    if (home === undefined) {
      const stays = !this.outcomes.has(folder) || this.outcomes.get(folder)?.kind === "folder";
      home = stays && this.volume.stat(folder)?.kind === "folder" ? folder : this.homeFor(parentOf(folder));
      this.homes.set(folder, home);
    }
    return home;
  }

  private apply(): void {
    for (const temp of this.temps) this.checkNotWithdrawn(temp);
    this.volume.examine(() => {
      this.checkParents();
      for (const step of this.steps) this.checkUnchanged(step);
    });

    // A folder that its owner cannot write is opened up first and closed last, since its contents change in between.
    for (const { path, before } of this.steps) {
      if (before?.kind === "folder") this.setFolderMode(path, before.mode, before.mode | ownerAccess);
    }
    for (const step of this.steps) explainingErrors(step.path, () => this.make(step));
    for (const { path, before, after } of this.steps.toReversed()) {
      if (after?.kind !== "folder") continue;
      const current = before?.kind === "folder" ? before.mode : after.mode & ~this.volume.disk.umask;
      this.setFolderMode(path, current | ownerAccess, after.mode);
    }
  }

  private checkNotWithdrawn(temp: string): void {
    if (!explainingErrors(temp, () => this.volume.disk.lstat(this.volume.absolute(temp)))) throw new Withdrawn();
  }

  /** Time passes between staging and commit, while the intent is made durable. */
  private checkUnchanged({ path, before, seen }: Step): void {
    if (!before) return;
    const now = this.volume.stat(path);
    const stamps = ["identity", "modifiedNs", "size", "mode"] as const;
    if (now && seen && stamps.every((field) => now[field] === seen[field])) return;
    if (!sameEntry(entryAt(this.volume, path), before)) throw new ToolError(fileProblems.changedBeforeCommit(path));
  }

  private setFolderMode(path: string, from: number, to: number): void {
    if (from === to) return;
    explainingErrors(path, () => this.volume.disk.chmod(this.volume.absolute(path), to));
    this.record({ path, before: { kind: "folder", mode: from }, after: { kind: "folder", mode: to } });
  }

  private make(step: Step): void {
    const { disk } = this.volume;
    const { before, after, temp } = step;
    // What lies inside a large new folder has landed with it.
    if (!temp && !before && this.trees.has(step.path)) return;
    const target = this.volume.absolute(step.path);
    if (temp) this.land(step, temp);
    else if (after?.kind === "file") {
      disk.chmod(target, after.mode);
      this.keepTime(step, target);
    } else if (after?.kind === "folder") {
      if (before) return;
      disk.mkdir(target, after.mode | ownerAccess);
    } else this.whenFree(() => (before?.kind === "folder" ? disk.rmdir(target) : disk.unlink(target)));
    // A folder is open to its owner at this point, and must come back that way for its contents to be restored.
    this.record(before?.kind === "folder" ? { ...step, before: { ...before, mode: before.mode | ownerAccess } } : step);
    for (const inner of step.inside ?? []) this.record(inner);
  }

  private land({ path, before, after }: Step, temp: string): void {
    const { disk } = this.volume;
    const [from, to] = [this.volume.absolute(temp), this.volume.absolute(path)];
    try {
      // Unlike a rename, a link fails if the name has just been taken. Not every volume has links.
      if (!before && after?.kind === "file" && attempt(() => disk.link(from, to))) return;
      if (!before && disk.lstat(to)) throw new ToolError(fileProblems.disk(path, "EEXIST"));
      this.whenFree(() => disk.rename(from, to));
      // A rename between two names of one file leaves both.
      if (!this.set.movedFrom) this.gone.add(temp);
    } catch (error) {
      this.checkNotWithdrawn(temp);
      throw error;
    }
  }

  private whenFree(action: () => void): void {
    const { disk } = this.volume;
    for (const pauseMs of disk.platform === "win32" ? busyPausesMs : []) {
      try {
        action();
        return;
      } catch (error) {
        if (!busyCodes.includes(codeOf(error) ?? "")) throw error;
        disk.pause(pauseMs);
      }
    }
    action();
  }

  private record(change: FileChange): void {
    this.made.push(change);
    this.onChanged(change.path);
  }

  /** One change at a time, latest first, because a path may have been changed twice. */
  private restore(cause: unknown): void {
    for (const { path, before, after } of this.made.toReversed()) {
      let undo: Staging | undefined;
      try {
        // Staging this would need a temporary file in a parent that may be read-only again by now.
        if (before?.kind === "folder" && after?.kind === "folder") {
          this.setFolderMode(path, after.mode, before.mode);
          continue;
        }
        const set = { changes: [{ path, before: after, after: before }], blobs: this.set.blobs };
        undo = new Staging(this.volume, set, this.owner, `${this.label}u`, this.onChanged);
        undo.apply();
      } catch (error) {
        throw new ToolError(fileProblems.notRestored(messageOf(cause), messageOf(error)), {
          outcome: "unknown",
          cause,
        });
      } finally {
        undo?.discard();
      }
    }
  }
}

class Withdrawn extends Error {}

/** No system call swaps a folder for anything else, so that takes two steps. */
function stepsOf({ path, before, after, modifiedMs }: FileChange): Step[] {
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

function onlyModeDiffers({ before, after }: FileChange): boolean {
  return before?.kind === "file" && after?.kind === "file" && before.hash === after.hash;
}
