import nodePath from "node:path";
import { systemClock } from "../core/clock.ts";
import { inTurns } from "../core/pacing.ts";
import { fold, isWithin, lastNameOf, parentOf } from "../core/paths.ts";
import { denied } from "../core/refusals.ts";
import { pathProblems } from "../core/wording/files.ts";
import { attempt } from "../system/errors.ts";
import { type Attributes, DEFAULT_ACL, SETGID } from "./attributes.ts";
import { type Disk, type DiskStat, explainingErrors } from "./disk.ts";
import { isTempName, splitNames } from "./names.ts";

export function pathSyntax(disk: Disk): nodePath.PlatformPath {
  return disk.platform === "win32" ? nodePath.win32 : nodePath.posix;
}

const MOST_FOLDERS_REMEMBERED = 1000;
/** After this many names in one folder, listing it is cheaper than trying other spellings of each. */
const LOOKS_BEFORE_LISTING = 3;
/** An empty name, `.` or `..`. */
const ODD_NAME = /(^|\/)\.{0,2}(\/|$)/;

interface Parent {
  isFolder: boolean;
  /** How many of its entries have been looked at. */
  looks: number;
  names?: Set<string>;
  /** It hands a group or an ACL down to what is made in it. */
  handsDown?: boolean;
}

/** A disk as seen from the workspace's root: it maps resolved paths to absolute ones, and back. */
export class Volume {
  readonly syntax: nodePath.PlatformPath;
  private readonly protectedPaths: string[];
  /** Folders that no other spelling reaches, each with its identity. Nearly every path leads through the same few. */
  private readonly exactFolders = new Map<string, string>();
  /** During `examineEach`: what is known of each path that others lead through. */
  private examined?: Map<string, Parent>;

  constructor(
    readonly disk: Disk,
    readonly root: string,
    protectedFolders: string[] = [],
  ) {
    this.syntax = pathSyntax(disk);
    this.protectedPaths = protectedFolders.flatMap((folder) => this.relative(folder) ?? []).map(fold);
  }

  absolute(path: string): string {
    if (this.syntax.sep === "/" && !ODD_NAME.test(path)) return `${this.root === "/" ? "" : this.root}/${path}`;
    const names = splitNames(path, this.disk.platform);
    // Paths also come back from the journal, without passing through `resolve` again.
    if (names.includes("..")) throw denied(pathProblems.outside(path));
    return this.syntax.join(this.root, ...names);
  }

  /** `undefined` for a place outside the root. */
  relative(absolute: string): string | undefined {
    const relative = this.syntax.relative(this.root, absolute);
    const names = splitNames(relative, this.disk.platform);
    return names[0] === ".." || this.syntax.isAbsolute(relative) ? undefined : names.join("/") || ".";
  }

  /** The runtime's own state and temporary files, which no tool may see. */
  isReserved(path: string): boolean {
    return path.split("/").some(isTempName) || this.protectedPaths.some((folder) => isWithin(fold(path), folder));
  }

  /** What stands at exactly this path: under this spelling, and with only real folders above it. */
  stat(path: string): DiskStat | undefined {
    return explainingErrors(path, () => this.lookUp(splitNames(path, this.disk.platform).join("/") || "."));
  }

  /** Looks at many paths, and changes none of their folders. Each folder is checked only once. */
  examineEach<Item>(items: Iterable<Item>, look: (item: Item) => void): Promise<void> {
    const examined = new Map<string, Parent>();
    return inTurns(systemClock, items, (item) => {
      // Whatever runs between two items must see the disk as it is.
      this.examined = examined;
      try {
        look(item);
      } finally {
        this.examined = undefined;
      }
    });
  }

  /** Nothing, if an entry made at this path would have the same. */
  attributes(path: string, { owner, specialBits = 0 }: DiskStat): Attributes | undefined {
    const { user } = this.disk;
    if (!user) return undefined;
    const extended = this.disk.extendedAttributes?.(this.absolute(path)) ?? {};
    const isPlain =
      owner.uid === user.uid && owner.gid === user.gid && specialBits === 0 && Object.keys(extended).length === 0;
    return isPlain && !this.handsDown(parentOf(path)) ? undefined : { ...owner, specialBits, extended };
  }

  defaultAcl(folder: string): string | undefined {
    return this.disk.extendedAttributes?.(this.absolute(folder))[DEFAULT_ACL];
  }

  private handsDown(folder: string): boolean {
    const known: Partial<Parent> = this.examined?.get(folder) ?? {};
    known.handsDown ??= Boolean(
      (this.disk.lstat(this.absolute(folder))?.specialBits ?? 0) & SETGID || this.defaultAcl(folder),
    );
    return known.handsDown;
  }

  private lookUp(path: string): DiskStat | undefined {
    if (path === ".") return this.disk.lstat(this.root);
    const [folder, name] = [parentOf(path), lastNameOf(path)];
    const parent: Parent = this.examined?.get(folder) ?? {
      isFolder: folder === "." || this.lookUp(folder)?.kind === "folder",
      looks: 0,
    };
    this.examined?.set(folder, parent);
    const stat = parent.isFolder ? this.disk.lstat(this.absolute(path)) : undefined;
    if (!stat) return undefined;
    const absolute = this.absolute(folder);
    if (parent.looks++ === LOOKS_BEFORE_LISTING) {
      attempt(() => {
        parent.names = new Set(this.disk.list(absolute));
      });
    }
    return parent.names?.has(name) || this.spelling(absolute, name, stat) === name ? stat : undefined;
  }

  /** The name under which an absolute `folder` lists the entry that `name` reached. */
  spelling(folder: string, name: string, stat: DiskStat): string {
    const key = `${folder}\0${name}`;
    if (stat.kind === "folder" && this.exactFolders.get(key) === stat.identity) return name;
    const reachesIt = (other: string) => this.disk.lstat(this.syntax.join(folder, other))?.identity === stat.identity;
    // Listing a large folder is slow, so first find out whether this one confuses spellings at all.
    const variants = new Set([name.toUpperCase(), name.toLowerCase(), name.normalize("NFC"), name.normalize("NFD")]);
    const mayBeAlias =
      (this.disk.platform === "win32" && name.includes("~")) ||
      [...variants].some((other) => other !== name && Buffer.byteLength(other) <= 255 && reachesIt(other));
    if (!mayBeAlias) {
      if (this.exactFolders.size >= MOST_FOLDERS_REMEMBERED) this.exactFolders.clear();
      if (stat.kind === "folder") this.exactFolders.set(key, stat.identity);
      return name;
    }

    const listed = this.disk.list(folder);
    if (listed.includes(name)) return name;
    const folded = fold(name);
    return listed.find((other) => fold(other) === folded) ?? listed.find(reachesIt) ?? name;
  }
}
