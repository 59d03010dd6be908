import type { HeldSession } from "../conversation/context.ts";
import { asData } from "../conversation/receipts.ts";
import { checkJob, jobControlOf } from "../executor/job-check.ts";
import { isDecided, type JobEnd, readJobLog, recordCancelling } from "../executor/job-log.ts";
import { DEFAULT_OUTPUT_POLICY } from "../executor/output.ts";
import { settle } from "../executor/settle.ts";
import { type Call, isUnresolved, parseOutput } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import type { Conversation } from "../journal/conversation.ts";
import { isModelCall, type ModelCall } from "../journal/rounds.ts";
import { head } from "../text.ts";
import type { Tool } from "../tool.ts";
import { jobWords } from "../wording/jobs.ts";
import { settleModelCall } from "./settle-call.ts";
import type { ModelCallResult } from "./stops.ts";

// A call that has started a job is pending, like one that waits for approval: it has left its round, and gets its
// outcome between two later ones. From there it reaches the model as any late outcome does, with the next request.

/** The calls whose jobs are running, and those that were left `unknown` and whose jobs may yet call back. */
export function jobsToFollow({ jobs, unknown }: CallLog, tools: ReadonlyMap<string, Tool>): Call[] {
  const mayHear = (call: Call) => call.job ?? jobControlOf(tools.get(call.intent?.tool ?? ""));
  return [...jobs, ...[...unknown.values()].filter((call) => isUnresolved(call) && mayHear(call))];
}

/** Copies the outcomes of the jobs that have ended from their logs. Any holder of the session can, with no tool. */
export async function settleEndedJobs(session: HeldSession): Promise<void> {
  const { calls, journal, tools } = session;
  const followed = jobsToFollow(calls, tools);
  for (const call of followed) {
    const log = await readJobLog(session, call.id);
    if (log.end && calls.jobs.has(call)) settleJob(session, call, resultOfEnd(log.end));
    else if (log.end && isDecided(log) && isUnresolved(call)) resolveByReport(session, call, log.end);
  }
  if (followed.length > 0) await journal.commit();
}

/** A `harmless` outcome waits for the model's next request. Any other is worth a request of its own. */
export function settleJob(session: HeldSession, call: Call, given: ModelCallResult): void {
  const { changes, startedAt = 0 } = call.job ?? {};
  const result = { ...given, changes, informative: true, durationMs: session.clock.now() - startedAt };
  if (isModelCall(call)) settleModelCall(session, call, result);
  else settle(session, call, result);
}

function resultOfEnd({ outcome, output, isJson, summary, images, mcp, cancelled }: JobEnd): ModelCallResult {
  return { outcome, output: parseOutput(output, isJson), summary, images, mcp, harmless: cancelled };
}

/** A call has one outcome, so what its job says afterwards is recorded as a person's finding would be. */
function resolveByReport({ journal }: HeldSession, { id }: Call, { outcome, output }: JobEnd): void {
  const [applied, note] = [outcome === "ok", head(output, DEFAULT_OUTPUT_POLICY.maxChars)];
  journal.record({ type: "call.resolved", actor: "callback", facts: { call: id, applied }, content: { note } });
  const text = jobWords.reportedLate(id, applied, asData(note));
  journal.record({ type: "notice", facts: { kind: "resolved" }, content: { text } });
}

/** Ends the chosen jobs now. Each is `unknown` unless its tool can be asked, and confirms. */
export async function cancelJobs(session: HeldSession, by: string, isChosen: (call: Call) => boolean): Promise<void> {
  const chosen = [...session.calls.jobs].filter(isChosen);
  if (chosen.length === 0) return;
  // A run that was cancelled still has to stop its sub-agent's jobs.
  const context = { ...session, signal: new AbortController().signal };
  await Promise.all(
    chosen.map(async (call) => {
      await recordCancelling(context, call.id, by);
      // A host that has kept what the job's run was given acts for that run's user, whoever asks.
      const kept = isModelCall(call) ? session.givenToRun?.(call.run) : undefined;
      const isHost = session.principal.user === undefined || kept !== undefined;
      await checkJob(isHost ? { ...context, ...kept, principal: call.caller.principal } : context, call);
    }),
  );
  await settleEndedJobs(session);
}

/** A dry run or a plan must not go on as an ordinary run, so after one an outcome waits for the user's next message. */
function mayFollowUp({ run }: Conversation): boolean {
  return Boolean(run?.end && !run.dryRun && !run.plans);
}

/** A settled call whose job's outcome is worth a run of its own. One that the user has rolled back is not. */
export function untoldJob({ conversation, calls }: Pick<HeldSession, "conversation" | "calls">): ModelCall | undefined {
  const isRolledBack = ({ id }: Call) => calls.undos.some((undo) => [...undo.calls, ...undo.left].includes(id));
  return mayFollowUp(conversation) ? conversation.jobsEnded.find((call) => !isRolledBack(call)) : undefined;
}

/** The call whose job's outcome a resume should tell the model of, in a run of its own. */
export async function jobToFollowUp(session: HeldSession): Promise<ModelCall | undefined> {
  const { conversation } = session;
  const settled = untoldJob(session);
  if (settled || !mayFollowUp(conversation)) return settled;
  for (const call of conversation.jobs) {
    const { end } = await readJobLog(session, call.id);
    if (end && !end.cancelled) return call;
  }
  return undefined;
}
