import { statusOf } from "../executor/approval.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { ModelCall } from "../journal/rounds.ts";

/** The pending calls that are next in line. Those of one response keep their order, and never hold up another's. */
export function firstPending({ pending }: Conversation): ModelCall[] {
  return [...pending.values()].filter((call, index, all) => all[index - 1]?.round !== call.round);
}

/** Whether nobody needs to answer before the call can run or be refused. */
export function isDue({ approval }: ModelCall, now: number): boolean {
  return !approval || statusOf(approval, now) !== "waiting";
}

/** The call of the last round that holds the run up, if one has no outcome and has not become pending. */
export function parkedCall({ round }: Conversation): ModelCall | undefined {
  return round?.calls.find((call) => !call.settlement && !call.pending);
}
