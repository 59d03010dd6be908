import type { Answers } from "../../../src/client/index.ts";

export type Trace = Answers["Trace"];
export type Run = Trace["runs"][number];
export type Round = Run["rounds"][number];
export type Call = Round["calls"][number];
export type TraceEvent = Run["events"][number];

/** The model's and the outside ones, in the order in which they were made. */
export function callsOf({ runs, outside }: Trace): Call[] {
  const calls = [...runs.flatMap(({ rounds }) => rounds), ...outside].flatMap((group) => group.calls);
  return calls.sort((a, b) => Number(a.call.slice(1)) - Number(b.call.slice(1)));
}

/** Whether a rollback would have anything to say about it. */
export function stands({ undone, changes, observed, outcome, risk }: Call): boolean {
  if (undone) return false;
  return changes.length > 0 ? outcome === "ok" || observed === true : outcome === "ok" && risk !== "read";
}
