import { type History, numberOf, type Operation } from "./history.ts";
import type { World } from "./world.ts";

/** Calls that have asked for approval, and have no outcome. */
export function waitingCalls(history: History): string[] {
  const asked = new Set(history.records("approval.requested").map(({ facts }) => facts.call));
  return [...asked].filter((call) => history.calls.get(call)?.settlements.length === 0);
}

/** An answer, from outside any run, to a question that has had none. */
export function drawAnswer({ history, random }: World): Operation | undefined {
  const answered = history.records("approval.answered").map(({ facts }) => facts.call);
  const open = waitingCalls(history).filter((call) => !answered.includes(call));
  if (open.length === 0) return undefined;
  return { kind: "answer", call: random.pick(open), verb: random.weighted({ approve: 5, deny: 1, withdraw: 1 }) };
}

/** Calls that outlasted their round, and so may run after calls with higher numbers. */
export function pendingCalls(history: History): Set<string> {
  return new Set(history.records("round.cut").flatMap(({ facts }) => facts.pending ?? []));
}

/** The calls that a rollback can go back to such that all that stays ran before all that goes. */
export function placesToGoBackTo(history: History): string[] {
  const started = history.records("call.started").map(({ facts }) => numberOf(facts.call));
  return [...history.calls.keys()].filter((call) => {
    const firstToGo = started.findIndex((number) => number > numberOf(call));
    return firstToGo < 0 || started.slice(firstToGo).every((number) => number > numberOf(call));
  });
}
