import { sleep } from "../clock.ts";
import { type RunContext, withGivenTo } from "../conversation/context.ts";
import { checkJob, mayFollow } from "../executor/job-check.ts";
import { followJob } from "../executor/job-wait.ts";
import type { Call } from "../journal/call.ts";
import { isModelCall } from "../journal/rounds.ts";
import { isChild } from "../task-ids.ts";
import { jobsToFollow, settleEndedJobs } from "./jobs.ts";
import { recordSteering } from "./steer.ts";

/** How long a request is held up for a poll, so that the model does not call a job running that has just ended. */
const PATIENCE_MS = 1000;

/** Keeps a session's jobs going while a run holds it. */
export class RunJobs {
  private readonly stop = new AbortController();
  private readonly checking = new Map<Call, Promise<void>>();
  private failure?: { cause: unknown };

  /** Between two rounds: checks the jobs that are due, and settles those that have ended. */
  async catchUp(run: RunContext): Promise<void> {
    const followed = jobsToFollow(run.calls, run.tools);
    if (followed.length === 0) return;
    const context = { ...run, signal: AbortSignal.any([run.signal, this.stop.signal]) };
    // A job whose tool was another run's own is left to whoever has that, until its deadline.
    const isAtHand = ({ intent, job }: Call) =>
      run.tools.has(intent?.tool ?? "") || run.clock.now() >= (job?.deadline ?? 0);
    // A dry run changes nothing outside, and a check can cancel a job.
    const own = followed
      .filter(isAtHand)
      .filter((call) => mayFollow(withGivenTo(run, call), call) && (!run.dryRun || isOfThisRun(run, call)));
    if (waitsForJobs(run))
      await this.waitFor(
        context,
        own.filter((call) => !call.settlement && isOfThisRun(run, call)),
      );
    const started = own.filter((call) => !this.checking.has(call)).map((call) => this.check(context, call));
    const waited = new AbortController();
    await Promise.race([Promise.all(started), sleep(run.clock, PATIENCE_MS, waited.signal)]);
    waited.abort();
    if (this.failure) throw this.failure.cause;
    await settleEndedJobs(run);
  }

  /** A check that is still under way is broken off, and made again by whoever follows the job next. */
  close(): void {
    this.stop.abort();
  }

  private check(context: RunContext, call: Call): Promise<void> {
    const checking = checkJob(withGivenTo(context, call), call)
      .catch((cause) => {
        this.failure ??= { cause };
      })
      .finally(() => this.checking.delete(call));
    this.checking.set(call, checking);
    return checking;
  }

  /** New words end the wait, so that the model can answer them. */
  private async waitFor(run: RunContext, calls: Call[]): Promise<void> {
    const { steering, suspend, conversation } = run;
    if (calls.length === 0) return;
    const steered = new AbortController();
    const signal = AbortSignal.any([run.signal, steered.signal, ...(suspend ? [suspend] : [])]);
    const listen = () => recordSteering(run) && steered.abort();
    if (steering) steering.listener = listen;
    try {
      listen();
      if (conversation.round?.steered) return;
      await run.journal.commit();
      await Promise.all(calls.map((call) => followJob({ ...withGivenTo(run, call), signal }, call)));
    } finally {
      steered.abort();
      if (steering) steering.listener = undefined;
    }
  }
}

/** No later run can take up the jobs of a sub-agent, a dry run or a plan. */
function waitsForJobs({ waitsForJobs, lease, dryRun, plans }: RunContext): boolean {
  return Boolean(waitsForJobs || dryRun || plans || isChild(lease.session));
}

function isOfThisRun({ conversation: { run } }: RunContext, call: Call): boolean {
  return isModelCall(call) && (call.run === run?.number || Boolean(run?.followsUp?.includes(call.id)));
}
