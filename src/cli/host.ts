import { styleText } from "node:util";
import { unicodeEscape } from "../core/text.ts";
import { padded, widthOf } from "./width.ts";

/** What a command may use of the process. */
export type Host = Pick<NodeJS.Process, "env" | "stdin" | "stdout" | "stderr" | "cwd" | "on" | "off" | "exit">;

export type Style = Parameters<typeof styleText>[0];

/** By the first character of a diff's line. */
export const DIFF_STYLES: Record<string, Style> = { "+": "green", "-": "red", "@": "cyan" };

/** One output stream. Whatever a model, tool or file wrote reaches the terminal as text, never as a command. */
export class Screen {
  readonly isTerminal: boolean;
  private readonly coloured: boolean;
  private atLineStart = true;

  constructor(
    private readonly stream: NodeJS.WriteStream,
    private readonly env: Host["env"],
  ) {
    this.isTerminal = Boolean(stream.isTTY) && env.TERM !== "dumb";
    this.coloured = this.isTerminal && !env.NO_COLOR;
  }

  get columns(): number {
    return this.stream.columns || Math.min(Math.max(Math.floor(Number(this.env.COLUMNS)) || 80, 20), 500);
  }

  write(text: string, style?: Style): void {
    const safe = inert(text);
    if (safe === "") return;
    this.stream.write(style && this.coloured ? styleText(style, safe, { validateStream: false }) : safe);
    this.atLineStart = safe.endsWith("\n");
  }

  line(text = "", style?: Style): void {
    this.write(text, style);
    this.write("\n");
  }

  endLine(): void {
    if (!this.atLineStart) this.write("\n");
  }

  clearLine(): void {
    this.stream.write("\r\x1b[2K");
    this.atLineStart = true;
  }

  json(value: unknown): void {
    this.stream.write(
      `${JSON.stringify(value).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, unicodeEscape)}\n`,
    );
  }

  diff(diff: string): void {
    for (const line of diff.trimEnd().split("\n")) this.line(line, DIFF_STYLES[line.charAt(0)]);
  }

  /** Columns are padded to their widest cell; the last is left as it is. */
  table(given: string[][], alignRight = false): void {
    const rows = given.map((row) => row.map(inert));
    const widths = (rows[0] ?? []).map((_cell, column) =>
      rows.reduce((most, row) => Math.max(most, widthOf(row[column] ?? "")), 0),
    );
    for (const [index, row] of rows.entries()) {
      const cells = row.map((cell, column) => padded(cell, widths[column] ?? 0, alignRight && column > 0));
      this.line(cells.join("  ").trimEnd(), index === 0 ? "bold" : undefined);
    }
  }
}

export function screensOf(host: Pick<Host, "env" | "stdout" | "stderr">) {
  return { out: new Screen(host.stdout, host.env), err: new Screen(host.stderr, host.env) };
}

/** Control and direction characters are shown rather than dropped, so that a diff hides nothing from an approver. */
export function inert(text: string): string {
  return text.replace(/\r\n|[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (found) => {
    const code = found.charCodeAt(0);
    if (found === "\r\n") return "\n";
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

/** Runs `work` with a signal that Ctrl-C and SIGTERM abort. A second one ends the process, which resumes as a crash. */
export async function interruptible<Result>(
  host: Host,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  let firstAt = 0;
  const onSignal = () => {
    // npm and other launchers forward the signal that the terminal has already sent to their child.
    if (controller.signal.aborted && Date.now() - firstAt > 500) host.exit(130);
    firstAt ||= Date.now();
    controller.abort();
  };
  for (const signal of signals) host.on(signal, onSignal);
  try {
    return await work(controller.signal);
  } finally {
    for (const signal of signals) host.off(signal, onSignal);
  }
}
