import { sep } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { messageOf } from "../../core/errors.ts";
import type { Run } from "../../core/loop/run-handle.ts";
import type { Approver } from "../../core/policy.ts";
import { Secrets } from "../../core/secrets.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { isSensitive } from "../../policy/sensitive.ts";
import { homeOf } from "../../settings/places.ts";
import type { Masking } from "../../trace/index.ts";
import type { Host } from "../host.ts";
import { localUser } from "../place.ts";
import { signed } from "../question.ts";
import type { Settings } from "../settings.ts";
import { maskingFor } from "../trace/masking.ts";
import { ScreenApprover } from "./approval.ts";
import { COMMANDS, commandIn, type SlashCommand } from "./commands.ts";
import { Completion } from "./completion.ts";
import { Conversation, type ScreenMode } from "./conversation.ts";
import { fitted } from "./display.ts";
import { History } from "./history.ts";
import type { Rewind } from "./rewind.ts";
import { send } from "./runs.ts";
import { recall } from "./sessions.ts";
import { Setup } from "./setup.ts";
import { shortcutFor } from "./shortcuts.ts";
import { statusLines } from "./status-line.ts";
import { ACCENT, MARGIN } from "./theme.ts";
import { Ui } from "./ui.ts";

/** Finding out whether there is a sandbox takes a moment, so it waits until the screen is up. */
const PROBE_AFTER_MS = 400;
/** A list of commands does not wait long for a server that is starting. A command that may be its prompt does. */
const LIST_PROMPTS_MS = 1000;
const FIND_PROMPT_MS = 10_000;

export type AppFlags = Settings & { attach?: string[]; dryRun?: boolean };
type Task = (signal: AbortSignal) => unknown;

/** The interactive agent. It does one thing at a time: a run, or a command. */
export class App {
  readonly ui: Ui;
  readonly conversation: Conversation;
  readonly approver: ScreenApprover;
  masking: Masking;
  readonly history: History;
  /** From `--attach`, for the first prompt. */
  readonly attachments: string[];
  /** The run that is going, and the mode that it keeps to its end. */
  running?: { run: Run; mode: ScreenMode };
  /** A command that the user typed after `!` is running. */
  isOwnCommand = false;
  /** Those that can be taken back, the latest last. */
  rewinds: Rewind[] = [];
  /** A plan that the user edited and then did not accept. It goes with the next message. */
  editedPlan?: string;
  private readonly waiting: { task: Task; text?: string }[] = [];
  private current?: AbortController;
  private isUnconfined = false;
  private exitCode?: number;
  private dispatched: Promise<void> = Promise.resolve();
  private wake = () => {};

  constructor(
    host: Host,
    store: Store,
    root: string,
    readonly flags: AppFlags,
  ) {
    this.ui = new Ui(host, {
      interrupt: () => this.interrupt(),
      quit: (code) => this.quit(code),
      rewind: () => this.dispatch("/rewind").catch(this.report),
      shortcut: (key) => this.shortcut(key),
      isRunning: () => this.running !== undefined,
      status: (width) => this.status(width),
    });
    this.approver = new ScreenApprover(this.ui, () => this.conversation.allows("edit"));
    this.conversation = new Conversation(this.ui.host, store, root, flags, {
      onApproval: this.approve,
      onElicitation: this.approver.elicit,
    });
    this.masking = { secrets: new Secrets(host.env) };
    this.attachments = [...(flags.attach ?? [])];
    this.history = new History(host.env, root);
    const { composer } = this.ui;
    for (const entry of this.history.read()) composer.addToHistory(entry);
    const commands = async () => [...COMMANDS, ...(await this.customCommands())];
    composer.setAutocompleteProvider(new Completion(commands, root, this.isHidden));
    composer.onSubmit = (text) => this.submit(text);
  }

