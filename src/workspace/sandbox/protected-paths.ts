import { posix } from "node:path";
import { systemClock } from "../../core/clock.ts";
import { inTurns } from "../../core/pacing.ts";
import { ancestorsOf, childOf, fold, isWithin, lastNameOf, parentOf } from "../../core/paths.ts";
import { denied } from "../../core/refusals.ts";
import { changeProblems } from "../../core/wording/commands.ts";
import {
  type Blobs,
  type ChangeSet,
  type Entry,
  type FileChange,
  type Protection,
  sameEntry,
} from "../../core/workspace.ts";
import type { FileWorkspace } from "../index.ts";
import { isGitName } from "../names.ts";
import type { GitSettings } from "./git.ts";
import { type GitEntry, isHarmless } from "./harmless-git-settings.ts";
import { isAtOrAboveRoot, type Reach } from "./reach.ts";

const settingsNames = ["legato.yaml", "legato.lock", ".legato", ".mcp.json"];
export const gitConfigNames = ["config", "config.worktree"];
/** Together, these make git take any folder for a repository. */
const repositoryMarks = ["head", "refs", "commondir"];

/** Legato may be started in any folder of a project, though not in an installed package. */
export function isSettingsEntry(path: string): boolean {
  if (!/legato|mcp|[^ -~]/i.test(path)) return false;
  const names = path.split("/");
  return settingsNames.includes(fold(names.at(-1) ?? "")) && !names.includes("node_modules");
}

/** Finds the changes that would let a command act later, outside the sandbox, through git or Legato itself. */
export class ChangeGuard {
  private readonly outcomes: Map<string, Entry | null>;
  private readonly repositories = new Map<string, boolean>();
  private readonly marks = new Map<string, Protection>();

  constructor(
    private readonly workspace: FileWorkspace,
    private readonly reach: Reach,
    private readonly git: GitSettings,
    private readonly set: ChangeSet,
  ) {
    this.outcomes = new Map(set.changes.map(({ path, after }) => [path, after]));
  }

  /** The set, with a mark on each change that a person must approve. Throws for one that nobody may. */
  async marked(
    { guarded, opened, withSettings }: Record<"guarded" | "opened" | "withSettings", string[]>,
    hides: (path: string) => unknown,
  ): Promise<ChangeSet> {
    const guardedPaths = new Set(guarded);
    const worktrees = this.reach.worktreesInGitFolder();
    // These move only with a worktree's files, which the command cannot see.
    const elsewhere = new Set(
      this.reach
        .otherWorktrees()
        .flatMap(({ records }) => ["HEAD", "index", "gitdir"].map((name) => this.reach.pathOf(`${records}/${name}`))),
    );
    const known = new Map<string, Protection | undefined>([[".", undefined]]);
    /** What holds for a folder holds for all that is in it. */
    const protectionOf = (path: string): Protection | undefined => {
      if (known.has(path)) return known.get(path);
      const isHook = guardedPaths.has(path) || this.isHooksFolder(path);
      const own = isSettingsEntry(path) ? "settings" : isHook ? "git-hook" : undefined;
      known.set(path, protectionOf(parentOf(path)) ?? own);
      return known.get(path);
    };

    await inTurns(systemClock, this.set.changes, (change) => {
      const { path, before, after } = change;
      if (isAtOrAboveRoot(path) || this.workspace.isReserved(path)) throw denied(changeProblems.reserved(path));
      if (elsewhere.has(path)) throw denied(changeProblems.otherWorktree);
      if (before?.kind === "file" && sameEntry(before, after)) return;
      if (before && hides(path) && !withSettings.includes(path)) {
        if (!opened.some((folder) => isWithin(path, folder))) throw denied(changeProblems.hidden([path], []));
      }
      if (this.reach.isForeign(path, worktrees)) this.marks.set(path, "outside");
      if (opened.some((folder) => isWithin(path, folder))) this.marks.set(path, "hidden");
      const protection = protectionOf(path);
      if (protection === "settings" || (protection && !isInertHook(change))) this.marks.set(path, protection);
      this.checkGit(change, this.set.blobs);
    });
    await inTurns(systemClock, this.set.changes, ({ path, before }) => {
      if (!before && repositoryMarks.includes(foldedName(path))) this.checkAdopted(path);
    });
    const changes = this.set.changes.map((change) => {
      const protection = this.marks.get(change.path);
      return protection ? { ...change, protection } : change;
    });
    return { ...this.set, changes };
  }

  private isHooksFolder(path: string): boolean {
    return foldedName(path) === "hooks" && this.isRepository(parentOf(path));
  }

