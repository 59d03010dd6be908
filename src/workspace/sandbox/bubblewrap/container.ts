import { type ChildProcess, spawn } from "node:child_process";
import type { Duplex } from "node:stream";
import type { Environment } from "../../../core/environment.ts";
import { messageOf } from "../../../core/errors.ts";
import { attempt } from "../../../system/errors.ts";

const startWithinMs = 30_000;
const isolation = [
  ...["--unshare-all", "--unshare-user", "--cap-drop", "ALL"],
  ...["--die-with-parent", "--new-session", "--as-pid-1"],
];

/** The launcher failed before it ran anything. The message is what it said. */
export class LaunchFailure extends Error {}

export interface Programs {
  bwrap: string;
  bash: string;
}

export interface ContainerPlan extends Programs {
  /** Mounts and variables, as arguments for bwrap. */
  options: string[];
  /** Runs as process 1, so that everything ends with it. It may report to descriptor 3. */
  script: string;
  args?: string[];
  input?: string;
  /** Leaves its input open, and its output unread, for the caller. */
  interactive?: boolean;
  onOutput?(chunk: Buffer): void;
  /** A command line that starts bwrap in another container's network, which this one then shares. */
  enter?: string[];
  /** It only holds a network for other containers, each of which needs a user namespace inside its own. */
  hostsOthers?: boolean;
}

export interface Container {
  /** The script's process, as this machine numbers it. */
  pid: number;
  launcher: ChildProcess;
  ended: Promise<{ code: number | null; signal: NodeJS.Signals | null; report: string }>;
  kill(signal: "SIGTERM" | "SIGKILL"): void;
}

/** Resolves once the script runs inside the sandbox, so that no failure of bwrap's can pass for the script's own. */
export async function startContainer({
  bwrap,
  bash,
  options,
  script,
  args = [],
  input,
  interactive,
  onOutput,
  enter = [],
  hostsOthers,
}: ContainerPlan): Promise<Container> {
  // If this process died before bwrap tied itself to it, nobody hears the greeting and the script goes no further.
  const greeted = `printf + >&3 || exit\n${script}`;
  const [program = bwrap, ...launcher] = [...enter, bwrap];
  const sharing = [...(enter.length > 0 ? ["--share-net"] : []), ...(hostsOthers ? [] : ["--disable-userns"])];
  const child = spawn(
    program,
    [
      ...launcher,
      ...isolation,
      ...sharing,
      "--info-fd",
      "4",
      "--args",
      "5",
      "--",
      bash,
      "-pc",
      greeted,
      "sandbox",
      ...args,
    ],
    {
      cwd: "/",
      env: {},
      // Out of the terminal's reach, where Ctrl-C would kill it with no chance to clean up.
      detached: true,
      stdio: [input === undefined && !interactive ? "ignore" : "pipe", "pipe", "pipe", "pipe", "pipe", "pipe"],
    },
  );
  const [stdin, stdout, stderr, reports, info, optionsPipe] = (child.stdio ?? []) as unknown as (Duplex | null)[];
  // A launcher that fails closes its pipes unread.
  for (const pipe of [stdin, stdout, stderr, reports, info, optionsPipe]) pipe?.on("error", () => {});
  optionsPipe?.end(options.map((option) => `${option}\0`).join(""));
  optionsPipe?.resume();
  if (!interactive) {
    stdin?.end(input);
    stdout?.on("data", (chunk: Buffer) => onOutput?.(chunk));
  }

  return new Promise((resolve, reject) => {
    const heard = { said: "", report: "", info: "" };
    let pid = 0;
    const kill = (signal: "SIGTERM" | "SIGKILL") => {
      // Process 1 ignores SIGTERM, so that goes to its group. When it is killed, the kernel kills the rest.
      if (child.exitCode === null && child.signalCode === null)
        attempt(() => process.kill(signal === "SIGTERM" ? -pid : pid, signal));
    };
    const fail = (said: string) => {
      clearTimeout(timer);
      reject(new LaunchFailure(said));
    };
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      fail(`no answer in ${startWithinMs / 1000} s`);
    }, startWithinMs);
    const ended: Container["ended"] = new Promise((end) => {
      child.once("close", (code, signal) => {
        fail(heard.said.trim() || `exit status ${code ?? signal}`);
        end({ code, signal, report: heard.report.slice(1) });
      });
    });
    const hear = (kind: keyof typeof heard) => (chunk: Buffer) => {
      if (kind === "report" || heard[kind].length < 4096) heard[kind] += chunk;
      pid ||= Number(/"child-pid": *(\d+)\D/.exec(heard.info)?.[1] ?? 0);
      if (!pid || !heard.report) return;
      clearTimeout(timer);
      resolve({ pid, launcher: child, ended, kill });
    };
    child.on("error", (error) => fail(messageOf(error)));
    stderr?.on("data", hear("said"));
    reports?.on("data", hear("report"));
    info?.on("data", hear("info"));
  });
}

/** Arguments for bwrap. A NUL would end the argument, and begin another. */
export function variableOptions(variables: Environment): string[] {
  return Object.entries(variables).flatMap(([name, value]) =>
    /^[^=\0]+$/.test(name) && value !== undefined && !value.includes("\0") ? ["--setenv", name, value] : [],
  );
}
