import fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { denied } from "../../../core/refusals.ts";
import { historyWords } from "../../../core/wording/commands.ts";
import type { ChangeSet } from "../../../core/workspace.ts";
import { attempt } from "../../../system/errors.ts";
import { bufferOf } from "../../encoding.ts";
import type { Value } from "../credentials.ts";
import type { Name, StoreView } from "./store-view.ts";

const unchangeable =
  /objects\/(pack|[0-9a-f]{2}\/).*(Read-only file system|Device or resource busy)|(EROFS|EBUSY).*objects\/(pack|[0-9a-f]{2}\/)/;

/** Git's history, as one command sees it. */
export class HistoryView {
  constructor(
    readonly stores: StoreView[],
    private readonly withheld = new Map<string, Name[]>(),
    /** What the hidden blobs that it was let read hold. */
    readonly values: Value[] = [],
    /** Object folders that could not be searched, and so are shown empty. */
    readonly closed?: { folders: string[]; why: string },
  ) {}

  static closed(folders: string[], why: string): HistoryView {
    return new HistoryView([], undefined, undefined, { folders, why });
  }

  /** The mount points, which no copy of a folder may go behind. */
  get covered(): string[] {
    const own = this.stores.flatMap(({ folder, masked }) => [join(folder, "pack"), ...masked]);
    return [...own, ...(this.closed?.folders ?? [])];
  }

  /** The paths of the withheld blobs, as their repositories name them. */
  get innerPaths(): string[] {
    return [...new Set([...this.withheld.values()].flat().flatMap(({ inner }) => inner ?? []))];
  }

  /** Arguments for bwrap. */
  mounts(): string[] {
    const emptied = (folder: string, inside: string[] = []) => ["--tmpfs", folder, ...inside, "--remount-ro", folder];
    const stores = this.stores.flatMap(({ folder, packs, masked, blank }) => {
      const files = packs.flatMap(({ base, isPromised }) => {
        const shown = join(folder, "pack", basename(base));
        const own = [".pack", ".idx"].flatMap((ending) => ["--ro-bind", base + ending, shown + ending]);
        return isPromised ? [...own, "--ro-bind", blank, `${shown}.promisor`] : own;
      });
      return [...emptied(join(folder, "pack"), files), ...masked.flatMap((file) => ["--ro-bind", blank, file])];
    });
    return [...stores, ...(this.closed?.folders.flatMap((folder) => emptied(folder)) ?? [])];
  }

  /** Where nothing can be mounted, git is given the packs as an alternate store, whose path this returns. */
  copyPacks(folder: string): string {
    const packs = join(folder, "objects", "pack");
    fs.mkdirSync(packs, { recursive: true });
    for (const { base } of this.stores.flatMap((store) => store.packs)) {
      for (const file of [`${base}.pack`, `${base}.idx`]) {
        const copy = join(packs, basename(file));
        if (!attempt(() => fs.linkSync(file, copy)) && !fs.existsSync(copy)) fs.copyFileSync(file, copy);
      }
    }
    return dirname(packs);
  }

  notesOn(output: string): string[] {
    if (this.closed) return /\bgit\b|fatal:/.test(output) ? [historyWords.closed(this.closed.why)] : [];
    if (this.withheld.size === 0) return [];
    const mentioned = this.namesOf([...output.matchAll(/[0-9a-f]{40,64}/g)].map(([id]) => id));
    // `git show HEAD:.env` checks what it reads against the id, and an ordinary listing only names it.
    const isMet = output.includes(historyWords.standIn("").trim()) || /^(fatal|error): /m.test(output);
    if (isMet && mentioned.length > 0) return [historyWords.met(pathsOf(mentioned), isAskable(mentioned))];
    return unchangeable.test(output) ? [`[${historyWords.frozen(this.isAskable)}]`] : [];
  }

  /** Throws if the changes are half a job, or if a stand-in would pass for the real thing once they had landed. */
  check({ changes, blobs }: ChangeSet, output: string): void {
    if (this.stores.length === 0) return;
    if (changes.length > 0 && unchangeable.test(output)) throw denied(historyWords.frozen(this.isAskable));
    const packs = this.standInPacks;
    const mark = historyWords.standIn("").trimEnd();
    for (const { path, after } of changes) {
      if (after && packs.includes(basename(path))) throw denied(historyWords.copied(path, this.isAskable));
      const content = after?.kind === "file" ? blobs.get(after.hash) : undefined;
      const bytes = content && bufferOf(content);
      const at = bytes?.indexOf(mark) ?? -1;
      const id =
        at >= 0 && /^ (\w+)/.exec(bytes?.toString("latin1", at + mark.length, at + mark.length + 65) ?? "")?.[1];
      const names = id ? this.namesOf([id]) : [];
      if (names.length > 0) throw denied(historyWords.copied(path, isAskable(names)));
    }
  }

  /** The same for a command that worked in place, where only a note is left: `folders` are the object stores now. */
  notesOnCopies(folders: string[]): string[] {
    const files = folders.flatMap((folder) => this.standInPacks.map((name) => join(folder, "pack", name)));
    return files.filter(fs.existsSync).map((file) => `[${historyWords.copied(dirname(file), this.isAskable)}]`);
  }

  private get standInPacks(): string[] {
    return this.stores.flatMap(({ standIns }) => standIns.map((base) => `${basename(base)}.pack`));
  }

  private get isAskable(): boolean {
    return isAskable([...this.withheld.values()].flat());
  }

  private namesOf(ids: string[]): Name[] {
    return [...new Set(ids)].flatMap((id) => this.withheld.get(id) ?? []);
  }

  /** Whether a command that runs with this view can read a blob that the `later` one withholds. */
  exposes(later: HistoryView): boolean {
    const covered = new Set(this.covered);
    const isOpen = (folder: string) => !covered.has(folder);
    return !this.closed && later.stores.some(({ folder, masked }) => [join(folder, "pack"), ...masked].some(isOpen));
  }
}

const isAskable = (names: Name[]) => names.every(({ hiding }) => hiding === "by name");
const pathsOf = (names: Name[]) => [...new Set(names.map(({ path }) => path))];
