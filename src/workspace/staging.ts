import { systemClock } from "../core/clock.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { betweenPasses, inTurns } from "../core/pacing.ts";
import { childOf, parentOf } from "../core/paths.ts";
import { fileProblems } from "../core/wording/files.ts";
import { type ChangeSet, type Entry, type FileChange, type StagedChanges, sameEntry } from "../core/workspace.ts";
import { attempt, codeOf } from "../system/errors.ts";
import { explainingErrors } from "./disk.ts";
import { tempName } from "./names.ts";
import { newTreesIn } from "./new-trees.ts";
import { entryAt } from "./snapshot.ts";
import { attributesAfter, blobOf, changesAttributes, onlyModeDiffers, type Step, stepsOf } from "./steps.ts";
import type { Volume } from "./volume.ts";

/** Virus scanners and indexers on Windows hold a file open for a moment after it is written. */
const busyCodes = ["EPERM", "EBUSY", "EACCES"];
const busyPausesMs = [10, 20, 40, 80, 160, 320, 640];
const ownerAccess = 0o700;

/** A change set whose new contents wait in temporary files. Removing those withdraws it. */
export class Staging implements StagedChanges {
  readonly temps: string[] = [];
  private readonly steps: Step[] = [];
  private readonly outcomes = new Map<string, Entry | null>();
  private readonly made: FileChange[] = [];
  /** Temporary files that need no removing. A removal that fails costs more than one that works. */
  private readonly gone = new Set<string>();
  /** Where the temporary files for each folder go. */
  private readonly homes = new Map([[".", "."]]);
  /** For each path in a large new folder, that folder. */
  private trees = new Map<string, string>();
  /** The step that makes each of those. */
  private readonly treeSteps = new Map<string, Step>();

  static async of(...parts: [Volume, ChangeSet, owner: string, label: string, onChanged: (path: string) => void]) {
    const staging = new Staging(...parts);
    try {
      await staging.prepareAll();
    } catch (error) {
      await staging.discard();
      throw error;
    }
    return staging;
  }

  private constructor(
    private readonly volume: Volume,
    private readonly set: ChangeSet,
    private readonly owner: string,
    private readonly label: string,
    private readonly onChanged: (path: string) => void,
  ) {}

  async commit(): Promise<void> {
    try {
      await this.apply();
    } catch (error) {
      // Once withdrawn, the paths belong to the successor, and even restoring them would be a stray write.
      if (error instanceof Withdrawn) {
        throw new ToolError(fileProblems.withdrawn, { outcome: this.made.length > 0 ? "unknown" : "failed" });
      }
      await this.discard();
      await this.restore(error);
      throw error;
    } finally {
      await this.discard();
    }
  }

  async discard(): Promise<void> {
    const { disk } = this.volume;
    const folders = new Set([...this.treeSteps.values()].map(({ temp }) => temp));
    await inTurns(systemClock, this.temps, (temp) => {
      if (this.gone.has(temp) || folders.has(temp)) return;
      if (attempt(() => disk.unlink(this.volume.absolute(temp)))) this.gone.add(temp);
    });
    for (const temp of folders) {
      if (temp && !this.gone.has(temp)) await disk.removeTree?.(this.volume.absolute(temp)).catch(() => {});
    }
  }

  private async prepareAll(): Promise<void> {
    const { volume } = this;
    await inTurns(systemClock, this.set.changes, (change) => {
      this.steps.push(...stepsOf(change));
      this.outcomes.set(change.path, change.after);
    });
    if (volume.disk.removeTree) this.trees = await newTreesIn(this.steps);
    await this.examineSteps((step) => explainingErrors(step.path, () => this.prepare(step)));
    // Deletions and new folders have no content, but a successor must be able to withdraw them too.
    const [first] = this.steps;
    if (first && this.temps.length === 0) {
      const token = volume.absolute(this.nameTemp(first.path));
      explainingErrors(first.path, () => volume.disk.create(token, new Uint8Array(), 0o600));
    }
  }

  /** Checks the parent of each step, and then looks at the step. */
  private examineSteps(look: (step: Step) => void): Promise<void> {
    const checked = new Set<string>();
    return this.volume.examineEach(this.steps, (step) => {
      const parent = parentOf(step.path);
      const willBeFolder = checked.has(parent) || this.outcomes.get(parent)?.kind === "folder";
      if (!willBeFolder && this.volume.stat(parent)?.kind !== "folder") {
        throw new ToolError(fileProblems.parentNotFolder(step.path, parent));
      }
      checked.add(parent);
      look(step);
    });
  }

