import type { Answers } from "../../../src/client/index.ts";

export type Trace = Answers["Trace"];
export type Run = Trace["runs"][number];
export type Round = Run["rounds"][number];
export type Call = Round["calls"][number];
export type TraceEvent = Run["events"][number];

/** Whether a rollback would have anything to say about it. */
export function stands({ undone, changes, observed, outcome, risk }: Call): boolean {
  if (undone) return false;
  return changes.length > 0 ? outcome === "ok" || observed === true : outcome === "ok" && risk !== "read";
}
