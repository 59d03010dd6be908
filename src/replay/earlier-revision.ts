import type { JournalRecord, RecordType } from "../core/journal/records.ts";
import type { SessionState } from "../core/journal/state.ts";

// What a replay overlooks in a run that an earlier revision of the core recorded. Calls, verdicts, effects, outcomes
// and cuts must still be the same.

/** Fields that hold the core's own words, or its reading of the model's arguments, or that are computed from either. */
export const REWORDED: Partial<Record<RecordType, string[]>> = {
  "run.started": ["revision"],
  "run.resumed": ["revision"],
  "run.steered": ["withdraws"],
  "round.started": ["receipts", "request", "estimate"],
  "call.received": ["args", "problem"],
  "call.settled": ["observation", "outputChars", "kept", "fingerprint", "tokens", "cost"],
  "summary.started": ["estimate"],
  "context.compacted": ["before", "after"],
  notice: ["text"],
  "run.ended": ["error"],
};

/** The revision that made this record, which is the next to be folded. */
export function revisionOf(recorded: JournalRecord, { run }: SessionState): number {
  const startsRun = recorded.type === "run.started" || recorded.type === "run.resumed";
  return (startsRun ? recorded.facts.revision : run?.revision) ?? 1;
}

const isNearMiss = (record: JournalRecord) => record.type === "notice" && record.facts.kind === "near-miss";

/** The core now sees a near miss where the earlier one saw prose. */
export function isNewNearMiss(recorded: JournalRecord, replayed: JournalRecord): boolean {
  return isNearMiss(replayed) && !isNearMiss(recorded);
}

/** The core now asks again where the earlier one took the reply for an answer. */
export function endedSooner(recorded: JournalRecord, replayed: JournalRecord): boolean {
  return recorded.type === "run.ended" && recorded.facts.status === "done" && replayed.type === "round.started";
}
