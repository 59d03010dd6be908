import fs from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { ancestorsOf, childOf, lastNameOf } from "../../core/paths.ts";
import type { Principal } from "../../core/tool.ts";
import { codeOf } from "../../system/errors.ts";
import { isInside, realPath } from "../../system/paths.ts";
import { isGitName } from "../names.ts";
import type { SandboxSetup } from "./backend.ts";
import type { GitSettings } from "./git.ts";
import { entriesOf, smallText, statOf } from "./host-paths.ts";
import { isSettingsEntry } from "./protected-paths.ts";

/** The places in the workspace that a command must be kept from. */
export interface Survey {
  /** Files and folders that it may not read. None is a symlink or lies inside another. */
  hidden: string[];
  /** Legato's settings, and git's hooks wherever they are kept. These need not exist. */
  guarded: string[];
  /** Git's own folders. */
  repositories: string[];
  /** The files named `.git` that point to one. */
  pointers: string[];
  sockets: string[];
}

/** What one folder holds that matters. */
interface Listing {
  stamp: string;
  folders: string[];
  found: [keyof Survey, string][];
}

/** Volumes count time in steps, of whole seconds on some, so a young folder could change again and keep its stamp. */
const isSettled = (ctimeMs: number) => Date.now() - ctimeMs > (ctimeMs % 1000 === 0 ? 2000 : 50);
const principalsRemembered = 16;

/** Walks the workspace before each command. A folder that has not changed costs one `lstat`. */
export class Surveyor {
  private readonly listings = new Map<string, Map<string, Listing>>();

  constructor(
    private readonly setup: SandboxSetup,
    private readonly git: GitSettings,
  ) {}

  survey(principal: Principal): Survey {
    const key = JSON.stringify(principal);
    const known = this.listings.get(key);
    const listings = new Map<string, Listing>();
    const survey: Survey = { hidden: [], guarded: [], repositories: [], pointers: [], sockets: [] };
    const pending = ["."];
    for (let folder = pending.pop(); folder !== undefined; folder = pending.pop()) {
      try {
        const listing = this.list(folder, principal, known?.get(folder));
        listings.set(folder, listing);
        for (const child of listing.folders) pending.push(child);
        for (const [kind, path] of listing.found) survey[kind].push(path);
      } catch (error) {
        // A command could open up a folder that cannot be listed now, and find anything in it.
        if (codeOf(error) === "EACCES") survey.hidden.push(folder);
        else if (codeOf(error) !== "ENOENT" && codeOf(error) !== "ENOTDIR") throw error;
      }
    }
    if (!known && this.listings.size >= principalsRemembered) this.listings.clear();
    this.listings.set(key, listings);

    const { root } = this.setup.workspace;
    const state = this.setup.stateFolder ? [resolve(this.setup.stateFolder)] : [];
    const hidden = this.targets([...survey.hidden, ...state]).filter((path) => statOf(join(root, path)));
    const guarded = [...survey.guarded, ...survey.repositories.flatMap((folder) => this.hooksOf(folder))];
    return { ...survey, hidden: outermost(hidden), guarded: outermost([...survey.guarded, ...this.targets(guarded)]) };
  }

  private list(folder: string, principal: Principal, known: Listing | undefined): Listing {
    const { workspace, boundaries } = this.setup;
    const absolute = `${workspace.root}/${folder}`;
    const { ino, ctimeMs } = fs.lstatSync(absolute);
    const stamp = `${ino} ${ctimeMs}`;
    if (known?.stamp === stamp) return known;

    const listing: Listing = { stamp: isSettled(ctimeMs) ? stamp : "", folders: [], found: [] };
    const entries = fs.readdirSync(absolute, { withFileTypes: true });
    const has = (name: string) => entries.some((entry) => entry.name === name);
    if (isGitName(lastNameOf(folder)) || (has("HEAD") && (has("refs") || has("commondir")))) {
      listing.found.push(["repositories", folder]);
    }
    for (const entry of entries) {
      const path = childOf(folder, entry.name);
      const isFolder = entry.isDirectory();
      if (boundaries?.hides(path, principal) || (isFolder && workspace.isReserved(path)))
        listing.found.push(["hidden", path]);
      else if (isFolder) listing.folders.push(path);
      else if (entry.isSocket()) listing.found.push(["sockets", path]);
      else if (entry.name === ".git") listing.found.push(["pointers", path]);
      if (isSettingsEntry(path)) listing.found.push(["guarded", path]);
    }
    return listing;
  }

  /** Where a repository's hooks really are, and the files that its settings include. */
  private hooksOf(repository: string): string[] {
    const folder = join(this.setup.workspace.root, repository);
    const text = smallText(join(folder, "config"));
    const entries = /hookspath|include/i.test(text) ? (this.git.parse(text) ?? []) : [];
    const named = entries.flatMap(([key, value]) => {
      // Husky's hooks in `.husky/_` only run their namesakes one folder up.
      if (key === "core.hookspath") return resolve(dirname(folder), value).replace(/\/_$/, "");
      return /^include(if\..+)?\.path$/.test(key) ? resolve(folder, value) : [];
    });
    const links = [join(folder, "hooks"), ...named].flatMap((hooks) =>
      entriesOf(hooks).flatMap((entry) => (entry.isSymbolicLink() ? join(hooks, entry.name) : [])),
    );
    return [join(folder, "hooks"), ...named, ...links];
  }

  /** Where these paths lead, for those that stay in the workspace. */
  private targets(paths: string[]): string[] {
    const { root } = this.setup.workspace;
    return paths
      .map((path) => realPath(resolve(root, path)))
      .filter((path) => path !== root && isInside(path, root))
      .map((path) => relative(root, path));
  }
}

function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !ancestorsOf(path).some((folder) => all.has(folder)));
}
