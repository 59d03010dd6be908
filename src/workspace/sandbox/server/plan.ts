import fs from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import type { Environment } from "../../../core/environment.ts";
import { mcpCauses } from "../../../core/wording/mcp.ts";
import { isInside, realPath } from "../../../system/paths.ts";
import { stateFolder } from "../../../system/state-folder.ts";
import { type FileWorkspace, openWorkspace } from "../../index.ts";
import type { SandboxSetup } from "../backend.ts";
import { defaultLimits } from "../limits.ts";
import { systemFolders } from "../toolchains.ts";
import { downloadsOf } from "./downloads.ts";
import {
  GrantedReach,
  grantedPaths,
  homeIn,
  openedBy,
  outermost,
  type ServerGrant,
  type ServerPolicy,
} from "./grant.ts";
import { followLinks, locateProgram, ownCodeOf } from "./own-code.ts";

/** Besides its own `env`, a server gets only these, which programs need in order to run and hold nothing private. */
const inherited = /^(PATH|LANG|LC_ALL|LC_CTYPE|TZ|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|(REQUESTS|CURL)_CA_BUNDLE)$/;

export interface ServerRequest {
  command: string;
  args: string[];
  /** The server's own variables. */
  env: Record<string, string>;
  cwd: string;
  grant: ServerGrant;
  /** Where the grant's relative paths start. */
  base: string;
  hostEnv: Environment;
  policy: ServerPolicy;
  /** It runs for a tenant of a Legato server. */
  isHosted?: boolean;
  /** How to grant it a host, if not in its own settings. */
  hostRemedy?(host: string): string;
  /** The proxy has refused it a connection, as this sentence says. */
  onRefused(problem: string): void;
  /** The sandbox has killed it, for this reason. */
  onStopped(why: string): void;
}

export type ServerPlan = Awaited<ReturnType<typeof planServer>>;

/** What a server is to see, whichever backend confines it. Throws if its grant or its command is at fault. */
export async function planServer(request: ServerRequest) {
  const { command, args, env, cwd, grant, base, hostEnv, policy } = request;
  const program = locateProgram(command, cwd, env.PATH ?? hostEnv.PATH);
  if (!program) throw new Error(mcpCauses.noProgram(command, "ENOENT"));
  const { read, write } = grantedPaths(grant, base, hostEnv, policy);
  const [home, state] = [homeIn(hostEnv), stateFolder(hostEnv)].map(realPath) as [string, string];
  // A state folder that is missing could not be hidden, and the server could make one.
  fs.mkdirSync(state, { recursive: true, mode: 0o700 });
  const workspace = unboundedWorkspace(policy.root, state);
  const projects = [...new Set([workspace.root, realPath(base)])];
  const code = ownCodeOf(program, args, cwd, [...projects, home, state, "/tmp"]);
  for (const path of [base, cwd, ...args.filter((arg) => arg.startsWith("/"))]) followLinks(path, code.links);

  const isSystem = (path: string) =>
    systemFolders.some((folder) => isInside(path, folder)) &&
    !projects.some((top) => top !== "/" && isInside(path, top));
  const isInState = (path: string) => isInside(path, state);
  const sources = code.sources.filter((path) => !isSystem(path));
  const setup: SandboxSetup = {
    workspace,
    env: hostEnv,
    stateFolder: state,
    boundaries: openedBy([...read, ...write], policy),
    boundariesAt: policy.boundariesAt,
    readable: [],
    limits: defaultLimits,
  };
  const ungranted = sources.filter((path) => !write.some((folder) => isInside(path, folder)));
  const reach = new GrantedReach(
    setup,
    [...read, ...ungranted].filter((path) => !isInState(path)),
    write,
  );
  return {
    setup,
    reach,
    projects,
    downloads: await downloadsOf(request, state),
    links: code.links,
    commandLine: [program, ...args],
    variables: { ...Object.fromEntries(Object.entries(hostEnv).filter(([name]) => inherited.test(name))), ...env },
    /** Read-only, and not searched for hidden files, like the packages that commands see. */
    installed: outermost([...code.installed, ...[...read, ...sources].filter(isInState)]).filter(
      (path) => isInState(path) || !reach.holds(path),
    ),
    /** For finding toolchains. Those under the home folder count even if Legato was started there. */
    toolchainSetup: {
      ...setup,
      workspace: isInside(home, workspace.root) ? { ...workspace, root: state } : workspace,
      env: { ...hostEnv, PATH: [hostEnv.PATH ?? dirname(program), ...code.programFolders].join(delimiter) },
    },
  };
}

/** A workspace refuses paths beyond its project, and a grant may lie anywhere. */
function unboundedWorkspace(root: string, state: string): FileWorkspace {
  const machine = openWorkspace("/", { protectedFolders: [state] });
  const fromTop = (path: string) => resolve(root, path).slice(1) || ".";
  return {
    ...openWorkspace(root),
    stat: (path) => machine.stat(fromTop(path)),
    isReserved: (path) => machine.isReserved(fromTop(path)),
  };
}
