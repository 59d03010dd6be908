import { type GitPlace, runGit } from "./git.ts";

/** Outside a repository nothing says what is generated, but nobody writes these by hand. */
const INSTALLED = /(^|\/)(node_modules|\.venv|__pycache__)\//;

/** Those of these paths that git ignores and does not track, by today's rules. A folder's path ends in `/`. */
export function ignoredByGit(place: GitPlace, paths: string[]): Set<string> {
  const tracked = runGit(place, ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard", ":/"]);
  // With its index, git would go through all of that for each path. `./` keeps a leading colon from meaning anything.
  const input = [".", ...paths.map((path) => `./${path}`)].join("\0");
  const answer = tracked === undefined ? "" : runGit(place, ["check-ignore", "-z", "--no-index", "--stdin"], { input });
  const ignored = new Set(answer?.split("\0"));
  // A repository that ignores the whole workspace, as one of dotfiles does, is not the workspace's own.
  const isRepository = tracked !== undefined && (!ignored.has(".") || runGit(place, ["ls-files", "-z"]));
  if (!isRepository) return new Set(paths.filter((path) => INSTALLED.test(path)));
  const kept = new Set(tracked.split("\0"));
  return new Set(paths.filter((path) => ignored.has(`./${path}`) && !kept.has(path)));
}
