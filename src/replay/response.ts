import type { RunContext } from "../core/conversation/context.ts";
import { isIndirect } from "../core/conversation/resubmit.ts";
import { SUSPENDED } from "../core/loop/stream.ts";
import type { ModelEvent } from "../core/model.ts";
import { eventsOf, eventsOfCall, lastEventOf, unreadAfter } from "./speech.ts";
import { strandOf, type Tape, type Taped } from "./tape.ts";

/** More than any text weighs less than a token for. */
const CHARS_PER_TOKEN = 16;

/** One thing that the provider does, once every record before number `due` has been made. */
export interface Cue {
  due: number;
  /** `pause` lets the lane look at a call that is still arriving. */
  event: ModelEvent | "pause" | "silence" | "suspend";
}

type Surroundings = Pick<RunContext, "tools" | "limits" | "singleRound"> & { allowance?: number };

/** The response to the round that has just started, timed so that it meets the lane where it did before. */
export function cuesOf(tape: Tape, surroundings: Surroundings): Cue[] {
  const barrier = tape.nextOf("session")?.seq ?? Infinity;
  const round: Taped[] = [];
  for (const record of tape.ahead()) {
    if (record.seq >= barrier) break;
    if (record.type !== "notice" && record.type !== "run.steered") round.push(record);
    if (record.type === "round.ended") break;
  }
  return withChunksJoined(new Script(tape, round, surroundings).cues());
}

class Script {
  private readonly written: Cue[] = [];
  private readonly end?: Taped<"round.ended">;
  /** The cut that closed the stream, or that came as it ended. */
  private readonly cut?: Taped<"round.cut">;

  constructor(
    private readonly tape: Tape,
    private readonly round: Taped[],
    private readonly surroundings: Surroundings,
  ) {
    this.end = round.find((record) => record.type === "round.ended");
    const cuts = round.filter((record) => record.type === "round.cut");
    this.cut = cuts.find(({ facts }) => !surroundings.singleRound || facts.cause === "cancel");
  }

  cues(): Cue[] {
    const latest = this.lastMoment();
    let due: number | undefined;
    let isOwed = false;
    for (const record of this.round) {
      if (!this.isFromTheStream(record)) {
        // Once the stream is closed, the rest of its records follow with nothing more being read.
        if (!isOwed && (!this.cut || record.seq <= this.cut.seq)) due = undefined;
        continue;
      }
      due ??= Math.min(record.seq, latest);
      // The words that caused a cut are stored only with the next record of the response.
      isOwed = record.type === "round.cut";
      if (record.type === "call.received") this.addCall(record, due);
      else if (record.type === "round.ended") this.addEnd(record, due);
      else if (record.type === "provider.called")
        this.add(due, [{ type: "provider.call", tool: record.facts.tool, ...record.content }]);
      else if (record.type === "round.cut" && this.overtookACall(record) && this.cut === record) due = record.seq;
    }
    if (!this.end) return this.brokenOff();
    return [{ due: 0, event: { type: "usage", usage: this.end.facts.usage } }, ...this.written];
  }

  /** A crash lost whatever came after the last call, but the line that it stood on had ended. */
  private brokenOff(): Cue[] {
    const last = this.written.findLast(
      ({ event }) => typeof event === "object" && event.type !== "provider.call",
    )?.event;
    if (typeof last === "object" && (last.type === "text" || last.type === "reasoning")) last.text += "\n";
    return this.written;
  }

  /** When the lane or the user closes the stream, all that was ever read of it must have come before that. */
  private lastMoment(): number {
    const { cut, round } = this;
    if (!cut || this.isFromTheStream(cut)) return Infinity;
    let index = round.indexOf(cut);
    while (round[index - 1]?.type === "call.settled") index--;
    // No port lies between a refusal and its cut.
    const refusal = round.find(
      (record) =>
        (record.type === "call.decided" || record.type === "approval.answered") &&
        record.facts.decision === "deny" &&
        record.facts.call === cut.facts.call,
    );
    return Math.min(round[index]?.seq ?? cut.seq, refusal?.seq ?? Infinity);
  }

