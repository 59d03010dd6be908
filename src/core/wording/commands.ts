import { grouped, listOf, oneLine, plural } from "../text.ts";
import { byteSize } from "./files.ts";

export const commandDescriptions = {
  run_command:
    "Run a shell command. No stdin. With expect, go on: you see output only if wrong. " +
    "background: keep running. direct, read, unconfined: only if a result says so.",
  jobs: "List background jobs, or read or stop one.",
};

const useDirect = "Set direct to true to run it without rollback.";
const useUnconfined = "To ask the user to run it outside the sandbox, set unconfined to true.";
const useRead = (paths: string[]) =>
  `To ask the user for access, run it again with read="${paths.slice(0, 8).join(",")}".`;
/** A person can open only what is hidden by its name, and not what policy names. */
const wayToRead = (paths: string[], askable: string[]) => {
  const some = paths.filter((path) => askable.includes(path));
  return some.length > 0 ? ` ${useRead(some)}` : "";
};

/** What a command reads in place of a hidden file. It must parse, whatever the file's format. */
export const standInText = (name: string) => (/\.json$/i.test(name) ? "{}" : "# Hidden by Legato");
export const otherWorktreeRefusal = `Legato's sandbox does not show the files of this worktree. ${useUnconfined}`;
export const gitFilterRefusal = "hidden by Legato, so it cannot be added";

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
    `Legato kept none of the command's file changes. ${why} Its output:\n${output}`,
  untouched: "No file was changed.",
  childrenEnded: "[Processes that it left running were ended. Set background to true for one that must last.]",
  notUndoable: "[It writes straight to the workspace, so rollback will not cover its changes.]",
  crossDevice: `[Legato's sandbox refused a rename or hard link. In the workspace mv works, and so does setting direct to true. /tmp is another volume. ${useUnconfined}]`,
  noNetwork: `[Legato's sandbox has no network until the user allows a host. ${useUnconfined}]`,
  ownLoopback: `[In Legato's sandbox, localhost has only this session's jobs, and not the user's own servers. ${useUnconfined}]`,
  readOnly: `[Legato's sandbox keeps commands from changing the system. A direct one cannot change git's or Legato's settings or the rest of a monorepo, and a job cannot change .git either. ${useUnconfined}]`,
  needsTheMachine: `[Legato's sandbox has no sudo, Docker, display or keys. ${useUnconfined}]`,
  unsigned: `[The user signs commits, and Legato's sandbox has no key, so any new commit is unsigned. ${useUnconfined}]`,
  standIns: (paths: string[], askable: string[]) =>
    `[Legato hides ${listOf(paths)}: the command saw a stand-in with no secrets, so whatever it made lacks the real contents.${wayToRead(paths, askable)}]`,
  unseen: (paths: string[]) => `[Legato's sandbox does not show ${listOf(paths)}. ${useRead(paths)}]`,
  diverted: (paths: string[]) =>
    `[In Legato's sandbox ${listOf(paths)} is private to this session, so the user will not find a change there. ${useUnconfined}]`,
  tooManyReads: (most: number) => `read takes at most ${most} paths, with commas between them.`,
  tooManyToMask: (most: number) =>
    `A hidden folder of more than ${most} entries cannot be kept from the output, so it cannot be read.`,
  unreadable: (path: string) => `read takes files and folders of the user's, and ${oneLine(path, 80)} is not one.`,
  refusedHosts: (hosts: string[]) =>
    `[Legato's policy refused connections to ${listOf(hosts)}. Only the user can allow a host.]`,
  reachedHosts: (hosts: string[]) => `[It had connected to ${listOf(hosts)}.]`,
  setAside: (paths: string[]) =>
    `[Legato lets no direct or background command create git hooks or settings. Renamed to end in .refused: ${listOf(paths)}. Run it as a plain command, and the user is asked.]`,
};

export const expectationWords = {
  notInBackground: "A background job has no result to expect. Leave out expect and expect_output.",
  noFailure: (succeeded: boolean) =>
    `[You expected failure, but it ${succeeded ? "succeeded" : "could not run, or was killed"}.]`,
  stopsEarly: "[With expect, a command stops at its first failing step, and a pipe fails if any part does.]",
  lacks: (text: string) => `[The output lacks ${JSON.stringify(oneLine(text, 80))}.]`,
  changedNothing: "[It changed no file.]",
  unchanged: (path: string) => `[It left ${oneLine(path, 200)} as it was.]`,
};

