import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import { Field } from "../../core/field.ts";
import { unwritable, writePrivately } from "../../system/state-folder.ts";
import type { LockEntry } from "./entry.ts";
import { readEntry, writtenForm } from "./file.ts";

export interface Acceptance {
  entry: LockEntry;
  /** What it replaced, which a rollback puts back. */
  previous?: LockEntry;
  /** The user agreed to run it without a sandbox, should this machine have none. */
  unconfined?: boolean;
  /** A pack of this user's alone, which `legato.lock` does not hold. */
  personal?: boolean;
}

const FORMAT = 1;

/** The entries that this user has accepted in one project. Each has a file, which is only ever replaced whole. */
export class Acceptances {
  private readonly folder: string;

  constructor(
    stateFolder: string,
    private readonly root: string,
  ) {
    this.folder = join(stateFolder, "tools", digest(root), "accepted");
  }

  /** A record that cannot be read accepts nothing. */
  read(name: string): Acceptance | undefined {
    return readRecord(this.fileOf(name, false)) ?? readRecord(this.fileOf(name, true));
  }

  /** The personal packs, and the paths of the records that no longer say which pack they were for. */
  personal(): { found: Acceptance[]; damaged: string[] } {
    const records = this.files("personal").map((file) => ({ file, record: readRecord(file) }));
    return {
      found: records.flatMap(({ record }) => record ?? []),
      damaged: records.flatMap(({ file, record }) => (record ? [] : file)),
    };
  }

  accept({ entry, previous, unconfined, personal = false }: Acceptance): void {
    const entries = { entry: writtenForm(entry), previous: previous && writtenForm(previous) };
    const record = { format: FORMAT, workspace: this.root, unconfined, personal, ...entries };
    writePrivately(this.fileOf(entry.name, personal), `${JSON.stringify(record)}\n`);
    remove(this.fileOf(entry.name, !personal));
  }

  forget(name: string): void {
    for (const personal of [false, true]) remove(this.fileOf(name, personal));
  }

  /** Forgets every entry of `legato.lock`, and says whether there were any. Personal packs stay. */
  revoke(): boolean {
    const files = this.files("entry");
    files.forEach(remove);
    return files.length > 0;
  }

  private files(prefix: "entry" | "personal"): string[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder).sort() : [];
    return names
      .filter((name) => name.startsWith(`${prefix}.`) && name.endsWith(".json"))
      .map((name) => join(this.folder, name));
  }

  private fileOf(name: string, personal: boolean): string {
    return join(this.folder, `${personal ? "personal" : "entry"}.${digest(name).slice(0, 32)}.json`);
  }
}

/** What this user has accepted or could roll back to, in every project that still exists. */
export function everyAcceptedEntry(stateFolder: string): LockEntry[] {
  const namesIn = (folder: string) => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);
  return namesIn(join(stateFolder, "tools"))
    .flatMap((project) => namesIn(join(project, "accepted")))
    .flatMap((file) => readRecord(file) ?? [])
    .filter(({ workspace }) => existsSync(workspace))
    .flatMap(({ entry, previous }) => (previous ? [entry, previous] : entry));
}

function readRecord(file: string): (Acceptance & { workspace: string }) | undefined {
  try {
    const { format, workspace, entry, previous, unconfined, personal } = JSON.parse(readFileSync(file, "utf8"));
    if (format !== FORMAT) return undefined;
    const read = (value: unknown) => readEntry(new Field(value, () => file));
    return {
      workspace,
      entry: read(entry),
      previous: previous && read(previous),
      unconfined: unconfined === true,
      personal,
    };
  } catch {
    return undefined;
  }
}

function remove(file: string): void {
  try {
    rmSync(file, { force: true });
  } catch (error) {
    throw unwritable(file, error);
  }
}
