import type { Answers } from "../../../src/client/index.ts";
import { Badge, type Tone } from "./states.tsx";

type SessionStatus = Answers["SessionState"]["status"];

export const STATUSES: Record<SessionStatus, [string, Tone]> = {
  running: ["Running", "live"],
  done: ["Done", "good"],
  "needs-approval": ["Needs approval", "warn"],
  failed: ["Failed", "bad"],
  stuck: ["Stuck", "bad"],
  "over-budget": ["Over budget", "bad"],
  cancelled: ["Cancelled", "plain"],
  unfinished: ["Unfinished", "warn"],
  unresolved: ["Outcome unknown", "warn"],
  incomplete: ["Rollback incomplete", "warn"],
  "rolled-back": ["Rolled back", "plain"],
  "partly-rolled-back": ["Partly rolled back", "warn"],
  erased: ["Erased", "plain"],
  damaged: ["Damaged", "bad"],
};

export function Status({ status }: { status: SessionStatus }) {
  const [label, tone] = STATUSES[status];
  return <Badge tone={tone}>{label}</Badge>;
}
