import fs from "node:fs";
import { join } from "node:path";
import { ancestorsOf, isWithin } from "../../../core/paths.ts";
import { commandWords, sandboxProblems } from "../../../core/wording/commands.ts";
import type { ChangeSet } from "../../../core/workspace.ts";
import { isInside } from "../../../system/paths.ts";
import type { Exit, Launch, Running, SandboxSetup } from "../backend.ts";
import { type Frozen, frozenPaths, setAsideNew } from "../direct-guard.ts";
import { confinedEnvironment } from "../environment.ts";
import { GitSettings } from "../git.ts";
import { findProgram, statOf, trustedPath } from "../host-paths.ts";
import { ChangeGuard } from "../protected-paths.ts";
import { type Survey, Surveyor } from "../survey.ts";
import { LaunchFailure, startContainer } from "./container.ts";
import { initScript, supportFolder } from "./init-script.ts";
import type { MachineView } from "./machine-view.ts";
import { openProxy, proxyVariables } from "./network.ts";
import { Overlay, type RunScript } from "./overlay.ts";
import { OverlayChanges } from "./overlay-changes.ts";
import { watch } from "./watchdog.ts";

/** bwrap takes 9,000 arguments at most, and each mount is slower than the last. */
const maxMounts = 2000;
const threadsPerProcess = 8;
const gitIndex = /(^|\/)\.git\/(.+\/)?index$/;

export class Bubblewrap {
  private readonly git: GitSettings;
  private readonly surveyor: Surveyor;
  private readonly socat: string | undefined;

  constructor(
    private readonly setup: SandboxSetup,
    private readonly programs: { bwrap: string; bash: string },
    private readonly view: MachineView,
  ) {
    this.git = new GitSettings(setup);
    this.surveyor = new Surveyor(setup, this.git);
    this.socat = findProgram("socat", trustedPath(setup));
  }

  readonly runScript: RunScript = async (mounts, script, input) => {
    const options = [...this.view.system, ...mounts, "--setenv", "PATH", "/usr/bin:/bin"];
    const { code, signal, report } = await (await startContainer({ ...this.programs, options, script, input })).ended;
    if (code !== 0) throw new LaunchFailure(`exit status ${code ?? signal}`);
    return report;
  };

  async start(launch: Launch, overlaid: boolean): Promise<Running> {
    const { workspace, boundaries, limits } = this.setup;
    const { root } = workspace;
    const survey = this.surveyor.survey(launch.principal);
    const overlay = overlaid ? new Overlay(root, launch.folder(), this.runScript) : undefined;
    if (launch.pending?.changes.length) await overlay?.lay(launch.pending);
    const frozen: Frozen = overlay ? new Map() : frozenPaths(root, survey);
    const support = this.writeSupport(launch, survey);
    const socat = boundaries?.listsHosts ? this.socat : undefined;
    const options = [
      ...this.mounts(launch, support, overlay?.mountAt(root) ?? ["--bind", root, root]),
      ...this.protections(launch, survey, [...frozen.keys()], overlaid),
      ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", root],
      ...this.variables(launch, socat !== undefined),
    ];
    const args = [
      launch.command,
      `${Math.ceil(limits.fileBytes / 1024)}`,
      `${limits.processes * threadsPerProcess}`,
      socat ?? "",
    ];

    const closeProxy =
      boundaries && socat ? await openProxy(support, boundaries, launch.principal, this.setup.env) : undefined;
    const plan = { ...this.programs, options, script: initScript, args, onOutput: launch.onOutput };
    const container = await startContainer(plan).catch(async (error: unknown) => {
      await closeProxy?.();
      throw error instanceof LaunchFailure ? new Error(sandboxProblems.launcher(plan.bwrap, error.message)) : error;
    });
    const stopWatching = watch(container.pid, overlay?.upper, limits, launch.onExcess);

    const exit = container.ended.then(async ({ code, signal, report }): Promise<Exit> => {
      stopWatching();
      const { connected = [], refused = [] } = (await closeProxy?.()) ?? {};
      const aside = overlay ? [] : setAsideNew(root, frozen, this.surveyor.survey(launch.principal), this.git);
      const notes = [
        report === "left" && commandWords.childrenEnded,
        refused.length > 0 && commandWords.refusedHosts(refused),
        aside.length > 0 && commandWords.setAside(aside),
        code !== 0 && boundaries?.listsHosts && !socat && sandboxProblems.noSocat,
      ];
      return { code, signal, connected, notes: notes.filter((note) => typeof note === "string") };
    });
    return { exit, kill: container.kill, changes: overlay && (() => this.changes(launch, overlay, survey)) };
  }

