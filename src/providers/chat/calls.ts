import { isObject, type JsonObject } from "../../core/json.ts";
import type { ModelEvent } from "../../core/model.ts";
import { CallQueue, IncomingCall, type Verdict } from "../call-queue.ts";
import { numberOf, objectOf, stringOf } from "../fields.ts";
import { type Emit, StreamFault } from "../format.ts";

interface Fragment {
  index: number | undefined;
  id: string;
  name: string;
  text: string;
}

class ChatCall extends IncomingCall {
  indexed = false;
  /** A finished call that this one may turn out merely to repeat. */
  echoOf: ChatCall | undefined;
  private earlier = "";
  private readonly recent: string[] = [];

  get text(): string {
    return this.earlier + this.recent.join("");
  }

  override append(text: string): void {
    super.append(text);
    // Joined in batches: a large body kept as tiny strings takes several times its size.
    if (this.recent.push(text) === 1024) this.earlier += this.recent.splice(0).join("");
  }
}

const NO_OWNER = "it sent part of a tool call that belongs to no clear call";

/**
 * Assembles `tool_calls` fragments. The format never says that a call has ended, and servers disagree about indexes,
 * ids and names, so both the owner of a fragment and the end of a call are inferred.
 */
export class ChatCalls {
  private readonly calls: ChatCall[] = [];
  private readonly byIndex = new Map<number, ChatCall>();
  private readonly byId = new Map<string, ChatCall>();
  private readonly queue: CallQueue<ChatCall>;
  private finishSeen = false;
  private ending: "clean" | "cut" | "disowned" | undefined;

  constructor(emit: Emit) {
    this.queue = new CallQueue(emit, (call, followed) => this.judge(call, followed));
  }

  pass(event: ModelEvent): void {
    this.queue.pass(event);
  }

  read(raw: JsonObject): void {
    const { name, arguments: given } = objectOf(raw.function);
    const text = isObject(given) ? JSON.stringify(given) : stringOf(given);
    const fragment = { index: numberOf(raw.index), id: stringOf(raw.id), name: stringOf(name), text };
    if (!fragment.id && !fragment.name && !text && !raw.extra_content) return;

    const call = fragment.id ? this.ownerById(fragment) : this.ownerByPlace(fragment);
    call.id ||= fragment.id;
    call.name ||= fragment.name;
    if (fragment.id) this.byId.set(fragment.id, call);
    if (fragment.index !== undefined) {
      this.byIndex.set(fragment.index, call);
      call.indexed = true;
    }
    if (raw.extra_content) call.data = { extra_content: raw.extra_content };
    call.append(text);
    this.queue.advance();
  }

  /** A finish reason has come. It vouches only for closed arguments: a later chunk may yet reveal a cut. */
  noteFinish(): void {
    this.finishSeen = true;
    this.queue.advance();
  }

  end(ending: "clean" | "cut" | "disowned"): void {
    this.ending = ending;
    this.queue.advance();
  }

  private judge(call: ChatCall, followed: boolean): Verdict {
    const { ending } = this;
    if (!call.name) {
      if (ending === "clean" && call.arguments !== "empty") throw new StreamFault(NO_OWNER);
      return ending ? "drop" : "wait";
    }
    if (call.echoOf && call.phase === "waiting") {
      if (call.arguments !== "closed" && !ending) return "wait";
      // From a server that gives no ids, the same arguments twice may well be meant twice.
      const repeats = call.echoOf.id && call.text.trim() === call.echoOf.text.trim();
      if (call.arguments === "empty" || repeats) return "drop";
    }
    if (ending === "disowned") return "unfinished";
    if (call.arguments === "closed" && (followed || this.finishSeen)) return "whole";
    // Empty arguments wait for the end even when another call has begun, in case the two are interleaved.
    if (!ending) return "streaming";
    if (call.arguments === "open") return "unfinished";
    const later = this.calls.slice(this.calls.indexOf(call) + 1);
    return ending === "clean" || later.some((other) => other.arguments !== "empty") ? "whole" : "unfinished";
  }

  private ownerById({ index, id, name }: Fragment): ChatCall {
    const placed = index === undefined ? undefined : this.byIndex.get(index);
    const known = placed?.id === id ? placed : this.byId.get(id);
    if (!known) {
      const unlabelled = index === undefined ? this.calls.at(-1) : placed;
      return unlabelled && !unlabelled.id && !(name && unlabelled.name) ? unlabelled : this.open();
    }
    if (name && known.name && name !== known.name) return this.open();
    // One id under a second index: the same call going on, the same call again, or a server with one id for all.
    return name && known !== placed && known.arguments === "closed" ? this.open(known) : known;
  }

  private ownerByPlace({ index, name }: Fragment): ChatCall {
    const call = index === undefined ? this.calls.at(-1) : this.byIndex.get(index);
    if (!call) return this.open();
    if (name && call.name) {
      if (call.arguments === "closed") return this.open(name === call.name ? call : undefined);
      if (name === call.name) return call;
      if (call.id) throw new StreamFault(NO_OWNER);
      return this.open();
    }
    if (index === undefined && this.calls.some((other) => other !== call && mayGoOn(other))) {
      throw new StreamFault(NO_OWNER);
    }
    return call;
  }

  private open(echoOf?: ChatCall): ChatCall {
    const call = new ChatCall();
    call.echoOf = echoOf;
    this.calls.push(call);
    this.queue.add(call);
    return call;
  }
}

/** A server that numbers no calls cannot interleave them, so there an empty call is over once the next begins. */
function mayGoOn(call: ChatCall): boolean {
  return call.arguments === "open" || (call.arguments === "empty" && call.indexed);
}
