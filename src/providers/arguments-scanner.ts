const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const SPACE = 0x20;

/** Tells, in one pass, when a call's arguments have closed. Whether they are valid JSON is judged later. */
export class ArgumentsScanner {
  state: "empty" | "open" | "closed" | "not-an-object" = "empty";
  private depth = 0;
  private inString = false;
  private escaped = false;

  feed(text: string): void {
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (this.state !== "open") {
        if (this.state !== "empty") return;
        if (code <= SPACE) continue;
        this.state = code === OPEN_BRACE ? "open" : "not-an-object";
        this.depth = 1;
      } else if (this.escaped) this.escaped = false;
      else if (code === QUOTE) this.inString = !this.inString;
      else if (this.inString) this.escaped = code === BACKSLASH;
      else if (code === OPEN_BRACE) this.depth++;
      else if (code === CLOSE_BRACE && --this.depth === 0) this.state = "closed";
    }
  }
}
