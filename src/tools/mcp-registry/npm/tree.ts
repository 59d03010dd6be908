import { hash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { digest } from "../../../core/digest.ts";
import { LegatoError } from "../../../core/errors.ts";
import { canonicalJson, parseObject } from "../../../core/json.ts";
import { attempt, codeOf } from "../../../system/errors.ts";
import { isFile, realPath } from "../../../system/paths.ts";
import { processExists } from "../../../system/processes.ts";
import { unwritable } from "../../../system/state-folder.ts";
import { integrityOf } from "../../lock/entry.ts";
import { refusal } from "../download.ts";
import type { Packages, PinnedPackage } from "../pin.ts";

const FILES_PER_TURN = 200;
const USED_BY = "used-by-";

/** The hash of each file, by its path. */
type Files = Record<string, string>;

/**
 * One pinned tree of packages on this machine. Its folder is named after its contents, so projects share it, and an
 * update leaves the old version in place for a rollback.
 */
export class InstalledTree {
  /** All that the server is let read of the state folder. */
  readonly code: string;
  readonly folder: string;

  constructor(
    stateFolder: string,
    private readonly packages: Packages,
  ) {
    this.folder = join(treesFolder(stateFolder), digest(canonicalJson(packages)).slice(0, 32));
    this.code = join(this.folder, "code");
  }

  get exists(): boolean {
    return existsSync(this.folder);
  }

  /** `unpack` fills a draft, which then becomes the folder in one step. */
  async install(unpack: (code: string, packages: Packages) => Promise<void>): Promise<void> {
    let draft: string | undefined;
    try {
      mkdirSync(dirname(this.folder), { recursive: true, mode: 0o700 });
      draft = mkdtempSync(`${this.folder}.draft-`);
      const code = join(draft, "code");
      await unpack(code, Object.fromEntries(Object.entries(this.packages).filter(([, each]) => fitsThisMachine(each))));
      writeFileSync(join(draft, "files.json"), JSON.stringify(await hashFiles(code)), { flush: true });
      renameSync(draft, this.folder);
    } catch (error) {
      if (error instanceof LegatoError || !codeOf(error)) throw error;
      // Another process may have installed the same tree meanwhile.
      if (!this.exists) throw unwritable(this.folder, error);
    } finally {
      if (draft) rmSync(draft, { recursive: true, force: true });
    }
  }

  /** Keeps the folder from being cleaned up while this process lives, and dates its last use. */
  markInUse(): void {
    attempt(() => {
      for (const pid of usersOf(this.folder).filter((one) => !processExists(one)))
        rmSync(join(this.folder, USED_BY + pid), { force: true });
      writeFileSync(join(this.folder, USED_BY + process.pid), "");
    });
  }

  remove(): void {
    if (!attempt(() => rmSync(this.folder, { recursive: true, force: true })))
      throw refusal(`${this.folder} cannot be replaced. Delete it, and try again.`);
  }

  /** Reads every file, and gives the integrity that the lock holds. Throws if one is not as it was installed. */
  async integrity(): Promise<string> {
    const record = join(this.folder, "files.json");
    const installed = (isFile(record) && parseObject(readFileSync(record, "utf8"))) || undefined;
    if (!installed) throw this.damaged("The record of its files is damaged");
    const files = await hashFiles(this.code).catch((error) => {
      throw codeOf(error) ? this.damaged(`Its code cannot be read (${codeOf(error)})`) : error;
    });
    const [first, ...others] = Object.keys({ ...installed, ...files }).filter(
      (path) => files[path] !== installed[path],
    );
    if (first !== undefined) {
      const how = files[first] === undefined ? "removed" : installed[first] === undefined ? "added" : "changed";
      const more = others.length > 0 ? `, and ${others.length} more differ` : "";
      throw this.damaged(`Its code is not what was installed: ${first.slice(0, 200)} was ${how}${more}`);
    }

    // What only some machines install counts by its tarball's hash alone, so that all machines agree on the result.
    const varying = Object.entries(this.packages).flatMap(([path, { os, cpu }]) => (os || cpu ? `${path}/` : []));
    const common = Object.entries(files).filter(([path]) => !varying.some((folder) => path.startsWith(folder)));
    return integrityOf(canonicalJson({ packages: this.packages, files: Object.fromEntries(common) }));
  }

  async verify(integrity: string): Promise<void> {
    if ((await this.integrity()) !== integrity)
      throw refusal(
        "Its code does not have the hash in legato.lock. Restore the lock from git, or add the server again.",
      );
  }

  private damaged(cause: string): LegatoError {
    return refusal(
      `${cause}. To have it downloaded again, run \`legato tools add\` with its name, or delete ${this.folder}`,
    );
  }
}

export function treesFolder(stateFolder: string): string {
  return join(realPath(stateFolder), "servers");
}

/** Whether a process that has started the tree in this folder is still alive. */
export function isRunning(folder: string): boolean {
  return usersOf(folder).some(processExists);
}

function usersOf(folder: string): number[] {
  let names: string[] = [];
  attempt(() => {
    names = readdirSync(folder);
  });
  return names.flatMap((name) => (name.startsWith(USED_BY) ? Number(name.slice(USED_BY.length)) : []));
}

/** Sizes and times are not consulted, since whoever changes a file can set them back. */
async function hashFiles(root: string): Promise<Files> {
  const files = new Map<string, string>();
  const folders = [""];
  for (const folder of folders) {
    for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
      const path = folder + entry.name;
      if (entry.isDirectory()) folders.push(`${path}/`);
      // Nothing but files is ever unpacked, so a link always shows as a difference.
      else files.set(path, entry.isFile() ? hash("sha256", readFileSync(join(root, path)), "base64") : "not a file");
      if (files.size % FILES_PER_TURN === 0) await nextTurn();
    }
  }
  return Object.fromEntries(files);
}

function fitsThisMachine({ os, cpu }: PinnedPackage): boolean {
  const admits = (list: string[] = [], own: string) =>
    !list.includes(`!${own}`) && (list.includes(own) || list.includes("any") || list.every((each) => each[0] === "!"));
  return admits(os, process.platform) && admits(cpu, process.arch);
}
