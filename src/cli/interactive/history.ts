import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import { attempt } from "../../system/errors.ts";
import { stateFolder, writePrivately } from "../../system/state-folder.ts";
import { type Host, inert } from "../host.ts";

const MOST_ENTRIES = 100;
const LONGEST_ENTRY_CHARS = 10_000;

/** What was typed in one workspace, oldest first. It is a convenience, so a file that fails is passed over. */
export class History {
  private readonly file: string;

  constructor(env: Host["env"], workspace: string) {
    this.file = join(stateFolder(env), "history", `${digest(workspace)}.json`);
  }

  read(): string[] {
    try {
      const entries: unknown[] = JSON.parse(readFileSync(this.file, "utf8"));
      return entries.filter((entry) => typeof entry === "string").map(inert);
    } catch {
      return [];
    }
  }

  /** An entry does not say which session it went to, so an erasure takes them all. */
  clear(): void {
    rmSync(this.file, { force: true });
  }

  /** `entry` has had its secrets masked. */
  add(entry: string): void {
    if (entry.length > LONGEST_ENTRY_CHARS) return;
    const entries = [...this.read().filter((other) => other !== entry), entry].slice(-MOST_ENTRIES);
    attempt(() => writePrivately(this.file, JSON.stringify(entries)));
  }
}
