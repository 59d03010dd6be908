import { posix } from "node:path";
import { ancestorsOf, childOf, fold, lastNameOf, parentOf } from "../../core/paths.ts";
import { denied } from "../../core/refusals.ts";
import { changeProblems } from "../../core/wording/commands.ts";
import type { Blobs, ChangeSet, Entry, FileChange } from "../../core/workspace.ts";
import type { FileWorkspace } from "../index.ts";
import { isGitName } from "../names.ts";
import { type GitEntry, type GitSettings, isHarmless } from "./git.ts";

const settingsNames = ["legato.yaml", ".legato", ".mcp.json"];
export const gitConfigNames = ["config", "config.worktree"];
/** Together, these make git take any folder for a repository. */
const repositoryMarks = ["head", "refs", "commondir"];

/** Legato may be started in any folder of a project, though not in an installed package. */
export function isSettingsEntry(path: string): boolean {
  if (!/legato|mcp|[^ -~]/i.test(path)) return false;
  const names = path.split("/");
  return settingsNames.includes(fold(names.at(-1) ?? "")) && !names.includes("node_modules");
}

/** Refuses a change set that would let a command act later, outside the sandbox, through git or Legato itself. */
export class ChangeGuard {
  private readonly outcomes: Map<string, Entry | null>;
  private readonly repositories = new Map<string, boolean>();

  constructor(
    private readonly workspace: FileWorkspace,
    private readonly git: GitSettings,
    private readonly set: ChangeSet,
  ) {
    this.outcomes = new Map(set.changes.map(({ path, after }) => [path, after]));
  }

  /** `guarded` holds the places that hooks and settings lead to. */
  check(guarded: string[], hides: (path: string) => boolean): void {
    const guardedPaths = new Set(guarded);
    for (const change of this.set.changes) {
      const { path, before } = change;
      const trail = [...ancestorsOf(path), path];
      if (before && hides(path)) refuse(changeProblems.hidden(path));
      if (trail.some(isSettingsEntry) || this.workspace.isReserved(path)) refuse(changeProblems.settings(path));
      if (trail.some((step) => guardedPaths.has(step) || this.isHooksFolder(step))) this.checkHook(change);
      this.checkGit(change, this.set.blobs);
    }
    for (const { path, before } of this.set.changes) {
      if (!before && repositoryMarks.includes(foldedName(path))) this.checkAdopted(parentOf(path));
    }
  }

  private isHooksFolder(path: string): boolean {
    return foldedName(path) === "hooks" && this.isRepository(parentOf(path));
  }

  /** `git init` makes the folder and fills it with samples, which git never runs. */
  private checkHook({ path, before, after }: FileChange): void {
    const isInert = (entry: Entry | null) => !entry || entry.kind === "folder" || path.endsWith(".sample");
    if (!isInert(before) || !isInert(after)) refuse(changeProblems.hook(path));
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
    } else if (gitConfigNames.includes(name) && this.isRepository(folder)) this.checkConfig(change, blobs);
    if (!isSafe) refuse(changeProblems.hook(path));
  }

  private checkConfig({ path, before, after }: FileChange, blobs: Blobs): void {
    const risky = (entries: GitEntry[]) =>
      entries.filter((entry) => !isHarmless(entry) && !this.isOwnWorktree(path, entry));
    const was = risky(this.git.parse(contentOf(before, blobs)) ?? []);
    const now = risky(this.git.parse(contentOf(after, blobs)) ?? refuse(changeProblems.hook(path)));
    const [longer, shorter] = now.length >= was.length ? [now, was] : [was, now];
    const differing = longer.find((entry, index) => entry.join("\n") !== shorter[index]?.join("\n"));
    if (differing) refuse(changeProblems.gitKey(path, differing[0]));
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
    const { root } = this.workspace;
    // A `..` after a name could climb out of a symlink.
    const target = /^gitdir: ((?:\.\.\/)*(?:(?!\.\.).)+)\n?$/.exec(text)?.[1];
    const path = target && posix.relative(root, posix.resolve(root, folder, target));
    return !!path && !path.startsWith("..") && this.kindAfter(path) === "folder" && this.isRepository(path);
  }

  /** Files that were harmless in an ordinary folder count as new once it has become a repository. */
  private checkAdopted(folder: string): void {
    const { workspace } = this;
    if (!this.isRepository(folder) || workspace.stat(folder)?.kind !== "folder") return;
    if (looksLikeRepository(folder, (path) => workspace.stat(path) !== undefined)) return;
    const hooks = childOf(folder, "hooks");
    if (workspace.stat(hooks) && this.kindAfter(hooks)) refuse(changeProblems.hook(hooks));
    for (const path of [...gitConfigNames, "commondir"].map((name) => childOf(folder, name))) {
      const blobs = new Map(this.set.blobs);
      const after = this.outcomes.has(path) ? this.outcomes.get(path) : workspace.entry(path, blobs);
      if (after) this.checkGit({ path, before: null, after }, blobs);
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
  return fold(lastNameOf(path));
}

function contentOf(entry: Entry | null, blobs: Blobs): Uint8Array {
  return (entry?.kind === "file" && blobs.get(entry.hash)) || new Uint8Array();
}

function refuse(message: string): never {
  throw denied(message);
}
