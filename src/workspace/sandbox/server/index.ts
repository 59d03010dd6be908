import type { Environment } from "../../../core/environment.ts";
import { messageOf } from "../../../core/errors.ts";
import { orUnconfined, sandboxProblems } from "../../../core/wording/commands.ts";
import { serverSandboxWords as words } from "../../../core/wording/server-sandbox.ts";
import { attempt } from "../../../system/errors.ts";
import { isInside, realPath } from "../../../system/paths.ts";
import type { ProcessGroup } from "../../../system/process-group.ts";
import { stateFolder } from "../../../system/state-folder.ts";
import { checkLaunch, checkPrograms } from "../bubblewrap/probe.ts";
import { findProgram, trustedPath } from "../host-paths.ts";
import { findSandboxRuntime } from "../sandbox-runtime.ts";
import { Scratch } from "../scratch.ts";
import { startInBubblewrap } from "./bubblewrap.ts";
import { type Covers, findCovers } from "./covers.ts";
import { homeIn, type ServerGrant } from "./grant.ts";
import { planServer, type ServerPlan, type ServerRequest } from "./plan.ts";
import { startInSandboxRuntime } from "./sandbox-runtime.ts";

export interface ConfinedServer extends ProcessGroup {
  /** Why it must be started afresh, if its folders now hold something that the sandbox does not cover. */
  whyOutdated(): string | undefined;
}

export type Launcher = (
  request: ServerRequest,
  plan: ServerPlan,
  covers: Covers,
  folder: string,
) => Promise<ProcessGroup>;

/** Why an MCP server with this grant cannot be confined here, and what to do. Nothing, if it can. It tries the sandbox. */
export function whyNoSandbox(env: Environment, project: string, grant: ServerGrant = {}): Promise<string | undefined> {
  return findLauncher(env, project, grant).then(() => undefined, reasonOf);
}

/** Rejects, with the cause and the remedy, rather than start it with more than it was granted. */
export async function startConfined(request: ServerRequest, launcher?: Launcher): Promise<ConfinedServer> {
  const start =
    launcher ??
    (await findLauncher(request.hostEnv, request.base, request.grant).catch((error) => {
      throw new Error(words.unavailable(reasonOf(error)));
    }));
  const plan = await planServer(request);
  const scratch = new Scratch(plan.setup, plan.reach);
  let covers: Covers | undefined;
  const cleanUp = async () => {
    await covers?.close();
    await scratch.close();
  };
  try {
    const folder = scratch.newFolder();
    covers = await findCovers(plan, scratch, folder);
    const group = await start(request, plan, covers, folder);
    const { whyOutdated } = covers;
    const stopWatching = covers.watch(request.onStopped);
    const stop = async () => {
      stopWatching();
      await group.stop();
      // A last look, for what it left behind.
      attempt(whyOutdated);
      await cleanUp();
    };
    return { ...group, whyOutdated, stop };
  } catch (error) {
    await cleanUp();
    throw error;
  }
}

async function findLauncher(env: Environment, project: string, { hosts = [] }: ServerGrant): Promise<Launcher> {
  const { platform } = process;
  if (platform === "darwin") {
    const program = findSandboxRuntime();
    if (!program) throw new Error(sandboxProblems.notOnMac);
    return (...launch) => startInSandboxRuntime(program, ...launch);
  }
  if (platform !== "linux") throw new Error(sandboxProblems.noPlatform(platform));
  // Programs in the project are not trusted, but a folder that holds the home folder is no project.
  const root = isInside(homeIn(env), project) ? stateFolder(env) : project;
  const path = trustedPath({ env, workspace: { root: realPath(root) } });
  const [bwrap, socat] = [findProgram("bwrap", path), findProgram("socat", path)];
  if (!bwrap) throw new Error(sandboxProblems.missing);
  const programs = await checkPrograms(bwrap, path);
  await checkLaunch(programs);
  if (hosts.length > 0 && !socat) throw new Error(words.noSocat);
  return (...launch) => startInBubblewrap({ ...programs, socat }, ...launch);
}

/** The diagnoses are those of commands, for which the way out is another. */
function reasonOf(error: unknown): string {
  return messageOf(error).replace(orUnconfined, words.orUnconfined);
}
