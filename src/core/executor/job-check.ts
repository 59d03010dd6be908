import { nestsTooDeep } from "../arguments.ts";
import { isStoreFailure, messageOf } from "../errors.ts";
import type { JobControl, JobStatus } from "../job.ts";
import type { Call } from "../journal/call.ts";
import type { Content, Facts } from "../journal/records.ts";
import { type Json, parseJson } from "../json.ts";
import { lackingSecrets } from "../secrets.ts";
import type { Tool, ToolContext } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { jobWords } from "../wording/jobs.ts";
import { isHalted, timed } from "./attempts.ts";
import type { SessionContext } from "./context.ts";
import { appendToJobLog, isDecided, type JobLog, type JobPlace, readCallbacks, readJobLog } from "./job-log.ts";
import { masked, maskedJson, maskedLine, maskText } from "./masking.ts";
import { headAndTail, LARGEST_ARTIFACT_CHARS } from "./output.ts";
import type { ToolSession } from "./tool-context.ts";

// Checking a job asks its tool how it stands, and writes the answer to the job's log. It needs no hold on the session.

/** The wait between polls is at least this share of the job's age, which bounds its log however long it runs. */
const SHARE_OF_AGE = 0.01;
const LONGEST_BACK_OFF_MS = 300_000;

export type JobContext = JobPlace &
  ToolSession &
  Pick<SessionContext, "tools" | "redactor" | "runSecrets" | "oversight">;

/** A call whose job is open, or which was left `unknown` and may yet hear from its job. */
export type JobCall = Pick<Call, "id" | "caller" | "intent" | "decision" | "job" | "settlement">;

export function jobControlOf(tool: Tool | undefined): JobControl | undefined {
  return tool && "execute" in tool ? tool.job : undefined;
}

/** A call or its job is taken up again only for the user who made it, with the context and secrets that it had. */
export function mayFollow({ principal, forTools, runSecrets }: JobContext, { caller }: JobCall): boolean {
  if (caller.hasContext && forTools.context === undefined) return false;
  return principal.user === caller.principal.user && lackingSecrets(caller.secrets, runSecrets).length === 0;
}

/** When the job should next be checked. */
export function dueAt({ job, settlement }: JobCall, log: JobLog): number {
  const { check, end } = log;
  if (isDecided(log)) return Infinity;
  if (log.callbacks.length > log.seen) return 0;
  // It has been given up on, so only a callback that could not be looked into is worth another try.
  if (end || settlement || !job)
    return check?.failures && check.seen > (end?.seen ?? 0) ? (check.nextAt ?? Infinity) : Infinity;
  return log.isCancelling ? 0 : Math.min(job.deadline, (check ? check.nextAt : job.pollAt) ?? Infinity);
}

/**
 * Does nothing before the job is due. If this context may not follow the job, its tool is not asked, and a cancel or
 * the deadline then ends it as `unknown`.
 */
export async function checkJob(context: JobContext, call: JobCall): Promise<void> {
  const { clock, identity, signal } = context;
  const log = await readJobLog(context, call.id);
  if (dueAt(call, log) > clock.now() || signal.aborted) return;
  const isOpen = !log.end && !call.settlement;
  const isLate = !log.isCancelling && clock.now() >= (call.job?.deadline ?? Infinity);
  const stops = isOpen && (log.isCancelling || isLate);
  const { status, problem } = await inquire(context, call, log, stops);
  const hasEnded = status !== undefined && status.status !== "running";
  // An inquiry that was broken off has shown nothing.
  if (signal.aborted && !hasEnded) return;

  const about = { call: call.id, of: identity, seen: log.callbacks.length };
  const unconfirmed = { status: "unknown", error: jobWords.unconfirmed(isLate, problem) } as const;
  const ending = hasEnded ? status : stops ? unconfirmed : undefined;
  if (ending && (isOpen || ending.status !== "unknown")) {
    const { outcome, ...content } = endOf(context, call, ending, isLate);
    // Callbacks that its tool could not be asked about are still worth reading, and may resolve the call.
    const seen = hasEnded || !problem ? about.seen : 0;
    const facts = { ...about, seen, outcome, cancelled: (log.isCancelling && outcome !== "ok") || undefined };
    const isWanted = (now: JobLog) => (outcome === "unknown" ? !now.end : !isDecided(now));
    await appendToJobLog(context, { type: "job.ended", facts, content }, isWanted);
    return;
  }

  const running = status?.status === "running" ? status : undefined;
  const failures = problem ? (log.check?.failures ?? 0) + 1 : 0;
  const facts = { ...about, failures, nextAt: nextPollAt(context, call, failures, running?.pollAfterMs) };
  const message = running?.message ? maskedLine(context, running.message) : log.check?.message;
  if (message && message !== log.check?.message) context.emit({ type: "call.running", call: call.id, message });
  await appendToJobLog(
    context,
    { type: "job.checked", facts, content: { message, problem } },
    (now) => !isDecided(now),
  );
}

