import { isSystemProgram, programName, wordSet } from "./arguments.ts";
import { runBuiltin } from "./builtins.ts";
import { locate } from "./folders.ts";
import { operandsOf } from "./options.ts";
import { findScripts, SCRIPT_RUNNERS } from "./package-scripts.ts";
import { readFind } from "./programs/find.ts";
import { INTERPRETERS, judge } from "./programs/judge.ts";
import { type Unwrapped, unwrap } from "./programs/wrappers.ts";
import { type Report, type Scope, subshell } from "./report.ts";
import type { AnalysisOptions, Argument, Conduct } from "./types.ts";
import { altersPrograms } from "./variables.ts";

export const MAX_DEPTH = 16;
export const SHELLS = wordSet("sh bash dash ash zsh ksh mksh fish csh tcsh nu pwsh powershell cmd cmd.exe");
const POSIX_SHELLS = wordSet("sh bash dash ash");
const PLAIN_SHELL_OPTION = /^([-+][celsuxvf]*o?|--(login|noprofile|norc)|pipefail|errexit|nounset|xtrace)$/;
const RUNS_DOWNLOAD: Conduct = { destroys: true, note: "runs code straight from the network" };

/** What following a command needs from the walker. */
export interface Walk {
  report: Report;
  readFile: AnalysisOptions["readFile"];
  script(source: string, scope: Scope): void;
  holdsText(variable: string): void;
}

export interface Invocation {
  text: string;
  argv: Argument[];
  /** A substitution among its words uses the network. */
  downloads: boolean;
}

/** Follows one simple command through wrappers, shells and package scripts, and reports what it runs. */
export function invoke(call: Invocation, outer: Scope, walk: Walk): void {
  const { report } = walk;
  const [program, ...args] = call.argv;
  if (program?.value === undefined || outer.depth > MAX_DEPTH) {
    report.giveUp(outer.depth > MAX_DEPTH ? `commands nest over ${MAX_DEPTH} deep` : "a command's name is computed");
    report.add(call.text, call.argv, call.downloads ? RUNS_DOWNLOAD : {}, outer);
    return;
  }
  const path = program.value;
  const name = programName(path);
  const movedAway = /^[^/].*\//.test(path) && outer.shell.folders.some((folder) => folder !== ".");
  let scope = movedAway || outer.shell.defined.has(path) ? subshell(outer, { altered: true }) : outer;
  if (!isSystemProgram(path))
    scope = { ...scope, added: [...scope.added, { note: "an unknown program, which may write" }] };
  const add = (conduct: Conduct) => report.add(call.text, call.argv, conduct, scope);

  const before = { ...scope, shell: { ...scope.shell } };
  const builtin = path === name ? runBuiltin(name, args, scope.shell, walk.holdsText) : undefined;
  if (builtin) {
    const sourcesDownload = /^(source|\.)$/.test(name) && (call.downloads || scope.input?.downloaded);
    report.add(call.text, call.argv, sourcesDownload ? RUNS_DOWNLOAD : builtin, before);
    if (name !== "alias") return;
    for (const { text } of args) walk.script(text.slice(text.indexOf("=") + 1), deferred(scope));
    return;
  }

  const wrapper = unwrap(name, args);
  if (wrapper) followWrapper(call, name, wrapper, scope, walk);
  else if (SHELLS.has(name)) followShell(call, name, scope, walk);
  else if (name === "eval")
    followScript(call, args[0]?.value === "--" ? args.slice(1) : args, behind(call, scope), walk);
  else if (name === "trap") {
    const [action, signal] = args[0]?.value === "--" ? args.slice(1) : args;
    if (action?.value?.startsWith("-") || (!signal && !action?.many)) add({ readOnly: true });
    else followScript(call, action ? [action] : [], deferred(behind(call, scope)), walk);
  } else if (name === "find") {
    const { conduct, runs } = readFind(args, scope.shell.folders);
    add(conduct);
    for (const { argv, elsewhere } of runs) {
      const inner = subshell(behind(call, scope), elsewhere ? { folders: [undefined] } : {});
      invoke({ ...call, argv }, inner, walk);
    }
  } else if (INTERPRETERS.test(name) && !/awk|sed/.test(name) && runsDownload(call, scope)) add(RUNS_DOWNLOAD);
  else if (SCRIPT_RUNNERS.has(name)) followPackageScripts(call, name, scope, walk);
  else add(judge(name, args, scope.shell.folders, scope.input?.text));
}

function runsDownload({ argv, downloads }: Invocation, scope: Scope): boolean {
  const args = argv.slice(1);
  if (downloads) return operandsOf(args)[0]?.value === undefined;
  return scope.input?.downloaded === true && (operandsOf(args).length === 0 || args[0]?.value === "-");
}

/** For code that runs at some later time, in whatever folder the shell is in by then. */
export const deferred = (scope: Scope): Scope =>
  subshell({ ...scope, depth: scope.depth + 1 }, { folders: [undefined] });

function behind({ argv }: Invocation, scope: Scope, adds?: Conduct): Scope {
  const harmless = !adds && isSystemProgram(argv[0]?.value ?? "");
  return {
    ...scope,
    depth: scope.depth + 1,
    wrappers: [...scope.wrappers, { argv, harmless }],
    added: adds ? [...scope.added, adds] : scope.added,
  };
}

