import type { Json } from "../core/json.ts";
import type { ModelEvent } from "../core/model.ts";
import { type Emit, StreamFault } from "./format.ts";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const SPACE = 0x20;

/** A native call on its way in. */
export class IncomingCall {
  id = "";
  name = "";
  data: Json | undefined;
  /** `waiting` calls have not been announced yet; nothing more may be added to one that is `over`. */
  phase: "waiting" | "started" | "over" = "waiting";
  private readonly scanner = new ArgumentsScanner();
  private unsent = "";

  get arguments(): ArgumentsScanner["state"] {
    return this.scanner.state;
  }

  append(text: string): void {
    if (this.phase === "over") {
      if (text.trim()) throw new StreamFault(`it sent more arguments for a ${this.name} call that had ended`);
      return;
    }
    this.scanner.feed(text);
    this.unsent += text;
  }

  takeUnsent(): string {
    const text = this.unsent;
    this.unsent = "";
    return text;
  }
}

/**
 * `streaming` passes on what has come of the call, and `wait` does not; both hold back everything behind it.
 * `unfinished` passes it on with no end, and `drop` omits it altogether.
 */
export type Verdict = "whole" | "streaming" | "wait" | "unfinished" | "drop";

/**
 * Puts calls one after another, however their fragments were interleaved. The first call streams live; whatever
 * arrives behind it, text included, waits until the format's judge has settled it.
 */
export class CallQueue<Call extends IncomingCall> {
  private readonly items: ({ call: Call } | { event: ModelEvent })[] = [];
  private first = 0;

  constructor(
    private readonly emit: Emit,
    private readonly judge: (call: Call, followed: boolean) => Verdict,
  ) {}

  add(call: Call): void {
    this.items.push({ call });
  }

  /** Emits an event in its place among the calls. */
  pass(event: ModelEvent): void {
    if (this.items.length === 0) {
      this.emit(event);
      return;
    }
    this.items.push({ event });
    this.advance();
  }

  advance(): void {
    for (let item = this.items[this.first]; item; item = this.items[++this.first]) {
      if ("event" in item) this.emit(item.event);
      else if (!this.settle(item.call, this.first + 1 < this.items.length)) return;
    }
    this.items.length = 0;
    this.first = 0;
  }

  private settle(call: Call, followed: boolean): boolean {
    const verdict = this.judge(call, followed);
    if (verdict === "wait") return false;
    if (verdict !== "drop") this.announce(call);
    if (verdict === "streaming") return false;
    if (verdict === "whole")
      this.emit(call.data === undefined ? { type: "call.end" } : { type: "call.end", data: call.data });
    call.phase = "over";
    return true;
  }

  private announce(call: Call): void {
    if (call.phase === "waiting") this.emit({ type: "call.start", id: call.id, name: call.name });
    call.phase = "started";
    const text = call.takeUnsent();
    if (text) this.emit({ type: "call.delta", text });
  }
}

/** Tells, in one pass, when a call's arguments have closed. Whether they are valid JSON is judged later. */
class ArgumentsScanner {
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
