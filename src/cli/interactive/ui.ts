import { matchesKey } from "@mariozechner/pi-tui";
import { overridden } from "../../system/overridden.ts";
import { type Host, inert, Screen } from "../host.ts";
import { STILL_MS } from "../type-ahead.ts";
import { Composer } from "./composer.ts";
import type { Dialog } from "./dialogs.ts";
import { Display, streamInto } from "./display.ts";
import { RunView } from "./run-view.ts";
import { Terminal } from "./terminal.ts";
import { ACCENT, MARGIN, Theme } from "./theme.ts";

/** A letter or digit answers it only if no other key follows within this long: "you should not" is no yes. */
const LONE_KEY_MS = 400;
const INVITATION = "Say what to do · @ file · ! shell · / commands · Shift-Tab mode";
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const SPIN_MS = 100;
const DOUBLE_ESC_MS = 600;
/** Someone who has pressed no key for this long is taken to be looking elsewhere. */
const AWAY_SECONDS = 15;

export interface Controls {
  /** Esc or Ctrl-C while something is going on. */
  interrupt(): void;
  quit(exitCode: number): void;
  /** Esc twice, on an empty box with nothing going on. */
  rewind(): void;
  /** False if the key is no shortcut just now. */
  shortcut(key: string): boolean;
  isRunning(): boolean;
  status(width: number): string[];
}

interface Asking {
  dialog: Dialog<unknown>;
  guarded: boolean;
  focused: boolean;
  /** An answer by a key that may yet prove to be the start of a message. */
  pending?: { key: string; answer: unknown; timer: NodeJS.Timeout };
  end(answer?: unknown): void;
}

/** Lays the screen out, and decides where each key goes. */
export class Ui {
  readonly theme: Theme;
  readonly display: Display;
  readonly view: RunView;
  readonly composer: Composer;
  /** The host for code that prints as a command would. Its lines join the conversation. */
  readonly host: Host;
  readonly screen: Screen;
  private readonly terminal: Terminal;
  private asking?: Asking;
  private stillness?: NodeJS.Timeout;
  private busy?: { since: number; spinning: NodeJS.Timeout };
  private leavesOnCtrlC = false;
  private lastKey = { at: Date.now(), wasIdleEsc: false };
  /** Another program has the terminal. */
  isHandedOver = false;
  private isClosed = false;

  constructor(
    host: Host,
    private readonly controls: Controls,
  ) {
    this.theme = new Theme(!host.env.NO_COLOR);
    this.display = new Display(host.stdout, (width) => (this.terminal.isTaken ? this.layout(width) : undefined));
    this.view = new RunView(this.display, this.theme);
    this.composer = new Composer(this.display, this.theme);
    this.terminal = new Terminal(host, {
      // Two quick presses of Esc arrive as one sequence.
      key: (key) => {
        for (const each of key === "\x1b\x1b" ? key : [key]) this.press(each);
      },
      paste: (text) => this.press(`\x1b[200~${inert(text.replace(/\r\n?/g, "\n"))}\x1b[201~`),
      resize: () => this.display.refresh(),
      leaving: () => this.display.draw([]),
      hangUp: () => controls.quit(129),
    });
    const output = streamInto(this.display);
    this.host = overridden(host, {
      env: { ...host.env },
      stdout: output as Host["stdout"],
      stderr: output as Host["stderr"],
    });
    this.screen = new Screen(output, host.env);
  }

  get isAsking(): boolean {
    return this.asking !== undefined;
  }

  open(): void {
    this.terminal.take();
  }

  close(): void {
    this.isClosed = true;
    this.setBusy(false);
    this.asking?.end();
    this.terminal.release();
  }

  /** Lends the terminal to another program, such as an editor. */
  async handOver<Result>(work: () => Promise<Result>): Promise<Result> {
    this.terminal.release();
    this.isHandedOver = true;
    try {
      return await work();
    } finally {
      this.isHandedOver = false;
      this.lastKey.at = Date.now();
      if (!this.isClosed) this.terminal.take();
      // A question that came meanwhile has not been seen yet.
      if (this.asking?.guarded) this.asking.focused = false;
      this.awaitStillness();
    }
  }

  copy(text: string): void {
    this.terminal.copy(inert(text));
  }

  /** Calls a user who seems to be away. */
  notify(message: string): void {
    const seconds = Number(this.host.env.LEGATO_NOTIFY_AFTER || AWAY_SECONDS);
    // A word such as "off" is no number, so that time never comes.
    if (this.terminal.isTaken && Date.now() - this.lastKey.at >= seconds * 1000) this.terminal.notify(message);
  }

  /** Withdraws a question that nobody asked for, as if the user had cancelled it. */
  dismissGuarded(): void {
    if (this.asking?.guarded) this.asking.end();
  }

  setBusy(isBusy: boolean): void {
    clearInterval(this.busy?.spinning);
    const spin = () => setInterval(() => this.display.refresh(), SPIN_MS);
    this.busy = isBusy ? { since: Date.now(), spinning: spin() } : undefined;
    this.display.refresh();
  }

