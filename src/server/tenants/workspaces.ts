import { existsSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import type { SessionInfo } from "../../core/store.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { Refusal } from "../refusal.ts";
import { FOLDER_NAME } from "./names.ts";

const MOST_WORKSPACES = 10_000;

/** One tenant's folders, by the names that its callers know them by. */
export class Workspaces {
  constructor(
    /** Holds those that are made on first use. */
    private readonly folder: string,
    private readonly named: Map<string, string>,
  ) {}

  names(): string[] {
    const made = existsSync(this.folder) ? readdirSync(this.folder).filter((name) => FOLDER_NAME.test(name)) : [];
    return [...new Set([...this.named.keys(), ...made])].sort();
  }

  /** A workspace's folder, which need not exist. */
  private pathOf(workspace: string): string {
    return this.named.get(workspace) ?? join(this.folder, workspace);
  }

  /** The id that its sessions are stored under. */
  idOf(workspace: string): string {
    if (!this.names().includes(workspace)) throw new Refusal("not-found", "There is no such workspace.");
    return openWorkspace(this.open(workspace)).id;
  }

  /** Makes the folder on first use. */
  open(workspace: string): string {
    const path = this.pathOf(workspace);
    if (existsSync(path)) return path;
    if (this.named.has(workspace))
      throw new Refusal(
        "not-configured",
        `The folder of the workspace ${workspace} is missing. Tell the server's operator.`,
      );
    if (this.names().length >= MOST_WORKSPACES)
      throw new Refusal(
        "conflict",
        `This tenant has ${MOST_WORKSPACES} workspaces, which is the limit. Use one of them.`,
      );
    mkdirSync(path, { recursive: true, mode: 0o700 });
    // Instruction files may link to anywhere under the nearest .git, which must not be one above other tenants.
    mkdirSync(join(this.folder, ".git"), { recursive: true });
    return path;
  }

  /** The name of a session's workspace; nothing if it has none, or if that folder is not one of this tenant's. */
  nameOf({ workspace }: Pick<SessionInfo, "workspace">): string | undefined {
    if (!workspace) return undefined;
    const names = [...this.named.keys(), basename(workspace.root)].filter((name) => FOLDER_NAME.test(name));
    return names.find(
      (name) => existsSync(this.pathOf(name)) && realpathSync.native(this.pathOf(name)) === workspace.root,
    );
  }

  /** Throws for a session whose files are not this tenant's to change, as one from the command line may be. */
  rootOf(info: SessionInfo): string | undefined {
    if (!info.workspace || this.nameOf(info) !== undefined) return info.workspace?.root;
    throw new Refusal(
      "conflict",
      `Session ${info.session} works in a folder that is not one of this tenant's workspaces.`,
    );
  }
}
