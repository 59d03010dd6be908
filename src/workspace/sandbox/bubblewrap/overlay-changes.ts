import fs from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { digest } from "../../../core/digest.ts";
import { ToolError } from "../../../core/errors.ts";
import { childOf } from "../../../core/paths.ts";
import { changeProblems } from "../../../core/wording/commands.ts";
import { type Blobs, type ChangeSet, type Entry, type FileChange, sameEntry } from "../../../core/workspace.ts";
import { attempt } from "../../../system/errors.ts";
import type { DiskStat } from "../../disk.ts";
import type { FileWorkspace } from "../../index.ts";
import { limits as fileLimits } from "../../limits.ts";
import type { SandboxLimits } from "../limits.ts";
import type { Overlay } from "./overlay.ts";

/** A path that may have changed: what the workspace has there, and what the command left. */
interface Candidate {
  path: string;
  was?: DiskStat;
  now?: fs.Stats;
}

/** Reads an overlay's top layer as a change set. It sizes everything up before it reads any file. */
export class OverlayChanges {
  /** Parents first. */
  private readonly candidates: Candidate[] = [];
  /** For each folder on both sides, the entries that only the workspace has. */
  private readonly untouched: [string, ...string[]][] = [];
  private bytes = 0;
  private steps = 0;

  constructor(
    private readonly workspace: FileWorkspace,
    private readonly overlay: Overlay,
    private readonly limits: SandboxLimits,
    private readonly ignores: (path: string) => boolean,
  ) {}

  async read(): Promise<ChangeSet> {
    fs.chmodSync(this.overlay.upper, 0o700);
    await this.visit(".", true);
    // A folder that was deleted and made again is marked by an attribute that Node cannot read. But it has lost all
    // its old entries, so looking for one of them tells.
    const missing = await this.overlay.missing(this.untouched.map(([witness]) => witness));
    for (const paths of this.untouched.filter(([witness]) => missing.has(witness))) {
      for (const path of paths) await this.add({ path, was: this.workspace.stat(path) });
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

  private async visit(folder: string, existed: boolean): Promise<void> {
    const names = fs.readdirSync(`${this.overlay.upper}/${folder}`).sort();
    const old = new Set(existed ? this.workspace.list(folder) : []);
    for (const name of names) {
      const path = childOf(folder, name);
      const was = old.delete(name) ? this.workspace.stat(path) : undefined;
      if (this.ignores(path)) continue;
      const absolute = `${this.overlay.upper}/${path}`;
      const stat = fs.lstatSync(absolute, { throwIfNoEntry: false });
      if (!stat) throw new ToolError(changeProblems.unrecordable(path));
      // A device marks a deletion. A socket or a FIFO means nothing once its process has gone.
      const now = stat.isFile() || stat.isDirectory() || stat.isSymbolicLink() ? stat : undefined;
      const needed = stat.isDirectory() ? 0o700 : stat.isFile() ? 0o400 : 0;
      if ((stat.mode & needed) !== needed) fs.chmodSync(absolute, stat.mode | needed);
      await this.add({ path, was, now });
      if (stat.isDirectory()) await this.visit(path, was?.kind === "folder");
    }
    const [first, ...rest] = [...old].map((name) => childOf(folder, name));
    if (first && folder !== ".") this.untouched.push([first, ...rest]);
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
    for (const child of this.workspace.list(path).map((name) => childOf(path, name))) {
      const stat = this.workspace.stat(child);
      if (!stat) throw new ToolError(changeProblems.unrecordable(child));
      await this.add({ path: child, was: stat });
    }
  }

  /** Deletions from the inside out, folders from the outside in, then files by age, which `make` and git rely on. */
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
    const after = now ? this.entryOf(path, now, found) : null;
    const bothFolders = before?.kind === "folder" && after?.kind === "folder";
    if (bothFolders ? before.mode === after.mode : sameEntry(before, after)) return undefined;
    if (before && before.kind !== "folder" && this.changedMeanwhile(path)) {
      throw new ToolError(changeProblems.changedMeanwhile(path));
    }
    for (const [hash, bytes] of found) blobs.set(hash, bytes);
    return { path, before, after };
  }

  private entryOf(path: string, stat: fs.Stats, blobs: Blobs): Entry {
    const absolute = `${this.overlay.upper}/${path}`;
    const mode = stat.mode & 0o777;
    if (stat.isDirectory()) return { kind: "folder", mode };
    if (stat.isSymbolicLink()) return { kind: "symlink", target: fs.readlinkSync(absolute) };
    const bytes = fs.readFileSync(absolute);
    const hash = digest(bytes);
    blobs.set(hash, bytes);
    return { kind: "file", hash, size: bytes.length, mode };
  }

  /** The command worked on an older version, and keeping its result would undo someone's edit. */
  private changedMeanwhile(path: string): boolean {
    let changed = false;
    attempt(() => {
      changed = fs.lstatSync(`${this.workspace.root}/${path}`).ctimeMs > this.overlay.madeAtMs;
    });
    return changed;
  }

  /** Leases are renewed on this thread. */
  private async pace(): Promise<void> {
    if (++this.steps % 500 === 0) await breathe();
  }
}
