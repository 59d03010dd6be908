import type { Json } from "../../core/json.ts";
import type { ModelEvent } from "../../core/model.ts";
import { CallQueue, IncomingCall, type Verdict } from "../call-queue.ts";
import type { Emit } from "../format.ts";
import type { ToolCallPart } from "./specification.ts";

class SdkCall extends IncomingCall {
  /** The SDK has sent its `tool-call` part. */
  confirmed = false;
  disowned = false;
}

/** The calls that are ours to run, put one after another with whatever arrives among them. */
export class Calls {
  private readonly queue: CallQueue<SdkCall>;
  /** A list, since some servers give every call the same id. */
  private readonly unconfirmed: SdkCall[] = [];
  private ending: "clean" | "cut" | undefined;

  constructor(emit: Emit) {
    this.queue = new CallQueue(emit, (call, followed) => this.judge(call, followed));
  }

  start(id: string, name: string): SdkCall {
    const call = Object.assign(new SdkCall(), { id, name });
    this.unconfirmed.push(call);
    this.queue.add(call);
    this.queue.advance();
    return call;
  }

  append(id: string, text: string): void {
    this.unconfirmed.findLast((call) => call.id === id)?.append(text);
    this.queue.advance();
  }

  confirm({ toolCallId, toolName, input }: ToolCallPart, data: Json | undefined): void {
    const call = this.unconfirmed.find(({ id }) => id === toolCallId) ?? this.start(toolCallId, toolName);
    this.unconfirmed.splice(this.unconfirmed.indexOf(call), 1);
    // The SDK writes `{}` for a call that was cut before its first argument, too.
    if (call.arguments === "empty" && input.trim() !== "{}") call.append(input);
    call.data = data;
    call.confirmed = true;
    this.queue.advance();
  }

  awaits(id: string): boolean {
    return this.unconfirmed.some((call) => call.id === id);
  }

  /** The provider turns out to run this call itself, so it must not hold back what follows. */
  disown(id: string): void {
    for (const call of this.unconfirmed) call.disowned ||= call.id === id;
    this.queue.advance();
  }

  pass(event: ModelEvent): void {
    this.queue.pass(event);
  }

  end(ending: "clean" | "cut"): void {
    this.ending = ending;
    this.queue.advance();
  }

  /** Some providers confirm every call when the stream closes, however it closed, so their word is not enough. */
  private judge(call: SdkCall, followed: boolean): Verdict {
    if (call.disowned) return "drop";
    const movedOn = followed || (this.ending === "clean" && call.arguments !== "open");
    if (call.confirmed && (call.arguments === "closed" || movedOn)) return "whole";
    return this.ending ? "unfinished" : "streaming";
  }
}
