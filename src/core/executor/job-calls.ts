import { JOB_LIMITS } from "../job.ts";
import type { Call } from "../journal/call.ts";
import type { Tool } from "../tool.ts";
import { jobWords } from "../wording/jobs.ts";
import type { GateContext } from "./context.ts";
import { checkJob, jobControlOf, mayFollow } from "./job-check.ts";
import { recordCancelling } from "./job-log.ts";
import type { CallResult } from "./result.ts";

/** Calls that are starting count too, since reads start side by side. */
export function hasNoRoomForJob({ calls, tools }: GateContext, call: Call, tool: Tool): boolean {
  if (!jobControlOf(tool) || call.intent) return false;
  const starting = [...calls.open].filter(({ intent }) => intent && jobControlOf(tools.get(intent.tool)));
  return calls.jobs.size + starting.length >= JOB_LIMITS.openPerSession;
}

/** The model's `cancel_job`. What became of the job is the outcome of the call that started it. */
export async function cancelForModel(context: GateContext & { mode?: string }, id: string): Promise<CallResult> {
  const call = context.calls.all.get(id);
  if (!call || !context.calls.jobs.has(call) || call.origin !== "model")
    return { outcome: "invalid", output: jobWords.notRunning(id) };
  if (context.dryRun || context.mode === "read-only") return { outcome: "denied", output: jobWords.mayNotCancel };
  if (!mayFollow(context, call)) return { outcome: "denied", output: jobWords.someoneElses(id) };
  await recordCancelling(context, id, "model");
  await checkJob(context, call);
  return { outcome: "ok", output: jobWords.asked(id), informative: true };
}
