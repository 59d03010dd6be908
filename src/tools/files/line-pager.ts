import { head } from "../../core/text.ts";

/** Picks one page of numbered lines out of text that arrives in pieces, and holds no more than that page. */
export class LinePager {
  readonly lines: string[] = [];
  /** The page's only line did not fit. */
  shortened = false;
  /** Text was seen beyond the page, so no more is needed. */
  full = false;
  private number = 1;
  private partial = "";
  private midLine = false;

  constructor(
    private readonly from: number,
    private readonly maxLines: number,
    private roomChars: number,
  ) {}

  /** The number of lines in the text, once all of it has been pushed without filling the page. */
  get linesPassed(): number {
    return this.number - 1;
  }

  push(text: string): void {
    for (let at = 0; at < text.length && !this.full; ) {
      if (this.lines.length >= this.maxLines) {
        this.full = true;
        return;
      }
      const newline = text.indexOf("\n", at);
      const end = newline < 0 ? text.length : newline;
      if (this.number >= this.from) this.partial += text.slice(at, Math.min(end, at + this.roomChars + 1));
      this.midLine = true;
      if (newline >= 0 || this.partial.length > this.roomChars) this.endLine();
      at = end + 1;
    }
  }

  end(): void {
    if (this.midLine && !this.full) this.endLine();
  }

  private endLine(): void {
    if (this.number >= this.from) {
      // Not a tab after the number, which could be taken for indentation.
      const line = `${this.number}|${this.partial.replace(/\r$/, "")}`;
      this.full = line.length >= this.roomChars;
      this.shortened = this.full && this.lines.length === 0;
      if (!this.full || this.shortened) this.lines.push(head(line, this.roomChars - 1));
      this.roomChars -= line.length + 1;
    }
    this.number++;
    this.partial = "";
    this.midLine = false;
  }
}
