import { existsSync } from "node:fs";
import { LegatoError } from "../../core/errors.ts";
import { didYouMean } from "../../core/suggestion.ts";
import { oneLine } from "../../core/text.ts";
import { terminalWords } from "../../core/wording/terminal.ts";
import { localUser } from "../place.ts";
import { compactionLine } from "../progress.ts";
import type { App } from "./app.ts";
import { changeEffort, changeMode } from "./modes.ts";
import { send } from "./runs.ts";
import { resume, turnTo } from "./sessions.ts";
import { Setup } from "./setup.ts";
import { ACCENT, MARGIN } from "./theme.ts";

export interface SlashCommand {
  name: string;
  about: string;
  /** What may follow its name. Absent if nothing may. */
  takes?: string;
  /** It leaves a run alone, so it need not wait for one to end. */
  anyTime?: boolean;
  run(app: App, signal: AbortSignal, argument: string): unknown;
}

// These are loaded when they are first used, to keep the start quick.
const changes = () => import("./changes.ts");
const rewinds = () => import("./rewind.ts");
const reports = () => import("./reports.ts");

export const COMMANDS: readonly SlashCommand[] = [
  { name: "help", about: "list the commands and keys", anyTime: true, run: help },
  { name: "model", takes: "[provider/model]", about: "change the model", run: changeModel },
  { name: "mode", takes: "[mode]", about: "choose what runs without asking, or plan", anyTime: true, run: changeMode },
  { name: "effort", takes: "[effort]", about: "choose how hard the model thinks", anyTime: true, run: changeEffort },
  { name: "new", about: "start a new session", run: startAfresh },
  { name: "resume", takes: "[session]", about: "go back to a session, or carry a run on", run: resume },
  {
    name: "rewind",
    about: "go back to an earlier message",
    run: async (app, signal) => (await rewinds()).rewind(app, signal),
  },
  { name: "fork", about: "go on in a copy of this session", run: async (app) => (await rewinds()).fork(app) },
  {
    name: "undo",
    about: "take back the last run's changes",
    run: async (app, signal) => (await changes()).undo(app, signal),
  },
  {
    name: "diff",
    about: "show what this session has changed",
    anyTime: true,
    run: async (app) => (await changes()).showDiff(app),
  },
  {
    name: "jobs",
    takes: "[[stop] job]",
    about: "list, read or stop background jobs",
    anyTime: true,
    run: async (app, _signal, argument) => (await import("./jobs.ts")).showJobs(app, argument),
  },
  { name: "compact", about: "summarise the history to free context", run: compact },
  { name: "copy", about: "copy the last answer", anyTime: true, run: async (app) => (await reports()).copyAnswer(app) },
  {
    name: "cost",
    about: "show tokens, cost and rounds saved",
    anyTime: true,
    run: async (app) => (await reports()).showCost(app),
  },
  { name: "tools", about: "list the tools", run: async (app) => (await reports()).showTools(app) },
  {
    name: "mcp",
    about: "show the MCP servers and their tools",
    run: async (app, signal) => (await reports()).showServers(app, signal),
  },
  {
    name: "init",
    about: "write AGENTS.md for this project",
    run: (app, signal) => send(app, signal, terminalWords.init, "/init"),
  },
  { name: "quit", about: "leave", anyTime: true, run: (app) => app.quit(0) },
];

const ALIASES = new Map([
  ["exit", "quit"],
  ["clear", "new"],
]);
export const BUILT_IN_NAMES = [...COMMANDS.map(({ name }) => name), ...ALIASES.keys()];

const KEYS = [
  ["Enter", "send; during a run, steer it"],
  ["Ctrl-J, \\ Enter", "new line (Shift-Enter too, in most terminals)"],
  ["↑ ↓, Ctrl-R", "recall or search earlier messages"],
  ["Ctrl-G", "write the message in $EDITOR"],
  ["@", "attach a file; Tab completes"],
  ["!command", "run it yourself; the model sees the output"],
  ["Shift-Tab", "next mode: ask, edit, auto, plan"],
  ["Ctrl-O", "expand the last output"],
  ["Esc", "interrupt; twice on an empty box, rewind"],
  ["Ctrl-C", "put the message aside, or interrupt; twice leaves"],
  ["Ctrl-D, Ctrl-Z", "leave, suspend"],
] as const;

/** Nothing for a message, even one that starts with a path such as /etc/hosts. `custom` is asked only if need be. */
export async function commandIn(
  text: string,
  custom: () => Promise<SlashCommand[]>,
): Promise<{ command: SlashCommand; argument: string } | undefined> {
  const [, typed, argument = ""] = /^\/([\p{L}\p{N}_][\p{L}\p{M}\p{N}_:.-]*)(?:\s+(.*))?$/su.exec(text) ?? [];
  if (typed === undefined) return undefined;
  const name = ALIASES.get(typed) ?? typed.normalize();
  const known = BUILT_IN_NAMES.includes(name) ? COMMANDS : [...COMMANDS, ...(await custom())];
  const command = known.find((candidate) => candidate.name === name);
  if (command && argument !== "" && command.takes === undefined)
    throw new LegatoError("usage", `/${name} takes nothing after it.`);
  if (command) return { command, argument };
  if (argument !== "" && existsSync(`/${typed}`)) return undefined;
  const names = known.map((candidate) => `/${candidate.name}`);
  const remedy = didYouMean(`/${name}`, names) ?? "/help lists them.";
  throw new LegatoError("usage", `There is no command /${name}, so nothing was sent. ${remedy}`);
}

async function help(app: App): Promise<void> {
  const { view, theme, display } = app.ui;
  const rowOf = ({ name, takes = "", about }: SlashCommand) => [`/${name} ${takes}`, oneLine(about, 100)] as const;
  const [builtIn, custom] = [COMMANDS.map(rowOf), (await app.customCommands()).map(rowOf)];
  const column = Math.max(...builtIn.map(([usage]) => usage.length)) + 2;
  const row = ([name, about]: readonly [string, string]) =>
    name.length < column && MARGIN.length + column + about.length <= display.width
      ? [MARGIN + theme.text(name.padEnd(column), ACCENT) + theme.text(about)]
      : [
          ...theme.paragraph(name, display.width, ACCENT),
          ...theme.paragraph(about, display.width - 2).map((line) => MARGIN + line),
        ];
  for (const rows of [builtIn, custom, KEYS]) view.block(rows.flatMap(row));
}

async function changeModel(app: App, signal: AbortSignal, model: string): Promise<void> {
  const setup = new Setup(app.ui, app.conversation, signal);
  if (model === "") await setup.choose();
  else if (await setup.use(model)) app.ui.view.note(`The model is now ${model}.`, "dim");
  await app.learnSecrets();
}

async function startAfresh(app: App): Promise<void> {
  await turnTo(app);
  app.ui.view.note("This is a new session. /resume goes back to an earlier one.", "dim");
}

async function compact({ ui, conversation }: App, abortSignal: AbortSignal): Promise<void> {
  const { session, wired } = conversation;
  ui.view.activity = "Summarising";
  const sizes = session && (await wired.runtime.compact(session, { abortSignal, principal: localUser() }));
  if (sizes) ui.view.note(compactionLine(sizes), "green");
  else
    ui.view.note(abortSignal.aborted ? "The history is as it was." : "There is too little history to compact.", "dim");
}
