import fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { denied } from "../../core/refusals.ts";
import { changeProblems, standInText } from "../../core/wording/commands.ts";
import type { ChangeSet } from "../../core/workspace.ts";
import { attempt } from "../../system/errors.ts";
import { withoutCredentials } from "./credentials.ts";
import type { GitSettings } from "./git.ts";
import { crossDeviceSigns } from "./hints.ts";
import { entriesOf, smallText, statOf } from "./host-paths.ts";
import type { Reach } from "./reach.ts";
import type { Survey } from "./survey.ts";

/** The rest of a larger file is a hole, which takes no room. */
const mostPaddingBytes = 64 * 1024;

/** As many as say `# Hidden by`. */
const telltaleBytes = 11;
const busy = /Device or resource busy|EBUSY/;

interface StandIn {
  /** The hidden file or folder that it is, or lies in. */
  path: string;
  file: string;
  /** For a file: its first bytes, and its size. For a folder: how many entries lie under it. */
  content?: Buffer;
  size: number;
}

/**
 * What a command finds in place of hidden files. An unreadable file would break `git add -A`, `grep -r` and `tar`, so
 * each is a readable file with the real one's size, mode and time, and none of its secrets. A hidden folder holds
 * stand-ins for the files that git tracks, which would otherwise look deleted.
 */
export class StandIns {
  /** Some stand for files that git tracks. */
  readonly areTracked: boolean;
  private readonly made: StandIn[] = [];

  constructor(
    private readonly folder: string,
    private readonly reach: Reach,
    { hidden, withSettings }: Survey,
    git: GitSettings,
  ) {
    const tracked = git.tracked(hidden);
    this.areTracked = tracked.size > 0;
    for (const path of hidden) {
      const isFolder = statOf(reach.absolute(path))?.isDirectory();
      const files = isFolder ? [...tracked.keys()].filter((file) => file.startsWith(`${path}/`)) : [path];
      fs.mkdirSync(isFolder ? this.placeOf(path) : dirname(this.placeOf(path)), { recursive: true });
      for (const file of files) this.write(path, file, withSettings.includes(file), tracked.get(file)?.hasFilter);
      if (!isFolder) continue;
      const file = this.placeOf(path);
      this.made.push({ path, file, size: countUnder(file) });
      fs.utimesSync(file, 0, Date.now() / 1000);
    }
  }

  /** Under the same absolute path as the real one, so that git's filter can find it. */
  placeOf(path: string): string {
    return join(this.folder, this.reach.absolute(path));
  }

  /** The hidden paths that the command has looked into. */
  read(): string[] {
    return this.pathsWhere(({ file }) => (statOf(file)?.atimeMs ?? 0) > 0);
  }

  /** Those that it wrote to, believing them real. */
  written(): string[] {
    return this.pathsWhere(({ file, content, size }) => {
      if (!content) return countUnder(file) !== size;
      let isIntact = false;
      attempt(() => {
        // In a hidden folder it may have put anything there, such as a FIFO that reading would wait on.
        const stat = fs.lstatSync(file);
        const isComparable = size === content.length && (stat.mode & 0o400) !== 0;
        isIntact = stat.isFile() && stat.size === size && (!isComparable || content.equals(fs.readFileSync(file)));
      });
      return !isIntact;
    });
  }

  /** Those that its output says it could not open, unlink or rename, alone or with their folder. */
  blocking(output: string): string[] {
    const lines = output.split("\n");
    const wordsNear = (sign: RegExp) =>
      new Set(lines.filter((line) => sign.test(line)).flatMap((line) => line.split(/[\s"'`‘’:,/]+/)));
    const [held, renamed, unopened] = [wordsNear(busy), wordsNear(crossDeviceSigns), wordsNear(/Permission denied/)];
    // Git takes a stand-in for an edit of the user's when it has to replace the file.
    const inTheWay = wordsNear(/would be overwritten/.test(output) ? /^\t|would be overwritten/ : /not uptodate/);
    return this.pathsWhere(({ path, file }) => {
      if (inTheWay.has(basename(file))) return true;
      const [name = "", ...folders] = path.split("/").reverse();
      if (unopened.has(name) && ((statOf(file)?.mode ?? 0) & 0o400) === 0) return true;
      return held.has(name) || folders.some((folder) => folder !== ".." && renamed.has(folder));
    });
  }

  /**
   * A copy of a stand-in would pass for the real file from then on. One under a hidden name is left out, since copying
   * a folder makes those in passing. Any other was the point of the command, whose changes are then refused.
   */
  withoutCopies(set: ChangeSet, hides: (path: string) => unknown, askable: string[]): ChangeSet {
    const read = this.read();
    if (read.length === 0) return set;
    const changes = set.changes.filter(({ path, after }) => {
      const bytes = after?.kind === "file" ? set.blobs.get(after.hash) : undefined;
      const source = bytes && this.sourceOf(bytes, read);
      if (source && hides(path)) return false;
      if (source && bytes.length >= telltaleBytes) throw denied(changeProblems.madeFromStandIn(path, source, askable));
      return true;
    });
    return { ...set, changes };
  }

  /** The hidden path whose stand-in these bytes were made from, if they begin as it does. */
  private sourceOf(bytes: Uint8Array, among: string[]): string | undefined {
    const start = Buffer.from(bytes.subarray(0, telltaleBytes));
    return this.made.find(({ path, content, size }) => {
      if (!content || size === 0 || !among.includes(path)) return false;
      const isSame = size === bytes.length && content.equals(bytes.subarray(0, content.length));
      const opening = content.subarray(0, telltaleBytes);
      return isSame || (start.equals(opening) && start.toString() === standInText("").slice(0, telltaleBytes));
    })?.path;
  }

  private pathsWhere(holds: (standIn: StandIn) => boolean): string[] {
    return [...new Set(this.made.filter(holds).map(({ path }) => path))];
  }

  private write(path: string, real: string, keepsSettings: boolean, hasFilter = false): void {
    const absolute = this.reach.absolute(real);
    const file = this.placeOf(real);
    let stat: fs.Stats | undefined;
    attempt(() => {
      stat = fs.lstatSync(absolute);
    });
    if (!stat || (stat.isDirectory() && real !== path)) return;
    fs.mkdirSync(dirname(file), { recursive: true });
    if (stat.isSymbolicLink()) {
      fs.symlinkSync(fs.readlinkSync(absolute), file);
      return;
    }
    const { size, mode, mtimeMs } = stat;
    const content = keepsSettings
      ? Buffer.from(withoutCredentials(smallText(absolute))).subarray(0, size)
      : padded(standInText(basename(real)), Math.min(size, mostPaddingBytes));
    fs.writeFileSync(file, content);
    fs.truncateSync(file, size);
    // With a filter of the repository's own, such as git-crypt's, git would commit the stand-in. It is better to fail.
    fs.chmodSync(file, hasFilter ? mode & 0o111 : mode & 0o777);
    fs.utimesSync(file, 0, mtimeMs / 1000);
    this.made.push({ path, file, content, size });
  }
}

function countUnder(folder: string): number {
  return entriesOf(folder).reduce(
    (sum, entry) => sum + 1 + (entry.isDirectory() ? countUnder(join(folder, entry.name)) : 0),
    0,
  );
}

function padded(text: string, size: number): Buffer {
  return Buffer.from(size === 0 ? "" : `${text.slice(0, size - 1).padEnd(size - 1)}\n`);
}
