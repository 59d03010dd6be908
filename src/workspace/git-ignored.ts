import { systemClock } from "../core/clock.ts";
import { inTurns } from "../core/pacing.ts";
import { askGit, type GitPlace } from "./git.ts";

/** Outside a repository nothing says what is generated, but nobody writes these by hand. */
const INSTALLED = /(^|\/)(node_modules|\.venv|__pycache__)\//;

/** Those of these paths that git ignores and does not track, by today's rules. A folder's path ends in `/`. */
export async function ignoredByGit(place: GitPlace, paths: string[]): Promise<Set<string>> {
  const tracked = await askGit(place, ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard", ":/"]);
  // With its index, git would go through all of that for each path. `./` keeps a leading colon from meaning anything.
  const input = [".", ...paths].join("\0./");
  const answer =
    tracked === undefined ? "" : await askGit(place, ["check-ignore", "-z", "--no-index", "--stdin"], { input });
  const ignored = new Set<string>();
  await inTurns(systemClock, answer?.split("\0") ?? [], (path) => ignored.add(path));
  // A repository that ignores the whole workspace, as one of dotfiles does, is not the workspace's own.
  const isRepository = tracked !== undefined && (!ignored.has(".") || (await askGit(place, ["ls-files", "-z"])));
  const kept = new Set(tracked?.split("\0"));
  const found = new Set<string>();
  await inTurns(systemClock, paths, (path) => {
    if (isRepository ? ignored.has(`./${path}`) && !kept.has(path) : INSTALLED.test(path)) found.add(path);
  });
  return found;
}