  private async changes({ readOnly, principal }: Launch, overlay: Overlay, survey: Survey): Promise<ChangeSet> {
    const { workspace, boundaries, limits } = this.setup;
    const ignores = (path: string) => readOnly === true && gitIndex.test(path);
    const set = await new OverlayChanges(workspace, overlay, limits, ignores).read();
    new ChangeGuard(workspace, this.git, set).check(
      survey.guarded,
      (path) => boundaries?.hides(path, principal) ?? false,
    );
    return set;
  }

  /** Made anew for each command and shown read-only, so that no command can lay a symlink in their way. */
  private writeSupport(launch: Launch, { hidden }: Survey): string {
    const support = join(launch.folder(), "support");
    fs.mkdirSync(support);
    fs.writeFileSync(join(support, "gitconfig"), this.git.confinedConfig(`${supportFolder}/gitignore`));
    fs.writeFileSync(join(support, "gitignore"), this.git.excludes(hidden));
    fs.writeFileSync(join(support, "sealed-file"), "", { mode: 0 });
    fs.mkdirSync(join(support, "sealed-folder"), { mode: 0 });
    return support;
  }

  private mounts(launch: Launch, support: string, workspaceMount: string[]): string[] {
    const { view, setup } = this;
    const own = (name: string, place: string) => {
      const folder = join(launch.sessionFolder(), name);
      fs.mkdirSync(folder, { recursive: true });
      return ["--bind", folder, place];
    };
    const emptied = (path: string) =>
      statOf(path)?.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
    const masked = view.masked.filter((path) => !isInside(path, setup.workspace.root));
    return [
      ...view.system,
      ...view.etc,
      ...["--proc", "/proc", "--dev", "/dev", ...own("shm", "/dev/shm")],
      ...own("tmp", "/tmp"),
      ...own("tmp", "/var/tmp"),
      ...own("home", view.home),
      ...view.toolchains,
      ...masked.flatMap(emptied),
      ...["--ro-bind", support, supportFolder],
      ...workspaceMount,
      ...masked.flatMap((path) => ["--remount-ro", path]),
    ];
  }

  /** A mount point can be neither renamed nor removed, and without capabilities not even root can open mode 000. */
  private protections(launch: Launch, survey: Survey, frozen: string[], overlaid: boolean): string[] {
    const { workspace } = this.setup;
    const absolute = (path: string) => join(workspace.root, path);
    const sealed = [...survey.hidden, ...(overlaid ? [] : survey.sockets)].filter(
      (path) => !launch.pending || workspace.stat(path),
    );
    const readOnly = frozen.filter(
      (path) => workspace.stat(path)?.kind !== "symlink" && !sealed.some((folder) => isWithin(path, folder)),
    );
    // Renaming a folder would carry what is in it out from under the rules. An overlay refuses that by itself.
    const pinned = overlaid ? [] : [...new Set([...sealed, ...readOnly].flatMap(ancestorsOf))];
    if (sealed.length + readOnly.length + pinned.length > maxMounts)
      throw new Error(sandboxProblems.tooManyHidden(maxMounts));
    const seal = (path: string) =>
      join(launch.folder(), "support", statOf(absolute(path))?.isDirectory() ? "sealed-folder" : "sealed-file");
    return [
      ...pinned.flatMap((path) => ["--bind", absolute(path), absolute(path)]),
      ...readOnly.flatMap((path) => ["--ro-bind", absolute(path), absolute(path)]),
      ...sealed.flatMap((path) => ["--ro-bind", seal(path), absolute(path)]),
    ];
  }

  private variables({ readOnly }: Launch, proxied: boolean): string[] {
    const variables = {
      ...confinedEnvironment(this.setup.env),
      HOME: this.view.home,
      TMPDIR: "/tmp",
      GIT_CONFIG_SYSTEM: `${supportFolder}/gitconfig`,
      ...(readOnly && { GIT_OPTIONAL_LOCKS: "0" }),
      ...(proxied && proxyVariables),
    };
    // A NUL would end the argument, and begin another.
    return Object.entries(variables).flatMap(([name, value]) =>
      /^[^=\0]+$/.test(name) && !value.includes("\0") ? ["--setenv", name, value] : [],
    );
  }
}