  private checkGit(change: FileChange, blobs: Blobs): void {
    const { path, after } = change;
    if (!after || after.kind === "folder") return;
    const [name, folder] = [foldedName(path), parentOf(path)];
    const text = () => Buffer.from(contentOf(after, blobs)).toString();
    let isSafe = true;
    if (name === ".git") isSafe = after.kind === "file" && this.pointsToRepository(folder, text());
    else if (name === "git-rebase-todo") isSafe = after.kind === "file" && !/^\s*(x|exec)\s/m.test(text());
    else if (after.kind === "symlink") isSafe = !this.isRepository(folder);
    else if (name === "commondir" && this.isRepository(folder)) {
      isSafe = text() === "../..\n" && ancestorsOf(path).length > 2 && this.isRepository(parentOf(parentOf(folder)));
    } else if (gitConfigNames.includes(name) && this.isRepository(folder) && !this.keepsRiskySettings(change, blobs)) {
      this.marks.set(path, "git-settings");
    }
    if (!isSafe) this.marks.set(path, "git-hook");
  }

  private keepsRiskySettings({ path, before, after }: FileChange, blobs: Blobs): boolean {
    const risky = (entries: GitEntry[]) =>
      entries.filter((entry) => !isHarmless(entry) && !this.isOwnWorktree(path, entry));
    const was = risky(this.git.parse(contentOf(before, blobs)) ?? []);
    const now = this.git.parse(contentOf(after, blobs));
    return now !== undefined && JSON.stringify(risky(now)) === JSON.stringify(was);
  }

  /** A submodule's settings say where its files are. Elsewhere than beside its pointer, a checkout could write anywhere. */
  private isOwnWorktree(config: string, [key, value]: GitEntry): boolean {
    if (key !== "core.worktree" || posix.isAbsolute(value)) return false;
    const tree = posix.join(parentOf(config), value);
    return (
      !tree.split("/").some((name) => name === ".." || isGitName(name)) &&
      this.kindAfter(childOf(tree, ".git")) === "file"
    );
  }

  private pointsToRepository(folder: string, text: string): boolean {
    // A `..` after a name could climb out of a symlink.
    const target = /^gitdir: ((?:\.\.\/)*(?:(?!\.\.).)+)\n?$/.exec(text)?.[1];
    const absolute = target && posix.resolve(this.reach.root, folder, target);
    if (!absolute || !this.reach.holds(absolute)) return false;
    const path = this.reach.pathOf(absolute);
    return this.kindAfter(path) === "folder" && this.isRepository(path);
  }

  /** Files that were harmless in an ordinary folder count as new once it has become a repository. */
  private checkAdopted(mark: string): void {
    const { workspace } = this;
    const folder = parentOf(mark);
    if (!this.isRepository(folder) || workspace.stat(folder)?.kind !== "folder") return;
    if (looksLikeRepository(folder, (path) => workspace.stat(path) !== undefined)) return;
    const hooks = childOf(folder, "hooks");
    if (workspace.stat(hooks) && this.kindAfter(hooks)) this.marks.set(mark, "git-hook");
    for (const path of [...gitConfigNames, "commondir"].map((name) => childOf(folder, name))) {
      const blobs = new Map(this.set.blobs);
      const after = this.outcomes.has(path) ? this.outcomes.get(path) : workspace.entry(path, blobs);
      if (after) this.checkGit({ path, before: null, after }, blobs);
      // That file may not be among the changes itself.
      if (this.marks.has(path)) this.marks.set(mark, "git-hook");
    }
  }

  /** Once the changes are made. */
  private isRepository(folder: string): boolean {
    const is =
      this.repositories.get(folder) ?? looksLikeRepository(folder, (path) => this.kindAfter(path) !== undefined);
    this.repositories.set(folder, is);
    return is;
  }

  private kindAfter(path: string): string | undefined {
    return (this.outcomes.has(path) ? this.outcomes.get(path) : this.workspace.stat(path))?.kind;
  }
}

function looksLikeRepository(folder: string, exists: (path: string) => boolean): boolean {
  const has = (name: string) => exists(childOf(folder, name));
  return foldedName(folder) === ".git" || (has("HEAD") && (has("refs") || has("commondir")));
}

function foldedName(path: string): string {
  const name = lastNameOf(path);
  // Folding is slow, and a plain name needs none.
  return /[^ -~]/.test(name) ? fold(name) : name.toLowerCase();
}

function contentOf(entry: Entry | null, blobs: Blobs): Uint8Array {
  return (entry?.kind === "file" && blobs.get(entry.hash)) || new Uint8Array();
}

/** `git init` makes the hooks' folder and fills it with samples, which git never runs. */
function isInertHook({ path, before, after }: FileChange): boolean {
  return [before, after].every((entry) => !entry || entry.kind === "folder" || path.endsWith(".sample"));
}
