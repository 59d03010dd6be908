import type { Clock } from "../clock.ts";
import type { JobCall } from "../executor/job-check.ts";
import { type JobPlace, readJobLog } from "../executor/job-log.ts";
import { recorded } from "../journal/records.ts";
import type { SessionInfo, Store } from "../store.ts";
import { oneLine } from "../text.ts";
import { identityOf } from "./hold.ts";

/** A job as people and programs see it. Its handle is for its tool alone. */
export interface JobInfo {
  session: string;
  call: string;
  tool: string;
  /** Whom it was started for. */
  user: string | null;
  /** Once it has ended, its call's outcome. */
  status: "running" | "ok" | "failed" | "unknown";
  startedAt: number;
  deadline: number;
  /** What its tool last said of it. */
  message?: string;
  /** Why the last check could not tell how it stands. */
  problem?: string;
  /** Someone has asked to cancel it, and its tool has yet to be told. */
  cancelling?: true;
}

/** Where a session's jobs keep their logs, for someone who does not hold the session. */
export function jobPlaceOf(store: Store, clock: Clock, info: SessionInfo): JobPlace {
  return { store, clock, identity: identityOf(info), lease: { tenant: info.tenant, session: info.session } };
}

export async function jobInfoOf(place: JobPlace, { id, job, caller }: JobCall): Promise<JobInfo> {
  const { tool, startedAt, deadline, message: first } = recorded(job);
  const { end, check, isCancelling } = await readJobLog(place, id);
  const message = end ? end.summary || (end.outcome !== "ok" && oneLine(end.output, 300)) : (check?.message ?? first);
  return {
    ...{ session: place.lease.session, call: id, tool, user: caller.principal.user ?? null },
    ...{ status: end?.outcome ?? "running", startedAt, deadline },
    ...(message && { message }),
    ...(!end && check?.problem && { problem: check.problem }),
    ...(!end && isCancelling && { cancelling: true }),
  };
}