  /** Gives the exit code once the user leaves. Settings that cannot be used throw, as they do for `run`. */
  async converse(prompt: string, info?: SessionInfo): Promise<number> {
    this.greet();
    await this.conversation.turnTo(info);
    if (prompt.trim() !== "") this.waiting.push({ task: (signal) => send(this, signal, prompt), text: prompt });
    await this.perform(async (signal) => {
      if (!(await new Setup(this.ui, this.conversation, signal).start())) this.exitCode ??= 130;
      await this.learnSecrets();
      if (info) await recall(this);
    });
    const probe = setTimeout(() => this.probeSandbox().catch(this.report), PROBE_AFTER_MS);
    while (this.exitCode === undefined) {
      const next = this.waiting.shift();
      if (next) await this.perform(next.task).catch(this.report);
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
    clearTimeout(probe);
    return this.exitCode;
  }

  /** A run is cancelled first. Asking again does not wait for that, and the session then resumes as after a crash. */
  quit(exitCode: number): void {
    if (exitCode === 130 && this.exitCode !== undefined) this.ui.host.exit(exitCode);
    this.exitCode ??= exitCode;
    this.interrupt();
    this.wake();
  }

  async learnSecrets(): Promise<void> {
    const { store, root } = this.conversation;
    this.masking = await maskingFor(this.ui.host, store, root);
  }

  get hasWaitingMessage(): boolean {
    return this.waiting.length > 0;
  }

  /** Those from files, and then the prompts of the MCP servers that answer within the time, if there is any. */
  customCommands = async (withinMs = LIST_PROMPTS_MS): Promise<SlashCommand[]> => {
    const own = (await import("./custom.ts")).customCommands(this);
    const prompts = withinMs === 0 ? [] : await (await import("./server-prompts.ts")).serverPrompts(this, withinMs);
    return [...own, ...prompts.filter(({ name }) => !own.some((command) => command.name === name))];
  };

  masked = (text: string): string => this.masking.secrets?.mask(text) ?? text;

  isHidden = (path: string): boolean => (this.masking.isHidden ?? isSensitive)(path);

  /** Typing a command is the user's yes to it. A rule that wants someone else's still has to have that. */
  private approve: Approver = (request) =>
    this.isOwnCommand && request.approvers === 1 && !request.barred && !request.approverRoles
      ? signed(true, request)
      : this.approver.ask(request);

  private async perform(task: Task): Promise<void> {
    this.current = new AbortController();
    this.ui.setBusy(true);
    try {
      await task(this.current.signal);
      await this.conversation.measure();
    } finally {
      this.current = undefined;
      this.ui.view.end();
      this.ui.setBusy(false);
    }
  }

  private interrupt(): void {
    this.current?.abort({ by: localUser().user });
    for (const { text } of this.waiting.splice(0).reverse()) if (text) this.ui.composer.restore(text);
  }

  private submit(text: string): void {
    if (text === "") return;
    this.ui.composer.addToHistory(text);
    this.history.add(this.masked(text));
    // In order, though one may have to wait for its command to be loaded.
    this.dispatched = this.dispatched.then(() => this.dispatch(text)).catch(this.report);
  }

  private shortcut(key: string): boolean {
    const shortcut = this.conversation.wiring && shortcutFor(key, this.ui.isAsking);
    if (shortcut)
      (async () => shortcut.run(this))()
        .catch(this.report)
        .finally(() => this.ui.display.refresh());
    return shortcut !== undefined;
  }

  private async dispatch(text: string): Promise<void> {
    const { ui } = this;
    const custom = () => this.customCommands(/^\S+:/.test(text) ? FIND_PROMPT_MS : 0);
    const { command, argument = "" } = (await commandIn(text, custom)) ?? {};
    const { current, running } = this;
    const isShell = text.startsWith("!");
    const task: Task = async (signal) => {
      if (!command && !isShell) return send(this, signal, text);
      ui.view.prompt(this.masked(text));
      if (command) return command.run(this, signal, argument);
      return (await import("./shell.ts")).runOwnCommand(this, signal, text.slice(1).trim());
    };
    const isHeldUp = running || this.isOwnCommand || ui.isAsking;
    if (isHeldUp && current && command?.anyTime) return void Promise.resolve(task(current.signal)).catch(this.report);
    if (running && (command || isShell))
      return ui.view.note(
        `${command ? `/${command.name}` : "Your command"} has to wait for the run. Esc interrupts it.`,
        "yellow",
      );
    this.approver.dismissElicitation();
    try {
      // Words that come too late to steer a run start the next.
      if (running && (await running.run.steer(text, { withdraws: true }))) return;
    } catch (error) {
      ui.composer.restore(text);
      throw error;
    }
    // A message takes the place of an answer.
    ui.dismissGuarded();
    this.waiting.push({ task, text });
    this.wake();
  }

  private async probeSandbox(): Promise<void> {
    this.isUnconfined = (await this.conversation.wiring?.runtime.sandbox?.confinement())?.confined === false;
    this.ui.display.refresh();
  }

  private greet(): void {
    const { theme, view, host, display } = this.ui;
    const { root } = this.conversation;
    const home = homeOf(host.env);
    const folder = (root + sep).startsWith(home + sep) ? `~${root.slice(home.length)}` : root;
    const title = `${theme.text("legato", [ACCENT, "bold"])} ${theme.text(`${manifest.version} · ${folder}`, "dim")}`;
    view.block([fitted(MARGIN + title, display.width)]);
  }

  private status(width: number): string[] {
    const { conversation, running } = this;
    if (!conversation.wiring) return [];
    const { wiring, meter, effort, mode: next } = conversation;
    const { settings, model } = wiring;
    const mode = [
      running && running.mode !== next ? `${running.mode}, then ${next} from the next run` : next,
      this.approver.allowsWrites && "writes allowed",
      this.flags.dryRun && "dry run",
    ];
    const window = settings.contextWindow ?? model.contextWindow;
    const unconfined = this.isUnconfined || settings.sandbox === "none";
    const status = { model: model.id, mode: mode.filter(Boolean).join(", "), effort, unconfined, window, meter };
    return statusLines(status, width, this.ui.theme);
  }

  private report = (error: unknown): void => this.ui.view.note(this.masked(messageOf(error)), "red");
}
