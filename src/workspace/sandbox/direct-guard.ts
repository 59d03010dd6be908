import fs from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import { childOf, isWithin, lastNameOf } from "../../core/paths.ts";
import { attempt } from "../../system/errors.ts";
import type { GitSettings } from "./git.ts";
import { isHarmless } from "./harmless-git-settings.ts";
import { entriesOf, smallText } from "./host-paths.ts";
import { gitConfigNames } from "./protected-paths.ts";
import type { Survey } from "./survey.ts";

const exists = (path: string) => attempt(() => fs.lstatSync(path));

/** Paths, with the target of each that is a symlink. */
export type Frozen = Map<string, string | undefined>;

/**
 * What a direct command gets read-only, since nothing can refuse its changes afterwards. A job gets all of git's folder
 * so, because git replaces its settings file at each change, which would drop a mount over that file alone.
 */
export function frozenPaths(root: string, survey: Survey, isJob = false): Frozen {
  const { guarded, policyFiles, repositories, pointers } = survey;
  const configs = repositories.flatMap((folder) =>
    [...gitConfigNames, "commondir"].map((name) => childOf(folder, name)),
  );
  const frozen: Frozen = new Map();
  for (const path of [...(isJob ? repositories : []), ...guarded, ...policyFiles, ...configs, ...pointers]) {
    const absolute = join(root, path);
    attempt(() => frozen.set(path, fs.lstatSync(absolute).isSymbolicLink() ? fs.readlinkSync(absolute) : undefined));
  }
  return frozen;
}

/**
 * Neither a missing path nor a symlink can be made read-only. So settings and hooks that appeared during a direct
 * command are renamed, not deleted: the user may have made them meanwhile.
 *
 * While a job lasts, the user and other calls make such files too. For a job, `shown` has the hashes of those that went
 * to an approver, and only what lies in a new repository is renamed. Legato's new settings need trust in any case.
 */
export function setAsideNew(
  root: string,
  frozen: Frozen,
  now: Survey,
  git: GitSettings,
  shown?: Set<string>,
  isRunning = false,
): string[] {
  const isShown = (file: string) => shown?.has(digest(smallText(file)));
  const isNotTheJobs = (path: string) =>
    shown && !now.repositories.some((folder) => !frozen.has(folder) && isWithin(path, folder));
  const isInert = (path: string) => {
    const absolute = join(root, path);
    if (fs.lstatSync(absolute).isSymbolicLink()) return false;
    // It is about to be filled, and may turn out harmless.
    if (isRunning && fs.lstatSync(absolute).size === 0) return true;
    const name = lastNameOf(path);
    if (name === "hooks")
      return entriesOf(absolute).every(({ name }) => name.endsWith(".sample") || isShown(join(absolute, name)));
    if (name === "commondir") return path.includes("/worktrees/") && smallText(absolute) === "../..\n";
    if (name === ".git") return /^gitdir: .*\.git\/(modules|worktrees)\//.test(smallText(absolute));
    if (!gitConfigNames.includes(name)) return false;
    if (isShown(absolute)) return true;
    const text = smallText(absolute);
    const isSubmodule = path.includes(".git/modules/");
    return (
      text !== "" &&
      git.parse(text)?.every((entry) => isHarmless(entry) || (isSubmodule && entry[0] === "core.worktree"))
    );
  };
  return [...frozenPaths(root, now)]
    .flatMap(([path, target]) =>
      (frozen.has(path) && frozen.get(path) === target) || isNotTheJobs(path) || isInert(path) ? [] : path,
    )
    .filter((path) => {
      let aside = join(root, `${path}.refused`);
      while (exists(aside)) aside += ".refused";
      return attempt(() => fs.renameSync(join(root, path), aside));
    });
}
