import type { History } from "../history.ts";
import type { Scenario } from "../scenario.ts";
import { describeEvent } from "../trace.ts";
import { activities } from "./activity.ts";

/** Nothing is done until the store holds a decision that allows it, and the intent to do it. */
export function* decidedAndIntended(history: History, { mode }: Scenario): Generator<string> {
  for (const { event, call } of activities(history)) {
    if (call === undefined) yield `"${describeEvent(event)}" was done with no open intent in the store that names it`;
  }

  const allowed = new Map<string, boolean>();
  const answers = new Map<string, boolean>();
  /** An intent holds only for the process that stored it. */
  const intents = new Set<string>();
  for (const event of history.events) {
    if (event.type === "answer" && !event.deposed) answers.set(event.call, event.allowed);
    if (event.type === "began" && event.operation.kind === "answer")
      answers.set(event.operation.call, event.operation.verb === "approve");
    if (event.type === "tool" && (event.action === "start" || event.action === "undo-start")) {
      const needed = event.action === "start" ? "call.started" : "call.undoing";
      if (!intents.has(`${event.process} ${needed} ${event.call}`)) {
        yield `"${describeEvent(event)}" came before its ${needed} was stored`;
      }
    }
    if (event.type !== "stored") continue;
    const { type, facts } = event.record;
    if (type === "call.decided") {
      allowed.set(facts.call, facts.decision === "allow");
      const isEdit = facts.risk === "write" && facts.paths.length > 0;
      const needsYes = facts.risk !== "read" && !(mode === "edit" && isEdit);
      if (needsYes && facts.decision === "allow" && !answers.get(facts.call)) {
        yield `${facts.call} was allowed, but nobody had said yes`;
      }
    }
    if (type === "call.started" && !allowed.get(facts.call))
      yield `${facts.call} started with no decision that allows it`;
    if (type === "call.started" || type === "call.undoing") intents.add(`${event.process} ${type} ${facts.call}`);
  }
}
