import { sleep } from "../clock.ts";
import { checkJob, dueAt, type JobCall, type JobContext } from "./job-check.ts";
import { readJobLog } from "./job-log.ts";

/** How often a waiter looks for what another process has written to a job's log. */
const LOOK_EVERY_MS = 200;

/** Checks a job whenever it is due, until it has ended or the context's signal aborts. Without `checks`, it only waits. */
export async function followJob(context: JobContext, call: JobCall, checks = true): Promise<void> {
  const { clock, signal } = context;
  while (!signal.aborted) {
    const log = await readJobLog(context, call.id);
    if (log.end) return;
    const waitMs = checks ? dueAt(call, log) - clock.now() : Infinity;
    await (waitMs > 0 ? sleep(clock, Math.min(waitMs, LOOK_EVERY_MS), signal) : checkJob(context, call));
  }
}