const wayToHistory = (isAskable: boolean) => (isAskable ? useRead([".git"]) : useUnconfined);

/** About the hidden files in git's objects. */
export const historyWords = {
  /** Each differs, so that git cannot merge two of them into one. */
  standIn: (id: string) => `# Hidden by Legato in git's history: ${id}\n`,
  met: (paths: string[], isAskable: boolean) =>
    `[Legato hides ${listOf(paths)} in git's history too. The command found a stand-in, which git may call corrupt; the repository is sound. ${wayToHistory(isAskable)}]`,
  frozen: (isAskable: boolean) =>
    `Git's history holds hidden files, so Legato lets no command repack, move or delete it. ${wayToHistory(isAskable)}`,
  copied: (path: string, isAskable: boolean) =>
    `${path} got the stand-in for a hidden file in git's history. ${wayToHistory(isAskable)}`,
  closed: (why: string) =>
    `[Legato showed the command none of git's history, because it could not keep hidden files out of it: ${oneLine(why, 200)}. ${useUnconfined}]`,
  stillSearching: "it is large, and the search is still going on",
  tooScattered: "they lie in too many of git's files, which git gc would gather",
  notCheckedOut: "hidden by Legato, so it cannot be checked out",
};

/** Why a command was killed. */
export const stopWords = {
  timeout: (ms: number) => `The command was killed at its limit of ${ms} ms; timeout_ms raises that.`,
  cancelled: "The command was cancelled and killed.",
  exposed:
    "Legato killed the command, because a hidden file was replaced and could no longer be kept from it. Start it again.",
  appeared:
    "Legato stopped the command and withholds its output, because a hidden file appeared that could not be kept from it. Start it again.",
  memory: (bytes: number) => `The command was killed for using more than ${byteSize(bytes)} of memory.`,
  processes: (count: number) => `The command was killed for running more than ${count} processes at once.`,
  output: (bytes: number) => `The command was killed for printing more than ${byteSize(bytes)}.`,
};

/** Why a command's changes cannot be kept. */
export const changeProblems = {
  tooMany: (entries: number, bytes: number) =>
    `They exceed what can be restored (${grouped(entries)} entries or ${byteSize(bytes)}). ${useDirect}`,
  tooLarge: (path: string, limit: number) =>
    `${path} is over the limit of ${byteSize(limit)} for a file that can be restored. ${useDirect}`,
  unrecordable: (path: string) => `${path} is a special file, or its name is not UTF-8. ${useDirect}`,
  changedMeanwhile: (path: string) => `Someone else changed ${path} while it ran, and their version stays.`,
  hidden: (paths: string[], askable: string[]) =>
    `Legato hides ${listOf(paths)}, which a command cannot change, move or delete.${wayToRead(paths, askable)}`,
  madeFromStandIn: (path: string, hidden: string, askable: string[]) =>
    `Legato hides ${hidden}, and ${path} was made from its stand-in.${wayToRead([hidden], askable)}`,
  indexLocked: "It left git's index locked or damaged.",
  otherWorktree: `It changed another worktree, whose files Legato's sandbox does not show. ${useUnconfined}`,
  reserved: (path: string) => `${path} is the workspace itself, a folder above it, or Legato's own.`,
};

export const jobWords = {
  started: (id: string) => `Started job ${id}. Use jobs to read or stop it.`,
  ownNetwork:
    "[Legato's sandbox cannot share its ports on this machine: to test a server, start it and its client in one command.]",
  notPublished: "[The user's browser cannot reach its ports, because socat is not installed.]",
  listening: (port: number, published: number) =>
    published === port
      ? `[Commands and the user reach it at localhost:${port}.]`
      : `[Commands reach it at localhost:${port}. That port is taken on the user's machine, so they reach it at localhost:${published}.]`,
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

export const orUnconfined = "or choose --sandbox none to run commands unconfined.";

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
  tooMuchToRead: (most: number) => `read names more than ${grouped(most)} folders in all. Name less.`,
  tooManyHidden: (most: number) =>
    `more than ${most} paths would have to be hidden from it. The user can hide whole folders instead of their files.`,
};