  private isFromTheStream(record: Taped): boolean {
    if (record.type !== "round.cut") return ["response", "provider"].includes(strandOf(record));
    const index = this.round.indexOf(record);
    const before = this.round[index - 1];
    if (record.facts.cause === "failure")
      return (
        before?.type === "call.received" &&
        before.facts.arrival === "malformed" &&
        before.facts.call === record.facts.call
      );
    if (record.facts.cause === "cancel" || record.facts.cause === "new-input") return false;
    if (record.facts.cause !== "blind" || this.surroundings.singleRound) return true;
    // After a result, it was either the result that showed what had been written blind, or the next chunk.
    const isWrittenAlready = (earlier: Taped) =>
      earlier.type === "call.received" && earlier.facts.call === `c${record.facts.from}`;
    if (before?.type === "call.settled" && this.round.slice(0, index).some(isWrittenAlready)) return false;
    const onlyByAChunk = (later: Taped) =>
      later.type === "round.cut" || (later.type === "call.received" && later.facts.arrival !== "partial");
    return (
      before?.type !== "call.settled" || this.round.slice(index + 1).some(onlyByAChunk) || this.endsOnStrayCloser()
    );
  }

  private overtookACall(cut: Taped<"round.cut">): boolean {
    return this.round.some(
      (record) =>
        record.type === "call.received" && record.seq < cut.seq && wasInTheGateAt(this.tape, record.facts.call, cut),
    );
  }

  private addCall(record: Taped<"call.received">, due: number): void {
    const { call, form, arrival } = record.facts;
    // The early check of an unknown tool or a resubmission passes no port, so it cannot be held until the call is whole.
    const cannotBeHeld =
      arrival !== "partial" &&
      (isIndirect(record.facts) || !this.surroundings.tools.has(record.facts.tool)) &&
      this.tape.nextOf(call)?.type !== "call.decided";
    const isDoomed =
      doomOf(this.tape, call) !== undefined && !cannotBeHeld && !(record.facts.concealed && form !== "native");
    const events = eventsOfCall(record, isDoomed);
    this.finishLine(events[0]);
    const last = events.at(-1);
    if (isDoomed && arrival !== "partial" && last) {
      const isText = "text" in last;
      const rest = isText ? { ...last, text: last.text.slice(-1) } : last;
      events.splice(-1, 1, ...(isText ? [{ ...last, text: last.text.slice(0, -1) }] : []));
      this.add(due, [...events, "pause", rest]);
    } else this.add(due, isDoomed ? [...events, "pause"] : events);
    if (form === "native" || arrival !== "malformed") return;
    const isCutAlready = this.cut !== undefined && this.cut.seq < record.seq;
    const text = record.facts.concealed
      ? "\n"
      : unreadAfter(record, this.surroundings, isCutAlready || this.endsAfter(record));
    this.add(due, [{ type: last?.type === "reasoning" ? "reasoning" : "text", text }]);
  }

  private addEnd(end: Taped<"round.ended">, due: number): void {
    const events = eventsOf(end.content.said);
    this.finishLine(events[0]);
    this.add(due, events);
    const last = end.content.said.at(-1);
    if (last && "text" in last && this.endsOnStrayCloser()) this.add(due, [{ type: last.type, text: "\n" }]);

    const { allowance = 0 } = this.surroundings;
    // What the journal could not keep of the response counted against the allowance too.
    if (end.facts.stop === "over-budget")
      this.add(due, [{ type: "call.delta", text: " ".repeat((allowance + 1) * CHARS_PER_TOKEN) }]);
    const isSuspended = end.content.error?.code === SUSPENDED.code;
    const event = end.facts.stop === "silent" ? "silence" : isSuspended ? "suspend" : lastEventOf(end);
    if (event) this.add(due, [event]);
  }

