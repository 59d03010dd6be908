import { messageOf, ToolError } from "../core/errors.ts";
import type { JobControl, JobStart, JobStatus } from "../core/job.ts";
import { isObject } from "../core/json.ts";
import { type KeysOf, refuseUnknownKeys } from "../core/known-keys.ts";
import type { ToolContext } from "../core/tool.ts";
import { jobWords } from "../core/wording/jobs.ts";
import { resultOf } from "./results.ts";

const DAY_MS = 86_400_000;
const DEFAULTS = { deadlineMs: DAY_MS, pollEveryMs: 5000 };
const LONGEST_MS = 365 * DAY_MS;
const SHORTEST_POLL_MS = 10;

type Awaitable<Value> = Value | Promise<Value>;

/** How a tool follows the work that its `execute` starts by returning `{ job: handle }`. It needs `poll` or `onCallback`. */
export interface JobDefinition<Handle = unknown, Context = unknown> {
  /** Says how the job stands. If it throws, it is asked again later. */
  poll?(handle: Handle, context: ToolContext<Context>): Awaitable<JobStatus>;
  /** Says what a callback's body means. It gets JSON parsed, and anything else as text. */
  onCallback?(body: unknown): Awaitable<JobStatus | undefined>;
  /** Asks the job to stop. Only `{ status: "cancelled" }` confirms that it has. It may be called more than once. */
  cancel?(handle: Handle, context: ToolContext<Context>): unknown;
  /** Default 5 seconds. */
  pollEveryMs?: number;
  /** From the start. After it the job is cancelled. Default 24 hours. */
  deadlineMs?: number;
}

const FIELDS: KeysOf<JobDefinition> = {
  poll: true,
  onCallback: true,
  cancel: true,
  pollEveryMs: true,
  deadlineMs: true,
};

/** What is wrong with a tool's `job`, if anything. */
export function jobProblem(tool: string, job: JobDefinition<never>): string | undefined {
  if (!isObject(job as unknown)) return "its job must be an object, such as { poll }";
  refuseUnknownKeys(`The job of ${tool}`, job, FIELDS);
  for (const field of ["poll", "onCallback", "cancel"] as const)
    if (job[field] !== undefined && typeof job[field] !== "function") return `job.${field} must be a function`;
  for (const field of ["pollEveryMs", "deadlineMs"] as const) {
    const value = job[field] ?? DEFAULTS[field];
    if (!Number.isInteger(value) || value < SHORTEST_POLL_MS || value > LONGEST_MS)
      return `job.${field} must be a whole number from ${SHORTEST_POLL_MS} to ${LONGEST_MS}`;
  }
  return job.poll || job.onCallback ? undefined : "its job needs poll or onCallback, or it could never end";
}

/** `checked` holds the host's context to the tool's `contextSchema`. */
export function toJobControl(
  job: JobDefinition<never>,
  checked: (context: ToolContext) => Promise<ToolContext>,
): JobControl {
  const { poll, cancel, onCallback, deadlineMs = DEFAULTS.deadlineMs, pollEveryMs = DEFAULTS.pollEveryMs } = job;
  // A tool that changed its handle would otherwise change the session's state.
  const copy = (handle: unknown) => structuredClone(handle) as never;
  return {
    deadlineMs,
    pollEveryMs,
    poll:
      poll &&
      (async (handle, context) => statusOf(await poll.call(job, copy(handle), await checked(context)), context.signal)),
    cancel:
      cancel &&
      (async (handle, context) => {
        const answer = await cancel.call(job, copy(handle), await checked(context));
        return isStatus(answer) ? statusOf(answer, context.signal) : undefined;
      }),
    onCallback:
      onCallback &&
      (async (body, signal) => {
        const answer = await onCallback.call(job, body);
        return answer === undefined ? undefined : statusOf(answer, signal);
      }),
  };
}

/** Nothing, if the tool has returned its result at once. */
export function jobStartIn(returned: unknown): JobStart | undefined {
  return isObject(returned) && "job" in returned ? { handle: returned.job, ...progressIn(returned) } : undefined;
}

function progressIn({ message, pollAfterMs }: Record<string, unknown>) {
  const isWait = typeof pollAfterMs === "number" && pollAfterMs >= 0;
  return {
    message: typeof message === "string" ? message : undefined,
    pollAfterMs: isWait ? Math.round(Math.min(Math.max(pollAfterMs, SHORTEST_POLL_MS), DAY_MS)) : undefined,
  };
}

function isStatus(answer: unknown): answer is Record<string, unknown> & Pick<JobStatus, "status"> {
  return isObject(answer) && ["running", "done", "failed", "unknown", "cancelled"].includes(answer.status as string);
}

/** An answer that is no status throws, so that it counts as a poll that failed and never as the job's end. */
async function statusOf(answer: unknown, signal: AbortSignal): Promise<JobStatus> {
  if (!isStatus(answer)) throw new ToolError(jobWords.badStatus);
  const { status, output, summary, images, mcp, error } = answer;
  if (status === "running") return { status, ...progressIn(answer) };
  if (status === "done") return { status, ...(await resultOf({ output, summary, images, mcp }, signal)) };
  return status === "cancelled" ? { status } : { status, error: error === undefined ? "" : messageOf(error) };
}