  private prepare(step: Step): void {
    const { volume } = this;
    const { path, before, after } = step;
    if (before) step.seen = volume.stat(path);
    const top = before ? undefined : this.trees.get(path);
    if (!after || (after.kind === "folder" && top === undefined) || onlyModeDiffers(step)) return;

    const temp = volume.absolute(this.placeFor(step, top));
    if (after.kind === "folder") {
      this.makeFolder(step, temp, after.mode);
      return;
    }
    if (after.kind === "symlink") {
      volume.disk.symlink(after.target, temp);
      return;
    }
    // A second name for a moved file keeps its identity and times. Across volumes, it is copied.
    const source = this.set.movedFrom?.get(path);
    if (source && attempt(() => volume.disk.link(volume.absolute(source), temp))) return;
    const attributes = attributesAfter(volume, step, this.set.blobs);
    // Nobody else may open it until its ACL is set.
    volume.disk.create(temp, blobOf(this.set.blobs, after.hash, path), attributes ? 0o600 : after.mode);
    const areSet = !attributes || volume.disk.setAttributes?.(temp, attributes, after.mode);
    if (before && (!areSet || volume.disk.hidesAttributes?.())) {
      const isSameFile = !changesAttributes(step) && step.seen?.mode === after.mode;
      // Another name of the file may lie outside the workspace.
      step.inPlace = isSameFile && step.seen?.links === 1 && volume.disk.writable(volume.absolute(path));
    }
    this.keepTime(step, temp);
  }

  private makeFolder(step: Step, absolute: string, mode: number): void {
    this.volume.disk.mkdir(absolute, mode | ownerAccess);
    this.setAttributes(step, absolute, mode | ownerAccess);
  }

  /** False if the step has none to set. */
  private setAttributes(step: Step, absolute: string, mode: number): boolean {
    const attributes = changesAttributes(step) ? attributesAfter(this.volume, step, this.set.blobs) : undefined;
    if (attributes) this.volume.disk.setAttributes?.(absolute, attributes, mode);
    return attributes !== undefined;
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
    // Or a power cut could bring it back.
    this.onChanged(parentOf(temp));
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

  private async apply(): Promise<void> {
    await this.examineSteps((step) => this.checkUnchanged(step));
    await inTurns(systemClock, this.temps, (temp) => this.checkNotWithdrawn(temp));

    // A folder that its owner cannot write is opened up first and closed last, since its contents change in between.
    await inTurns(systemClock, this.steps, ({ path, before }) => {
      if (before?.kind === "folder") this.setFolderMode(path, before.mode, before.mode | ownerAccess);
    });
    await inTurns(systemClock, this.steps, (step) => explainingErrors(step.path, () => this.make(step)));
    await inTurns(systemClock, this.steps.toReversed(), ({ path, before, after }) => {
      if (after?.kind !== "folder") return;
      const current = before?.kind === "folder" ? before.mode : after.mode & ~this.volume.disk.umask;
      this.setFolderMode(path, current | ownerAccess, after.mode);
    });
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
    const target = this.volume.absolute(step.path);
    if (step.inPlace) this.overwrite(step, target);
    else if (temp) this.land(step, temp);
    // What lies inside a large new folder has landed with it.
    else if (!before && this.trees.has(step.path)) {
      this.onChanged(step.path);
      return;
    } else if (after?.kind === "file") {
      if (!this.setAttributes(step, target, after.mode)) disk.chmod(target, after.mode);
      this.keepTime(step, target);
    } else if (after?.kind === "folder") {
      if (before) {
        this.setAttributes(step, target, after.mode | ownerAccess);
        return;
      }
      this.makeFolder(step, target, after.mode);
    } else this.whenFree(() => (before?.kind === "folder" ? disk.rmdir(target) : disk.unlink(target)));
    // A folder is open to its owner at this point, and must come back that way for its contents to be restored.
    this.record(before?.kind === "folder" ? { ...step, before: { ...before, mode: before.mode | ownerAccess } } : step);
    for (const inner of step.inside ?? []) this.made.push(inner);
  }

  /** A crash leaves the file cut short, which recovery repairs as it would after a power cut. */
  private overwrite(step: Step, target: string): void {
    const write = (entry: Entry | null) => {
      if (entry?.kind === "file") this.volume.disk.overwrite?.(target, blobOf(this.set.blobs, entry.hash, step.path));
    };
    try {
      write(step.after);
    } catch (error) {
      attempt(() => write(step.before));
      throw error;
    }
    this.keepTime(step, target);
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
  private async restore(cause: unknown): Promise<void> {
    for (const [index, { path, before, after }] of this.made.toReversed().entries()) {
      await betweenPasses(systemClock, index);
      let undo: Staging | undefined;
      try {
        // Staging this would need a temporary file in a parent that may be read-only again by now.
        if (before?.kind === "folder" && after?.kind === "folder") {
          this.setFolderMode(path, after.mode, before.mode);
          continue;
        }
        const set = { changes: [{ path, before: after, after: before }], blobs: this.set.blobs };
        undo = await Staging.of(this.volume, set, this.owner, `${this.label}u`, this.onChanged);
        await undo.apply();
      } catch (error) {
        throw new ToolError(fileProblems.notRestored(messageOf(cause), messageOf(error)), {
          outcome: "unknown",
          cause,
        });
      } finally {
        await undo?.discard();
      }
    }
  }
}

class Withdrawn extends Error {}
