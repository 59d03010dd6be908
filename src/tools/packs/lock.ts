import { randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import { isObject } from "../../core/json.ts";
import { codeOf } from "../../system/errors.ts";
import { unwritable } from "../../system/state-folder.ts";
import { type Definition, hashOf } from "./definition.ts";

/** Where some tools come from: a pack by its specifier, a configured MCP server, or an entry of the lock. */
export interface Origin {
  kind: "pack" | "mcp" | "registry" | "openapi";
  name: string;
}

export interface LockedTool {
  name: string;
  version: string;
  hash: string;
  definition: Definition;
}

interface Accepted {
  tools: LockedTool[];
  instructions?: string;
}

const FORMAT = 1;

/**
 * What the user has accepted in one workspace. Each origin has a file of its own that is only ever replaced whole, so
 * two processes cannot lose each other's changes, and damage reaches no further than one origin.
 */
export class ToolLock {
  private readonly folder: string;

  constructor(
    stateFolder: string,
    private readonly workspace: string,
  ) {
    this.folder = join(stateFolder, "tools", digest(workspace));
  }

  fileOf({ kind, name }: Origin): string {
    const label = name
      .replace(/[^\w-]+/g, "-")
      .replace(/^-/, "")
      .slice(-60);
    return join(this.folder, `${kind}.${label}.${digest(name).slice(0, 16)}.json`);
  }

  /** The recorded packs, and the paths of the records that no longer say which pack they were for. */
  packs(): { names: string[]; damaged: string[] } {
    let entries: string[];
    try {
      entries = readdirSync(this.folder);
    } catch (error) {
      return { names: [], damaged: ["ENOENT", "ENOTDIR"].includes(codeOf(error) ?? "") ? [] : [this.folder] };
    }
    const found = { names: [] as string[], damaged: [] as string[] };
    for (const entry of entries.filter((name) => /^pack\..*\.json$/.test(name)).sort()) {
      const file = join(this.folder, entry);
      const record = readRecord(file);
      if (record === undefined) continue;
      if (record !== "damaged" && this.fileOf({ kind: "pack", name: record.name }) === file)
        found.names.push(record.name);
      else found.damaged.push(file);
    }
    return found;
  }

  /** Nothing if the origin was never recorded. */
  read(origin: Origin): LockedTool[] | "damaged" | undefined {
    const record = readRecord(this.fileOf(origin));
    return typeof record === "object" ? record.tools : record;
  }

  /** A server's instructions as they were accepted. Nothing if they have yet to be recorded. */
  instructionsOf(origin: Origin): string | undefined {
    const record = readRecord(this.fileOf(origin));
    return typeof record === "object" ? record.instructions : undefined;
  }

  accept(origin: Origin, tools: LockedTool[], instructions?: string): void {
    this.write(origin, { tools, instructions }, renameSync);
  }

  /** Does nothing if another process got there first. */
  recordFirstUse(origin: Origin, tools: LockedTool[]): void {
    this.write(origin, { tools }, (draft, file) => {
      try {
        linkSync(draft, file);
      } catch {
        // Some file systems have no hard links.
        if (!existsSync(file)) renameSync(draft, file);
      }
    });
  }

  /** Whether there was anything to forget. */
  forget(origin: Origin): boolean {
    const file = this.fileOf(origin);
    if (!existsSync(file)) return false;
    try {
      rmSync(file, { force: true });
      return true;
    } catch (error) {
      throw unwritable(file, error);
    }
  }

  private write(origin: Origin, accepted: Accepted, publish: (draft: string, file: string) => void): void {
    const [file, draft] = [this.fileOf(origin), join(this.folder, `${randomUUID()}.tmp`)];
    const record = { format: FORMAT, workspace: this.workspace, kind: origin.kind, name: origin.name, ...accepted };
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeFileSync(draft, `${JSON.stringify(record, null, 2)}\n`, { mode: 0o600, flush: true });
      publish(draft, file);
    } catch (error) {
      throw unwritable(file, error);
    } finally {
      if (existsSync(draft)) rmSync(draft);
    }
  }
}

function readRecord(file: string): ({ name: string } & Accepted) | "damaged" | undefined {
  try {
    const { format, name, tools, instructions } = JSON.parse(readFileSync(file, "utf8").replace(/^\ufeff/, ""));
    const isWhole = format === FORMAT && typeof name === "string" && Array.isArray(tools) && tools.every(isLockedTool);
    return isWhole
      ? { name, tools, instructions: instructions === undefined ? undefined : String(instructions) }
      : "damaged";
  } catch (error) {
    return ["ENOENT", "ENOTDIR"].includes(codeOf(error) ?? "") ? undefined : "damaged";
  }
}

function isLockedTool(tool: unknown): tool is LockedTool {
  return isObject(tool) && typeof tool.name === "string" && tool.hash === hashOf(tool.definition as Definition);
}
