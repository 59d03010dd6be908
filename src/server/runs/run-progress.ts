import { firstPending, isDue } from "../../core/conversation/waiting.ts";
import { statusOf } from "../../core/executor/approval.ts";
import type { JobCall } from "../../core/executor/job-check.ts";
import type { ApprovalState } from "../../core/journal/call.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import { isModelCall, type ModelCall } from "../../core/journal/rounds.ts";
import { untoldJob } from "../../core/loop/jobs.ts";
import type { SessionKey, Store } from "../../core/store.ts";
import type { Principal } from "../../core/tool.ts";
import type { QueueEntry } from "../control/queue-entry.ts";

/** `open`: it has begun, and can go on. `waiting`: it is parked on a question that nobody has settled. */
type RunProgress =
  { is: "unstarted" | "open" } | { is: "ended"; seq: number; run: number } | { is: "waiting"; open: OpenCalls };

/** How far an entry's run has got, by the journal alone, so that any process can take it from there. */
export async function progressOf(store: Store, entry: QueueEntry): Promise<RunProgress> {
  const last = await store.lastRecord(entry, ["run.started", "run.resumed", "run.parked", "run.ended"]);
  const run = (last?.facts as { run: number } | undefined)?.run ?? 0;
  if (!last || run < entry.run) return { is: "unstarted" };
  if (run > entry.run || (last.type === "run.ended" && last.seq > entry.afterSeq))
    return { is: "ended", seq: last.seq, run };
  if (last.type !== "run.parked" || last.seq <= entry.afterSeq) return { is: "open" };

  const open = await openCallsOf(store, entry);
  const { isBlocked, due } = open;
  // If a pending call was answered before the run last parked, this run has already found that it cannot run it.
  const answeredAt = due && ((await store.lastRecord(entry, ["approval.answered"]))?.seq ?? 0);
  const hasNewAnswer = due?.hasExpired || (answeredAt ?? 0) > last.seq;
  return isBlocked && !hasNewAnswer ? { is: "waiting", open } : { is: "open" };
}

/** The run that made a call. `secrets` names the secrets that were given to that run. */
export interface CallOwner {
  run: number;
  principal: Principal;
  secrets?: string[];
  hasContext?: boolean;
}

export interface OpenCalls {
  questions: (ApprovalState & { owner: CallOwner })[];
  /** The calls whose tools' long jobs are running. */
  jobs: (CallOwner & { call: JobCall })[];
  /** One for each call that has no outcome yet, or whose long job has ended without the model being told. */
  owners: CallOwner[];
  /** The earliest expiry among the questions that the entry must act on next. */
  until?: number;
  /** The last round's next call waits for an answer. */
  isBlocked: boolean;
  /** A pending call that needs no more answers, or one whose long job has ended. `id` changes with each new question or answer about it. */
  due?: CallOwner & { id: string; hasExpired: boolean; isJob: boolean };
}

/** What the model's unsettled calls wait for. An outside call has no entry: its agent makes it again. */
export function openCallsOf(store: Store, key: SessionKey): Promise<OpenCalls> {
  const now = Date.now();
  return readState(store, key, ({ calls, conversation }) => {
    const ownerOf = ({ run, caller }: ModelCall): CallOwner => ({
      run,
      principal: caller.principal,
      secrets: caller.secrets,
      hasContext: caller.hasContext,
    });
    const questionOf = (call: ModelCall) =>
      call.approval && statusOf(call.approval, now) === "waiting" ? [{ ...call.approval, owner: ownerOf(call) }] : [];
    const unsettled = [...calls.open].filter(isModelCall);
    const next = unsettled.filter(({ pending }) => !pending).slice(0, 1);
    const expiries = [...firstPending(conversation), ...next]
      .flatMap(questionOf)
      .flatMap(({ expiresAt }) => expiresAt ?? []);
    const { jobs, jobsEnded } = conversation;
    const due = firstPending(conversation).find((call) => isDue(call, now)) ?? untoldJob({ conversation, calls });
    const status = !due?.job && due?.approval && statusOf(due.approval, now);
    return {
      questions: unsettled.flatMap(questionOf),
      jobs: [...jobs].map((call) => ({ ...ownerOf(call), call: { ...call } })),
      owners: [...unsettled, ...jobs, ...jobsEnded].map(ownerOf),
      until: expiries.length > 0 ? Math.min(...expiries) : undefined,
      isBlocked: next.flatMap(questionOf).length > 0,
      due: due && {
        ...ownerOf(due),
        id: due.job ? `${due.id} ended` : `${due.id} ${due.approval?.subject} ${status}`,
        isJob: due.job !== undefined,
        hasExpired: status === "expired",
      },
    };
  });
}
