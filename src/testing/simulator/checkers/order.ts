import { type History, numberOf } from "../history.ts";
import { describeEvent } from "../trace.ts";
import { activities } from "./activity.ts";

/** Effects happen in written order. Reads may overlap each other, but nothing else. */
export function* writtenOrder(history: History): Generator<string> {
  let latest = 0;
  let latestEffect = 0;
  for (const { event, call, isRead } of activities(history)) {
    // A request that was cleared before its writer froze leaves whenever that writer wakes.
    if (call === undefined || (event.deposed && event.type === "tool")) continue;
    const number = numberOf(call);
    const ahead = isRead ? latestEffect : latest;
    if (number < ahead) yield `"${describeEvent(event)}" was done for ${call} after c${ahead} had begun`;
    latest = Math.max(latest, number);
    if (!isRead) latestEffect = Math.max(latestEffect, number);
  }
}
