import type { RunEvent } from "../../core/journal/events.ts";
import { oneLine, tail } from "../../core/text.ts";
import type { Live } from "../control/queue-entry.ts";

/** A reader who falls further behind than this gets the rest from the journal, when the round is over. */
const PROSE_CHARS = 16_000;
const REASONING_CHARS = 2000;

/** Counts characters other than white space. Live and stored prose can differ in white space, so cursors ignore it. */
export function countVisible(text: string): number {
  return text.replace(/\s+/g, "").length;
}

/** The end of the text that holds `count` visible characters, with the white space before and among them. */
export function lastVisible(text: string, count: number): string {
  let at = text.length;
  for (let seen = 0; at > 0; at--) if (!/\s/.test(text.charAt(at - 1)) && ++seen > count) break;
  return text.slice(at);
}

/** The view after one more event. There is none until a round begins, since a resumed round's prose has no known start. */
export function liveAfter(live: Live | undefined, event: RunEvent, run: number): Live | undefined {
  if (event.type === "round.started") return { run, round: event.round, prose: { from: 0, text: "" } };
  if (!live) return undefined;
  switch (event.type) {
    case "text": {
      const whole = live.prose.text + event.text;
      const text = whole.length > 2 * PROSE_CHARS ? tail(whole, PROSE_CHARS) : whole;
      const from = live.prose.from + countVisible(whole.slice(0, whole.length - text.length));
      return { ...live, prose: { from, text }, status: undefined };
    }
    case "reasoning":
      return { ...live, reasoning: tail((live.reasoning ?? "") + event.text, REASONING_CHARS), status: undefined };
    case "call.opened":
      return {
        ...live,
        arriving: { call: event.call, tool: event.tool, target: "", characters: 0 },
        status: undefined,
      };
    case "call.progress": {
      const { type: _type, ...arriving } = event;
      return { ...live, arriving };
    }
    case "call.running":
      return { ...live, status: oneLine(`${event.call} ${event.message}`, 300) };
    case "call.settled":
      return { ...live, arriving: live.arriving?.call === event.call ? undefined : live.arriving, status: undefined };
    case "round.ended":
      return { ...live, arriving: undefined };
    case "notice":
      // What is wrong with a tool's source can name the host's paths, so only the log has it.
      return event.kind === "tools" ? live : { ...live, status: oneLine(event.message, 300) };
    default:
      return live;
  }
}
