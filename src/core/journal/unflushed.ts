import type { UndoState } from "./entities.ts";
import type { JournalRecord } from "./records.ts";

/** What a power cut could still take from the workspace. */
export interface Unflushed {
  /** The calls that have started since files were last flushed, in that order. */
  calls: Set<string>;
  /** When the latest call, undo or review started. */
  startedAt: number;
}

/** Each record that empties the list is written only after `flushFiles`. */
export function trackUnflushed(unflushed: Unflushed, record: JournalRecord, time: number, undo?: UndoState): void {
  const { type } = record;
  if (type === "call.started" || type === "undo.started" || type === "review.started") unflushed.startedAt = time;
  if (type === "call.started") {
    unflushed.calls.delete(record.facts.call);
    unflushed.calls.add(record.facts.call);
  }
  const restoredFiles = type === "undo.ended" && Boolean(undo?.changes.length);
  if (restoredFiles || type === "run.ended" || type === "run.parked" || type === "review.ended")
    unflushed.calls.clear();
}
