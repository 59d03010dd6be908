import { listOf, plural } from "../text.ts";
import type { Protection } from "../workspace.ts";

export const policyWords = {
  notUndoable: "It writes straight to the workspace, so rollback will not cover it.",
  allowed: "The mode allows it.",
  readOnly: "the session is read-only.",
  notInRun: "this run does not have that tool.",
  write: "It changes files.",
  undeclared: "It makes a change outside the workspace's files.",
  command: "The command may change something.",
  unconfined: "Commands run without a sandbox.",
  cannotConfine: "this server has no sandbox, so it runs no commands.",
  serverConfines: "this server lets no command reach outside its workspace.",
  mustStayConfined: "the organisation lets no command run outside the sandbox.",
  leavesSandbox:
    "It runs outside the sandbox, where it can read and change whatever you can and use the network, with no rollback.",
  readsMore: (paths: string[]) =>
    `It may read ${paths.map((path) => (path === ".git" ? "the hidden files in git's history" : path)).join(", ")}, which the sandbox otherwise keeps from commands.`,
  readsOutside: "It reads outside the workspace.",
  hiddenOutside: "policy hides that path, outside the workspace too.",
  namesHidden: (paths: string[]) => `It names ${listOf(paths)}, which may hold secrets.`,
  protectedChange: {
    settings: (paths) => `It changes ${listOf(paths)}, from which Legato takes settings or servers to start.`,
    "git-hook": (paths) => `It changes ${listOf(paths)}, which could make git run a program later.`,
    "git-settings": (paths) => `It changes a setting in ${listOf(paths)} that could make git run a program later.`,
    hidden: (paths) => `It changes ${listOf(paths)}, which may hold secrets.`,
    outside: (paths) => `It changes ${listOf(paths)}, outside the workspace.`,
  } satisfies Record<Protection, (paths: string[]) => string>,
  dangerous: "The command may destroy something.",
  unanalysable: (why: string) => `The command cannot be analysed: ${why}`,
  direct: (rule: string) => `The command writes straight to the workspace, where the rule ${rule} cannot check it.`,
  changedAfterAll: "The command looked read-only, but it changed files.",
  network: "It uses the network.",
  unlistedHost: (host: string) => `${host} is not a listed host.`,
  critical: "It is critical.",
  hidden: (path: string) => `${path} is hidden, because it may hold secrets.`,
  hiddenCopies: (paths: string[]) =>
    `Legato hides ${listOf(paths)}: a hard link to a hidden file, or one of git's own files, may hold secrets.`,
  settings: (path: string) => `${path} holds settings that Legato depends on.`,
  byRule: {
    allow: (rule: string) => `The rule ${rule} allows it.`,
    ask: (rule: string) => `The rule ${rule} asks about it.`,
    deny: (rule: string) => `the rule ${rule} forbids it.`,
  },
  computed: (word: string) => `It matches only because ${word} could stand for anything. Write that out.`,
  granted: (label: string) => `Already allowed: ${label}.`,
  ruleFailed: (rule: string, cause: string) => `the rule ${rule} could not be evaluated: ${cause}.`,
  totalFailed: (total: string, cause: string) => `the total ${total} could not be counted: ${cause}.`,
  quota: (tools: string, most: number, scope: string) =>
    `the quota of ${plural(most, "call")} of ${tools} for this ${scope} is used up. Do without, or tell the user.`,
  byTool: "The tool asks for approval of this call.",
  byHost: { ask: "The application asks about it.", deny: "the application forbids it." },
  authorizeFailed: (cause: string) => `the application's check failed: ${cause}`,
};
