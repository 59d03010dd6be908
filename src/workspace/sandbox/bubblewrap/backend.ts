import fs from "node:fs";
import { isAbsolute, join } from "node:path";
import { ToolError } from "../../../core/errors.ts";
import { denied } from "../../../core/refusals.ts";
import { changeProblems, commandWords, jobWords, sandboxProblems } from "../../../core/wording/commands.ts";
import type { ChangeSet } from "../../../core/workspace.ts";
import { isInside } from "../../../system/paths.ts";
import type { Exit, Launch, Running, SandboxSetup } from "../backend.ts";
import type { Caches } from "../caches.ts";
import { type Frozen, frozenPaths } from "../direct-guard.ts";
import { confinedEnvironment } from "../environment.ts";
import type { GitSettings } from "../git.ts";
import type { Hidden, HiddenFinder } from "../hidden-finder.ts";
import { crossDeviceSigns } from "../hints.ts";
import { findProgram, statOf, trustedPath } from "../host-paths.ts";
import { ChangeGuard } from "../protected-paths.ts";
import type { Reach } from "../reach.ts";
import { StandIns } from "../stand-ins.ts";
import type { Surveyor } from "../survey.ts";
import { LaunchFailure, startContainer, variableOptions } from "./container.ts";
import { ExposureCheck } from "./exposure-check.ts";
import { initScript, ownProxyPort, preludeArguments, supportFolder } from "./init-script.ts";
import type { MachineView } from "./machine-view.ts";
import { type Layout, mountsFor } from "./mounts.ts";
import { foldersAfterRefusal, foldersLikelyRenamed } from "./movable-folders.ts";
import { openProxy, proxyVariables } from "./network.ts";
import { Overlay, type RunScript } from "./overlay.ts";
import { OverlayChanges } from "./overlay-changes.ts";
import { PrivateFolders } from "./private-folders.ts";
import { PublishedPorts } from "./published-ports.ts";
import { rootOnlyPaths } from "./root-only.ts";
import { type Membership, SharedNetworks } from "./shared-network.ts";
import { notesOnUnseenPaths } from "./unseen-paths.ts";
import { watch } from "./watchdog.ts";

/** A repository's monitor is any program that it names, and changes no result. */
const readOnlyGit = {
  GIT_OPTIONAL_LOCKS: "0",
  GIT_CONFIG_COUNT: "1",
  GIT_CONFIG_KEY_0: "core.fsmonitor",
  GIT_CONFIG_VALUE_0: "",
};

export class Bubblewrap {
  private readonly git: GitSettings;
  private readonly surveyor: Surveyor;
  private readonly networks: SharedNetworks;
  private readonly socat: string | undefined;
  /** The contents of protected changes that have gone to a person, by hash. */
  private readonly shown = new Set<string>();

  constructor(
    private readonly setup: SandboxSetup,
    private readonly programs: { bwrap: string; bash: string },
    private readonly reach: Reach,
    private readonly view: MachineView,
    private readonly caches: Caches,
    private readonly finder: HiddenFinder,
  ) {
    this.git = finder.git;
    this.surveyor = finder.surveyor;
    this.socat = findProgram("socat", trustedPath(setup));
    const nsenter = findProgram("nsenter", [...trustedPath(setup), "/usr/bin"]);
    this.networks = new SharedNetworks({ ...programs, options: view.system }, nsenter);
  }

  readonly runScript: RunScript = async (mounts, script, input) => {
    const options = [...this.view.system, ...mounts, "--setenv", "PATH", "/usr/bin:/bin"];
    const { code, signal, report } = await (await startContainer({ ...this.programs, options, script, input })).ended;
    if (code !== 0) throw new LaunchFailure(`exit status ${code ?? signal}`);
    return report;
  };

