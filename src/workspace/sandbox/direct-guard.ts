import fs from "node:fs";
import { join } from "node:path";
import { attempt } from "../disk.ts";
import { childOf } from "../names.ts";
import { type GitSettings, isHarmless } from "./git.ts";
import { entriesOf, smallText } from "./host-paths.ts";
import { gitConfigNames } from "./protected-paths.ts";
import type { Survey } from "./survey.ts";

const exists = (path: string) => attempt(() => fs.lstatSync(path));

/** What a direct command gets read-only, since nothing can refuse its changes afterwards. */
export function frozenPaths(root: string, { guarded, repositories, pointers }: Survey): string[] {
  const configs = repositories.flatMap((folder) =>
    [...gitConfigNames, "commondir"].map((name) => childOf(folder, name)),
  );
  return [...guarded, ...configs, ...pointers].filter((path) => exists(join(root, path)));
}

/**
 * A path that does not exist cannot be made read-only. So settings and hooks that appeared during a direct command are
 * renamed, not deleted: the user may have made them meanwhile.
 */
export function setAsideNew(root: string, frozen: string[], now: Survey, git: GitSettings): string[] {
  const isInert = (path: string) => {
    const absolute = join(root, path);
    if (fs.lstatSync(absolute).isSymbolicLink()) return false;
    const name = path.slice(path.lastIndexOf("/") + 1);
    if (name === "hooks") return entriesOf(absolute).every((entry) => entry.name.endsWith(".sample"));
    if (name === "commondir") return path.includes("/worktrees/") && smallText(absolute) === "../..\n";
    if (name === ".git") return /^gitdir: .*\.git\/(modules|worktrees)\//.test(smallText(absolute));
    if (!gitConfigNames.includes(name)) return false;
    const text = smallText(absolute);
    const isSubmodule = path.includes(".git/modules/");
    return (
      text !== "" &&
      git.parse(text)?.every((entry) => isHarmless(entry) || (isSubmodule && entry[0] === "core.worktree"))
    );
  };
  const known = new Set(frozen);
  return frozenPaths(root, now)
    .filter((path) => !known.has(path) && !isInert(path))
    .filter((path) => {
      let aside = join(root, `${path}.refused`);
      while (exists(aside)) aside += ".refused";
      return attempt(() => fs.renameSync(join(root, path), aside));
    });
}
