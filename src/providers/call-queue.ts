import type { Json } from "../core/json.ts";
import type { ModelEvent } from "../core/model.ts";
import { ArgumentsScanner } from "./arguments-scanner.ts";
import { type Emit, StreamFault } from "./format.ts";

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
