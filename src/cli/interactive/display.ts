import { Writable } from "node:stream";
import { CURSOR_MARKER, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@mariozechner/pi-tui";
import { MARGIN } from "./theme.ts";

const FRAME_MS = 25;
const NARROWEST = 12;

/**
 * Finished lines go into the terminal's own scrollback, once. Only the live lines below them are drawn again, so a
 * long session costs no more than a short one, and what the terminal held before is never cleared.
 */
export class Display {
  private finished: string[] = [];
  private endsInGap = false;
  /** The widths of the live lines down to the cursor, by which their top is found again after a resize. */
  private drawn = { above: [] as number[], column: 0, frame: "" };
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly stream: Pick<NodeJS.WriteStream, "write" | "columns" | "rows">,
    /** Nothing, while the terminal is not ours. */
    private readonly live: (width: number) => string[] | undefined,
  ) {}

  /** The last column stays empty, since terminals differ on what follows a full line. */
  get width(): number {
    return Math.max(NARROWEST, this.columns - 1);
  }

  get rows(): number {
    return this.stream.rows || 24;
  }

  private get columns(): number {
    return this.stream.columns || 80;
  }

  print(lines: string[]): void {
    for (const line of lines) this.finished.push(line);
    if (lines.length > 0) this.endsInGap = lines.at(-1) === "";
    this.refresh();
  }

  /** One empty line, however often it is asked for. */
  gap(): void {
    if (!this.endsInGap) this.print([""]);
  }

  refresh(): void {
    this.timer ??= setTimeout(() => this.draw(), FRAME_MS);
  }

  draw(live = this.live(this.width)): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (!live) return;
    // The cursor cannot go back above the top of the window.
    const shown = live.slice(this.endsInGap && live[0] === "" ? 1 : 0).slice(-Math.max(1, this.rows - 1));
    const marked = shown.findIndex((line) => line.includes(CURSOR_MARKER));
    const row = marked < 0 ? Math.max(0, shown.length - 1) : marked;
    const column = marked < 0 ? 0 : visibleWidth(shown[row]?.split(CURSOR_MARKER)[0] ?? "");
    const lines = shown.map((line) => fitted(line.replace(CURSOR_MARKER, "").trimEnd(), this.columns));
    const cursor = `${up(lines.length - 1 - row)}\x1b[${column + 1}G${marked < 0 ? "" : "\x1b[?25h"}`;
    // With wrapping off, a character that the terminal draws wider than we count cannot add a row.
    const frame = `\x1b[?7l${lines.join("\r\n")}\x1b[?7h${cursor}`;
    if (frame === this.drawn.frame && this.finished.length === 0) return;

    const finished = this.finished.map((line) => `${line}\r\n`).join("");
    this.stream.write(`\x1b[?2026h\x1b[?25l${this.erasure()}${finished}${frame}\x1b[?2026l`);
    this.finished = [];
    this.drawn = { above: lines.slice(0, row).map(visibleWidth), column, frame };
  }

  private erasure(): string {
    const { columns, drawn } = this;
    const rows = drawn.above.reduce((sum, width) => sum + Math.max(1, Math.ceil(width / columns)), 0);
    // From the second column: erasing from the window's corner makes some terminals copy it to the scrollback.
    return `${up(rows + Math.floor(drawn.column / columns))}\r\x1b[2K\x1b[C\x1b[J\r`;
  }
}

/** A stream whose lines join the conversation. It takes what a `Screen` has already made inert. */
export function streamInto(display: Display): NodeJS.WriteStream {
  let unfinished = "";
  const indented = (line: string) =>
    visibleWidth(MARGIN + line) <= display.width
      ? [line && MARGIN + line]
      : wrapTextWithAnsi(line, display.width - 2 * MARGIN.length).map((part, row) => MARGIN.repeat(row ? 2 : 1) + part);
  const stream = new Writable({
    decodeStrings: false,
    write(text: string, _encoding, done) {
      const lines = (unfinished + text).replaceAll("\t", "    ").split("\n");
      unfinished = lines.pop() ?? "";
      display.print(lines.flatMap(indented));
      done();
    },
  });
  return Object.assign(stream, { isTTY: true }) as NodeJS.WriteStream;
}

function up(rows: number): string {
  return rows > 0 ? `\x1b[${rows}A` : "";
}

export function fitted(line: string, width: number): string {
  return visibleWidth(line) > width ? truncateToWidth(line, width, "…") : line;
}
