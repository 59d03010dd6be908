import { posix } from "node:path";
import { isOutside } from "../core/paths.ts";
import { denied } from "../core/refusals.ts";
import { pathProblems } from "../core/wording/files.ts";
import { isInside, pathFrom } from "../system/paths.ts";
import type { Disk, DiskStat } from "./disk.ts";
import { findProject } from "./project.ts";
import { Volume } from "./volume.ts";

/**
 * A workspace's volume, which also takes paths that begin with `../` and stay in the project around it. No tool can
 * name such a path. They come from commands, as when `git commit` in a linked worktree writes to the main clone.
 */
export class ProjectVolume extends Volume {
  private outer: { folders: string[]; machine: Volume } | undefined;

  constructor(
    disk: Disk,
    root: string,
    private readonly protectedFolders: string[] = [],
  ) {
    super(disk, root, protectedFolders);
  }

  override absolute(path: string): string {
    return isOutside(path) ? this.around().machine.absolute(this.fromMachine(path)) : super.absolute(path);
  }

  override stat(path: string): DiskStat | undefined {
    return isOutside(path) ? this.around().machine.stat(this.fromMachine(path)) : super.stat(path);
  }

  override isReserved(path: string): boolean {
    return isOutside(path) ? this.around().machine.isReserved(this.fromMachine(path)) : super.isReserved(path);
  }

  /** The inverse of `absolute`. */
  pathOf(absolute: string): string {
    return this.relative(absolute) ?? pathFrom(this.root, absolute);
  }

  /** The folders that lead to the project count too, since every change is checked against its parents. */
  private fromMachine(path: string): string {
    const absolute = posix.resolve(this.root, path);
    const isNear = (folder: string) =>
      absolute.startsWith(`${folder}/`) || folder === absolute || isInside(folder, absolute);
    if (!this.around().folders.some(isNear)) throw denied(pathProblems.outside(path));
    return absolute.slice(1) || ".";
  }

  private around() {
    this.outer ??= {
      folders: Object.values(findProject(this.root)).filter((folder) => folder && !isInside(folder, this.root)),
      machine: new Volume(this.disk, "/", this.protectedFolders),
    };
    return this.outer;
  }
}
