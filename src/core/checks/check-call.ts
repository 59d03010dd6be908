import type { ReplyContext } from "../conversation/context.ts";
import type { CallResult } from "../executor/result.ts";
import { settle } from "../executor/settle.ts";
import type { Call } from "../journal/call.ts";
import type { ProjectCheck } from "../project-checks.ts";
import type { Tool } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { checkWords } from "../wording/checks.ts";
import { commandFor } from "./command-line.ts";

export interface CheckCall {
  check: ProjectCheck;
  tool: string;
  files?: string[];
  parent?: string;
}

const CANCELLED: CallResult = { outcome: "skipped", output: callWords.skipped("cancel") };

/** Takes one command of a check through the gate. The call that it gives has an outcome. */
export async function makeCheckCall(
  run: ReplyContext,
  tools: ReadonlyMap<string, Tool>,
  { check, tool, files, parent }: CheckCall,
): Promise<Call> {
  const { journal, calls, principal, mode, signal } = run;
  const id = calls.nextId;
  const args = { command: commandFor(check, files ?? []), ...(files && { files }), timeout_ms: check.timeoutMs };
  journal.record({
    type: "call.submitted",
    facts: {
      call: id,
      tool,
      version: tools.get(tool)?.version,
      origin: "hook",
      check: check.id,
      parent,
      principal,
      mode,
    },
    content: { args },
  });
  const call = calls.get(id);
  // A run is not parked for a check. One that nobody can approve now does not run.
  const gate = { ...run, tools, parks: false };
  await run.executor.submit(gate, call, {
    veto: () => (signal.aborted ? CANCELLED : undefined),
    finish: (result) => settle(gate, call, concluded(result, signal.aborted)),
  });
  await journal.commit();
  return call;
}

/** Only an interruption may leave a check still to be made. Anything else would be tried again without end. */
function concluded(result: CallResult, isCancelled: boolean): CallResult {
  if (isCancelled && result.outcome !== "ok") return { ...result, ...CANCELLED };
  if (result.outcome === "pending") return { outcome: "denied", output: checkWords.unanswered };
  return result.outcome === "skipped" || result.outcome === "unknown" ? { ...result, outcome: "failed" } : result;
}
