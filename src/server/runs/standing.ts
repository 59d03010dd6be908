import { firstPending, isDue } from "../../core/conversation/waiting.ts";
import { statusOf } from "../../core/executor/approval.ts";
import type { ApprovalState } from "../../core/journal/call.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { ModelCall } from "../../core/journal/rounds.ts";
import { isModelCall } from "../../core/journal/rounds.ts";
import type { SessionKey, Store } from "../../core/store.ts";
import type { Principal } from "../../core/tool.ts";
import type { Job } from "../control/job.ts";

/** `open`: it has begun, and can go on. `waiting`: it is parked on a question that nobody has settled. */
export type Standing =
  { is: "unstarted" | "open" } | { is: "ended"; seq: number; run: number } | { is: "waiting"; waits: Waits };

/** How far a job's run has got, by the journal alone, so that any process can take it from there. */
export async function standingOf(store: Store, job: Job): Promise<Standing> {
  const last = await store.lastRecord(job, ["run.started", "run.resumed", "run.parked", "run.ended"]);
  const run = (last?.facts as { run: number } | undefined)?.run ?? 0;
  if (!last || run < job.run) return { is: "unstarted" };
  if (run > job.run || (last.type === "run.ended" && last.seq > job.afterSeq))
    return { is: "ended", seq: last.seq, run };
  if (last.type !== "run.parked" || last.seq <= job.afterSeq) return { is: "open" };

  const waits = await waitsOf(store, job);
  const { isBlocked, due } = waits;
  // A pending call that was answered before the run last parked is one that this run cannot take up.
  const answeredAt = due && ((await store.lastRecord(job, ["approval.answered"]))?.seq ?? 0);
  const isNews = due?.hasExpired || (answeredAt ?? 0) > last.seq;
  return isBlocked && !isNews ? { is: "waiting", waits } : { is: "open" };
}

/** The run that made a call. `secrets` are the names of that run's own. */
export interface Maker {
  run: number;
  principal: Principal;
  secrets?: string[];
}

export interface Waits {
  questions: (ApprovalState & { maker: Maker })[];
  /** Of each call that has no outcome yet. */
  makers: Maker[];
  /** When the first of the questions that are next in line expires. */
  until?: number;
  /** The last round's next call waits for an answer. */
  isBlocked: boolean;
  /** A pending call that needs no more answers. `id` changes with each new question or answer about it. */
  due?: Maker & { id: string; hasExpired: boolean };
}

/** What a session's calls wait for. */
export function waitsOf(store: Store, key: SessionKey): Promise<Waits> {
  const now = Date.now();
  return readState(store, key, ({ calls, conversation }) => {
    const makerOf = ({ run, caller }: ModelCall): Maker => ({
      run,
      principal: caller.principal,
      secrets: caller.secrets,
    });
    const questionOf = (call: ModelCall) =>
      call.approval && statusOf(call.approval, now) === "waiting" ? [{ ...call.approval, maker: makerOf(call) }] : [];
    const unsettled = [...calls.open].filter(isModelCall);
    const next = unsettled.filter(({ pending }) => !pending).slice(0, 1);
    const expiries = [...firstPending(conversation), ...next]
      .flatMap(questionOf)
      .flatMap(({ expiresAt }) => expiresAt ?? []);
    const due = firstPending(conversation).find((call) => isDue(call, now));
    const status = due?.approval && statusOf(due.approval, now);
    return {
      questions: unsettled.flatMap(questionOf),
      makers: unsettled.map(makerOf),
      until: expiries.length > 0 ? Math.min(...expiries) : undefined,
      isBlocked: next.flatMap(questionOf).length > 0,
      due: due && {
        ...makerOf(due),
        id: `${due.id} ${due.approval?.subject} ${status}`,
        hasExpired: status === "expired",
      },
    };
  });
}
