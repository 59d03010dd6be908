import { mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { digest } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { LegatoError } from "../core/errors.ts";
import { codeOf } from "../system/errors.ts";
import { stateFolder, unwritable } from "../system/state-folder.ts";
import { readSettingsBytes } from "./document.ts";
import { MCP_FILE, SETTINGS_FILE } from "./places.ts";

/** A project's files, read once, so that what is trusted is what is used. */
export interface Project {
  root: string;
  settings?: Uint8Array;
  mcp?: Uint8Array;
  trust: "trusted" | "untrusted" | "changed";
}

export function readProject(workspace: string, env: Environment): Project {
  let root: string;
  try {
    root = realpathSync.native(workspace);
  } catch (error) {
    const problem = codeOf(error) === "ENOENT" ? "does not exist" : `cannot be opened (${codeOf(error)})`;
    throw new LegatoError("usage", `The workspace ${workspace} ${problem}. Check the path.`);
  }
  const files = {
    root,
    settings: readSettingsBytes(join(root, SETTINGS_FILE)),
    mcp: readSettingsBytes(join(root, MCP_FILE)),
  };
  try {
    return { ...files, trust: readFileSync(recordFile(root, env), "utf8") === recordOf(files) ? "trusted" : "changed" };
  } catch {
    // A record that cannot be read gives no trust.
    return { ...files, trust: "untrusted" };
  }
}

export function setTrust(project: Project, env: Environment, trusted: boolean): void {
  const file = recordFile(project.root, env);
  try {
    rmSync(file, { force: true });
    if (!trusted) return;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(file, recordOf(project), { mode: 0o600 });
  } catch (error) {
    throw unwritable(file, error);
  }
}

/** Names the contents that would be trusted, with the digests of the entries of its lock. */
export function previewIdOf(project: Project, entries: string[]): string {
  return digest(recordOf(project) + entries.join()).slice(0, 20);
}

function recordFile(root: string, env: Environment): string {
  return join(stateFolder(env), "trust", `${digest(root)}.json`);
}

function recordOf({ root, settings, mcp }: Omit<Project, "trust">): string {
  return `${JSON.stringify({ root, settings: settings && digest(settings), mcp: mcp && digest(mcp) })}\n`;
}