  async start(launch: Launch, overlaid: boolean): Promise<Running> {
    const { setup, reach, view } = this;
    const hidden = await this.finder.find(launch, view.secret);
    const { survey, history, marks } = hidden;
    const frozen: Frozen = overlaid ? new Map() : frozenPaths(reach.root, survey, launch.background);
    const layout = await this.layOut(launch, hidden, overlaid, frozen);
    const { standIns, overlays, own } = layout;
    const restoreScratch = overlaid && !launch.readOnly && !launch.movable ? own.checkpoint() : undefined;
    const exposure = new ExposureCheck(overlaid ? 0 : survey.hidden.length, launch.onExcess);
    const onOutput = (chunk: Buffer) => exposure.isSafe() && launch.onOutput(chunk);
    const network = await this.networks.join(launch.sessionFolder(), launch.background === true);
    const unmark = this.finder.indexMarks.setInPlace(overlaid ? [] : marks);
    const { container, closeProxy } = await this.launch(layout, network, onOutput).catch((error: unknown) => {
      unmark();
      network?.leave();
      throw error instanceof LaunchFailure
        ? new Error(sandboxProblems.launcher(this.programs.bwrap, error.message))
        : error;
    });
    const stopWatching = watch(container.pid, launch.folder(), setup.limits, launch.onExcess);
    exposure.watch(container.pid);
    const guard = this.finder.guard(launch, hidden, overlaid ? undefined : { frozen, shown: this.shown });
    const publishes = launch.background && !setup.multiTenant;
    const ports =
      publishes && network && this.socat ? new PublishedPorts(container.pid, network, this.socat) : undefined;

    const notesOnHidden = () => {
      const read = standIns.read();
      return read.length > 0 ? [commandWords.standIns(read, survey.askable)] : [];
    };
    const exit = container.ended.then(async ({ code, signal, report }): Promise<Exit> => {
      stopWatching();
      exposure.stop();
      unmark();
      await ports?.close();
      network?.leave();
      const { connected = [], refused = [] } = (await closeProxy?.()) ?? {};
      const onGuarded = await guard.finish();
      const onHidden = notesOnHidden();
      const unwritten = overlaid ? [] : standIns.written();
      const notes = [
        ...onHidden,
        unwritten.length > 0 && `[${changeProblems.hidden(unwritten, survey.askable)}]`,
        report === "left" && commandWords.childrenEnded,
        refused.length > 0 && commandWords.refusedHosts(refused),
        ...onGuarded,
        code !== 0 && setup.boundaries?.listsHosts && !this.socat && sandboxProblems.noSocat,
        code === 0 && this.git.leavesUnsigned(launch.command) && commandWords.unsigned,
      ];
      return { code, signal, connected, notes: notes.filter((note) => typeof note === "string") };
    });

    return {
      exit,
      kill: container.kill,
      isExposed: guard.isExposed,
      notesOn: (output) => history.notesOn(output),
      explain: (errors) => {
        const blocking = overlaid || standIns.written().length > 0 ? [] : standIns.blocking(errors);
        return [
          ...(blocking.length > 0 ? [`[${changeProblems.hidden(blocking, survey.askable)}]`] : []),
          ...notesOnUnseenPaths({ launch, own, errors }, setup, reach, view),
        ];
      },
      notesSoFar: async () => [
        ...notesOnHidden(),
        ...(!network ? [jobWords.ownNetwork] : publishes && !ports ? [jobWords.notPublished] : []),
        ...((await ports?.list()) ?? []).map(({ port, published }) => jobWords.listening(port, published)),
      ],
      publishedPorts: async () => ((await ports?.list()) ?? []).map(({ published }) => published),
      ...(overlays[0] && {
        changes: (output) => this.changes(layout, output),
        // A job's server may have acted on what the first attempt sent it.
        prepareRetry: async (output) => {
          if (network || !restoreScratch || !crossDeviceSigns.test(output)) return undefined;
          const movable = foldersAfterRefusal(launch.command, output, this.choice(hidden));
          return movable.length > 0 && (await restoreScratch()) ? { movable } : undefined;
        },
      }),
    };
  }

  private choice({ survey, history }: Hidden) {
    const covered = history.covered.map((path) => this.reach.pathOf(path));
    return { reach: this.reach, ...this.setup, hidden: [...survey.hidden, ...covered] };
  }

  private async layOut(launch: Launch, hidden: Hidden, overlaid: boolean, frozen: Frozen): Promise<Layout> {
    const { survey, history, marks } = hidden;
    const own = new PrivateFolders(launch.sessionFolder(), this.view.home, this.caches);
    // Made anew for each command and shown read-only, so that no command can lay a symlink in their way.
    const support = join(launch.folder(), "support");
    fs.mkdirSync(support);
    const standIns = new StandIns(join(support, "hidden"), this.reach, survey, this.git);
    const hasHiddenHistory = history.stores.length > 0;
    const isMarked = hasHiddenHistory && !launch.background;
    this.git.writeConfined(support, supportFolder, survey.hidden, {
      byTimeAndSize: standIns.areTracked && !isMarked,
      hasHiddenHistory,
      isMarked,
      notCheckedOut: overlaid ? [] : history.innerPaths,
    });

    const choice = this.choice(hidden);
    const movable =
      overlaid && !launch.readOnly ? (launch.movable ?? foldersLikelyRenamed(launch.command, choice)) : [];
    // A copy that fails, as of another user's files, leaves its layer half made.
    const overlays = overlaid
      ? await this.overlays(launch, movable, "a").catch((error) =>
          error instanceof LaunchFailure && movable.length > 0 ? this.overlays(launch, [], "b") : Promise.reject(error),
        )
      : [];
    for (const one of marks) {
      for (const copy of overlays.flatMap((overlay) => overlay.shadow(join(one.gitFolder, "index")) ?? []))
        this.finder.indexMarks.set(one, copy, true);
    }
    const hooks = this.git
      .usersHooks()
      .flatMap(([, path]) => (isAbsolute(path) && !this.reach.holds(path) && statOf(path) ? path : []));
    // The user may have opened one on purpose, or may work in it.
    const opened = [...this.setup.readable, ...hidden.granted.paths, ...this.reach.trees];
    const rootOnly = (await rootOnlyPaths(["/usr"])).filter(
      (path) =>
        statOf(path) && ![...opened, ...this.view.masked].some((one) => isInside(path, one) || isInside(one, path)),
    );
    return { ...hidden, launch, rootOnly, standIns, own, support, overlays, hooks, frozen: [...frozen.keys()] };
  }

