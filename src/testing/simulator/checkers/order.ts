import { type History, numberOf } from "../history.ts";
import { pendingCalls } from "../questions.ts";
import { describeEvent } from "../trace.ts";
import { activities } from "./activity.ts";

/**
 * Effects happen in written order. Reads may overlap each other, but nothing else. A call that waited for approval
 * through later messages keeps its order only among those of its own response.
 */
export function* writtenOrder(history: History): Generator<string> {
  const pending = pendingCalls(history);
  const lines = new Map<number | undefined, { latest: number; latestEffect: number }>();
  const cuts = history.events.filter((event) => event.type === "fault" && event.fault === "power-cut");
  const begunIn = new Map<string, number>();
  for (const { event, call, isRead } of activities(history)) {
    // A process that froze after storing its intent sends the request whenever it wakes.
    if (call === undefined || (event.deposed && event.type === "tool")) continue;
    // A change that a power cut took before it was acknowledged is made again, as are those behind it.
    const first = begunIn.get(call) ?? event.process;
    begunIn.set(call, first);
    if (event.type === "disk" && cuts.some(({ process }) => first <= process && process < event.process)) continue;
    const number = numberOf(call);
    const name = pending.has(call) ? history.calls.get(call)?.round : undefined;
    const line = lines.get(name) ?? { latest: 0, latestEffect: 0 };
    lines.set(name, line);
    const ahead = isRead ? line.latestEffect : line.latest;
    if (number < ahead) yield `"${describeEvent(event)}" was done for ${call} after c${ahead} had begun`;
    line.latest = Math.max(line.latest, number);
    if (!isRead) line.latestEffect = Math.max(line.latestEffect, number);
  }
}
