import { basename, dirname, isAbsolute, join, posix, resolve } from "node:path";
import { childOf, isOutside, isWithin } from "../../core/paths.ts";
import { isInside, pathFrom, realPath } from "../../system/paths.ts";
import { runGit } from "../git.ts";
import { findProject } from "../project.ts";
import type { SandboxSetup } from "./backend.ts";
import { entriesOf, sharedFolders, smallText, statOf } from "./host-paths.ts";

const lockFiles = [
  "package-lock.json",
  "pnpm-lock.yaml",
  "yarn.lock",
  "bun.lock",
  "Cargo.lock",
  "uv.lock",
  ".yarn/install-state.gz",
];

/** The user's files that a command works on: the workspace, and as much around it as its tools need. */
export class Reach {
  readonly root: string;
  /** The top of the checkout or monorepo that the workspace belongs to, or else the workspace. */
  readonly top: string;
  readonly checkout: string | undefined;
  readonly gitFolder: string | undefined;
  /** Absolute, and none inside another. */
  readonly trees: string[];

  constructor(setup: SandboxSetup) {
    const { workspace, env, multiTenant } = setup;
    const { root } = workspace;
    const { checkout, gitFolder, monorepo } = multiTenant ? {} : findProject(root);
    // Some people keep their whole home folder in git.
    const home = env.HOME && isAbsolute(env.HOME) ? realPath(env.HOME) : undefined;
    const isProject = (folder: string | undefined): folder is string => !!folder && !(home && isInside(home, folder));
    // A scratch folder that merely lies in a checkout is no part of it.
    const belongs = checkout === root || (isProject(checkout) && (isProject(monorepo) || hasTrackedFiles(setup)));

    this.root = root;
    this.top = [belongs ? checkout : undefined, monorepo].filter(isProject).reduce(outerOf, root);
    this.checkout = belongs ? checkout : undefined;
    this.gitFolder = belongs && isProject(gitFolder) ? gitFolder : undefined;
    const { top, gitFolder: records = top } = this;
    this.trees = isInside(records, top) || isInside(top, records) ? [outerOf(top, records)] : [top, records];
  }

  holds(absolute: string): boolean {
    return this.trees.some((tree) => isInside(absolute, tree));
  }

  /** As a change set names it. */
  pathOf(absolute: string): string {
    return pathFrom(this.root, absolute) || ".";
  }

  absolute(path: string): string {
    return resolve(this.root, path);
  }

  /** Going down from a folder above the workspace can lead back towards it, which has a shorter spelling. */
  child(folder: string, name: string): string {
    return folder.endsWith("..") ? this.pathOf(posix.join(this.root, folder, name)) : childOf(folder, name);
  }

  /** It lies outside the workspace, and is neither git's nor something that building the workspace has to change. */
  isForeign(path: string, worktrees = this.worktreesInGitFolder()): boolean {
    if (!isOutside(path)) return false;
    const absolute = this.absolute(path);
    const isInGitFolder = this.gitFolder && isInside(absolute, this.gitFolder);
    if (isInGitFolder && !worktrees.some((worktree) => isInside(absolute, worktree))) return false;
    const names = path.split("/").filter((name) => name !== "..");
    const isShared = [...sharedFolders, ...lockFiles].some((shared) => isWithin(names.join("/"), shared));
    return !(isShared || names.includes("node_modules"));
  }

  /** People who work from a bare repository often keep its worktrees in its own folder. Their files are not git's. */
  worktreesInGitFolder(): string[] {
    const { gitFolder } = this;
    if (!gitFolder) return [];
    return entriesOf(join(gitFolder, "worktrees"))
      .map(({ name }) => join(gitFolder, "worktrees", name))
      .map((records) => dirname(realPath(resolve(records, smallText(join(records, "gitdir")).trim()))))
      .filter((top) => top !== gitFolder && isInside(top, gitFolder) && statOf(join(top, ".git"))?.isFile());
  }

  /** What a command that writes at once may write to, outermost first. The rest of the trees is read-only to it. */
  writable(): string[] {
    const shared = this.top === this.root ? [] : sharedFolders.map((name) => join(this.top, name));
    return [this.gitFolder ?? [], shared, this.root]
      .flat()
      .filter((folder) => folder === this.root || !isInside(folder, this.root))
      .filter((folder) => realPath(folder) === folder && statOf(folder)?.isDirectory());
  }

  /** Git folders out of its reach, whose hooks may lie within it. Only an MCP server's reach has any. */
  outerRepositories(): string[] {
    return [];
  }

  /** The checkouts that it works in, of those that this git folder serves. A relative hooks path starts from each. */
  checkoutsOf(gitFolder: string): string[] {
    return gitFolder === this.gitFolder ? [this.checkout ?? gitFolder] : [];
  }

  /** The repository's worktrees that are out of reach: the folder of each one's records, and a linked one's `.git` file. */
  otherWorktrees(): { records: string; mark?: string }[] {
    const { gitFolder } = this;
    if (!gitFolder) return [];
    const linked = entriesOf(join(gitFolder, "worktrees")).flatMap(({ name }) => {
      const records = join(gitFolder, "worktrees", name);
      const mark = realPath(resolve(records, smallText(join(records, "gitdir")).trim()));
      const pointsBack = resolve(mark, "..", /^gitdir: (.+)\n?$/.exec(smallText(mark))?.[1] ?? "") === records;
      return pointsBack && !this.holds(mark) ? { records, mark } : [];
    });
    const isMainElsewhere = basename(gitFolder) === ".git" && !this.holds(dirname(gitFolder));
    return isMainElsewhere ? [{ records: gitFolder }, ...linked] : linked;
  }
}

export function isAtOrAboveRoot(path: string): boolean {
  return /^(\.|\.\.(\/\.\.)*)$/.test(path);
}

function outerOf(a: string, b: string): string {
  return isInside(a, b) ? b : a;
}

function hasTrackedFiles(setup: SandboxSetup): boolean {
  return Boolean(runGit(setup, ["ls-files", "--", "."]));
}
