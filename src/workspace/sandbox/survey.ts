import fs from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { ancestorsOf, isOutside, lastNameOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import { sandboxProblems } from "../../core/wording/commands.ts";
import { codeOf } from "../../system/errors.ts";
import { isInside, realPath } from "../../system/paths.ts";
import { hookPaths } from "../git-hooks.ts";
import { identityIfLinked } from "../hidden-copies.ts";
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
  /** The files that policy was read from, whatever they are called. */
  policyFiles: string[];
  /** Git's own folders. */
  repositories: string[];
  /** The folders in which git keeps objects. */
  objectStores: string[];
  /** The files named `.git` that point to one. */
  pointers: string[];
  sockets: string[];
}

/** Whoever a command runs for. What is hidden may depend on both. */
type Reader = Pick<CommandRequest, "principal" | "context">;

interface FolderSettings {
  folder: string;
  boundaries: Boundaries;
}

/** What one folder holds that matters. */
interface Listing {
  stamp: string;
  folders: string[];
  found: [Exclude<keyof Survey, "withSettings" | "askable" | "opened" | "policyFiles">, string][];
  /** The inode of each file, which is looked up only if some hidden file has several links. */
  inodes?: Map<string, number>;
}

/** Volumes count time in steps, of whole seconds on some, so a young folder could change again and keep its stamp. */
const isSettled = (ctimeMs: number) => Date.now() - ctimeMs > (ctimeMs % 1000 === 0 ? 2000 : 50);
const principalsRemembered = 16;
const mostGrantedFolders = 20_000;
/** Published packages are full of test keys. Hiding those would protect nothing, and break `rm -rf node_modules`. */
const installed = /(^|\/)(node_modules|site-packages)\//;
/** A branch may be called `prod.env`. */
const gitRefs = /(^|\/)\.git\/(logs\/)?refs\//;

/** Walks the workspace before each command. A folder that has not changed costs one `lstat`. */
export class Surveyor {
  /** Like the workspace's own, these are read once. */
  private readonly settings = new Map<string, FolderSettings[]>();
  private readonly otherBoundaries: Boundaries[] = [];
  private readonly listings = new Map<string, Map<string, Listing>>();

  constructor(
    private readonly setup: SandboxSetup,
    private readonly reach: Reach,
    private readonly git: GitSettings,
  ) {}

