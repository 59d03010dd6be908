/** What the journal can say of a session. `SessionSummary` explains them. */
export const SESSION_STATUSES = [
  "done",
  "needs-approval",
  "failed",
  "stuck",
  "over-budget",
  "cancelled",
  "unfinished",
  "unresolved",
  "rolled-back",
  "partly-rolled-back",
  "incomplete",
  "erased",
  "damaged",
] as const;
