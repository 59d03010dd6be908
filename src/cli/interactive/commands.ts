import { LegatoError } from "../../core/errors.ts";
import type { Saving } from "../../core/journal/savings.ts";
import { suggestion } from "../../core/suggestion.ts";
import { plural } from "../../core/text.ts";
import { MODES, type Mode } from "../../policy/modes.ts";
import { localUser } from "../place.ts";
import { compactionLine } from "../progress.ts";
import { savingsLine, spendLine } from "../spend-lines.ts";
import type { App } from "./app.ts";
import { showDiff, undo } from "./changes.ts";
import { Menu } from "./dialogs.ts";
import { resume } from "./sessions.ts";
import { Setup } from "./setup.ts";
import { ACCENT, MARGIN } from "./theme.ts";

export interface SlashCommand {
  name: string;
  about: string;
  /** What may follow its name. */
  takes?: string;
  /** It only looks, so it need not wait for a run to end. */
  anyTime?: boolean;
  run(app: App, signal: AbortSignal, argument: string): unknown;
}

export const COMMANDS: readonly SlashCommand[] = [
  { name: "help", about: "list the commands and keys", anyTime: true, run: help },
  { name: "model", takes: "[provider/model]", about: "change the model", run: changeModel },
  { name: "mode", takes: "[mode]", about: "choose what runs without asking", run: changeMode },
  { name: "new", about: "start a new session", run: startAfresh },
  { name: "resume", takes: "[session]", about: "go back to a session, or carry a run on", run: resume },
  { name: "undo", about: "take back the last run's changes", run: undo },
  { name: "diff", about: "show what this session has changed", anyTime: true, run: showDiff },
  { name: "compact", about: "summarise the history to free context", run: compact },
  { name: "cost", about: "show tokens, cost and rounds saved", anyTime: true, run: showCost },
  { name: "tools", about: "list the tools", run: showTools },
  { name: "quit", about: "leave", anyTime: true, run: (app) => app.quit(0) },
];

const ALIASES: Record<string, string> = { exit: "quit", clear: "new" };

const KEYS = [
  ["Enter", "send; during a run, steer it"],
  ["Ctrl-J, \\ Enter", "new line (Shift-Enter too, in most terminals)"],
  ["↑ ↓", "earlier messages"],
  ["@", "attach a file; Tab completes"],
  ["Esc", "interrupt"],
  ["Ctrl-C", "put the message aside, or interrupt; twice leaves"],
  ["Ctrl-D, Ctrl-Z", "leave, suspend"],
] as const;

const MODE_DETAILS: Record<Mode, string> = {
  "read-only": "changes nothing",
  ask: "asks before writes and commands",
  edit: "writes files; asks before commands",
  auto: "writes files and runs sandboxed commands",
};

/** Nothing for a message, even one that starts with a path such as /etc/hosts or /tmp. */
export function commandIn(text: string): { command: SlashCommand; argument: string } | undefined {
  const [, name, argument = ""] = /^\/([a-z]+)(?:\s+(.*))?$/s.exec(text) ?? [];
  if (name === undefined) return undefined;
  const command = COMMANDS.find((known) => known.name === name || known.name === ALIASES[name]);
  if (command && argument !== "" && !command.takes) throw new LegatoError("usage", `/${name} takes nothing after it.`);
  if (command) return { command, argument };
  const names = COMMANDS.map((known) => `/${known.name}`);
  const near = suggestion(`/${name}`, names);
  if (argument !== "" && !near.startsWith("Did you mean")) return undefined;
  throw new LegatoError("usage", `There is no command /${name}. ${near}`);
}

function help({ ui: { view, theme, display } }: App): void {
  const commands = COMMANDS.map(({ name, takes = "", about }) => [`/${name} ${takes}`, about] as const);
  const column = Math.max(...commands.map(([usage]) => usage.length)) + 2;
  const row = ([name, about]: readonly [string, string]) =>
    MARGIN.length + column + about.length <= display.width
      ? [MARGIN + theme.text(name.padEnd(column), ACCENT) + about]
      : [MARGIN + theme.text(name, ACCENT), ...theme.paragraph(about, display.width - 2).map((line) => MARGIN + line)];
  for (const rows of [commands, KEYS]) view.block(rows.flatMap(row));
}

async function changeModel(app: App, signal: AbortSignal, model: string): Promise<void> {
  const setup = new Setup(app.ui, app.conversation, signal);
  if (model === "") await setup.choose();
  else if (await setup.use(model)) app.ui.view.note(`The model is now ${model}.`, "dim");
  await app.learnSecrets();
}

async function changeMode({ ui, conversation, approver }: App, signal: AbortSignal, given: string): Promise<void> {
  const choices = MODES.map((mode) => ({ value: mode, label: mode, detail: MODE_DETAILS[mode] }));
  const selected = MODES.indexOf(conversation.wired.settings.mode ?? "ask");
  const name = given || (await ui.ask(new Menu("Choose a mode", choices, { selected }), signal));
  if (name === undefined) return;
  const mode = MODES.find((known) => known === name);
  if (!mode) throw new LegatoError("usage", `There is no mode ${name}. ${suggestion(name, MODES)}`);
  await conversation.configure({ mode });
  approver.allowsWrites = false;
  ui.view.note(`The mode is now ${mode}: it ${MODE_DETAILS[mode]}.`, "dim");
}

async function startAfresh({ ui, conversation, approver }: App): Promise<void> {
  await conversation.turnTo();
  approver.allowsWrites = false;
  ui.view.note("This is a new session. /resume goes back to an earlier one.", "dim");
}

async function compact({ ui, conversation }: App, abortSignal: AbortSignal): Promise<void> {
  const { session, wired } = conversation;
  ui.view.activity = "Summarising";
  const sizes = session && (await wired.runtime.compact(session, { abortSignal, principal: localUser() }));
  if (sizes) ui.view.note(compactionLine(sizes), "green");
  else
    ui.view.note(abortSignal.aborted ? "The history is as it was." : "There is too little history to compact.", "dim");
}

async function showCost({ ui, conversation }: App): Promise<void> {
  const trace = await conversation.trace();
  if (!trace || trace.totals.rounds === 0) return ui.view.note("Nothing has been spent yet.", "dim");
  const { session, runs, totals } = trace;
  const counts = [plural(runs.length, "run"), plural(totals.rounds, "request"), plural(totals.calls, "call")];
  const sum = (baseline: "oneCallARound" | "batched") => {
    const all = runs.flatMap(({ saved }) => saved?.[baseline] ?? []);
    const total = (part: keyof Saving) => all.reduce((amount, saving) => amount + (saving[part] ?? 0), 0);
    return { requests: total("requests"), inputTokens: total("inputTokens"), cost: total("cost") };
  };
  const lines = [
    `Session ${session}: ${counts.join(", ")}.`,
    `${spendLine({ usage: totals.usage, cost: totals.cost ?? undefined })}.`,
    totals.unpricedRequests > 0 && `${plural(totals.unpricedRequests, "request")} had no price.`,
    savingsLine({ estimated: true, oneCallARound: sum("oneCallARound"), batched: sum("batched") }),
  ];
  ui.view.note(lines.filter(Boolean).join("\n"));
}

async function showTools({ ui, conversation }: App): Promise<void> {
  const { mcpConfig, tools: packs = [] } = conversation.wired.settings;
  ui.view.block();
  await (await import("../commands/tools.ts")).list(ui.host, { dir: conversation.root, mcpConfig });
  if (packs.length > 0) ui.view.note(`And those of ${packs.join(", ")}, from --tools.`, "dim");
}
