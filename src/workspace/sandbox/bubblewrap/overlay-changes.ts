import fs from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { digest } from "../../../core/digest.ts";
import { ToolError } from "../../../core/errors.ts";
import { isGitRecord } from "../../../core/paths.ts";
import { changeProblems } from "../../../core/wording/commands.ts";
import {
  attributesOf,
  type Blobs,
  type ChangeSet,
  type Entry,
  type FileChange,
  sameEntry,
} from "../../../core/workspace.ts";
import { attempt } from "../../../system/errors.ts";
import { type Attributes, decodeAttributes, extendedAttributeReader, SETGID, STICKY } from "../../attributes.ts";
import type { DiskStat } from "../../disk.ts";
import type { FileWorkspace } from "../../index.ts";
import { limits as fileLimits } from "../../limits.ts";
import { saved } from "../../snapshot.ts";
import type { SandboxLimits } from "../limits.ts";
import type { Reach } from "../reach.ts";
import type { Overlay } from "./overlay.ts";

const gitIndex = /(^|\/)index$/;
const gitObject = /\/objects\/([0-9a-f]{2}\/[0-9a-f]+|pack\/[^/]+\.pack)$/;
/** Times are copied to the microsecond. */
const timeGrainMs = 0.002;

/** A path that may have changed: what the workspace has there, and what the command left at `upper`. */
interface Candidate {
  path: string;
  was?: DiskStat;
  now?: fs.Stats & { upper: string };
}

/** Reads overlays' top layers as one change set. It sizes everything up before it reads any file. */
export class OverlayChanges {
  /** Parents first. */
  private readonly candidates: Candidate[] = [];
  /** For each folder on both sides, the entries that only the workspace has. */
  private untouched: { witness: string; paths: string[] }[] = [];
  private startedAtMs = 0;
  private bytes = 0;
  private steps = 0;
  private readonly extendedAttributes = extendedAttributeReader().read;

  /** Of a `readOnly` command, git's refresh of its index is not worth keeping. */
  constructor(
    private readonly workspace: FileWorkspace,
    private readonly reach: Reach,
    private readonly limits: SandboxLimits,
    private readonly readOnly: boolean,
  ) {}

  async read(overlays: Overlay[]): Promise<ChangeSet> {
    this.startedAtMs = Math.min(...overlays.map(({ madeAtMs }) => madeAtMs));
    for (const overlay of overlays) {
      fs.chmodSync(overlay.upper, 0o700);
      this.untouched = [];
      await this.visit(overlay.upper, "", this.reach.pathOf(overlay.tree), true);
      // A folder that was deleted and made again is marked by an attribute that Node cannot read. But it has lost all
      // its old entries, so looking for one of them tells.
      const missing = await overlay.missing(this.untouched.map(({ witness }) => witness));
      for (const { paths } of this.untouched.filter(({ witness }) => missing.has(witness))) {
        for (const path of paths) await this.add({ path, was: this.workspace.stat(path) });
      }
    }

    const changes: FileChange[] = [];
    const blobs: Blobs = new Map();
    for (const candidate of this.ordered()) {
      await this.pace();
      const change = this.compare(candidate, blobs);
      if (change) changes.push(change);
    }
    return { changes, blobs };
  }

  /** `inner` is the folder's path in the layer, with a final slash, and `folder` its path from the workspace. */
  private async visit(layer: string, inner: string, folder: string, existed: boolean): Promise<void> {
    const old = new Set(existed ? this.workspace.list(folder) : []);
    for (const name of fs.readdirSync(`${layer}/${inner}`).sort()) {
      const path = this.reach.child(folder, name);
      const was = old.delete(name) ? this.workspace.stat(path) : undefined;
      const upper = `${layer}/${inner}${name}`;
      const stat = fs.lstatSync(upper, { throwIfNoEntry: false });
      if (!stat) throw new ToolError(changeProblems.unrecordable(path));
      if (this.isGitChore(path, was, stat)) continue;
      // A device marks a deletion. A socket or a FIFO means nothing once its process has gone.
      const now =
        stat.isFile() || stat.isDirectory() || stat.isSymbolicLink() ? Object.assign(stat, { upper }) : undefined;
      const needed = stat.isDirectory() ? 0o700 : stat.isFile() ? 0o400 : 0;
      if ((stat.mode & needed) !== needed) fs.chmodSync(upper, stat.mode | needed);
      await this.add({ path, was, now });
      if (stat.isDirectory()) await this.visit(layer, `${inner}${name}/`, path, was?.kind === "folder");
    }
    const [first] = old;
    const paths = [...old].map((name) => this.reach.child(folder, name));
    if (first && inner !== "") this.untouched.push({ witness: inner + first, paths });
  }

  /** Git touches an object that it was about to write again, which may be a pack too large to keep. */
  private isGitChore(path: string, was: DiskStat | undefined, now: fs.Stats): boolean {
    if (!now.isFile() || !isGitRecord(path)) return false;
    return (this.readOnly && gitIndex.test(path)) || (was?.size === now.size && gitObject.test(path));
  }

