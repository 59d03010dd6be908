import { isStoreFailure } from "../errors.ts";
import { timed, toolErrorOf } from "../executor/attempts.ts";
import type { SessionContext } from "../executor/context.ts";
import { maskText } from "../executor/masking.ts";
import { outputOf } from "../executor/settle.ts";
import type { Problem } from "../journal/call.ts";
import { type Call, mayHaveApplied } from "../journal/call.ts";
import { type StoredInput, storedInput } from "../recovery/stored-input.ts";
import type { Effect, ExecutingTool } from "../tool.ts";
import { judgeUndo, type Ruling, recordRefusal, type UndoRequest } from "./permission.ts";
import { whyNotUndoable } from "./plan.ts";

/** What a custom tool's `undo` would be given, and whether it may run. */
async function prepare(session: SessionContext, request: UndoRequest, call: Call, tool: ExecutingTool) {
  const { tools, oversight } = session;
  const asked = session.requestOf(call, tools);
  const stored = await timed(session, call.id, tool, () => storedInput(session, call, asked));
  const { args, lost } = stored;
  const effects = oversight?.policy ? effectsOf(call, tool, stored) : [];
  const ruling = await judgeUndo(session, request, call, { phase: "call", effects, args, lost });
  return { ...stored, ruling };
}

/** An undo is taken to touch what its call did. Paths were recorded as they resolved, and hosts may not have been. */
function effectsOf({ decision }: Call, tool: ExecutingTool, { input, checkUnread }: StoredInput): Effect[] {
  const paths = decision?.paths.map((path, index) => ({ kind: decision.access?.[index] ?? "write", path })) ?? [];
  const others = tool.effects(input).filter((effect) => !("path" in effect));
  checkUnread();
  return [...paths, ...others];
}

function toolToUndo(session: SessionContext, call: Call): ExecutingTool | undefined {
  const tool = session.tools.get(call.intent?.tool ?? "");
  const mayStand = mayHaveApplied(call) || !call.settlement;
  return tool && "execute" in tool && tool.undo && mayStand && !whyNotUndoable(session, call) ? tool : undefined;
}

/** Changes nothing. An undo whose input cannot be had is not refused here: it fails in its turn. */
export async function refusedUndos(session: SessionContext, request: UndoRequest, calls: string[]): Promise<Ruling[]> {
  const refusals: Ruling[] = [];
  for (const call of calls.map((id) => session.calls.get(id))) {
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
  call: Call,
): Promise<Problem | undefined> {
  const { journal, signal } = session;
  if (call.settlement?.child?.hasUndo && !call.undo) {
    const problem = await session.tasks?.undo(session, request, call);
    if (!problem) journal.record({ type: "call.undone", facts: { call: call.id, undone: true } });
    return problem;
  }
  const tool = toolToUndo(session, call);
  if (!tool) return whyNotUndoable(session, call);
  if (signal.aborted) return { outcome: "failed", reason: "the rollback was cancelled before its turn" };

  const prepared = await prepare(session, request, call, tool).catch(failureOf);
  const ruling = "ruling" in prepared ? prepared.ruling : undefined;
  if (ruling && !ruling.allowed) {
    recordRefusal(session, "policy", [ruling]);
    return { outcome: "refused", reason: ruling.reason };
  }
  const output = call.settlement?.outcome === "ok" ? await outputOf(session, call) : undefined;
  journal.record({ type: "call.undoing", facts: { call: call.id, rule: ruling?.rule } });
  await journal.commit();
  const error =
    "ruling" in prepared
      ? await timed(session, call.id, tool, async (context) => {
          await tool.undo?.(prepared.input, prepared.guarded(context), output);
          prepared.checkUnread();
        }).then(() => undefined, toolErrorOf)
      : prepared;
  const cause = error && maskText(session, error.message);
  // With no record of its end it counts as interrupted, and is not tried again until a person has looked.
  if (ruling && error?.outcome === "unknown")
    return { outcome: "unknown", reason: `its undo may or may not have happened: ${cause}` };
  const failure = error && { problem: `its undo failed: ${cause}` };
  journal.record({ type: "call.undone", facts: { call: call.id, undone: !failure }, content: failure });
  await journal.commit();
  return failure && { outcome: "failed", reason: failure.problem };
}

function failureOf(error: unknown) {
  if (isStoreFailure(error)) throw error;
  return toolErrorOf(error);
}
