import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { join, resolve } from "node:path";
import { parseJson } from "../../../core/json.ts";
import { attempt } from "../../../system/errors.ts";
import { realPath } from "../../../system/paths.ts";
import { processExists } from "../../../system/processes.ts";
import { type GitPlace, runGit } from "../../git.ts";
import { entriesOf, smallText, statOf } from "../host-paths.ts";
import type { Reach } from "../reach.ts";

/** The tracked hidden files of one checkout, which carry `flag` in its index while a command runs. */
export interface Marks {
  gitFolder: string;
  flag: "skip-worktree" | "assume-unchanged";
  paths: string[];
}

/**
 * A stand-in cannot hash to the id of the real file, so git would take it for an edit, and commit it. A flag in the index
 * makes git leave it alone. The flags are taken off again before anyone else has to live with them.
 */
export class IndexMarks {
  constructor(
    private readonly place: GitPlace,
    private readonly reach: Reach,
    private readonly cache: () => string,
  ) {}

  /** `hidden` has the hidden paths of each checkout, as it names them. */
  needed(hidden: Map<string, string[]>, command: string): Marks[] {
    // These two refuse a file with the stronger flag, and taking `.env` out of the index has to work.
    const flag = /\bgit\b[^;&|\n]*\s(rm|mv)\s/.test(command) ? "assume-unchanged" : "skip-worktree";
    return [...hidden].flatMap(([checkout, paths]) => {
      const pointer = /^gitdir: (.+)/.exec(smallText(join(checkout, ".git")))?.[1];
      const gitFolder = realPath(resolve(checkout, pointer ?? ".git"));
      const index = join(gitFolder, "index");
      if (!this.reach.holds(gitFolder) || !isPlainFile(index)) return [];
      const unflagged = this.list({ gitFolder, flag, paths }, index, false);
      return unflagged.length > 0 ? { gitFolder, flag, paths: unflagged } : [];
    });
  }

  /** Sets or clears the flags in an index file, which may be a copy. Gives false if git could not. */
  set(marks: Marks, index: string, isOn: boolean): boolean {
    if (!isPlainFile(index)) return true;
    const flagged = new Set(isOn ? [] : this.list({ ...marks, paths: [] }, index, true));
    const paths = marks.paths.filter((path) => isOn || flagged.has(path));
    if (paths.length === 0) return true;
    const { atime, mtimeMs } = fs.statSync(index);
    const args = ["update-index", `--${isOn ? "" : "no-"}${marks.flag}`, "-z", "--stdin"];
    const isDone = this.git(marks, index, args, paths.map((path) => `${path}\0`).join("")) !== undefined;
    // By the index's time git knows which files may have been edited in the second in which it was written.
    if (isDone) fs.utimesSync(index, atime, mtimeMs / 1000);
    return isDone;
  }

  /** For a command that works in place. Gives the way to clear the flags, which `recover` does if this process dies. */
  setInPlace(all: Marks[]): () => void {
    if (all.length === 0) return () => {};
    const note = join(this.folder("marks"), `${process.pid}-${randomUUID()}`);
    fs.writeFileSync(note, JSON.stringify(all));
    for (const marks of all) this.set(marks, join(marks.gitFolder, "index"), true);
    return () => {
      if (!this.clear(note)) attempt(() => fs.renameSync(note, join(this.folder("marks"), `left-${randomUUID()}`)));
    };
  }

  recover(): void {
    const folder = join(this.cache(), "marks");
    for (const { name } of entriesOf(folder)) {
      const pid = Number.parseInt(name, 10);
      if (!pid || !processExists(pid)) this.clear(join(folder, name));
    }
  }

  private clear(note: string): boolean {
    let all: Marks[] = [];
    attempt(() => {
      // A crash may have left it half written, before any flag was set.
      all = (parseJson(fs.readFileSync(note, "utf8")) as Marks[] | undefined) ?? [];
    });
    const isDone = all.map((marks) => this.set(marks, join(marks.gitFolder, "index"), false)).every(Boolean);
    if (isDone) fs.rmSync(note, { force: true });
    return isDone;
  }

  /** The entries with no conflict that have the flag, or that lack it: at or under `paths`, if any are given. */
  private list(marks: Marks, index: string, haveFlag: boolean): string[] {
    const listed = this.git(marks, index, ["--literal-pathspecs", "ls-files", "-v", "-z", "--", ...marks.paths]);
    const [flagged, plain] = marks.flag === "skip-worktree" ? ["Ss", "Hh"] : ["hs", "HS"];
    const entries = listed?.split("\0").filter(Boolean) ?? [];
    return entries.filter((entry) => (haveFlag ? flagged : plain).includes(entry.charAt(0))).map((one) => one.slice(2));
  }

  /** In an empty work tree, so that git reads no file, and runs none of the repository's filters. */
  private git({ gitFolder }: Marks, index: string, args: string[], input?: string): string | undefined {
    const cwd = this.folder("empty");
    const settings = ["core.splitIndex=false", "core.untrackedCache=keep", "sparse.expectFilesOutsideOfPatterns=true"];
    const options = [...settings.flatMap((setting) => ["-c", setting]), "--git-dir", gitFolder, "--work-tree", cwd];
    return runGit(this.place, [...options, ...args], { cwd, input, env: { GIT_INDEX_FILE: index } });
  }

  private folder(name: string): string {
    const folder = join(this.cache(), name);
    fs.mkdirSync(folder, { recursive: true });
    return folder;
  }
}

/** A command may have put a symlink anywhere on the way. */
function isPlainFile(path: string): boolean {
  return realPath(path) === path && statOf(path)?.isFile() === true;
}
