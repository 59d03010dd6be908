import { type History, numberOf, plannedCalls, recordOf } from "../history.ts";
import type { Scenario } from "../scenario.ts";
import { describeEvent } from "../trace.ts";
import { mismatch } from "../tree.ts";
import { expectations } from "./expectation.ts";

/**
 * A rollback restores every byte, mode and link, and so does taking it back. Whatever else a call did is either undone
 * or listed as standing. A preview changes nothing, and with nobody else at work there is no conflict.
 */
export function* rollbackRestores(history: History, scenario: Scenario): Generator<string> {
  yield* shortBodiesUndone(history);
  const external = scenario.services.filter((service) => service.hasExternalEffect).map((service) => service.name);
  const planned = plannedCalls(history);
  const standing = new Set<string>();
  let previewer: number | undefined;
  let halfDone = false;

  for (const { event, tree } of expectations(history, scenario)) {
    if (event.type === "tool" && event.action === "land" && external.includes(event.tool)) standing.add(event.call);
    if (event.type === "tool" && event.action === "undo") standing.delete(event.call);
    const settled = recordOf(event, "call.settled")?.facts;
    halfDone ||= settled?.outcome === "unknown" && planned.has(settled.call);

    if (event.type === "began" && event.operation.kind === "rollback" && event.operation.options.dryRun) {
      previewer = event.process;
    }
    if (event.process === previewer && ["stored", "disk", "tool"].includes(event.type)) {
      yield `a preview did "${describeEvent(event)}"`;
    }
    if (event.type !== "ended" || event.operation.kind !== "rollback" || event.ending.kind !== "rollback") continue;

    const { options } = event.operation;
    const { status, conflicts, notUndone } = event.ending.result;
    const asked = `process ${event.process}'s rollback ${JSON.stringify(options)}`;
    // What a change left half done cannot be told from someone else's work, and a preview reconciles nothing.
    if (conflicts.length > 0 && !halfDone && !options.dryRun) yield `${asked} found a conflict at ${conflicts[0]}`;
    if (status !== "done") continue;
    const difference = mismatch(event.tree, tree);
    if (difference) yield `after ${asked}, ${difference}`;
    const unlisted = [...standing].find(
      (call) => numberOf(call) > numberOf(options.to ?? "c0") && !notUndone.some((left) => left.call === call),
    );
    if (unlisted && !options.undo) yield `after ${asked}, the effect of ${unlisted} stands and is not listed`;
  }
}

/** What ran from a body that a stray closer showed to be cut short is undone, or the model is told that it stands. */
function* shortBodiesUndone({ events, calls }: History): Generator<string> {
  let short: string | undefined;
  for (const event of events) {
    const cut = recordOf(event, "round.cut")?.facts;
    if (cut?.cause === "stray-closer") short = cut.call;
    if (recordOf(event, "notice")?.facts.kind === "undo") short = undefined;
    if (short === undefined || !recordOf(event, "round.started", "run.ended")) continue;
    const [settlement] = calls.get(short)?.settlements ?? [];
    if (settlement?.outcome === "ok" && settlement.risk !== "read") yield `${short} was cut short, and left standing`;
    short = undefined;
  }
}
