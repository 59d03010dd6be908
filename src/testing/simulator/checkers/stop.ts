import { type History, type KnownCall, recordOf, type WorldEvent } from "../history.ts";
import { READS } from "../script.ts";
import { activities } from "./activity.ts";

/** Nothing starts behind a call that failed, and nothing that was still undecided starts after a cancel. */
export function* stopsAfterFailure(history: History): Generator<string> {
  // A file call's intent may be stored along with those ahead of it, so for those only the disk tells.
  const started = new Set([
    ...history.records("call.started").flatMap(({ facts }) => (facts.plan ? [] : facts.call)),
    ...[...activities(history)].flatMap(({ event, call }) => (wasLostWithPower(history, event, call) ? [] : call)),
  ]);
  let failed: KnownCall | undefined;
  for (const call of history.calls.values()) {
    if (failed?.round === call.round && started.has(call.id)) {
      yield `${call.id} started, although ${failed.id} before it ended ${failed.settlements[0]?.outcome}`;
    }
    if (isFailure(call)) failed = call;
  }

  const cancelledAt = new Map<number, number>();
  const decidedAt = new Map<string, number>();
  for (const event of history.events) {
    if (event.type === "fault" && event.fault === "cancel") cancelledAt.set(event.process, event.when);
    if (event.type !== "stored") continue;
    const decided = recordOf(event, "call.decided")?.facts.call;
    if (decided) decidedAt.set(decided, event.madeAt);
    const call = recordOf(event, "call.started")?.facts.call;
    if (call && (decidedAt.get(call) ?? 0) > (cancelledAt.get(event.process) ?? Infinity)) {
      yield `${call} was decided and started after the run had been cancelled`;
    }
  }
}

/** A power cut took this change before it was acknowledged. The `files` checker holds that nothing of it is left. */
function wasLostWithPower({ events, calls }: History, change: WorldEvent, call = ""): boolean {
  if (change.type !== "disk" || calls.get(call)?.settlements[0]?.outcome !== "skipped") return false;
  const settled = events.findIndex((event) => recordOf(event, "call.settled")?.facts.call === call);
  return events
    .slice(events.indexOf(change), settled)
    .some((event) => event.type === "fault" && event.fault === "power-cut");
}

/** A read that fails is only a result. */
function isFailure({ written, settlements: [settlement] }: KnownCall): boolean {
  if (!written || !settlement) return false;
  return written.malformed || (settlement.outcome !== "ok" && ![...READS, "finish"].includes(written.meaning.tool));
}
