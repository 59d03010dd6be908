import { type History, recordOf } from "../history.ts";
import type { Scenario } from "../scenario.ts";

/**
 * No order is carried out while it already stands, and none is undone unless it does. A `repeat` service drops a request
 * whose idempotency key it has seen, so for that one this holds the key steady.
 */
export function* neverTwice({ events }: History, { services }: Scenario): Generator<string> {
  const standing = new Map<string, { call: string; tool: string }>();
  const onlyFiles = services.filter((service) => !service.hasExternalEffect).map((service) => service.name);
  for (const event of events) {
    const undone = recordOf(event, "undo.ended")?.facts.calls ?? [];
    for (const [id, { call, tool }] of undone.length > 0 ? standing : []) {
      if (undone.includes(call) && onlyFiles.includes(tool)) standing.delete(id);
    }
    if (event.type !== "tool") continue;
    const earlier = standing.get(event.id);
    if (event.action === "land") {
      if (earlier) yield `${event.tool} carried out ${event.id} for ${earlier.call}, and again for ${event.call}`;
      standing.set(event.id, event);
    }
    if (event.action === "undo") {
      if (!earlier) yield `${event.tool} undid ${event.id} for ${event.call}, when it did not stand`;
      standing.delete(event.id);
    }
  }
}