  private async add(candidate: Candidate): Promise<void> {
    const { path, was, now } = candidate;
    if (!was && !now) return;
    if (was?.kind === "special") throw new ToolError(changeProblems.unrecordable(path));
    const sizes = [was?.kind === "file" ? was.size : 0, now?.isFile() ? now.size : 0] as const;
    if (Math.max(...sizes) > fileLimits.fileBytes)
      throw new ToolError(changeProblems.tooLarge(path, fileLimits.fileBytes));
    this.bytes += sizes[0] + sizes[1];
    const { changedEntries, changedBytes } = this.limits;
    if (this.candidates.push(candidate) > changedEntries || this.bytes > changedBytes) {
      throw new ToolError(changeProblems.tooMany(changedEntries, changedBytes));
    }
    await this.pace();
    if (was?.kind !== "folder" || now?.isDirectory()) return;
    for (const child of this.workspace.list(path).map((name) => this.reach.child(path, name))) {
      const stat = this.workspace.stat(child);
      if (!stat) throw new ToolError(changeProblems.unrecordable(child));
      await this.add({ path: child, was: stat });
    }
  }

  /** Deletions from the inside out, folders from the outside in, then files by age. */
  private ordered(): Candidate[] {
    const { candidates } = this;
    const age = ({ now }: Candidate) => now?.mtimeMs ?? 0;
    return [
      ...candidates.filter(({ now }) => !now).reverse(),
      ...candidates.filter(({ now }) => now?.isDirectory()),
      ...candidates.filter(({ now }) => now && !now.isDirectory()).sort((a, b) => age(a) - age(b)),
    ];
  }

  private compare({ path, was, now }: Candidate, blobs: Blobs): FileChange | undefined {
    const found: Blobs = new Map();
    const before = was ? this.workspace.entry(path, found) : null;
    const after = now ? this.entryOf(now, before, found) : null;
    const bothFolders = before?.kind === "folder" && after?.kind === "folder";
    const isSame = bothFolders ? before.mode === after.mode : sameEntry(before, after);
    const modifiedMs = now?.isFile() ? now.mtimeMs : undefined;
    const isTouched =
      was && modifiedMs !== undefined && Math.abs(Number(was.modifiedNs) / 1e6 - modifiedMs) > timeGrainMs;
    if (isSame && (!isTouched || isGitRecord(path))) return undefined;
    if (before && before.kind !== "folder" && this.changedMeanwhile(path)) {
      if (isSame) return undefined;
      throw new ToolError(changeProblems.changedMeanwhile(path));
    }
    for (const [hash, bytes] of found) blobs.set(hash, bytes);
    return { path, before, after, ...(modifiedMs !== undefined && { modifiedMs }) };
  }

  private entryOf(stat: NonNullable<Candidate["now"]>, before: Entry | null, blobs: Blobs): Entry {
    if (stat.isSymbolicLink()) return { kind: "symlink", target: fs.readlinkSync(stat.upper) };
    const mode = stat.mode & 0o777;
    const kind = stat.isDirectory() ? "folder" : "file";
    const old = before?.kind === kind ? blobs.get(attributesOf(before) ?? "") : undefined;
    const attributes = saved(this.attributesOf(stat, old && decodeAttributes(old)), blobs);
    if (kind === "folder") return { kind, mode, ...attributes };
    const bytes = fs.readFileSync(stat.upper);
    const hash = digest(bytes);
    blobs.set(hash, bytes);
    return { kind, hash, size: bytes.length, mode, ...attributes };
  }

  /**
   * A program that replaces a file, as `sed -i` does, cannot copy an owner or an ACL that names users whom the sandbox
   * hides. So what was there stays, with what the command added. No command gets to make a program setuid or setgid.
   */
  private attributesOf(stat: NonNullable<Candidate["now"]>, old: Attributes | undefined): Attributes | undefined {
    const extended = this.extendedAttributes(stat.upper);
    const specialBits = stat.mode & (stat.isDirectory() ? SETGID | STICKY : (old?.specialBits ?? 0));
    if (old) return { ...old, specialBits, extended: { ...old.extended, ...extended } };
    const isPlain = specialBits === 0 && Object.keys(extended).length === 0;
    return isPlain ? undefined : { uid: stat.uid, gid: stat.gid, specialBits, extended };
  }

  /** The command worked on an older version, and keeping its result would undo someone's edit. */
  private changedMeanwhile(path: string): boolean {
    let changed = false;
    attempt(() => {
      changed = fs.lstatSync(`${this.workspace.root}/${path}`).ctimeMs > this.startedAtMs;
    });
    return changed;
  }

  /** Leases are renewed on this thread. */
  private async pace(): Promise<void> {
    if (++this.steps % 100 === 0) await breathe();
  }
}
