import type { RunContext } from "../context.ts";
import { ToolError } from "../errors.ts";
import type { CallState } from "../journal/entities.ts";
import { tallyRow } from "../ledger.ts";
import type { Verdict } from "../policy.ts";
import type { ExecutingTool, Plan } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { type Blobs, folderOf, sameEntry } from "../workspace.ts";
import { execute } from "./attempts.ts";
import type { Place } from "./batch.ts";
import { toolContext } from "./call-context.ts";
import type { Checked } from "./checks.ts";
import { changedPaths, changesSince, need, resolveEffects } from "./effects.ts";
import { QuotingError, withQuotationJudged } from "./quotations.ts";
import { type Conclusion, refusedBy } from "./settle.ts";

/** Stages 9 to 11 for a plan: recheck, snapshot, make the intent durable, and land it. */
export async function applyPlan(
  run: RunContext,
  checked: Checked,
  plan: Plan,
  verdict: Verdict,
  lane: { place?: Place; stopped(): Conclusion | undefined },
): Promise<Conclusion> {
  const { saw = [], ...result } = plan.result;
  // A successor must know where to look before any temporary file exists. In a new folder, the decision tells it.
  const known = run.journal.state.round?.plannedIn;
  if (!plan.changes.every(({ path }) => known?.has(folderOf(path)))) await run.journal.commit();
  await recheckFiles(run, checked).catch(async (error) => {
    throw await withQuotationJudged(run, checked.call.call, error);
  });
  const staged = await need(run.workspace).stage(plan, run.identity, `${checked.call.call}-${run.lease.fence}`);
  try {
    // The model has not seen what an approver wrote in its place.
    const intent = {
      plan: {
        changes: plan.changes,
        temps: staged.temps,
        saw: checked.call.edits ? [] : saw,
        onLayer: run.dryRun || undefined,
      },
    };
    recordIntent(run, checked, verdict, intent, checked.phase === "changes" ? undefined : plan.blobs);
    await (lane.place ? lane.place.join(plan) : run.journal.commit());
    const stopped = lane.place?.isBehind && lane.stopped();
    if (stopped) return stopped;
    await staged.commit();
  } finally {
    await staged.discard();
  }
  return { outcome: "ok", result };
}

/** The same for any other tool. `onStarted` is called once the intent is durable. */
export async function executeTool(
  run: RunContext,
  checked: Checked,
  tool: ExecutingTool,
  verdict: Verdict,
  onStarted: () => Promise<void>,
): Promise<Conclusion> {
  const { call, input, risk } = checked;
  await recheckFiles(run, checked);
  const paths = changedPaths(checked.effects);
  const before: Blobs = new Map();
  // An attempt that a crash interrupted may have changed the paths already, so its snapshot is the one to keep.
  const snapshot =
    call.intent?.snapshot ??
    (paths.length > 0 ? { paths, entries: [...need(run.workspace).capture(paths, before)] } : undefined);
  const contained = (await tool.isContained?.(input, toolContext(run, call.call, run.signal))) || undefined;
  recordIntent(run, checked, verdict, { snapshot, contained }, before);
  await run.journal.commit();
  await onStarted();

  const conclusion = await execute(run, call.call, tool, input, risk === "read").then(
    (result): Conclusion => ({ outcome: "ok", result }),
    refusedBy,
  );
  return withChanges(run, call, conclusion);
}

type Intent = Pick<NonNullable<CallState["intent"]>, "plan" | "snapshot" | "contained">;

function recordIntent(
  run: RunContext,
  { call, tool }: Checked,
  { tallies = [] }: Verdict,
  intent: Intent,
  blobs?: Blobs,
): void {
  const revocable = tallies.flatMap(({ name, stays }) => (stays ? [] : name));
  const counted = revocable.length > 0 ? revocable : call.intent?.tallies;
  run.journal.record({
    type: "call.started",
    facts: { call: call.call, tool: tool.name, version: tool.version, tallies: counted, ...intent },
    blobs,
    ledger: (run.dryRun ? [] : tallies).map((tally) => tallyRow(run, call.call, tally)),
  });
}

/** Throws if a path now leads elsewhere, or a file is not as the plan found it. */
async function recheckFiles({ workspace }: RunContext, { phase, declared, effects, plan }: Checked): Promise<void> {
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
  { workspace }: Pick<RunContext, "workspace">,
  call: CallState,
  conclusion: Conclusion,
): Conclusion {
  const snapshot = call.intent?.snapshot;
  if (!snapshot || !workspace) return conclusion;
  const blobs: Blobs = new Map(conclusion.result.blobs);
  try {
    const changes = changesSince(snapshot, workspace, blobs);
    return { ...conclusion, changes, result: { ...conclusion.result, blobs } };
  } catch (error) {
    // The call has happened even if its results are too large to keep. Rollback then lists it as not undoable.
    if (error instanceof ToolError) return conclusion;
    throw error;
  }
}
