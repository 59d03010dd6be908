import { ToolError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import { isRestorable } from "../paths.ts";
import type { Verdict } from "../policy.ts";
import { childOf } from "../task-ids.ts";
import type { ExecutingTool, Plan, TaskInput } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { jobWords } from "../wording/jobs.ts";
import type { Blobs, FileChange } from "../workspace.ts";
import { folderOf, sameEntry } from "../workspace.ts";
import { runWithRetries } from "./attempts.ts";
import type { GateContext, SessionContext } from "./context.ts";
import { changedPaths, requireWorkspace, resolveEffects } from "./effects.ts";
import type { Turn } from "./executor.ts";
import { cancelForModel, hasNoRoomForJob } from "./job-calls.ts";
import { tallyRow } from "./ledger.ts";
import type { Prepared } from "./prepare.ts";
import { QuotingError, withQuotationJudged } from "./quotations.ts";
import type { CallResult } from "./result.ts";
import { PENDING, resultOfError } from "./result.ts";
import { changesSince } from "./snapshots.ts";
import { toolContext } from "./tool-context.ts";

/** A larger write gains nothing from sharing a commit, and would hold the others up. */
const MOST_BYTES_IN_A_SHARED_COMMIT = 256 * 1024;

/** Stages 9 to 11, for a call that has been allowed. */
export async function execute(
  context: GateContext,
  prepared: Prepared,
  verdict: Verdict,
  turn: Turn,
): Promise<CallResult> {
  const { tool, plan } = prepared;
  const startedAt = context.clock.now();
  const result = plan
    ? await applyPlan(context, { ...prepared, plan }, verdict, turn)
    : await runTool(context, { ...prepared, tool: tool as ExecutingTool }, verdict, turn);
  return { ...result, durationMs: context.clock.now() - startedAt };
}

/** A plan says exactly what will change, so it is its own snapshot, and its own record of what happened. */
async function applyPlan(
  context: GateContext,
  prepared: Prepared & { plan: Plan },
  verdict: Verdict,
  turn: Turn,
): Promise<CallResult> {
  const { journal, calls, identity, lease } = context;
  const { call, plan } = prepared;
  const { saw = [], ...result } = plan.result;
  if (!turn.place.isFirst && !isSmall(plan)) await turn.place.afterEarlierCalls();

  // 9. Recheck, write the new contents to temporary files, and make the intent durable.
  // Recovery must know where to look before any temporary file exists. In a new folder, the decision tells it.
  if (!plan.changes.every(({ path }) => calls.foldersWritten.has(folderOf(path)))) await journal.commit();
  await recheckFiles(context, prepared).catch(async (error) => {
    throw await withQuotationJudged(context, call.id, error);
  });
  const write = await requireWorkspace(context.workspace).stage(plan, identity, `${call.id}-${lease.fence}`);
  try {
    // The caller has not seen what an approver wrote in its place.
    const planned = {
      changes: plan.changes,
      temps: write.temps,
      saw: call.edits ? [] : saw,
      onLayer: context.dryRun || undefined,
    };
    // A command's changes were stored with its overlay.
    const position = recordIntent(context, prepared, verdict, { plan: planned }, call.overlay ? undefined : plan.blobs);
    await turn.place.beforeEffect({
      paths: plan.changes.map(({ path }) => path),
      letsNextStart: letsNextWriteStart(prepared),
    });
    await journal.commit(position);
    const vetoed = turn.client.veto();
    if (vetoed) return vetoed;

    // 10, 11. Rename the temporary files into place.
    await write.commit();
  } finally {
    await write.discard();
  }
  return { ...result, outcome: "ok" };
}

/** A folder or a link decides where other paths lead, and whoever was asked about this call may say no to the next. */
function letsNextWriteStart({ call, phase, plan }: Prepared & { plan: Plan }): boolean {
  if (call.approval || phase === "changes") return false;
  const isFile = (entry: FileChange["before"]) => entry === null || entry.kind === "file";
  return isSmall(plan) && plan.changes.every(({ before, after }) => isFile(before) && isFile(after));
}

function isSmall({ blobs }: Plan): boolean {
  return [...blobs.values()].reduce((sum, { length }) => sum + length, 0) <= MOST_BYTES_IN_A_SHARED_COMMIT;
}

/** Any other tool is trusted only to name the paths that it may change. Those are compared before and after. */
async function runTool(
  context: GateContext,
  prepared: Prepared & { tool: ExecutingTool },
  verdict: Verdict,
  turn: Turn,
): Promise<CallResult> {
  const { call, tool, input, risk } = prepared;

  // 9. Recheck, snapshot, and make the intent durable.
  await recheckFiles(context, prepared);
  // Only a hosted call can name paths that a rollback does not cover.
  const paths = changedPaths(prepared.effects).filter(isRestorable);
  const before: Blobs = new Map();
  // An attempt that a crash interrupted may have changed the paths already, so its snapshot is the one to keep.
  const snapshot =
    call.intent?.snapshot ??
    (paths.length > 0
      ? { paths, entries: [...requireWorkspace(context.workspace).capture(paths, before)] }
      : undefined);
  const contained = (await tool.isContained?.(input, toolContext(context, call.id, context.signal))) || undefined;
  const child = tool.delegates && context.runTask ? childOf(context.lease.session, call.id) : undefined;
  const isResumed = call.intent !== undefined;
  if (hasNoRoomForJob(context, call, tool)) return { outcome: "denied", output: jobWords.tooMany };
  const position = recordIntent(context, prepared, verdict, { snapshot, contained, child }, before);
  await turn.place.beforeEffect({ paths: [], letsNextStart: turn.place.overlap === "reads" });
  await context.journal.commit(position);
  await turn.locks.releaseTotals();
  // Its agent takes stage 10, and `settleHostedCall` the rest.
  if (call.hosted) return PENDING;

  if (child && context.runTask) return context.runTask(call, input as TaskInput, isResumed);
  if (tool.cancelsJobs) return cancelForModel(context, (input as { call: string }).call);

  // 10. Run it, within its timeout.
  const result = await runWithRetries(context, call, tool, input, risk === "read").then(
    (execution): CallResult => ({ ...execution, outcome: "ok" }),
    resultOfError,
  );
  // 11. Note what really changed.
  return withChanges(context, call, result);
}

type Intent = Pick<NonNullable<Call["intent"]>, "plan" | "snapshot" | "contained" | "child">;

function recordIntent(
  context: GateContext,
  { call, tool }: Prepared,
  { tallies = [] }: Verdict,
  intent: Intent,
  blobs?: Blobs,
): number {
  const revocable = tallies.flatMap(({ name, stays }) => (stays ? [] : name));
  const counted = revocable.length > 0 ? revocable : call.intent?.tallies;
  return context.journal.record({
    type: "call.started",
    facts: { call: call.id, tool: tool.name, version: tool.version, tallies: counted, ...intent },
    blobs,
    ledger: (context.dryRun ? [] : tallies).map((tally) => tallyRow(context, call.id, tally)),
  });
}

/** Throws if a path now leads elsewhere, or a file is not as the plan found it. */
async function recheckFiles({ workspace }: GateContext, { phase, declared, effects, plan }: Prepared): Promise<void> {
  const now = phase === "call" ? resolveEffects(declared, workspace) : effects;
  const moved = effects.find(
    (effect, index) =>
      "path" in effect && effect !== now[index] && JSON.stringify(effect) !== JSON.stringify(now[index]),
  );
  if (moved && "path" in moved) throw new ToolError(callWords.changedMeanwhile(moved.path, ""));
  await workspace?.examineEach(plan?.changes ?? [], ({ path, before }) => {
    if (sameEntry(before, workspace.entry(path))) return;
    const found: Blobs = new Map();
    const after = workspace.entry(path, found);
    const diff = workspace.describe({
      changes: [{ path, before, after }],
      blobs: new Map([...found, ...(plan?.blobs ?? [])]),
    });
    throw new QuotingError(callWords.changedMeanwhile(path, diff), path, callWords.changedMeanwhile(path, ""));
  });
}

/** Adds what a tool did to the paths that it declared, whatever it says of itself. */
export function withChanges(
  { workspace }: Pick<SessionContext, "workspace">,
  call: Call,
  result: CallResult,
): CallResult {
  const snapshot = call.intent?.snapshot;
  if (!snapshot || !workspace) return result;
  const blobs: Blobs = new Map(result.blobs);
  try {
    const changes = changesSince(snapshot, workspace, blobs);
    return { ...result, changes, blobs };
  } catch (error) {
    // The call has happened even if its results are too large to keep. Rollback then lists it as not undoable.
    if (error instanceof ToolError) return result;
    throw error;
  }
}
