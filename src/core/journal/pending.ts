import { statusOf } from "../gate/approval.ts";
import type { CallState } from "./entities.ts";
import type { SessionState } from "./state.ts";

/** The model's tool for taking back a pending call. */
export const WITHDRAW = "withdraw_call";

/** Every call without an outcome, oldest first: the pending ones, then the rest of the last round's. */
export function unsettledCalls({ pending, round }: SessionState): CallState[] {
  return [...pending.values(), ...(round?.calls.filter((call) => !call.settlement && !call.pending) ?? [])];
}

/** The pending calls that are next in line. Those of one response keep their order, and never hold up another's. */
export function firstPending({ pending }: SessionState): CallState[] {
  return [...pending.values()].filter((call, index, all) => all[index - 1]?.round !== call.round);
}

/** Whether nobody needs to answer before the call can run or be refused. */
export function isDue({ approval }: CallState, now: number): boolean {
  return !approval || statusOf(approval, now) !== "waiting";
}