  private async overlays({ folder, pending }: Launch, movable: string[], attempt: string): Promise<Overlay[]> {
    const overlays = this.reach.trees.map(
      (tree, index) => new Overlay(tree, join(folder(), attempt + index), this.runScript),
    );
    for (const overlay of overlays) {
      if (pending) await overlay.lay(pending, this.reach.root);
      await overlay.copyUp(movable.map((path) => this.reach.absolute(path)));
    }
    return overlays;
  }

  private async launch(layout: Layout, network: Membership | undefined, onOutput: (chunk: Buffer) => void) {
    const { setup, reach } = this;
    const { boundaries, limits } = setup;
    const { launch, support } = layout;
    const socat = boundaries?.listsHosts && !launch.readOnly ? this.socat : undefined;
    const proxyPort = network?.proxyPort ?? ownProxyPort;
    const options = [
      ...mountsFor(layout, setup, reach, this.view),
      ...["--chdir", reach.root],
      ...this.variables(launch, socat ? proxyVariables(proxyPort, boundaries?.listsLoopback) : {}),
    ];
    const args = [launch.command, ...preludeArguments(limits, socat, proxyPort), needsFreshIndex(layout) ? "yes" : ""];
    const closeProxy =
      boundaries && socat
        ? await openProxy(support, (host, port) => boundaries.hostAccess(host, port, launch.principal), setup.env)
        : undefined;
    try {
      const plan = { ...this.programs, options, script: initScript, args, onOutput };
      return { container: await startContainer({ ...plan, enter: network?.enter }), closeProxy };
    } catch (error) {
      await closeProxy?.();
      throw error;
    }
  }

  private async changes(layout: Layout, output: string): Promise<ChangeSet> {
    const { launch, overlays, survey, standIns, history, marks } = layout;
    const { workspace, limits } = this.setup;
    const hides = (path: string) => this.surveyor.hides(path, launch);
    // What it did around a hidden file that it could not change is half a job, such as half a move.
    const unchanged = [...new Set([...standIns.written(), ...(launch.readOnly ? [] : standIns.blocking(output))])];
    if (unchanged.length > 0) throw denied(changeProblems.hidden(unchanged, survey.askable));

    for (const one of launch.readOnly ? [] : marks) {
      for (const index of overlays.flatMap((overlay) => overlay.changed(join(one.gitFolder, "index")))) {
        if (!this.finder.indexMarks.set(one, index, false)) throw new ToolError(changeProblems.indexLocked);
      }
    }
    const set = await new OverlayChanges(workspace, this.reach, limits, launch.readOnly === true).read(overlays);
    history.check(set, output);
    const kept = standIns.withoutCopies(set, hides, survey.askable);
    const marked = await new ChangeGuard(workspace, this.reach, this.git, kept).marked(survey, hides);
    for (const { protection, after } of marked.changes)
      if (protection && after?.kind === "file") this.shown.add(after.hash);
    return marked;
  }

  private variables({ readOnly }: Launch, proxy: Record<string, string>): string[] {
    const variables = {
      ...confinedEnvironment(this.setup.env),
      ...this.caches.variables,
      HOME: this.view.home,
      TMPDIR: "/tmp",
      GIT_CONFIG_SYSTEM: `${supportFolder}/gitconfig`,
      ...(readOnly && readOnlyGit),
      ...proxy,
    };
    return variableOptions(variables);
  }
}

/**
 * Files get new inodes when they leave an overlay, so git's index takes them for changed until it is refreshed. Most
 * of git's commands do that by themselves, but not `merge --abort`, `apply --index` or `diff-index`.
 */
function needsFreshIndex({ launch: { command, readOnly }, overlays }: Layout): boolean {
  return overlays.length > 0 && (readOnly ? /\bdiff-(index|files)\b/ : /(^|[\s;&|(])git\s/).test(command);
}