  /** Whether the response ends in a closing tag at which the scanner gave up, with the rest of the line unread. */
  private endsOnStrayCloser(): boolean {
    const { end } = this;
    const last = end?.content.said.at(-1);
    if (!end || !last || !("text" in last)) return false;
    const [closer] = /<\/act:[^<>]*>$/.exec(last.text.slice(-300)) ?? [];
    if (!closer || (end.facts.stop === "end" && !this.surroundings.singleRound)) return false;
    const wasCut = this.round.some((record) => record.type === "round.cut" && record.facts.cause === "stray-closer");
    return wasCut || (this.cut !== undefined && last.type === "text" && !end.content.prose.endsWith(closer));
  }

  /** Whether the stretch of text ended right after this call, by the model's own doing. */
  private endsAfter(record: Taped<"call.received">): boolean {
    if (this.surroundings.singleRound || !this.end) return false;
    const more = this.round.some((later) => later.type === "call.received" && later.seq > record.seq);
    return more || !["cut", "over-budget"].includes(this.end.facts.stop) || this.end.content.said.length > 0;
  }

  /** A closing tag counts once its line has ended or the next tag has begun, so that much came with it. */
  private finishLine(next: ModelEvent | undefined): void {
    const before = this.written.findLast(({ event }) => typeof event === "string" || event.type !== "provider.call");
    if (!next || !before || typeof before.event === "string" || before.event.type !== next.type) return;
    if (!("text" in next && "text" in before.event)) return;
    const [ending = ""] = /^[ \t\r]*(?:\n|<\/?act:|<\/think>)/.exec(next.text) ?? [];
    before.event.text += ending;
    next.text = next.text.slice(ending.length);
  }

  private add(due: number, events: Cue["event"][]): void {
    for (const event of events) this.written.push({ due, event });
  }
}

/** A chunk is read to its end even if it closes the stream, and what followed a cut in the journal came that way. */
function withChunksJoined(cues: Cue[]): Cue[] {
  const joined: Cue[] = [];
  for (const cue of cues) {
    const [last, { due, event }] = [joined.at(-1), cue];
    const isText = typeof event === "object" && (event.type === "text" || event.type === "reasoning");
    if (isText && last?.due === due && typeof last.event === "object" && last.event.type === event.type)
      last.event.text += event.text;
    else if (!isText || event.text !== "") joined.push(cue);
  }
  return joined;
}

/** The first record that came of refusing a call while it was still arriving, if that happened. */
export function doomOf(tape: Tape, call: string): Taped | undefined {
  const [cut, own] = [tape.nextOf("cuts"), tape.nextOf(call)];
  const isItsCut = cut?.type === "round.cut" && cut.facts.cause === "failure" && cut.facts.call === call;
  const isFirst = isItsCut && !tape.lastOf(call) && (!own || cut.seq < own.seq);
  if (tape.coming(call, "call.settled")?.facts.early) return isFirst ? cut : own;
  const before = cut && tape.at(cut.seq - 1);
  return isFirst && !(before?.type === "call.received" && before.facts.arrival === "malformed") ? cut : undefined;
}

/** A cut that reaches back over a call does not stop it unheard if the call had already entered the gate. */
export function wasInTheGateAt(tape: Tape, call: string, cut: Taped<"round.cut">): boolean {
  const next = tape.nextOf(call);
  if (!next || Number(call.slice(1)) < reachOf(tape, cut)) return false;
  return next.type !== "call.settled" || (next.facts.outcome !== "skipped" && next.facts.outcome !== "incomplete");
}

/** The first call that is stopped by this cut, or by another that came in the same chunk. */
function reachOf(tape: Tape, cut: Taped<"round.cut">): number {
  let { from } = cut.facts;
  for (let later = tape.at(cut.seq + 1); later && later.type !== "round.ended"; later = tape.at(later.seq + 1)) {
    if (later.type === "round.cut") from = Math.min(from, later.facts.from);
    else if (strandOf(later) !== "response") break;
  }
  return from;
}
