import { execFile } from "node:child_process";
import fs from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import { promisify } from "node:util";
import { digest } from "../../core/digest.ts";
import { attempt } from "../../system/errors.ts";
import { realPath } from "../../system/paths.ts";
import { processExists } from "../../system/processes.ts";
import type { SandboxSetup } from "./backend.ts";
import { entriesOf, statOf } from "./host-paths.ts";
import type { Reach } from "./reach.ts";

/** For a folder of another machine or container, whose process cannot be looked up. */
const abandonedAfterMs = 7 * 24 * 3_600_000;

export type Medium = "disk" | "memory";
export const memoryVolume = "/dev/shm";

/** The private folders of one sandbox. They go when it closes or the process exits, or else when the next one opens. */
export class Scratch {
  private readonly roots = new Map<Medium, string>();
  private count = 0;
  /** Removals under way. */
  private readonly chores = new Set<Promise<void>>();
  private readonly lastActs = new Set<() => void>();
  private hooked = false;

  constructor(
    private readonly setup: Pick<SandboxSetup, "stateFolder">,
    private readonly reach: Pick<Reach, "holds">,
  ) {}

  /** Throws if this machine has no place for it. */
  newFolder(medium: Medium = "disk"): string {
    const root = this.roots.get(medium) ?? this.open(medium);
    const folder = join(root, String(this.count++));
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  /** Removes a folder while other work goes on. A large one is worth a process, which spares this thread. */
  discard(folder: string, isLarge = false): void {
    const bulk = isLarge ? promisify(execFile)("/bin/rm", ["-rf", folder], { env: {} }).catch(() => {}) : undefined;
    this.track(bulk ? bulk.then(() => removeTree(folder)) : removeTree(folder));
  }

  /** Runs `act` should the process exit, before the folders are removed. Returns the way to call that off. */
  beforeExit(act: () => void): () => void {
    this.lastActs.add(act);
    this.updateHook();
    return () => {
      this.lastActs.delete(act);
      this.updateHook();
    };
  }

  async close(): Promise<void> {
    await Promise.all(this.chores);
    for (const root of this.roots.values()) await removeTree(root);
    this.roots.clear();
    this.updateHook();
  }

  private track(chore: Promise<void>): void {
    this.chores.add(chore);
    void chore.then(() => this.chores.delete(chore));
  }

  private readonly onExit = () => {
    for (const act of this.lastActs) act();
    for (const root of this.roots.values()) Array.from(removing(Buffer.from(root)));
  };

  /** A process may hold any number of sandboxes, so each makes room for its own listener. */
  private updateHook(): void {
    const needed = this.roots.size + this.lastActs.size > 0;
    if (needed === this.hooked) return;
    this.hooked = needed;
    const most = process.getMaxListeners();
    if (most > 0) process.setMaxListeners(Math.max(1, most + (needed ? 1 : -1)));
    process[needed ? "on" : "off"]("exit", this.onExit);
  }

  private open(medium: Medium): string {
    const { stateFolder } = this.setup;
    const ownIn = (shared: string) => join(shared, `legato-sandbox-${process.getuid?.() ?? "user"}`);
    const onDisk = [...(stateFolder ? [resolve(stateFolder, "sandbox")] : []), ownIn(tmpdir()), ownIn("/var/tmp")];
    // The layers of an overlay may not lie inside one another.
    const parent = (medium === "disk" ? onDisk : [ownIn(memoryVolume)])
      .filter((folder) => !this.reach.holds(realPath(folder)))
      .find(makePrivate);
    if (!parent) throw new Error("no temporary folder can be made outside the workspace");
    const machine = machineId();
    this.track(sweep(parent, machine));
    const root = realPath(fs.mkdtempSync(join(parent, `${machine}-${process.pid}-`)));
    this.roots.set(medium, root);
    this.updateHook();
    return root;
  }
}

/** In a shared temporary folder, someone else may have taken the name first. */
export function makePrivate(folder: string): boolean {
  if (!attempt(() => fs.mkdirSync(folder, { recursive: true, mode: 0o700 }))) return false;
  const stat = fs.lstatSync(folder);
  return stat.isDirectory() && stat.uid === (process.getuid?.() ?? stat.uid);
}

/** The same wherever a process id means the same process. */
function machineId(): string {
  return digest(`${hostname()} ${statOf("/proc/self/ns/pid")?.ino}`).slice(0, 8);
}

/** Removes the folders of processes that have died. */
export async function sweep(parent: string, machine = machineId()): Promise<void> {
  for (const { name } of entriesOf(parent)) {
    const [, madeOn, pid] = /^([0-9a-f]{8})-(\d+)-/.exec(name) ?? [];
    if (!pid) continue;
    const age = Date.now() - (statOf(join(parent, name))?.mtimeMs ?? Date.now());
    if (madeOn === machine ? !processExists(Number(pid)) : age > abandonedAfterMs) await removeTree(join(parent, name));
  }
}

/** Removes what it can, whatever modes and names a command left, and lets other work run meanwhile. */
export async function removeTree(folder: string): Promise<void> {
  let since = performance.now();
  for (const _ of removing(Buffer.from(folder))) {
    if (performance.now() - since < 10) continue;
    await breathe();
    since = performance.now();
  }
}

function* removing(folder: Buffer): Generator<void> {
  let names: Buffer[] = [];
  attempt(() => {
    fs.chmodSync(folder, 0o700);
    names = fs.readdirSync(folder, "buffer");
  });
  for (const name of names) {
    const path = Buffer.concat([folder, Buffer.from("/"), name]);
    let isFolder = false;
    attempt(() => {
      isFolder = fs.lstatSync(path).isDirectory();
      if (!isFolder) fs.unlinkSync(path);
    });
    if (isFolder) yield* removing(path);
    yield;
  }
  attempt(() => fs.rmdirSync(folder));
}
