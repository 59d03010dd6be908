import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { sandboxProblems } from "../../core/wording/commands.ts";
import { isInside, realPath } from "../../system/paths.ts";
import type { Backend, Launch, Running, SandboxSetup } from "./backend.ts";
import { frozenPaths } from "./direct-guard.ts";
import { confinedEnvironment } from "./environment.ts";
import { type Hidden, HiddenFinder } from "./hidden-finder.ts";
import { statOf, trustedPath } from "./host-paths.ts";
import { startShell } from "./process-tree.ts";
import type { Reach } from "./reach.ts";
import { removeTree, type Scratch } from "./scratch.ts";
import { toolchainPaths } from "./toolchains.ts";

const startWithinMs = 30_000;
/** It lets a command read whatever is not denied, so these are the places where people keep things. */
const privatePlaces = [
  ...["/Users", "/Volumes", "/home", "/root", "/mnt", "/media", "/srv", "/tmp", "/var/tmp", "/var/root"],
  ...["/etc/shadow", "/etc/gshadow", "/etc/master.passwd", "/etc/ssh", "/etc/ssl/private"],
];

export const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

/** The command-line program of the optional package, if that is installed. */
export function findSandboxRuntime(): string | undefined {
  try {
    return join(dirname(createRequire(import.meta.url).resolve("@anthropic-ai/sandbox-runtime")), "cli.js");
  } catch {
    return undefined;
  }
}

/** Confinement with no overlay and no network, for macOS. Throws the diagnosis if it cannot run a command. */
export async function openSandboxRuntime(
  setup: SandboxSetup,
  reach: Reach,
  program: string,
  scratch: Scratch,
): Promise<Backend> {
  const folder = scratch.newFolder();
  const { rgPath } = await import("@vscode/ripgrep");
  const finder = new HiddenFinder(setup, reach, () => scratch.newFolder());
  const backend = new SandboxRuntime(setup, reach, program, rgPath, dirname(dirname(folder)), finder);
  try {
    const places = { folder: () => folder, sessionFolder: () => join(folder, "session") };
    const trial = await backend.start({
      command: "true",
      session: "",
      principal: {},
      ...places,
      onOutput() {},
      onExcess() {},
    });
    await trial.exit;
    return backend;
  } finally {
    await removeTree(folder);
  }
}

/** `read` and `write` are absolute. `hidden` and `frozen` are as the workspace names them. */
export function runtimeSettings(
  { workspace, env, stateFolder }: SandboxSetup,
  scratchFolder: string,
  ripgrep: string,
  { read, write, hosts, hidden, frozen }: Record<"read" | "write" | "hosts" | "hidden" | "frozen", string[]>,
) {
  // On macOS these are patterns, with no way to escape a bracket.
  const literally = (path: string) =>
    join(workspace.root, process.platform === "darwin" ? path.replace(/[[\]*]/g, "?") : path);
  const denied = [...privatePlaces, tmpdir(), scratchFolder, env.HOME, stateFolder, workspace.root]
    .flatMap((path) => (path && path !== "/" ? realPath(resolve(path)) : []))
    .filter((path) => statOf(path) && !(path === workspace.root && read.some((tree) => isInside(path, tree))));
  return {
    network: { allowedDomains: hosts, deniedDomains: [] },
    filesystem: {
      denyRead: [...new Set(denied), ...hidden.map(literally)],
      allowRead: read,
      allowWrite: write,
      denyWrite: [...hidden, ...frozen].map(literally),
    },
    ripgrep: { command: ripgrep },
  };
}

/** The library is a singleton, and tenants share this process, so each command gets a process of its own for it. */
class SandboxRuntime implements Backend {
  readonly confinement = { confined: true, overlay: false } as const;
  private readonly toolchains: string[];

  constructor(
    private readonly setup: SandboxSetup,
    private readonly reach: Reach,
    private readonly program: string,
    private readonly ripgrep: string,
    private readonly scratchFolder: string,
    private readonly finder: HiddenFinder,
  ) {
    this.toolchains = toolchainPaths(setup).map(realPath);
  }