  /**
   * Gives nothing if the user cancels, or `signal` aborts. A `guarded` question is one that nobody asked for, so
   * whatever is being typed when it appears goes on into the message box.
   */
  ask<Answer>(dialog: Dialog<Answer>, signal: AbortSignal, guarded = false): Promise<Answer | undefined> {
    return new Promise((resolve) => {
      if (signal.aborted) return resolve(undefined);
      // A search of the history gives way to a run's question.
      this.asking?.end();
      if (guarded) this.notify("Legato has a question");
      const withdraw = () => end();
      const end = (answer?: unknown) => {
        signal.removeEventListener("abort", withdraw);
        clearTimeout(this.stillness);
        clearTimeout(this.asking?.pending?.timer);
        this.asking = undefined;
        this.display.refresh();
        resolve(answer as Answer | undefined);
      };
      signal.addEventListener("abort", withdraw);
      this.asking = { dialog, guarded, focused: !guarded, end };
      this.display.draw();
      this.awaitStillness();
    });
  }

  private awaitStillness(): void {
    clearTimeout(this.stillness);
    const { asking } = this;
    if (!asking || asking.focused) return;
    const timer = setTimeout(() => {
      // Keys that came while the process was held up are read before this.
      setImmediate(() => {
        asking.focused ||= this.stillness === timer && this.composer.isEmpty;
        this.display.refresh();
      });
    }, STILL_MS);
    this.stillness = timer;
  }

  private press(key: string): void {
    const { asking, composer, controls } = this;
    const leaves = this.leavesOnCtrlC;
    this.leavesOnCtrlC = false;
    const isCtrlC = matchesKey(key, "ctrl+c");
    const cancels = isCtrlC || (matchesKey(key, "escape") && !composer.isShowingAutocomplete());
    const isIdleEsc = cancels && !isCtrlC && !this.busy && !asking && composer.isEmpty;
    const isSecondEsc = isIdleEsc && this.lastKey.wasIdleEsc && Date.now() - this.lastKey.at < DOUBLE_ESC_MS;
    this.lastKey = { at: Date.now(), wasIdleEsc: isIdleEsc && !isSecondEsc };

    if (asking?.pending) {
      if (matchesKey(key, "enter")) {
        asking.end(asking.pending.answer);
        return;
      }
      clearTimeout(asking.pending.timer);
      if (!cancels) composer.handleInput(asking.pending.key);
      asking.pending = undefined;
      asking.focused = false;
    }

    if (matchesKey(key, "ctrl+z")) this.terminal.suspend();
    else if (matchesKey(key, "ctrl+d") && composer.isEmpty && !asking?.dialog.holdsText) controls.quit(0);
    else if (asking && !asking.guarded) {
      if (cancels) asking.end();
      else asking.dialog.press(key, asking.end);
    } else if (isCtrlC && !composer.isEmpty) {
      composer.addToHistory(composer.getExpandedText());
      composer.handleInput("\x1b");
      composer.setText("");
      // During a run, the next one interrupts instead.
      this.leavesOnCtrlC = !this.busy;
    } else if (isCtrlC && leaves) controls.quit(this.busy ? 130 : 0);
    else if (isSecondEsc) controls.rewind();
    else if (cancels) {
      this.leavesOnCtrlC = isCtrlC;
      controls.interrupt();
    } else if (!controls.shortcut(key)) this.type(key);
    this.awaitStillness();
    this.display.refresh();
  }

  private type(key: string): void {
    const { asking } = this;
    if (asking?.focused && asking.dialog.press(key, (answer) => this.answerBy(key, asking, answer))) return;
    if (asking) asking.focused = false;
    // A key such as U+009B would be a command to the terminal when it is drawn.
    this.composer.handleInput(key.charCodeAt(0) > 0x7f ? inert(key) : key);
  }

  private answerBy(key: string, asking: Asking, answer: unknown): void {
    if (matchesKey(key, "enter")) {
      asking.end(answer);
      return;
    }
    // Keys that came while the process was held up are read before this.
    const confirm = () => setImmediate(() => this.asking?.pending?.timer === timer && asking.end(answer));
    const timer: NodeJS.Timeout = setTimeout(confirm, LONE_KEY_MS);
    asking.pending = { key, answer, timer };
  }

  private layout(width: number): string[] {
    const { theme, asking, busy, view, composer } = this;
    const elapsed = Date.now() - (busy?.since ?? 0);
    const spinner = asking ? "·" : SPINNER.charAt(Math.floor(elapsed / SPIN_MS) % SPINNER.length);
    const lines = asking ? [""] : [...view.live(width, spinner), ""];
    if (asking) {
      const { focused, dialog } = asking;
      lines.push(...dialog.render(theme, { width, rows: this.display.rows - 4, focused }));
      // In a short window the status gives way to the question.
      const whole = [...lines, ...(focused ? [] : [""]), "", ...this.controls.status(width)];
      if (focused || composer.isEmpty) return whole.length < this.display.rows ? whole : lines;
      lines.push(
        ...theme.paragraph("Enter sends your message instead · Ctrl-C puts it aside, to answer", width, "yellow"),
      );
    } else if (busy) {
      const timing = theme.text(` ${Math.floor(elapsed / 1000)}s · Esc interrupts`, "dim");
      const todos = this.controls.isRunning() ? view.openTodos() : [];
      // In a short window the list gives way to what is happening.
      if (todos.length > 0 && lines.length + todos.length + 7 < this.display.rows) lines.push(...todos, "");
      lines.push(`${theme.text(spinner, ACCENT)} ${view.activity}${timing}`);
    }
    const placeholder = busy ? "Type to steer" : width > INVITATION.length + 2 ? INVITATION : "Say what to do";
    const below = this.leavesOnCtrlC
      ? [theme.text(`${MARGIN}Ctrl-C again leaves`, "yellow")]
      : this.controls.status(width);
    return [...lines, ...composer.lines(width, placeholder), ...(composer.isShowingAutocomplete() ? [] : below)];
  }
}