  survey(reader: Reader & Pick<CommandRequest, "reads">): Survey {
    const { reach } = this;
    const { reads = [] } = reader;
    const key = this.keyOf(reader);
    const known = key === undefined ? undefined : this.listings.get(key);
    const listings = new Map<string, Listing>();
    const survey: Record<Listing["found"][0][0], string[]> = {
      hidden: [],
      guarded: [],
      repositories: [],
      objectStores: [],
      pointers: [],
      sockets: [],
    };
    const pending = reach.trees.map((tree) => reach.pathOf(tree));
    for (let folder = pending.pop(); folder !== undefined; folder = pending.pop()) {
      try {
        const listing = this.list(folder, reader, known?.get(folder));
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
    if (key !== undefined) this.listings.set(key, listings);

    const byName = survey.hidden.filter((path) => this.hides(path, reader) === "by name");
    const opened = byName.filter((path) => reads.includes(realPath(reach.absolute(path))));
    const settings = byName.filter((path) => lastNameOf(path) === ".npmrc");
    const unneeded = new Set([...opened, ...settings.filter((path) => holdsNoCredential(reach.absolute(path)))]);
    const state = this.setup.stateFolder ? [resolve(this.setup.stateFolder)] : [];
    const named = this.targets(survey.hidden.filter((path) => !unneeded.has(path)));
    const links = this.otherLinksTo(named, listings).filter((path) => !opened.includes(path));
    const hidden = [...named, ...links, ...this.targets(state)];
    const repositories = [...survey.repositories, ...reach.outerRepositories()];
    const guarded = [...survey.guarded, ...repositories.flatMap((folder) => this.hooksOf(folder))];
    return {
      ...survey,
      hidden: outermost(hidden.filter((path) => statOf(reach.absolute(path)))),
      withSettings: settings,
      askable: this.targets(byName),
      opened: this.targets(opened),
      policyFiles: this.setup.boundaries?.policyFiles ?? [],
      guarded: outermost([...survey.guarded, ...this.targets(guarded)]),
    };
  }

  /**
   * The paths outside its reach that a person has let a command read, and what must stay `sealed` in them: hidden files
   * that were not themselves asked for, and sockets, which lead to running services.
   */
  granted(reader: Reader & Pick<CommandRequest, "reads">, secret: string[]) {
    const { reach, setup } = this;
    const { principal, context, reads = [] } = reader;
    const paths = reads.filter((path) => !reach.holds(path) && statOf(path));
    const hides = (path: string) => setup.boundaries?.hides(reach.pathOf(path), principal, context);
    const sealed: string[] = [];
    const folders = paths.map((folder) => ({ folder, isOpen: hides(folder) }));
    for (const { folder, isOpen } of folders) {
      if (folders.length > mostGrantedFolders) throw new Error(sandboxProblems.tooMuchToRead(mostGrantedFolders));
      for (const entry of entriesOf(folder)) {
        const path = join(folder, entry.name);
        if (reach.holds(path) || secret.includes(path) || paths.includes(path) || entry.isSymbolicLink()) continue;
        if (entry.isSocket() || (!isOpen && hides(path)) || this.isHiddenAround(path, reader)) sealed.push(path);
        else if (entry.isDirectory() && !installed.test(`${entry.name}/`)) folders.push({ folder: path, isOpen });
      }
    }
    const named = paths.filter((path) => this.isHiddenAround(path, reader));
    const objectStores = folders
      .map(({ folder }) => folder)
      .filter((folder) => basename(folder) === "objects" && statOf(join(folder, "pack")));
    return { paths: paths.filter((path) => !named.includes(path)), sealed, objectStores };
  }

  /** Equal for two readers only if the same paths are hidden from both. Nothing, if that cannot be told. */
  keyOf({ principal, context }: Reader): string | undefined {
    const all = [this.setup.boundaries, ...this.otherBoundaries];
    const keys = all.map((one) => (one?.readerKey ? one.readerKey(principal, context) : JSON.stringify(principal)));
    return keys.includes(undefined) ? undefined : keys.join("\n");
  }

  /** Policy's patterns are written for one folder, so outside the workspace they are tried from the project's top too. */
  hides(path: string, reader: Reader): "by name" | "on purpose" | undefined {
    const { boundaries } = this.setup;
    const { principal, context } = reader;
    if (isOutside(path) && this.isHiddenAround(this.reach.absolute(path), reader)) return "on purpose";
    const spellings = isOutside(path) ? [path, relative(this.reach.top, this.reach.absolute(path))] : [path];
    const hidden = spellings.filter((one) => one !== "" && boundaries?.hides(one, principal, context));
    if (hidden.length === 0) return undefined;
    if (!hidden.every((one) => boundaries?.hidesByName?.(one, principal, context))) return "on purpose";
    return installed.test(path) || gitRefs.test(path) ? undefined : "by name";
  }

  /** The top of a monorepo, another package or another project may have settings of its own. They hold for what lies under them. */
  private isHiddenAround(absolute: string, { principal, context }: Reader): boolean {
    return this.settingsAbove(dirname(absolute)).some(({ folder, boundaries }) => {
      const path = relative(folder, absolute);
      return boundaries.hides(path, principal, context) && !boundaries.hidesByName?.(path, principal, context);
    });
  }

  private settingsAbove(folder: string): FolderSettings[] {
    let found = this.settings.get(folder);
    if (found) return found;
    const boundaries = this.setup.boundariesAt?.(folder);
    if (boundaries) this.otherBoundaries.push(boundaries);
    // As git does, this stops at another user's folder. One that is only in git's history has no owner.
    const parent = dirname(folder);
    const goesOn =
      parent !== dirname(parent) &&
      folder !== this.reach.top &&
      [undefined, statOf(parent)?.uid].includes(statOf(folder)?.uid);
    found = [...(goesOn ? this.settingsAbove(parent) : []), ...(boundaries ? [{ folder, boundaries }] : [])];
    this.settings.set(folder, found);
    return found;
  }

  private list(folder: string, reader: Reader, known: Listing | undefined): Listing {
    const { workspace } = this.setup;
    const absolute = `${workspace.root}/${folder}`;
    const { ino, ctimeMs } = fs.lstatSync(absolute);
    const stamp = `${ino} ${ctimeMs}`;
    if (known?.stamp === stamp) return known;

    const listing: Listing = { stamp: isSettled(ctimeMs) ? stamp : "", folders: [], found: [] };
    const entries = fs.readdirSync(absolute, { withFileTypes: true });
    const has = (name: string) => entries.some((entry) => entry.name === name);
    const isRepository = isGitName(lastNameOf(folder)) || (has("HEAD") && (has("refs") || has("commondir")));
    if (isRepository) listing.found.push(["repositories", folder]);
    // Known by its own entries too, since a command can delete what marks a bare repository.
    if (lastNameOf(folder) === "objects" && (has("pack") || statOf(`${absolute}/../HEAD`)))
      listing.found.push(["objectStores", folder]);
    for (const entry of entries) {
      const path = this.reach.child(folder, entry.name);
      const isFolder = entry.isDirectory();
      // The folders that lead to the workspace cannot be hidden, whatever they are called.
      const leadsIn = isAtOrAboveRoot(path);
      if (!leadsIn && (this.hides(path, reader) || (isFolder && workspace.isReserved(path))))
        listing.found.push(["hidden", path]);
      else if (isFolder) listing.folders.push(path);
      else if (entry.isSocket()) listing.found.push(["sockets", path]);
      else if (entry.name === ".git") listing.found.push(["pointers", path]);
      if (isSettingsEntry(path)) listing.found.push(["guarded", path]);
    }
    return listing;
  }

  /** Where a repository's hooks really are, and the files that its settings include. */
  hooksOf(repository: string, isWanted = (_key: string) => true): string[] {
    const folder = join(this.setup.workspace.root, repository);
    const text = smallText(join(folder, "config"));
    const own = /hookspath|include/i.test(text) ? (this.git.parse(text) ?? []) : [];
    const entries = [...own, ...this.git.usersHooks()].filter(([key]) => isWanted(key));
    return hookPaths(folder, [dirname(folder), ...this.reach.checkoutsOf(folder)], entries);
  }

  /** The second hard links to these files, and to the files in these folders. It is rare for one to have any. */
  private otherLinksTo(hidden: string[], listings: Map<string, Listing>): string[] {
    const { reach } = this;
    const identities = new Set<string>();
    const paths = hidden.map((path) => reach.absolute(path));
    for (const path of paths) {
      const identity = identityIfLinked(path);
      if (identity) identities.add(identity);
      const inside = statOf(path)?.isDirectory() ? entriesOf(path) : [];
      for (const entry of inside) if (!entry.isSymbolicLink()) paths.push(join(path, entry.name));
    }
    if (identities.size === 0) return [];
    const inodes = new Set([...identities].map((identity) => Number(identity.split(":")[1])));
    return [...listings].flatMap(([folder, listing]) => {
      listing.inodes ??= inodesIn(reach.absolute(folder));
      return [...listing.inodes]
        .flatMap(([name, inode]) => (inodes.has(inode) ? reach.child(folder, name) : []))
        .filter((path) => identities.has(identityIfLinked(reach.absolute(path)) ?? ""));
    });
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

function inodesIn(folder: string): Map<string, number> {
  const files = entriesOf(folder).filter((entry) => entry.isFile());
  return new Map(files.map(({ name }) => [name, statOf(join(folder, name))?.ino ?? 0]));
}

function holdsNoCredential(file: string): boolean {
  const text = smallText(file);
  return Buffer.byteLength(text) === statOf(file)?.size && withoutCredentials(text) === text;
}

function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !ancestorsOf(path).some((folder) => all.has(folder)));
}
