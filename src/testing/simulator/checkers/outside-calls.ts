import { isDeepStrictEqual } from "node:util";
import { type History, recordOf, type WorldEvent } from "../history.ts";
import { describeEvent } from "../trace.ts";
import { activities } from "./activity.ts";

/** A key names one call and has one effect. Its result is stored before it is given, and never changes. */
export function* keysHold({ events }: History): Generator<string> {
  const callOf = new Map<string | undefined, string>();
  const stored = new Map<string, string>();
  const outputs = new Map<string, unknown>();
  const landed = new Set<string>();
  for (const event of events) {
    const submitted = recordOf(event, "call.submitted");
    if (submitted) {
      const [{ call }, { key }] = [submitted.facts, submitted.content];
      if (callOf.has(key)) yield `${key} was stored as ${callOf.get(key)}, and again as ${call}`;
      callOf.set(key, call);
    }
    const settled = recordOf(event, "call.settled")?.facts;
    if (settled) stored.set(settled.call, settled.outcome);
    if (event.type === "tool" && event.action === "land") {
      if (landed.has(event.id)) yield `${event.call} took effect twice`;
      landed.add(event.id);
    }
    if (event.type !== "result") continue;

    const { key, result } = event;
    if (result.call !== callOf.get(key)) yield `${key} gave ${result.call}, but names ${callOf.get(key)}`;
    // A frozen process reports what it knew before it froze.
    if (result.outcome === "pending" && (event.deposed || !outputs.has(key))) continue;
    if (result.outcome !== stored.get(result.call))
      yield `${key} gave ${result.outcome}, but the store holds ${stored.get(result.call) ?? "no outcome"}`;
    if (outputs.has(key) && !isDeepStrictEqual(outputs.get(key), result.output)) yield `${key} gave another output`;
    outputs.set(key, result.output);
  }
}

/** The calls that a process runs take effect in the order in which they were submitted to it. Only reads overlap. */
export function* submissionOrder(history: History): Generator<string> {
  const { events, calls } = history;
  for (const began of events) {
    if (began.type !== "began" || began.operation.kind !== "calls") continue;
    const submitted: unknown[] = began.operation.calls;
    // What the process does to recover another's calls has no place in its order.
    const own = events.filter(({ process }) => process === began.process);
    const hasStarted = (call: string, by: WorldEvent) =>
      own.slice(0, own.indexOf(by)).some((event) => recordOf(event, "call.started")?.facts.call === call);
    let [latest, latestEffect] = [0, 0];
    for (const { event, call, isRead } of activities(history)) {
      if (event.process !== began.process || !call || !hasStarted(call, event)) continue;
      const place = submitted.indexOf(calls.get(call)?.written, isRead ? latestEffect : latest);
      if (place < 0) yield `"${describeEvent(event)}" was done for ${call} after a later call had begun`;
      latest = Math.max(latest, place);
      if (!isRead) latestEffect = latest;
    }
  }
}
