import type { SessionContext } from "../context.ts";
import { isStoreFailure } from "../errors.ts";
import { timed, toolErrorOf } from "../gate/attempts.ts";
import { submissionOf, submittedBy } from "../gate/resubmit.ts";
import { masked } from "../gate/settle.ts";
import { type CallState, mayHaveApplied } from "../journal/entities.ts";
import type { Effect, ExecutingTool } from "../tool.ts";
import { type StoredInput, storedInput } from "./stored-input.ts";
import { judgeUndo, type Ruling, recordRefusal, type UndoRequest } from "./undo-permission.ts";
import { type Problem, whyNotUndoable } from "./undo-plan.ts";

/** What a custom tool's `undo` would be given, and whether it may run. */
async function prepare(session: SessionContext, request: UndoRequest, call: CallState, tool: ExecutingTool) {
  const { journal, tools, oversight } = session;
  // The preview after a crash meets calls that have no outcome yet.
  const submission = (call.settlement ? submittedBy : submissionOf)(call, { state: journal.state, tools });
  const stored = await timed(session, call.call, tool, () => storedInput(session, call, submission));
  const { args, lost } = stored;
  const effects = oversight?.policy ? effectsOf(call, tool, stored) : [];
  const ruling = await judgeUndo(session, request, call, { phase: "call", effects, args, lost });
  return { ...stored, ruling };
}

/** An undo is taken to touch what its call did. Paths were recorded as they resolved, and hosts may not have been. */
function effectsOf({ decision }: CallState, tool: ExecutingTool, { input, checkUnread }: StoredInput): Effect[] {
  const paths = decision?.paths.map((path, index) => ({ kind: decision.access?.[index] ?? "write", path })) ?? [];
  const others = tool.effects(input).filter((effect) => !("path" in effect));
  checkUnread();
  return [...paths, ...others];
}

function toolToUndo(session: SessionContext, call: CallState): ExecutingTool | undefined {
  const tool = session.tools.get(call.intent?.tool ?? "");
  const mayStand = mayHaveApplied(call) || !call.settlement;
  return tool && "execute" in tool && tool.undo && mayStand && !whyNotUndoable(session, call) ? tool : undefined;
}

/** Changes nothing. An undo whose input cannot be had is not refused here: it fails in its turn. */
export async function refusedUndos(session: SessionContext, request: UndoRequest, calls: string[]): Promise<Ruling[]> {
  const refusals: Ruling[] = [];
  for (const call of calls.map((id) => session.journal.state.call(id))) {
    const tool = toolToUndo(session, call);
    const prepared = tool && (await prepare(session, request, call, tool).catch(failureOf));
    if (prepared && "ruling" in prepared && !prepared.ruling.allowed) refusals.push(prepared.ruling);
  }
  return refusals;
}

/** Runs a custom tool's `undo`, unless an earlier try may have worked. Gives the problem if it is not known to have. */
export async function runOwnUndo(
  session: SessionContext,
  request: UndoRequest,
  call: CallState,
): Promise<Problem | undefined> {
  const { journal, signal } = session;
  const tool = toolToUndo(session, call);
  if (!tool) return whyNotUndoable(session, call);
  if (signal.aborted) return { outcome: "failed", reason: "the rollback was cancelled before its turn" };

  const prepared = await prepare(session, request, call, tool).catch(failureOf);
  const ruling = "ruling" in prepared ? prepared.ruling : undefined;
  if (ruling && !ruling.allowed) {
    recordRefusal(session, "policy", [ruling]);
    return { outcome: "refused", reason: ruling.reason };
  }
  journal.record({ type: "call.undoing", facts: { call: call.call, rule: ruling?.rule } });
  await journal.commit();
  const error =
    "ruling" in prepared
      ? await timed(session, call.call, tool, async (context) => {
          await tool.undo?.(prepared.input, prepared.guarded(context));
          prepared.checkUnread();
        }).then(() => undefined, toolErrorOf)
      : prepared;
  const cause = error && masked(session, { output: error.message }).output;
  // With no record of its end it counts as interrupted, and is not tried again until a person has looked.
  if (ruling && error?.outcome === "unknown")
    return { outcome: "unknown", reason: `its undo may or may not have happened: ${cause}` };
  const failure = error && { problem: `its undo failed: ${cause}` };
  journal.record({ type: "call.undone", facts: { call: call.call, undone: !failure }, content: failure });
  await journal.commit();
  return failure && { outcome: "failed", reason: failure.problem };
}

function failureOf(error: unknown) {
  if (isStoreFailure(error)) throw error;
  return toolErrorOf(error);
}