function followWrapper(call: Invocation, name: string, wrapper: Unwrapped, scope: Scope, walk: Walk): void {
  const { argv, script, assigns, folder, adds } = wrapper;
  let inner = behind(call, scope, adds);
  // Only these two run a builtin such as `cd` in this very shell.
  if (name !== "command" && name !== "builtin") {
    inner = subshell(inner, {
      altered: scope.shell.altered || assigns.some((variable) => altersPrograms(variable, true)),
      folders: folder ? locate(folder.value, scope.shell.folders) : scope.shell.folders,
    });
  }
  for (const variable of assigns) walk.holdsText(variable);

  if (script) followScript(call, script, { ...inner, plainSh: true }, walk);
  else if (argv?.length) invoke({ ...call, argv }, inner, walk);
  else {
    const asksForHelp = call.argv.length === 2 && /^(--version|--help|-v)$/.test(call.argv[1]?.value ?? "");
    if (!argv && !asksForHelp) walk.report.giveUp(`cannot tell which command ${name} runs`);
    walk.report.add(call.text, call.argv, adds ?? { readOnly: argv !== undefined }, scope);
  }
}

/** Reads words as a script. A computed one is still read as written, so that a deny rule can see into it. */
function followScript(call: Invocation, words: Argument[], scope: Scope, walk: Walk): void {
  const { report } = walk;
  const known = report.parts.length;
  const certain = words.every(({ value }) => value !== undefined);
  const itself = { ...scope, wrappers: scope.wrappers.slice(0, -1) };
  if (!certain) {
    report.giveUp("a script is computed before it runs");
    report.add(call.text, call.argv, call.downloads ? RUNS_DOWNLOAD : {}, itself);
  }
  if (certain || words[0]?.prefix || /^\w/.test(words[0]?.text ?? "")) {
    walk.script(words.map(({ text }) => text).join(" "), scope);
  }
  if (report.parts.length === known) report.add(call.text, call.argv, { readOnly: true }, itself);
}

function followShell(call: Invocation, name: string, scope: Scope, walk: Walk): void {
  const { report } = walk;
  const args = call.argv.slice(1);
  const isOptionValue = (at: number) => /^([-+]\w*[oO]|--(rcfile|init-file))$/.test(args[at - 1]?.value ?? "");
  const found = args.findIndex(({ prefix }, at) => !/^[-+]/.test(prefix) && !isOptionValue(at));
  const options = found < 0 ? args : args.slice(0, found);
  const operand = args[found];
  const has = (letter: string) => options.some(({ text }) => /^-\w+$/.test(text) && text.includes(letter));
  const plain = options.every(({ value }) => PLAIN_SHELL_OPTION.test(value ?? ""));
  const adds = plain ? undefined : { note: "starts a shell with options that may load other code" };
  const inner = subshell({ ...behind(call, scope, adds), plainSh: name !== "bash" });
  const add = (conduct: Conduct) => report.add(call.text, call.argv, conduct, scope);

  if (args.length === 1 && args[0]?.value === "--version") return void add(judge(name, args, scope.shell.folders));
  if (!POSIX_SHELLS.has(name)) report.giveUp(`${name} is not a POSIX shell`);
  if (has("c") && operand) followScript(call, [operand], inner, walk);
  else if (operand && !has("s") && operand.value !== "/dev/stdin") {
    if (operand.value === undefined) report.giveUp("a shell's script is computed");
    add(operand.value === undefined && call.downloads ? RUNS_DOWNLOAD : { note: "runs a script, which may write" });
  } else {
    // Never read-only: a command in such a script can consume part of the script, which changes how the rest reads.
    const { text, exact, downloaded } = scope.input ?? {};
    add(downloaded ? RUNS_DOWNLOAD : { note: "runs its input as a script" });
    if (!exact) report.giveUp("a shell runs a script from its input");
    if (text !== undefined) walk.script(text, { ...inner, input: undefined });
  }
}

function followPackageScripts(call: Invocation, name: string, scope: Scope, walk: Walk): void {
  const args = call.argv.slice(1);
  const { scripts, gap, computed } = findScripts(name, args, scope.shell.folders, walk.readFile);
  const conduct = judge(name, args, scope.shell.folders);
  if (computed) walk.report.giveUp("a package script's name is computed or unclear");
  // Never read-only, whatever the script says: node_modules/.bin comes first on its PATH, and .npmrc picks its shell.
  const note = conduct.destroys ? conduct.note : (gap ?? (scripts.length > 0 ? "runs package scripts" : conduct.note));
  const from = walk.report.add(call.text, call.argv, { ...conduct, note }, scope);
  for (const { source, folder } of scripts) {
    const key = `${folder}\0${source}`;
    if (scope.scripts.includes(key)) continue;
    const inner = { ...scope, from, depth: scope.depth + 1, plainSh: true, wrappers: [], added: [] };
    walk.script(source, subshell({ ...inner, scripts: [...scope.scripts, key] }, { folders: [folder] }));
  }
}
