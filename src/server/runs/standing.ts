import { statusOf } from "../../core/gate/approval.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { ApprovalState, CallState } from "../../core/journal/entities.ts";
import { firstPending, isDue, unsettledCalls } from "../../core/journal/pending.ts";
import type { SessionKey, Store } from "../../core/store.ts";
import type { Principal } from "../../core/tool.ts";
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

  const { isBlocked, due, ...waits } = await waitsOf(store, job);
  // A pending call that was answered before the run last parked is one that this run cannot take up.
  const answeredAt = due && ((await store.lastRecord(job, ["approval.answered"]))?.seq ?? 0);
  const isNews = due?.hasExpired || (answeredAt ?? 0) > last.seq;
  return isBlocked && !isNews ? { is: "waiting", ...waits } : { is: "open" };
}

interface Waits {
  questions: ApprovalState[];
  /** When the first of those that are next in line expires. */
  until?: number;
  /** The last round's next call waits for an answer. */
  isBlocked: boolean;
  /** A pending call that needs no more answers. `id` changes with each new question or answer about it. */
  due?: { id: string; principal: Principal; hasExpired: boolean };
}

/** What a session's calls wait for. */
export function waitsOf(store: Store, key: SessionKey): Promise<Waits> {
  const now = Date.now();
  const questionOf = ({ approval }: CallState) => (approval && statusOf(approval, now) === "waiting" ? [approval] : []);
  return readState(store, key, (state) => {
    const unsettled = unsettledCalls(state);
    const next = unsettled.filter(({ pending }) => !pending).slice(0, 1);
    const expiries = [...firstPending(state), ...next].flatMap(questionOf).flatMap(({ expiresAt }) => expiresAt ?? []);
    const { call, approval, pending } = firstPending(state).find((one) => isDue(one, now)) ?? {};
    const status = approval && statusOf(approval, now);
    return {
      questions: unsettled.flatMap(questionOf),
      until: expiries.length > 0 ? Math.min(...expiries) : undefined,
      isBlocked: next.flatMap(questionOf).length > 0,
      due: pending && {
        id: `${call} ${approval?.subject} ${status}`,
        principal: pending.principal,
        hasExpired: status === "expired",
      },
    };
  });
}
