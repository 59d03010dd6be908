import type { Answers } from "../../../src/client/index.ts";

export type Trace = Answers["Trace"];
export type Run = Trace["runs"][number];
export type Round = Run["rounds"][number];
export type Call = Round["calls"][number];
export type TraceEvent = Run["events"][number];

/** A call's id is `c` and its place in the session. Without one, the place before the first. */
export const numberOf = (call = "c0") => Number(call.slice(1));

/** The model's and the outside ones, in the order in which they were made. */
export function callsOf({ runs, outside }: Trace): Call[] {
  const calls = [...runs.flatMap(({ rounds }) => rounds), ...outside].flatMap((group) => group.calls);
  return calls.sort((a, b) => numberOf(a.call) - numberOf(b.call));
}

/** Whether it changed something that no rollback has undone. */
export function isInEffect({ undone, changes, observed, outcome, risk }: Call): boolean {
  if (undone) return false;
  return changes.length > 0 ? outcome === "ok" || observed === true : outcome === "ok" && risk !== "read";
}
