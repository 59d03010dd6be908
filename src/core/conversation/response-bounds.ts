import type { RunError } from "../journal/conversation-records.ts";
import { sizeOfJson } from "../json.ts";
import type { Limits } from "../limits.ts";
import type { ModelEvent } from "../model.ts";
import { grouped, head } from "../text.ts";

/** Each event takes memory of its own, however little it says. A model sends at most one for each token. */
const MOST_EVENTS = 1024 * 1024;
/** Signatures, and the results of a provider's own tools. No provider would take more back in the next request. */
const MOST_DATA_BYTES = 32 * 1024 * 1024;
/** The piece of text that passes the limit is kept, up to this far past it. */
const MOST_OVERSHOOT_CHARS = 1024 * 1024;

/** Counts one response against the bounds that only an endless one reaches. */
export class ResponseBounds {
  characters = 0;
  /** The first bound that it has passed. */
  error?: RunError;
  private events = 0;
  private emptyInARow = 0;
  private dataBytes = 0;
  private providerCalls = 0;

  constructor(private readonly limits: Pick<Limits, "maxResponseChars" | "maxCallsPerRound">) {}

  /** As much of the event as may be kept. */
  admit(event: ModelEvent): ModelEvent | undefined {
    const { maxResponseChars, maxCallsPerRound } = this.limits;
    const mostEvents = Math.max(MOST_EVENTS, Math.floor(maxResponseChars / 8));
    if (!isOutput(event)) {
      if (++this.emptyInARow > MOST_EVENTS) this.pass("maxResponseChars", `${grouped(MOST_EVENTS)} empty events`);
      return event;
    }
    this.emptyInARow = 0;
    if (++this.events > mostEvents) this.pass("maxResponseChars", `${grouped(mostEvents)} events`);
    if ("text" in event) {
      const room = maxResponseChars + MOST_OVERSHOOT_CHARS - this.characters;
      const kept = event.text.length > room ? { ...event, text: head(event.text, room) } : event;
      this.characters += kept.text.length;
      if (this.characters > maxResponseChars) this.pass("maxResponseChars", `${maxResponseChars} characters`);
      return kept;
    }
    if (event.type === "provider.call" && ++this.providerCalls > maxCallsPerRound)
      return this.pass("maxCallsPerRound", `${maxCallsPerRound} calls`);
    const mostBytes = Math.max(MOST_DATA_BYTES, maxResponseChars);
    this.dataBytes += sizeOfJson(event);
    return this.dataBytes > mostBytes ? this.pass("maxResponseChars", `${grouped(mostBytes)} bytes of data`) : event;
  }

  countCalls(calls: number): void {
    const { maxCallsPerRound } = this.limits;
    if (calls > maxCallsPerRound) this.pass("maxCallsPerRound", `${maxCallsPerRound} calls`);
  }

  private pass(code: string, bound: string): undefined {
    this.error ??= { code, message: `The response went past ${bound} (${code}).` };
  }
}

/** It adds something to the response, unlike a sign of life, a count or an ending. */
export function isOutput(event: ModelEvent): boolean {
  if ("text" in event) return event.text !== "";
  return !["alive", "usage", "retry", "stop", "failure"].includes(event.type);
}