  async start(launch: Launch): Promise<Running> {
    const { root } = this.setup.workspace;
    const { git, indexMarks } = this.finder;
    const hidden = await this.finder.find(launch, []);
    const { survey, history, marks } = hidden;
    const frozen = frozenPaths(root, survey);
    const own = join(launch.sessionFolder(), "own");
    fs.mkdirSync(own, { recursive: true });
    const write = (name: string, text: string) => {
      fs.writeFileSync(join(launch.folder(), name), text);
      return join(launch.folder(), name);
    };
    const greeting = randomUUID();
    const hasHiddenHistory = history.stores.length > 0;
    const treatment = { byTimeAndSize: false, hasHiddenHistory, isMarked: hasHiddenHistory };
    git.writeConfined(launch.folder(), launch.folder(), survey.hidden, {
      ...treatment,
      notCheckedOut: history.innerPaths,
    });
    const packs = hasHiddenHistory && { GIT_ALTERNATE_OBJECT_DIRECTORIES: history.copyPacks(launch.folder()) };
    const gitconfig = join(launch.folder(), "gitconfig");
    const script = write(
      "command.sh",
      this.script(launch, greeting, { HOME: own, TMPDIR: own, GIT_CONFIG_SYSTEM: gitconfig, ...packs }),
    );
    const settings = write("settings.json", JSON.stringify(this.rules(launch, own, hidden, [...frozen.keys()])));

    const unmark = indexMarks.setInPlace(marks);
    const args = ["--settings", settings, "-c", `/bin/bash ${quoted(script)}`];
    const running = await this.launch(args, greeting, launch).catch((error: unknown) => {
      unmark();
      throw error;
    });
    const guard = this.finder.guard(launch, hidden, { frozen });
    const exit = running.exit.then(async (ended) => {
      unmark();
      return { ...ended, notes: [...ended.notes, ...(await guard.finish())] };
    });
    return { exit, kill: running.kill, isExposed: guard.isExposed, notesOn: (output) => history.notesOn(output) };
  }

  close(): Promise<void> {
    return this.finder.history.close();
  }

  /** The command's variables are set inside, since NODE_OPTIONS or PATH could make the launcher run the workspace's code. */
  private script({ command }: Launch, greeting: string, places: Record<string, string>): string {
    const { env, limits } = this.setup;
    const variables = Object.entries({ ...confinedEnvironment(env), ...places }).map(
      ([name, value]) => `${name}=${value}`,
    );
    const words = ["/usr/bin/env", "-i", ...variables, "/bin/bash", "-c", command, "bash"].map(quoted);
    return `ulimit -f ${Math.ceil(limits.fileBytes / 1024)}\nprintf ${greeting}\nexec ${words.join(" ")}\n`;
  }

  private rules({ folder, reads = [], readOnly }: Launch, own: string, found: Hidden, frozen: string[]) {
    const hidden = [...found.survey.hidden, ...found.history.covered.map((path) => this.reach.pathOf(path))];
    return runtimeSettings(this.setup, this.scratchFolder, this.ripgrep, {
      read: [...this.reach.trees, ...reads, folder(), own, dirname(dirname(this.program)), ...this.toolchains],
      write: [...(readOnly ? [] : this.reach.writable()), own],
      hosts: [],
      hidden,
      frozen,
    });
  }

  /** Whatever comes before the script's greeting is the launcher's own. */
  private async launch(args: string[], greeting: string, { folder, onOutput }: Launch): Promise<Running> {
    let said: Buffer | undefined = Buffer.alloc(0);
    let onGreeting = () => {};
    const greeted = new Promise<void>((resolve) => {
      onGreeting = resolve;
    });
    const listen = (chunk: Buffer) => {
      if (!said) return onOutput(chunk);
      said = Buffer.concat([said, chunk]);
      const at = said.indexOf(greeting);
      if (at < 0) return;
      onOutput(said.subarray(at + greeting.length));
      said = undefined;
      onGreeting();
    };
    const line = `exec ${[process.execPath, this.program, ...args].map(quoted).join(" ")}`;
    const env = { PATH: trustedPath(this.setup).join(delimiter), HOME: folder() };
    const running = await startShell(line, this.setup.workspace.root, env, listen);
    const timer = setTimeout(() => running.kill("SIGKILL"), startWithinMs);
    await Promise.race([greeted, running.exit]).finally(() => clearTimeout(timer));
    if (said) throw new Error(sandboxProblems.launcher("sandbox-runtime", said.toString().trim() || "it said nothing"));
    return running;
  }
}
