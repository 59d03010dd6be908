import { viewOfApproval } from "../executor/answers.ts";
import type { SessionContext } from "../executor/context.ts";
import { outputOf } from "../executor/settle.ts";
import { type Call, changesMadeBy } from "../journal/call.ts";
import type { Approval } from "../policy.ts";
import type { ToolResult } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { jobWords } from "../wording/jobs.ts";
import { type JobInfo, jobInfoOf } from "./job-info.ts";

/** What `session.call` gives. `output` can go straight back to an agent's model. */
export type SessionCallResult<Output = unknown> =
  | (Settled & {
      outcome: "ok";
      /** What the tool returned, in its JSON form, with secrets masked. */
      output: Output;
      /** A command's, if it was not 0. */
      exitCode?: number;
      images?: ToolResult["images"];
    })
  | (Settled & { outcome: "invalid" | "denied" | "failed" | "skipped"; output: string })
  /** Nobody can tell whether it took effect. `applied` is what a person has since found. */
  | (Settled & { outcome: "unknown"; output: string; applied?: boolean })
  /** It has not run. Once the question is answered, make the call again with the same key. */
  | { call: string; outcome: "pending"; output: string; approval: Approval }
  /** It has started a job. Make the call again with the same key, now or after `jobs.wait`, to get its outcome. */
  | { call: string; outcome: "running"; output: string; job: JobInfo };

interface Settled {
  call: string;
  /** The paths that it changed in the workspace. */
  changed?: string[];
  /** What hooks have to say of it, for the agent's model. */
  notes?: string[];
  /** A rollback has undone it since. */
  undone?: true;
}

export async function sessionCallResult(session: SessionContext, call: Call): Promise<SessionCallResult> {
  const { id, settlement } = call;
  if (!settlement && call.job) {
    const job = await jobInfoOf(session, call);
    return { call: id, outcome: "running", output: jobWords.notYet(job.message), job };
  }
  if (!settlement) {
    const approval = viewOfApproval(session.lease.session, call, session.clock.now());
    return { call: id, outcome: "pending", output: callWords.awaitsApproval(approval.reason), approval };
  }
  const { outcome, exitCode, images } = settlement;
  const changed = changesMadeBy(call).map(({ path }) => path);
  const notes = call.hooks?.flatMap(({ note }) => note ?? []) ?? [];
  const returned = await outputOf(session, call);
  // A file tool says nothing of a success, but an agent's model expects some words.
  const output = returned === "" && call.intent?.plan && !call.overlay ? settlement.summary : returned;
  return {
    call: id,
    outcome,
    output: outcome === "unknown" ? `${output} ${callWords.outcomeUnknown}` : output,
    ...(changed.length > 0 && { changed }),
    ...(notes.length > 0 && { notes }),
    ...(exitCode && { exitCode }),
    ...(images && { images: images.map(({ type: _type, ...image }) => image) }),
    ...(call.resolvedApplied !== undefined && { applied: call.resolvedApplied }),
    ...(call.undo === "done" && { undone: true }),
  } as SessionCallResult;
}
