import { childOf, fold } from "../core/paths.ts";
import { denied } from "../core/refusals.ts";
import { pathProblems } from "../core/wording/files.ts";
import { policyWords } from "../core/wording/policy.ts";
import { isSensitive } from "../policy/sensitive.ts";
import { type DiskStat, explainingErrors } from "./disk.ts";
import { resolvePath, trailOf } from "./resolve.ts";
import { Volume } from "./volume.ts";

/** These hold devices and the state of processes, their environments included. */
const SYSTEM_FOLDERS = /^(dev|proc|sys)(\/|$)/;

/** The disk around a workspace, for reads that a person approves. Its paths are absolute, with `/` between names. */
export class Outside {
  private readonly machine: Volume;

  constructor(
    private readonly volume: Volume,
    protectedFolders: string[],
    private readonly home: string | undefined,
  ) {
    this.machine = new Volume(volume.disk, volume.syntax.parse(volume.root).root, protectedFolders);
  }

  /**
   * A resolved path if it leads into the workspace, and otherwise its real, absolute one. Nobody has said yes yet, so
   * an outside path is refused only for the names along its way, and never for what stands there.
   */
  locate(written: string): string {
    const { volume, machine, home } = this;
    const path = home ? written.replace(/^~(?=\/|$)/, () => home) : written;
    const { end, links } = trailOf(volume, path, "read");
    if (volume.relative(end) !== undefined) return resolvePath(volume, path, "read");
    // `~/.ssh` may be a link to a folder with an innocent name.
    for (const passed of [...links, end].map((one) => this.fromRoot(one))) {
      if (SYSTEM_FOLDERS.test(fold(passed))) throw denied(pathProblems.system(written));
      if (machine.isReserved(passed)) throw denied(pathProblems.reserved(written));
      if (isSensitive(passed)) throw denied(policyWords.hidden(written));
    }
    return end.replaceAll(volume.syntax.sep, "/");
  }

  /** Nothing, if a folder above it has become a link since it was located. */
  stat(path: string): DiskStat | undefined {
    return this.machine.stat(this.fromRoot(path));
  }

  read(path: string, offset: number, length: number): Uint8Array {
    return explainingErrors(path, () => this.machine.disk.read(path, offset, length));
  }

  list(folder: string): string[] {
    const { machine } = this;
    return explainingErrors(folder, () => machine.disk.list(folder))
      .filter((name) => !machine.isReserved(childOf(this.fromRoot(folder), name)))
      .sort();
  }

  private fromRoot(absolute: string): string {
    const path = this.machine.relative(absolute);
    if (path === undefined) throw denied(pathProblems.outside(absolute));
    return path;
  }
}
