import { LegatoError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import { toolErrorOf } from "./attempts.ts";
import type { GateContext } from "./context.ts";
import { decide } from "./decide.ts";
import { execute } from "./execute.ts";
import type { Turn } from "./executor.ts";
import { runAfterHooks } from "./hooks.ts";
import { overlayWrite, recordOverlay, withOverlayDiscarded } from "./overlay.ts";
import type { Prepared } from "./prepare.ts";
import { prepare } from "./prepare.ts";
import type { CallResult } from "./result.ts";
import { isResult, resultOfError } from "./result.ts";
import { fieldsToStore } from "./source-reading.ts";

// Every call passes these fourteen stages, in this order.
//
//   prepare.ts   1  the tool is registered, at the version that the call was written for
//                2  the arguments match its schema
//                3  its paths resolve, and only a read may lead outside the workspace
//                4  its preview: for a file tool, the plan of its changes
//                5  its risk
//   decide.ts    6  policy allows it, denies it or asks, knowing where its targets came from
//                7  a person answers, if policy asks
//                8  the decision is recorded, bound to these arguments and file contents
//   execute.ts   9  paths and contents are checked again, and the intent is made durable with a snapshot
//               10  the tool runs, or the plan is applied
//               11  what really changed is noted
//   settle.ts   12  the outcome is recorded, once the client has the result
//               13  with the call's times, which are its span
//               14  and with its output, masked and bounded

/** Stages 1 to 11. A refusal or a failure is a result. Only broken machinery throws. */
export async function passGate(context: GateContext, call: Call, turn: Turn): Promise<CallResult> {
  const earlierIntent = call.intent;
  const resultOf = (error: unknown): CallResult => {
    if (error instanceof LegatoError) throw error;
    const result = resultOfError(toolErrorOf(error));
    // Nothing takes effect before the intent is recorded, so a timeout in a preview, say, leaves no doubt.
    if (result.outcome === "unknown" && call.intent === earlierIntent) result.outcome = "failed";
    return call.overlay ? withOverlayDiscarded(call.overlay, result) : result;
  };
  const prepared = await prepare(context, call, turn).catch(resultOf);
  if (isResult(prepared)) return prepared;
  const result = await decideAndExecute(context, prepared, turn).catch(resultOf);
  // An approver's edit makes it another call, which is checked from the start.
  if (result.outcome === "pending" && call.approval?.edited) return passGate(context, call, turn);
  if (context.hooks?.length && !result.job) await runAfterHooks(context, prepared, result);
  return result;
}

async function decideAndExecute(context: GateContext, prepared: Prepared, turn: Turn): Promise<CallResult> {
  const verdict = await decide(context, prepared, turn);
  if (isResult(verdict)) return verdict;
  const result = await execute(context, prepared, verdict, turn);
  if (!result.overlay) return { ...result, request: prepared.request, fields: fieldsToStore(context, result) };

  // A command has changed only its overlay so far. Those changes now pass stages 6 to 11 as a write of their own.
  recordOverlay(context, prepared.call, result.overlay, result);
  return decideAndExecute(context, await overlayWrite(context, prepared, result.overlay), turn);
}
