import { listOf, oneLine, plural } from "../text.ts";
import { byteSize } from "./files.ts";

export const commandDescriptions = {
  run_command: "Run a shell command. No stdin. background: keep it running. direct: only if told to.",
  jobs: "List background jobs, or read or stop one.",
};

const useDirect = "Set direct to true to run it without rollback.";

export const commandWords = {
  empty: "The command is empty.",
  nul: "The command holds a NUL character.",
  timeoutTooLong: (most: number) => `timeout_ms must be at most ${most}.`,
  notStarted: (cause: string) => `The command could not be started: ${cause}`,
  closed: "the runtime is closing.",
  noOutput: "[No output.]",
  omitted: (bytes: number) => `\n[${byteSize(bytes)} of output omitted]\n`,
  exited: (code: number) => `[Exit code ${code}.]`,
  signalled: (signal: string) => `[Ended by ${signal}.]`,
  summary: (code: number) => `exit code ${code}`,
  stopped: (why: string, output: string) => `${why} Its output so far:\n${output}`,
  notKept: (why: string, output: string) =>
    `None of the command's file changes were kept. ${why} Its output:\n${output}`,
  untouched: "No file was changed.",
  childrenEnded: "[Processes that it left running were ended. Set background to true for one that must last.]",
  notUndoable: "[It writes straight to the workspace, so rollback will not cover its changes.]",
  crossDevice: `[Here, existing files cannot be hard-linked, and only mv can rename existing folders. ${useDirect}]`,
  noNetwork: "[Commands have no network here. Only the user can allow a host.]",
  refusedHosts: (hosts: string[]) =>
    `[Policy refused connections to ${listOf(hosts)}. Only the user can allow a host.]`,
  reachedHosts: (hosts: string[]) => `[It had connected to ${listOf(hosts)}.]`,
  setAside: (paths: string[]) =>
    `[Commands may not create git hooks or Legato's settings. Renamed to end in .refused: ${listOf(paths)}.]`,
};

/** Why a command was killed. */
export const stopWords = {
  timeout: (ms: number) => `The command was killed at its limit of ${ms} ms; timeout_ms raises that.`,
  cancelled: "The command was cancelled and killed.",
  memory: (bytes: number) => `The command was killed for using more than ${byteSize(bytes)} of memory.`,
  processes: (count: number) => `The command was killed for running more than ${count} processes at once.`,
  output: (bytes: number) => `The command was killed for printing more than ${byteSize(bytes)}.`,
};

/** Why a command's changes cannot be kept. */
export const changeProblems = {
  tooMany: (entries: number, bytes: number) =>
    `They exceed what can be restored (${entries.toLocaleString("en-US")} entries or ${byteSize(bytes)}). ${useDirect}`,
  tooLarge: (path: string, limit: number) =>
    `${path} is over the limit of ${byteSize(limit)} for a file that can be restored. ${useDirect}`,
  unrecordable: (path: string) => `${path} is a special file, or its name is not UTF-8. ${useDirect}`,
  changedMeanwhile: (path: string) => `Someone else changed ${path} while it ran, and their version stays.`,
  hidden: (path: string) => `${path} is hidden by policy.`,
  settings: (path: string) => `${path} belongs to Legato, and only the user may change it.`,
  hook: (path: string) => `${path} could make git or Legato run a program, so only the user may change it.`,
  gitKey: (path: string, key: string) =>
    `${oneLine(key, 80)} in ${path} is not among the git settings that a command may change.`,
};

export const jobWords = {
  started: (id: string) => `Started job ${id}. Use jobs to read or stop it.`,
  ownNetwork: "[Other commands cannot reach its ports: to test a server, start it and its client in one command.]",
  summary: (id: string) => `started job ${id}`,
  none: "[No jobs.]",
  unknown: (id: string) => `There is no job ${oneLine(id, 40)} in this session. Call jobs with no id for the list.`,
  needsId: "Give the id of the job to stop.",
  tooMany: (most: number) => `This session already has ${plural(most, "job")} running. Stop one first.`,
  line: (id: string, command: string, status: string) => `${id} ${oneLine(command, 120)} ${status}`,
  running: "[Still running.]",
  stopped: "The job was stopped.",
  noNewOutput: "[No new output.]",
};

const orUnconfined = "or choose --sandbox none to run commands unconfined.";

/** Why commands are not confined: the cause, then the remedy. */
export const sandboxProblems = {
  chosen: "The sandbox is turned off, so commands can read and change whatever you can, hidden files included.",
  missing: `bubblewrap is not installed. Install 0.12 or later (sudo apt-get install bubblewrap socat), ${orUnconfined}`,
  notOnMac: `macOS needs an extra package for a sandbox. Run npm install @anthropic-ai/sandbox-runtime, ${orUnconfined}`,
  noPlatform: (platform: string) =>
    `There is no sandbox for ${platform}. Run Legato on Linux or in WSL 2, ${orUnconfined}`,
  noBash: `The sandbox needs bash, which is not installed. Install it, ${orUnconfined}`,
  tooOld: (version: string) =>
    `bubblewrap ${version} is too old to confine commands safely. Install 0.12 or later, ${orUnconfined}`,
  namespaces: (said: string) =>
    `This system restricts the user namespaces that bubblewrap needs (${oneLine(said, 160)}). Allow them with an AppArmor profile for bwrap, a sysctl or the container's options, ${orUnconfined}`,
  launcher: (program: string, said: string) =>
    `The sandbox launcher ${program} failed at start-up (${oneLine(said, 200)}). Repair or reinstall it, ${orUnconfined}`,
  otherOwner: `In the sandbox root has no special rights, and the workspace belongs to another user. Run Legato as that user, ${orUnconfined}`,
  noTemp: (cause: string) =>
    `The sandbox has no folder to work in (${cause}). Set LEGATO_HOME to one outside the workspace, ${orUnconfined}`,
  noSocat: "[Allowed hosts cannot be reached, because socat is not installed.]",
  tooManyHidden: (most: number) =>
    `more than ${most} paths would have to be hidden from it. The user can hide whole folders instead of their files.`,
};
