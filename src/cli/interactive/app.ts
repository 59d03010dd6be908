import { existsSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { messageOf } from "../../core/errors.ts";
import type { RunEvent } from "../../core/journal/events.ts";
import type { Run } from "../../core/loop/run-handle.ts";
import { Secrets } from "../../core/secrets.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { listOf } from "../../core/text.ts";
import { isSensitive } from "../../policy/sensitive.ts";
import { homeOf } from "../../settings/places.ts";
import { overridden } from "../../system/overridden.ts";
import type { Masking } from "../../trace/index.ts";
import { isLandmark, remedyFor, showLeftovers } from "../drive.ts";
import type { Host } from "../host.ts";
import { localUser } from "../place.ts";
import type { Settings } from "../settings.ts";
import { maskingFor } from "../trace/masking.ts";
import { ScreenApprover } from "./approval.ts";
import { COMMANDS, commandIn } from "./commands.ts";
import { Completion } from "./completion.ts";
import { Conversation } from "./conversation.ts";
import { fitted } from "./display.ts";
import { History } from "./history.ts";
import { mentionsIn } from "./mentions.ts";
import { recall } from "./sessions.ts";
import { Setup } from "./setup.ts";
import { statusLines } from "./status-line.ts";
import { ACCENT, MARGIN } from "./theme.ts";
import { Ui } from "./ui.ts";

export type AppFlags = Settings & { attach?: string[]; dryRun?: boolean };
type Task = (signal: AbortSignal) => unknown;

/** The interactive agent. It does one thing at a time: a run, or a command. */
export class App {
  readonly ui: Ui;
  readonly conversation: Conversation;
  readonly approver: ScreenApprover;
  masking: Masking;
  private readonly history: History;
  private readonly waiting: { task: Task; text?: string }[] = [];
  private current?: AbortController;
  private run?: Run;
  /** From `--attach`, for the first prompt. */
  private attachments: string[];
  private isPromptStored = false;
  private exitCode?: number;
  private wake = () => {};

  constructor(
    host: Host,
    store: Store,
    root: string,
    private readonly flags: AppFlags,
  ) {
    this.ui = new Ui(host, {
      interrupt: () => this.interrupt(),
      quit: (code) => this.quit(code),
      status: (width) => this.status(width),
    });
    this.approver = new ScreenApprover(this.ui, () => this.conversation.mayEdit());
    this.conversation = new Conversation(this.ui.host, this.watched(store), root, flags, this.approver.ask);
    this.masking = { secrets: new Secrets(host.env) };
    this.attachments = flags.attach ?? [];
    this.history = new History(host.env, root);
    const { composer } = this.ui;
    for (const entry of this.history.read()) composer.addToHistory(entry);
    composer.setAutocompleteProvider(new Completion([...COMMANDS], root, this.isHidden));
    composer.onSubmit = (text) => this.submit(text);
  }

  /** Gives the exit code once the user leaves. Settings that cannot be used throw, as they do for `run`. */
  async converse(prompt: string, info?: SessionInfo): Promise<number> {
    this.greet();
    await this.conversation.turnTo(info);
    if (prompt.trim() !== "") this.waiting.push({ task: (signal) => this.send(prompt, signal), text: prompt });
    await this.perform(async (signal) => {
      if (!(await new Setup(this.ui, this.conversation, signal).start())) this.exitCode ??= 130;
      await this.learnSecrets();
      if (info) await recall(this);
    });
    while (this.exitCode === undefined) {
      const next = this.waiting.shift();
      if (next) await this.perform(next.task).catch(this.report);
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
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

  /** Shows a run to its end, and says what to do next if it did not finish. */
  async follow(run: Run): Promise<void> {
    const { ui, conversation } = this;
    const landmarks: RunEvent[] = [];
    this.run = run;
    try {
      for await (const event of run) {
        if (event.type === "run.started") conversation.session = event.session;
        if (event.type === "run.steered") ui.view.prompt(this.masked(event.text));
        if (isLandmark(event)) landmarks.push(event);
        conversation.meter.count(event);
        ui.view.show(event);
        ui.display.refresh();
      }
    } finally {
      this.run = undefined;
      ui.view.end();
    }
    const result = await run.result;
    ui.view.block();
    showLeftovers({ out: ui.screen, err: ui.screen }, result, landmarks);
    if (result.status === "cancelled") ui.view.note("Interrupted. Say what to do instead, or /resume.", "yellow");
    else if (result.error)
      ui.view.note(`${result.error.message} ${remedyFor(result, conversation.wired.settings, landmarks)}`, "red");
  }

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
    this.dispatch(text).catch(this.report);
  }

  private async dispatch(text: string): Promise<void> {
    const { run, current, ui } = this;
    const { command, argument = "" } = commandIn(text) ?? {};
    const task: Task = (signal) => {
      if (!command) return this.send(text, signal);
      ui.view.prompt(this.masked(text));
      return command.run(this, signal, argument);
    };
    if (run && current && command?.anyTime) return void (await task(current.signal));
    if (run && command) return ui.view.note(`/${command.name} has to wait for the run. Esc interrupts it.`, "yellow");
    try {
      // Words that come too late to steer a run start the next.
      if (run && (await run.steer(text, { withdraws: true }))) return;
    } catch (error) {
      ui.composer.restore(text);
      throw error;
    }
    this.waiting.push({ task, text });
    this.wake();
  }

  private async send(prompt: string, abortSignal: AbortSignal): Promise<void> {
    const { ui, conversation } = this;
    const { root, session } = conversation;
    ui.view.prompt(this.masked(prompt));
    const { attached, refused } = mentionsIn(prompt, root, ui.host.env, this.isHidden);
    const given = this.attachments.splice(0).map((file) => (existsSync(file) ? file : resolve(root, file)));
    const attachments = [...given, ...attached.map((path) => join(root, path))];
    if (attachments.length > 0)
      ui.display.print(ui.theme.paragraph(`Attached ${listOf([...given, ...attached])}`, ui.display.width, "dim"));
    if (refused.length > 0) ui.view.note(`Not attached, since no tool may read it: ${listOf(refused)}.`, "yellow");
    const { dryRun } = this.flags;
    const options = { session, attachments, dryRun, abortSignal, principal: localUser() };
    this.isPromptStored = false;
    try {
      await this.follow(conversation.wired.runtime.run(prompt, options));
    } finally {
      // The run was refused, for a reason that is shown, so the message goes back to be edited.
      if (!this.isPromptStored) ui.composer.restore(prompt);
    }
  }

  /** `run.started` is emitted before the prompt is stored, so only the store can say when it has been. */
  private watched(store: Store): Store {
    return overridden(store, {
      append: async (lease, expectedSeq, records) => {
        await store.append(lease, expectedSeq, records);
        if (records.some(({ type }) => type === "run.started")) this.isPromptStored = true;
      },
    });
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
    const { wiring, meter } = this.conversation;
    if (!wiring) return [];
    const { settings, model } = wiring;
    const mode = [
      settings.mode ?? "ask",
      this.approver.allowsWrites && "writes allowed",
      this.flags.dryRun && "dry run",
    ];
    const window = settings.contextWindow ?? model.contextWindow;
    return statusLines({ model: model.id, mode: mode.filter(Boolean).join(", "), window, meter }, width, this.ui.theme);
  }

  private masked(text: string): string {
    return this.masking.secrets?.mask(text) ?? text;
  }

  private isHidden = (path: string): boolean => (this.masking.isHidden ?? isSensitive)(path);

  private report = (error: unknown): void => this.ui.view.note(this.masked(messageOf(error)), "red");
}
