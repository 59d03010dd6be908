import { statusOf } from "../../core/gate/approval.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { ApprovalState } from "../../core/journal/entities.ts";
import type { Store } from "../../core/store.ts";
import type { Job } from "../control/job.ts";

/** `open`: it has begun, and can go on. `waiting`: it is parked on a question that nobody has settled. */
export type Standing =
  | { is: "unstarted" | "open" }
  | { is: "ended"; seq: number; run: number }
  | { is: "waiting"; questions: ApprovalState[]; until?: number };

/** How far a job's run has got, by the journal alone, so that any process can take it from there. */
export async function standingOf(store: Store, job: Job): Promise<Standing> {
  const last = await store.lastRecord(job, ["run.started", "run.resumed", "run.parked", "run.ended"]);
  const run = (last?.facts as { run: number } | undefined)?.run ?? 0;
  if (!last || run < job.run) return { is: "unstarted" };
  if (run > job.run || (last.type === "run.ended" && last.seq > job.afterSeq))
    return { is: "ended", seq: last.seq, run };
  if (last.type !== "run.parked" || last.seq <= job.afterSeq) return { is: "open" };

  const held = await readState(store, job, ({ round }) => round?.calls.filter((call) => !call.settlement) ?? []);
  const questions = held.flatMap(({ approval }) =>
    approval && statusOf(approval, Date.now()) === "waiting" ? approval : [],
  );
  const first = held[0]?.approval;
  return first && first === questions[0] ? { is: "waiting", questions, until: first.expiresAt } : { is: "open" };
}
