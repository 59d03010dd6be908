import { homedir } from "node:os";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import type { Environment } from "../../../core/environment.ts";
import type { Boundaries } from "../../../core/policy.ts";
import { serverSandboxWords as words } from "../../../core/wording/server-sandbox.ts";
import type { Destination } from "../../../policy/hosts.ts";
import { isInside, pathFrom, realPath } from "../../../system/paths.ts";
import { stateFolder } from "../../../system/state-folder.ts";
import { isGitName } from "../../names.ts";
import { findProject, type Project } from "../../project.ts";
import type { SandboxSetup } from "../backend.ts";
import { statOf } from "../host-paths.ts";
import { isSettingsEntry } from "../protected-paths.ts";
import { Reach } from "../reach.ts";
import { systemFolders } from "../toolchains.ts";

/** What a confined MCP server may reach. Paths start from the project, or from `~`. */
export interface ServerGrant {
  read?: string[];
  write?: string[];
  hosts?: string[];
}

/** What holds inside every grant. */
export interface ServerPolicy extends Pick<SandboxSetup, "boundariesAt"> {
  /** The folder that the paths in `boundaries` start from. */
  root: string;
  boundaries: Boundaries;
  /** An organisation lists hosts, and not this one, so no grant opens it. */
  isBeyondOrganisation?(destination: Destination): boolean;
  /** Where the user's own settings are. They need no trust, so no server may be near them. */
  settingsFolder?: string;
}

const kernelFolders = ["/proc", "/sys", "/dev"];

export const homeIn = (env: Environment) => (env.HOME && isAbsolute(env.HOME) ? env.HOME : homedir());

/** Every path that a grant names, whether or not it can be given. */
export function pathsIn({ read = [], write = [] }: ServerGrant = {}, base: string, home: string): string[] {
  return [...read, ...write].map((written) => absolutePath(written, base, home));
}

function absolutePath(written: string, base: string, home: string): string {
  return /^~(\/|$)/.test(written) ? resolve(home, `.${written.slice(1)}`) : resolve(base, written);
}

/** The real paths of a grant. Throws for one that cannot be given. */
export function grantedPaths(grant: ServerGrant, base: string, env: Environment, policy: ServerPolicy) {
  const [home, state] = [homeIn(env), stateFolder(env)];
  const check = (written: string, writes: boolean): string => {
    const path = absolutePath(written, base, home);
    if (!statOf(path)) throw new Error(words.missing(path));
    const real = realPath(path);
    // Whoever can plant a symlink, as a commit or another server can, would otherwise choose what is granted.
    const top = sep + path.split(sep)[1];
    const leadsThere = (start: string) =>
      isInside(path, start) && join(realPath(start), relative(start, path)) === real;
    if (![base, home, state, top].some(leadsThere)) throw new Error(words.linked(path, real));
    const problem = problemWith(real, writes, realPath(home), realPath(state), policy);
    if (problem) throw new Error(problem(path));
    return real;
  };
  const write = [...new Set(grant.write?.map((path) => check(path, true)))];
  const read = [...new Set(grant.read?.map((path) => check(path, false)))].filter((path) => !write.includes(path));
  return { read, write };
}

function problemWith(path: string, writes: boolean, home: string, state: string, policy: ServerPolicy) {
  const { root, boundaries, settingsFolder } = policy;
  const overlaps = (folder: string) => isInside(path, folder) || isInside(folder, path);
  if (isInside(home, path)) return words.holdsHome;
  if (path === "/run" || kernelFolders.some(overlaps)) return words.system;
  if (writes && [...systemFolders, "/etc"].some((folder) => isInside(folder, path))) return words.system;
  // Installed servers keep their code in the state folder.
  if (isInside(path, state))
    return !writes && isInside(dirname(path), join(state, "servers")) ? undefined : words.legatos;
  const settings = settingsFolder && realPath(settingsFolder);
  if (settings && settings !== state && overlaps(settings)) return words.legatos;
  const inner = pathFrom(root, path);
  if (inner && boundaries.hides(inner, {}) && !boundaries.hidesByName?.(inner, {})) return words.hidden;
  if (writes && inner.split("/").some((name) => isGitName(name) || isSettingsEntry(name))) return words.protected;
  return undefined;
}

/** The same boundaries, but that a path which is hidden only for its name is open if it was granted by that name. */
export function openedBy(granted: string[], { root, boundaries }: ServerPolicy): Boundaries {
  const opened = granted.filter((path) => path !== root && boundaries.hidesByName?.(pathFrom(root, path), {}));
  const isOpened = (path: string) =>
    opened.some((folder) => isInside(resolve(root, path), folder)) && boundaries.hidesByName?.(path, {});
  return { ...boundaries, hides: (path, ...reader) => !isOpened(path) && boundaries.hides(path, ...reader) };
}

/** The granted folders, in place of the workspace. Paths are still named from the workspace, as policy names them. */
export class GrantedReach extends Reach {
  override readonly trees: string[];
  private readonly projects: Project[];

  constructor(
    setup: SandboxSetup,
    readonly read: string[],
    private readonly write: string[],
  ) {
    super({ ...setup, multiTenant: true });
    this.trees = outermost([...read, ...write]);
    this.projects = write.map(findProject);
  }

  override writable(): string[] {
    return outermost(this.write);
  }

  override outerRepositories(): string[] {
    return [...new Set(this.projects.flatMap(({ gitFolder }) => (gitFolder ? this.pathOf(gitFolder) : [])))];
  }

  override checkoutsOf(folder: string): string[] {
    return this.projects.flatMap(({ gitFolder, checkout }) => (gitFolder === folder && checkout) || []);
  }
}

export function outermost(paths: string[]): string[] {
  return [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isInside(path, other)));
}
