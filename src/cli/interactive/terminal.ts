import { StdinBuffer } from "@mariozechner/pi-tui";
import type { Host } from "../host.ts";

// Bracketed paste, and the two ways in which terminals tell Shift-Enter from Enter.
const MODES_ON = "\x1b[?2004h\x1b[>1u\x1b[>4;1m";
const MODES_OFF = "\x1b[>4;0m\x1b[<u\x1b[?2004l\x1b[0m\x1b[?25h";
/** How long after an Esc the rest of a key's sequence may still arrive. */
const ESCAPE_WAIT_MS = 30;

export interface TerminalListener {
  key(key: string): void;
  paste(text: string): void;
  resize(): void;
  /** The terminal is about to be handed back, so whatever is live must go. */
  leaving(): void;
  hangUp(): void;
}

/** Takes the keyboard over, and hands the terminal back as it was found however the process ends. */
export class Terminal {
  private readonly keys = new StdinBuffer({ timeout: ESCAPE_WAIT_MS });
  private taken = false;
  private returning?: NodeJS.Timeout;

  constructor(
    private readonly host: Host,
    private readonly listener: TerminalListener,
  ) {
    this.keys.on("data", (key) => listener.key(key));
    this.keys.on("paste", (text) => listener.paste(text));
    host.stdin.on("end", listener.hangUp).on("error", listener.hangUp);
  }

  get isTaken(): boolean {
    return this.taken;
  }

  take(): void {
    const { stdin, stdout } = this.host;
    this.taken = true;
    this.host.on("exit", this.release);
    stdin.setRawMode(true).setEncoding("utf8").on("data", this.read).resume();
    stdout.on("resize", this.listener.resize).write(MODES_ON);
    this.listener.resize();
  }

  release = (): void => {
    clearTimeout(this.returning);
    if (!this.taken) return;
    const { stdin, stdout } = this.host;
    try {
      this.listener.leaving();
    } finally {
      this.taken = false;
      this.host.off("exit", this.release);
      stdout.off("resize", this.listener.resize).write(MODES_OFF);
      stdin.off("data", this.read).pause().setRawMode(false);
    }
  };

  /** Ctrl-Z. The whole process group stops, since a launcher such as npx is what the shell waits for. */
  suspend(): void {
    if (process.platform === "win32") return;
    this.release();
    process.kill(0, "SIGTSTP");
    // Not on SIGCONT: with no shell to return to, the stop is ignored and none would come.
    this.returning = setTimeout(() => {
      this.take();
      // The window may have changed meanwhile, and a stopped process is not told.
      process.kill(process.pid, "SIGWINCH");
    }, 50);
  }

  copy(text: string): void {
    this.host.stdout.write(`\x1b]52;c;${Buffer.from(text).toString("base64")}\x07`);
  }

  /** `message` is ours. Terminals that are not known to show it get the bell, since some read OSC 9 otherwise. */
  notify(message: string): void {
    const { TERM_PROGRAM = "", TERM = "" } = this.host.env;
    const showsText = /iterm|wezterm|ghostty|kitty/i.test(TERM_PROGRAM + TERM);
    this.host.stdout.write(showsText ? `\x1b]9;${message}\x07` : "\x07");
  }

  private read = (data: string): void => this.keys.process(data);
}
