import { existsSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { hasRole, readsEverySession } from "../../core/access.ts";
import { digest } from "../../core/digest.ts";
import type { SessionInfo } from "../../core/store.ts";
import type { Principal } from "../../core/tool.ts";
import { openWorkspace } from "../../workspace/index.ts";
import type { WorkspaceTable } from "../control/workspaces.ts";
import { Refusal } from "../refusal.ts";
import { FOLDER_NAME } from "./names.ts";

const MOST_WORKSPACES = 10_000;
const DEFAULT = "default";
const SOMEONES_DEFAULT = /^default-[0-9a-f]{16}$/;

/**
 * One tenant's folders, by the names that its callers know them by. One that is made on first use is its maker's alone.
 * Those that the operator has named or put there are everyone's.
 */
export class Workspaces {
  /** Without them, the tenant has no file or shell tools. */
  readonly areOffered: boolean;
  private readonly named: Map<string, string>;

  constructor(
    private readonly tenant: string,
    /** Holds those that are made on first use. */
    private readonly folder: string,
    named: Map<string, string> | undefined,
    private readonly table: WorkspaceTable,
  ) {
    this.areOffered = named !== undefined;
    this.named = named ?? new Map();
  }

  /** Those whose files the caller may read. */
  async namesFor(principal: Principal): Promise<string[]> {
    if (!this.areOffered) return [];
    const names = this.names();
    const users = await this.table.users(this.tenant);
    return names.filter((name) => readsEverySession(principal) || this.isFor(principal, name, users));
  }

  /** The folder of a workspace whose files the caller may read. Any other is no different from one that is not there. */
  async find(given: string, principal: Principal): Promise<string> {
    const names = await this.namesFor(principal);
    const name = [given === DEFAULT ? defaultOf(principal) : given, given].find((one) => names.includes(one));
    if (name === undefined) throw new Refusal("not-found", "There is no such workspace.");
    return this.existing(name);
  }

  /** The id that its sessions are stored under. */
  async idOf(name: string, principal: Principal): Promise<string> {
    return openWorkspace(await this.find(name, principal)).id;
  }

  /** The folder for a new session, which is made on first use. Nothing if the session is to have none. */
  async open(given: string | null | undefined, principal: Principal): Promise<string | undefined> {
    if (given === null || (given === undefined && !this.areOffered)) return undefined;
    this.checkOffered();
    const name = given ?? DEFAULT;
    if (await this.take(name, principal)) return this.existing(name);
    // Not even an admin's work goes into another's folder without being sent there by name.
    if (name === DEFAULT && (await this.take(defaultOf(principal), principal)))
      return this.existing(defaultOf(principal));
    if (name !== DEFAULT && hasRole(principal, "admin") && existsSync(this.pathOf(name))) return this.existing(name);
    throw new Refusal(
      "forbidden",
      `The workspace name ${name} is taken. Use another, or ask the operator to share it.`,
    );
  }

  checkOffered(): void {
    if (this.areOffered) return;
    const remedy = "Its operator can add `workspaces: true` to its settings.";
    throw new Refusal("forbidden", `This tenant has no workspaces, and so no file or shell tools. ${remedy}`);
  }

  /** Whether a folder is one that the server made, beside other people's. */
  isMade(root: string): boolean {
    const name = this.nameOf({ workspace: { id: "", root } });
    return name !== undefined && !this.named.has(name);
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

  private names(): string[] {
    const made = existsSync(this.folder) ? readdirSync(this.folder).filter((name) => FOLDER_NAME.test(name)) : [];
    return [...new Set([...this.named.keys(), ...made])].sort();
  }

  /** A workspace's folder, which need not exist. */
  private pathOf(name: string): string {
    return this.named.get(name) ?? join(this.folder, name);
  }

  private existing(name: string): string {
    if (existsSync(this.pathOf(name))) return this.pathOf(name);
    throw new Refusal("not-configured", `The folder of the workspace ${name} is missing. Tell the server's operator.`);
  }

  private isFor({ user = "" }: Principal, name: string, users: Map<string, string[]>): boolean {
    return this.named.has(name) || (users.get(name)?.includes(user) ?? true);
  }

  /** False if it is someone else's. It is claimed before it is made, so that it never looks like the operator's. */
  private async take(name: string, principal: Principal): Promise<boolean> {
    if (this.named.has(name)) return true;
    if (!existsSync(this.pathOf(name))) {
      if (SOMEONES_DEFAULT.test(name) && name !== defaultOf(principal)) return false;
      if (this.names().length >= MOST_WORKSPACES) {
        const remedy = "which is the limit. Use one of them.";
        throw new Refusal("conflict", `This tenant has ${MOST_WORKSPACES} workspaces, ${remedy}`);
      }
      await this.table.claim(this.tenant, name, principal.user ?? "");
    }
    if (!this.isFor(principal, name, await this.table.users(this.tenant, name))) return false;
    mkdirSync(this.pathOf(name), { recursive: true, mode: 0o700 });
    return true;
  }
}

/** What `default` stands for once someone else has that name. */
function defaultOf({ user = "" }: Principal): string {
  return `${DEFAULT}-${digest(user).slice(0, 16)}`;
}
