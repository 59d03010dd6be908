import fs from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { ancestorsOf, isOutside, lastNameOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import type { Principal } from "../../core/tool.ts";
import { sandboxProblems } from "../../core/wording/commands.ts";
import { codeOf } from "../../system/errors.ts";
import { isInside, realPath } from "../../system/paths.ts";
import { isGitName } from "../names.ts";
import type { CommandRequest, SandboxSetup } from "./backend.ts";
import { withoutCredentials } from "./credentials.ts";
import type { GitSettings } from "./git.ts";
import { entriesOf, smallText, statOf } from "./host-paths.ts";
import { isSettingsEntry } from "./protected-paths.ts";
import { isAtOrAboveRoot, type Reach } from "./reach.ts";

/** The places within its reach that a command must be kept from. */
export interface Survey {
  /** Files and folders that it may not read. None is a symlink or lies inside another. */
  hidden: string[];
  /** Those of them that are a package manager's settings, of which it may read all but the credentials. */
  withSettings: string[];
  /** Those of them that a person could let it read. */
  askable: string[];
  /** Hidden paths that a person has let it read. */
  opened: string[];
  /** Legato's settings, and git's hooks wherever they are kept. These need not exist. */
  guarded: string[];
  /** Git's own folders. */
  repositories: string[];
  /** The files named `.git` that point to one. */
  pointers: string[];
  sockets: string[];
}

interface FolderSettings {
  folder: string;
  boundaries: Boundaries;
}

/** What one folder holds that matters. */
interface Listing {
  stamp: string;
  folders: string[];
  found: [Exclude<keyof Survey, "withSettings" | "askable" | "opened">, string][];
}

/** Volumes count time in steps, of whole seconds on some, so a young folder could change again and keep its stamp. */
const isSettled = (ctimeMs: number) => Date.now() - ctimeMs > (ctimeMs % 1000 === 0 ? 2000 : 50);
const principalsRemembered = 16;
const mostGrantedFolders = 20_000;
/** Published packages are full of test keys. Hiding those would protect nothing, and break `rm -rf node_modules`. */
const installed = /(^|\/)(node_modules|site-packages)\//;

/** Walks the workspace before each command. A folder that has not changed costs one `lstat`. */
export class Surveyor {
  /** Like the workspace's own, these are read once. */
  private readonly settings = new Map<string, FolderSettings[]>();
  private readonly listings = new Map<string, Map<string, Listing>>();

  constructor(
    private readonly setup: SandboxSetup,
    private readonly reach: Reach,
    private readonly git: GitSettings,
  ) {}

  survey({ principal, reads = [] }: Pick<CommandRequest, "principal" | "reads">): Survey {
    const { reach } = this;
    const key = JSON.stringify(principal);
    const known = this.listings.get(key);
    const listings = new Map<string, Listing>();
    const survey: Record<Listing["found"][0][0], string[]> = {
      hidden: [],
      guarded: [],
      repositories: [],
      pointers: [],
      sockets: [],
    };
    const pending = reach.trees.map((tree) => reach.pathOf(tree));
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

    const byName = survey.hidden.filter((path) => this.hides(path, principal) === "by name");
    const opened = byName.filter((path) => reads.includes(realPath(reach.absolute(path))));
    const settings = byName.filter((path) => lastNameOf(path) === ".npmrc");
    const unneeded = new Set([...opened, ...settings.filter((path) => holdsNoCredential(reach.absolute(path)))]);
    const state = this.setup.stateFolder ? [resolve(this.setup.stateFolder)] : [];
    const hidden = this.targets([...survey.hidden.filter((path) => !unneeded.has(path)), ...state]);
    const guarded = [...survey.guarded, ...survey.repositories.flatMap((folder) => this.hooksOf(folder))];
    return {
      ...survey,
      hidden: outermost(hidden.filter((path) => statOf(reach.absolute(path)))),
      withSettings: settings,
      askable: this.targets(byName),
      opened: this.targets(opened),
      guarded: outermost([...survey.guarded, ...this.targets(guarded)]),
    };
  }

  /**
   * The paths outside its reach that a person has let a command read, and what must stay `sealed` in them: hidden files
   * that were not themselves asked for, and sockets, which lead to running services.
   */
  granted({ principal, reads = [] }: Pick<CommandRequest, "principal" | "reads">, secret: string[]) {
    const { reach, setup } = this;
    const paths = reads.filter((path) => !reach.holds(path) && statOf(path));
    const hides = (path: string) => setup.boundaries?.hides(reach.pathOf(path), principal);
    const sealed: string[] = [];
    const folders = paths.map((folder) => ({ folder, isOpen: hides(folder) }));
    for (const { folder, isOpen } of folders) {
      if (folders.length > mostGrantedFolders) throw new Error(sandboxProblems.tooMuchToRead(mostGrantedFolders));
      for (const entry of entriesOf(folder)) {
        const path = join(folder, entry.name);
        if (reach.holds(path) || secret.includes(path) || paths.includes(path) || entry.isSymbolicLink()) continue;
        if (entry.isSocket() || (!isOpen && hides(path)) || this.isHiddenAround(path, principal)) sealed.push(path);
        else if (entry.isDirectory() && !installed.test(`${entry.name}/`)) folders.push({ folder: path, isOpen });
      }
    }
    const named = paths.filter((path) => this.isHiddenAround(path, principal));
    return { paths: paths.filter((path) => !named.includes(path)), sealed };
  }

  /** Policy's patterns are written for one folder, so outside the workspace they are tried from the project's top too. */
  hides(path: string, principal: Principal): "by name" | "on purpose" | undefined {
    const { boundaries } = this.setup;
    if (isOutside(path) && this.isHiddenAround(this.reach.absolute(path), principal)) return "on purpose";
    const spellings = isOutside(path) ? [path, relative(this.reach.top, this.reach.absolute(path))] : [path];
    const hidden = spellings.filter((one) => one !== "" && boundaries?.hides(one, principal));
    if (hidden.length === 0) return undefined;
    if (!hidden.every((one) => boundaries?.hidesByName?.(one, principal))) return "on purpose";
    return installed.test(path) ? undefined : "by name";
  }

  /** The top of a monorepo, another package or another project may have settings of its own. They hold for what lies under them. */
  private isHiddenAround(absolute: string, principal: Principal): boolean {
    return this.settingsAbove(dirname(absolute)).some(({ folder, boundaries }) => {
      const path = relative(folder, absolute);
      return boundaries.hides(path, principal) && !boundaries.hidesByName?.(path, principal);
    });
  }

  private settingsAbove(folder: string): FolderSettings[] {
    let found = this.settings.get(folder);
    if (found) return found;
    const boundaries = this.setup.boundariesAt?.(folder);
    // As git does, this stops at another user's folder.
    const parent = dirname(folder);
    const goesOn =
      parent !== dirname(parent) && folder !== this.reach.top && statOf(parent)?.uid === statOf(folder)?.uid;
    found = [...(goesOn ? this.settingsAbove(parent) : []), ...(boundaries ? [{ folder, boundaries }] : [])];
    this.settings.set(folder, found);
    return found;
  }

  private list(folder: string, principal: Principal, known: Listing | undefined): Listing {
    const { workspace } = this.setup;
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
      const path = this.reach.child(folder, entry.name);
      const isFolder = entry.isDirectory();
      // The folders that lead to the workspace cannot be hidden, whatever they are called.
      const leadsIn = isAtOrAboveRoot(path);
      if (!leadsIn && (this.hides(path, principal) || (isFolder && workspace.isReserved(path))))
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
    const own = /hookspath|include/i.test(text) ? (this.git.parse(text) ?? []) : [];
    const entries = [...own, ...this.git.usersHooks()];
    const checkouts = [dirname(folder), ...(folder === this.reach.gitFolder ? [this.reach.checkout ?? folder] : [])];
    const named = entries.flatMap(([key, value]) => {
      // Husky's hooks in `.husky/_` only run their namesakes one folder up.
      if (key === "core.hookspath") return checkouts.map((top) => resolve(top, value).replace(/\/_$/, ""));
      return /^include(if\..+)?\.path$/.test(key) ? resolve(folder, value) : [];
    });
    const links = [join(folder, "hooks"), ...named].flatMap((hooks) =>
      entriesOf(hooks).flatMap((entry) => (entry.isSymbolicLink() ? join(hooks, entry.name) : [])),
    );
    return [join(folder, "hooks"), ...named, ...links];
  }

  /** Where these paths lead, for those that stay within reach. */
  private targets(paths: string[]): string[] {
    const { reach } = this;
    return paths
      .map((path) => realPath(reach.absolute(path)))
      .filter((path) => reach.holds(path) && !isInside(reach.root, path))
      .map((path) => reach.pathOf(path));
  }
}

function holdsNoCredential(file: string): boolean {
  const text = smallText(file);
  return Buffer.byteLength(text) === statOf(file)?.size && withoutCredentials(text) === text;
}

function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !ancestorsOf(path).some((folder) => all.has(folder)));
}