/** Callbacks come first, since they cost nothing. A job that `stops` gets a last poll, since it may have ended. */
async function inquire(
  context: JobContext,
  call: JobCall,
  log: JobLog,
  stops: boolean,
): Promise<{ status?: JobStatus; problem?: string }> {
  const name = call.intent?.tool ?? "";
  const tool = context.tools.get(name);
  const control = jobControlOf(tool);
  if (!tool || !control || tool.version !== call.intent?.version) return { problem: jobWords.toolGone(name) };
  if (await isHalted(context, tool)) return { problem: jobWords.toolStopped(name) };

  const { onCallback } = control;
  const bodies = onCallback && log.callbacks.length > 0 ? await readCallbacks(context, call.id) : [];
  type Question = (given: ToolContext) => Promise<JobStatus | undefined> | undefined;
  const questions: Question[] = bodies.map((body) => (given) => onCallback?.(parsedBody(body), given.signal));
  const { job } = call;
  const isAtHand = mayFollow(context, call);
  if (job && isAtHand) {
    const poll: Question = (given) => control.poll?.(job.handle, given);
    const cancel: Question = (given) => control.cancel?.(job.handle, given);
    questions.push(...(!stops ? [poll] : log.isCancelling ? [cancel, poll] : [poll, cancel]));
  }

  let running: JobStatus | undefined;
  let problem = isAtHand || !(stops || control.poll) ? undefined : jobWords.notGiven;
  for (const question of questions) {
    if (context.signal.aborted) break;
    try {
      const status = await timed({ ...context, principal: call.caller.principal }, call.id, tool, question);
      if (status && status.status !== "running") return { status };
      running = status ?? running;
    } catch (error) {
      if (isStoreFailure(error)) throw error;
      problem = maskedLine(context, messageOf(error)) || jobWords.badStatus;
    }
  }
  return { status: running, problem };
}

/** Whether the job's tool takes this body of a callback for the job's end. */
export async function reportsAnEnd(context: JobContext, call: JobCall, body: string): Promise<boolean> {
  const tool = context.tools.get(call.intent?.tool ?? "");
  const onCallback = jobControlOf(tool)?.onCallback;
  if (!tool || !onCallback || (await isHalted(context, tool))) return false;
  const asked = timed(context, call.id, tool, ({ signal }) => onCallback(parsedBody(body), signal));
  const status = await asked.catch(() => undefined);
  return status !== undefined && status.status !== "running";
}

function parsedBody(body: string): Json {
  const value = parseJson(body);
  return value === undefined || nestsTooDeep(value) ? body : value;
}

function nextPollAt({ clock, tools }: JobContext, { intent, job }: JobCall, failures: number, askedMs?: number) {
  const control = jobControlOf(tools.get(intent?.tool ?? ""));
  if (failures === 0 && !control?.poll) return undefined;
  const now = clock.now();
  const usualMs = Math.max(askedMs ?? control?.pollEveryMs ?? 1000, (now - (job?.startedAt ?? now)) * SHARE_OF_AGE);
  return Math.round(now + Math.max(usualMs, Math.min(usualMs * 2 ** failures, LONGEST_BACK_OFF_MS)));
}

function endOf(
  context: JobContext,
  { decision }: JobCall,
  ending: Exclude<JobStatus, { status: "running" }>,
  isLate: boolean,
): Pick<Facts<"job.ended">, "outcome"> & Content<"job.ended"> {
  if (ending.status === "cancelled") return { outcome: "failed", output: jobWords.stopped(isLate) };
  if (ending.status !== "done") {
    // A read leaves nothing to be in doubt about.
    const outcome = decision?.risk === "read" ? "failed" : ending.status;
    return { outcome, output: bounded(maskText(context, ending.error)) };
  }
  const { output, summary, images } = masked(context, { output: "", ...ending });
  const isJson = typeof ending.output !== "string" || undefined;
  return {
    outcome: "ok",
    output: bounded(output),
    isJson,
    summary,
    images,
    mcp: maskedJson(context, ending.mcp) as typeof ending.mcp,
  };
}

const bounded = (output: string) => headAndTail(output, LARGEST_ARTIFACT_CHARS, callWords.lost);
