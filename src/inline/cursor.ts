/** An answer that may need text which has not arrived yet. */
export type Pending<Answer> = Answer | "wait";

/** Spaces after a closing tag are looked past only this far, so that what is held back stays small. */
const MOST_TRAILING_SPACES = 80;

/** A position in streaming text. It keeps only what has not been consumed, which is at most the start of a tag. */
export class Cursor {
  ending?: "normal" | "cut";
  private text = "";
  private at = 0;
  private reported = 0;

  feed(more: string): void {
    this.text = this.text.slice(this.at) + more;
    this.at = 0;
    this.reported = 0;
  }

  get isEmpty(): boolean {
    return this.at >= this.text.length;
  }

  peek(length = 1): string {
    return this.text.slice(this.at, this.at + length);
  }

  take(length: number): string {
    const taken = this.peek(length);
    this.at += taken.length;
    return taken;
  }

  /** Consumes up to the first match of a global pattern, or all that there is. */
  takeUntil(stop: RegExp): string {
    stop.lastIndex = this.at;
    return this.take((stop.exec(this.text)?.index ?? this.text.length) - this.at);
  }

  /** What was consumed since this was last called. */
  takeConsumed(): string {
    const consumed = this.text.slice(this.reported, this.at);
    this.reported = this.at;
    return consumed;
  }

  sees(literal: string, offset = 0): Pending<boolean> {
    const start = this.at + offset;
    if (this.text.startsWith(literal, start)) return true;
    const mayYet = !this.ending && this.text.length - start < literal.length;
    return mayYet && literal.startsWith(this.text.slice(start)) ? "wait" : false;
  }

  seesAny(literals: string[], offset = 0): Pending<boolean> {
    const answers = literals.map((literal) => this.sees(literal, offset));
    return answers.includes(true) || (answers.includes("wait") && "wait");
  }

  /** The longest match of a sticky, bounded pattern, once something that does not belong to it has come. */
  run(pattern: RegExp, offset: number): Pending<{ text: string }> {
    pattern.lastIndex = this.at + offset;
    const text = pattern.exec(this.text)?.[0] ?? "";
    return this.at + offset + text.length >= this.text.length && !this.ending ? "wait" : { text };
  }

  /** A closing tag counts only if the line ends there, another tag follows, or the text ends normally. */
  seesCloser(closer: string, nextTags: string[]): Pending<boolean> {
    const seen = this.sees(closer);
    if (seen !== true) return seen;
    let offset = closer.length;
    while (offset < closer.length + MOST_TRAILING_SPACES && /[ \t\r]/.test(this.text.charAt(this.at + offset)))
      offset++;
    if (this.at + offset === this.text.length) return this.ending ? this.ending === "normal" : "wait";
    return this.seesAny(["\n", ...nextTags], offset);
  }
}
