import type { ChildProcessWithoutNullStreams } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { sandboxProblems } from "../../../core/wording/commands.ts";
import { serverSandboxWords } from "../../../core/wording/server-sandbox.ts";
import { authorityOf } from "../../../policy/host-names.ts";
import { hostMatcher, parseDestination } from "../../../policy/hosts.ts";
import { isInside, realPath } from "../../../system/paths.ts";
import { groupOf, type ProcessGroup } from "../../../system/process-group.ts";
import type { HostAccess } from "../../network/dial.ts";
import { LaunchFailure, type Programs, startContainer, variableOptions } from "../bubblewrap/container.ts";
import { ownProxyPort, preludeArguments, serverScript, supportFolder } from "../bubblewrap/init-script.ts";
import { type MachineView, viewOfMachine } from "../bubblewrap/machine-view.ts";
import { bind, emptied, protections, readOnly } from "../bubblewrap/mounts.ts";
import { openProxy, proxyVariables } from "../bubblewrap/network.ts";
import { rootOnlyPaths } from "../bubblewrap/root-only.ts";
import { watch } from "../bubblewrap/watchdog.ts";
import { statOf } from "../host-paths.ts";
import { StandIns } from "../stand-ins.ts";
import type { Covers } from "./covers.ts";
import { downloadVariables } from "./downloads.ts";
import { outermost } from "./grant.ts";
import { nodeProxyScript } from "./node-proxy.ts";
import type { ServerPlan, ServerRequest } from "./plan.ts";

const downloadsFolder = "/run/downloads";

/** `folder` is empty and private. */
export async function startInBubblewrap(
  { socat, ...programs }: Programs & { socat?: string },
  request: ServerRequest,
  plan: ServerPlan,
  covers: Covers,
  folder: string,
): Promise<ProcessGroup> {
  const { setup, reach } = plan;
  const view = viewOfMachine(plan.toolchainSetup, reach, dirname(dirname(folder)));
  const support = join(folder, "support");
  for (const name of ["support", "home", "tmp", "shm"]) fs.mkdirSync(join(folder, name));
  fs.writeFileSync(join(support, "proxy.cjs"), nodeProxyScript);
  const standIns = new StandIns(join(support, "hidden"), reach, covers.survey, covers.git);
  const cwd = realPath(request.cwd);
  const { masked, mounts } = await mountsOf(plan, view, folder, cwd);
  const options = [
    ...mounts,
    ...protections({ ...covers, standIns, overlays: [] }, setup, reach),
    // These may lie in the state folder, which a wider grant shows as a stand-in.
    ...plan.installed.filter((path) => reach.holds(path)).flatMap(readOnly),
    ...[...masked, "/dev", "/"].flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", cwd],
    ...variableOptions({
      HOME: view.home,
      TMPDIR: "/tmp",
      ...(plan.downloads && downloadVariables(downloadsFolder)),
      ...plan.variables,
      ...(socat && networkVariables(plan)),
    }),
  ];
  const args = ["", ...preludeArguments(setup.limits, socat, ownProxyPort), ...plan.commandLine];
  // It runs even if no host is granted, so that the user learns which ones the server asks for.
  const closeProxy = await openProxyFor(request, support);
  try {
    const { pid, launcher, kill } = await startContainer({
      ...programs,
      options,
      script: serverScript,
      args,
      interactive: true,
    });
    const stopWatching = watch(pid, folder, setup.limits, request.onStopped);
    launcher.stdin?.write("\n");
    return groupOf(launcher as ChildProcessWithoutNullStreams, kill, () => {
      stopWatching();
      return closeProxy();
    });
  } catch (error) {
    await closeProxy();
    throw error instanceof LaunchFailure ? new Error(sandboxProblems.launcher(programs.bwrap, error.message)) : error;
  }
}

/** A later mount covers an earlier one. `masked` are empty, and yet to be made read-only. */
async function mountsOf(
  { reach, installed, links, projects, downloads }: ServerPlan,
  view: MachineView,
  folder: string,
  cwd: string,
) {
  const own = [
    ["shm", "/dev/shm"],
    ["tmp", "/tmp"],
    ["tmp", "/var/tmp"],
    ["home", view.home],
  ] as const;
  const granted = [...installed, ...reach.trees];
  const isUnder = (folders: string[]) => (path: string) => folders.some((top) => isInside(path, top));
  // The project is masked too: a write there should fail, and not vanish into the private home or /tmp around it.
  const maskable = projects.filter((top) => ![...own.map(([, shown]) => shown), "/usr"].some(isUnder([top])));
  const masked = outermost([...view.masked, ...(await rootOnlyPaths(["/usr"])), ...maskable]).filter(
    (path) => statOf(path) && !isUnder(granted)(path),
  );
  const isThere = (path: string) =>
    isUnder(granted)(path) || (isUnder([...view.shown, "/proc", "/dev"])(path) && !isUnder(masked)(path));
  const isMountPoint = (link: string) => [...view.shown, ...own.map(([, shown]) => shown)].some(isUnder([link]));
  const writable = reach.writable();
  const mounts = [
    ...view.system,
    ...view.etc,
    ...["--proc", "/proc", "--dev", "/dev"],
    ...own.flatMap(([name, shown]) => ["--bind", join(folder, name), shown]),
    ...view.toolchains,
    ...masked.flatMap(emptied),
    ...[...links].flatMap(([link, target]) => (isThere(link) || isMountPoint(link) ? [] : ["--symlink", target, link])),
    ...(isThere(cwd) ? [] : ["--dir", cwd]),
    ...installed.flatMap(readOnly),
    ...reach.trees.filter((tree) => !writable.includes(tree)).flatMap(readOnly),
    ...writable.flatMap(bind),
    ...(downloads ? ["--bind", downloads, downloadsFolder] : []),
    ...["--ro-bind", join(folder, "support"), supportFolder],
  ];
  return { masked, mounts };
}

/** `localhost` is the user's machine, and is granted or refused like any other host. */
function networkVariables({ variables }: ServerPlan): Record<string, string> {
  const NODE_OPTIONS = `--require ${supportFolder}/proxy.cjs ${variables.NODE_OPTIONS ?? ""}`.trim();
  return { ...proxyVariables(ownProxyPort), NO_PROXY: "", no_proxy: "", NODE_OPTIONS };
}

function openProxyFor({ grant, policy, hostEnv, hostRemedy, onRefused }: ServerRequest, folder: string) {
  const isGranted = hostMatcher(grant.hosts ?? [], "surely");
  const isCapped = (host: string, port: number) =>
    policy.isBeyondOrganisation?.({ host: parseDestination(host).host, port });
  const access: HostAccess = (host, port) => {
    if (policy.boundaries.hostAccess(host, port, {}) === "denied") return "denied";
    return isGranted({ host: parseDestination(host).host, port }) && !isCapped(host, port) ? "listed" : "unlisted";
  };
  return openProxy(folder, access, hostEnv, (target, why) => {
    const isUnlisted = access(target.host, target.port) === "unlisted";
    const remedy = isCapped(target.host, target.port)
      ? serverSandboxWords.beyondOrganisation
      : hostRemedy?.(authorityOf(target));
    const problem = serverSandboxWords.refusedHost(authorityOf(target), isUnlisted ? remedy : why);
    onRefused(problem);
    return serverSandboxWords.refusal(problem);
  });
}
