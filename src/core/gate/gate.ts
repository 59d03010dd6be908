import type { RunContext } from "../context.ts";
import { digest } from "../digest.ts";
import { LegatoError, ToolError } from "../errors.ts";
import { type CallState, mayHaveApplied } from "../journal/state.ts";
import type { Verdict } from "../policy.ts";
import { FINISH } from "../run/progress.ts";
import { head } from "../text.ts";
import type { Effect, ExecutingTool, Plan, Risk } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { type Blobs, sameEntry } from "../workspace.ts";
import { ask, judge, refuseUnless } from "./approval.ts";
import { execute, timed, toolErrorOf } from "./attempts.ts";
import { sessionView } from "./call-context.ts";
import {
  changedPaths,
  changesSince,
  need,
  resolveEffects,
  riskOf,
  touchesWorkspace,
  WorkspaceLock,
} from "./effects.ts";
import { type Submission, submissionOf } from "./resubmit.ts";
import { type Conclusion, concluded, refusedBy, requestHash } from "./settle.ts";

const LONGEST_PREVIEW_CHARS = 20_000;

/** What the lane tells the gate, and hears from it, while a call passes. */
export interface LaneView {
  /** Why the call must not start after all, if a cut or a cancel has come since it entered. */
  stopped(): Conclusion | undefined;
  /** Keeps the response flowing while a person decides. */
  hold<Result>(waiting: Promise<Result>): Promise<Result>;
}

/** A call that has passed the first five stages. */
interface Checked extends Submission {
  call: CallState;
  request: string;
  input: unknown;
  declared: Effect[];
  effects: Effect[];
  plan?: Plan;
  risk: Risk;
}

/**
 * Stages 1 to 11 for one whole call. The lane then settles it, which records its span and its observation (13, 14),
 * and commits that record (12). Only a broken journal throws.
 */
export async function passGate(run: RunContext, call: CallState, lane: LaneView): Promise<Conclusion> {
  const lock = new WorkspaceLock(run);
  const learned: Partial<Conclusion> = {};
  try {
    // 1. The tool is registered, at the version that the model was shown.
    const submission = submissionOf(call, { state: run.journal.state, tools: run.tools });
    const { tool, args } = submission;
    const request = requestHash(submission);
    Object.assign(learned, { submission, request });
    const shown = run.journal.state.epoch?.versions.find(({ name }) => name === tool.name)?.version;
    if (shown !== tool.version) throw new ToolError(callWords.otherVersion(tool.name), { outcome: "invalid" });

    // 2. The arguments match its schema.
    const input = await tool.validate(structuredClone(args));
    const declared = tool.effects(input);
    const leftOut = reasonToLeaveOut(run, call, submission, declared, request);
    if (leftOut) return { ...learned, ...leftOut };
    if (touchesWorkspace(declared)) await lock.take();

    // 3. Its paths resolve inside the workspace.
    const effects = resolveEffects(declared, run.workspace);

    // 4. The preview. A file tool's is its plan, which becomes a diff only if someone is to read it.
    const plan = "plan" in tool ? await tool.plan(input, sessionView(run)) : undefined;

    // 5. The risk of this call.
    const risk = riskOf(tool, effects, plan?.risk);
    learned.risk = risk;
    const checked: Checked = { ...submission, call, request, input, declared, effects, plan, risk };

    // 6. Policy.
    const verdict = await verdictOn(run, checked);

    // 7, 8. Ask if need be, and record the decision.
    const waited = await decide(run, checked, verdict, lane, lock);

    // 9. Recheck what may have moved during the wait.
    const stopped = lane.stopped();
    if (stopped) return { ...learned, ...stopped };
    if (waited) await recheckPolicy(run, checked, lock);

    // 9, 10, 11. Snapshot, make the intent durable, execute, and note what really happened.
    const startedAt = run.clock.now();
    const done = "plan" in tool ? await applyPlan(run, checked, plan as Plan) : await executeTool(run, checked, tool);
    return { ...learned, ...done, durationMs: run.clock.now() - startedAt };
  } catch (error) {
    if (error instanceof LegatoError) throw error;
    return { ...learned, ...((!call.intent && lane.stopped()) || refusedBy(toolErrorOf(error))) };
  } finally {
    await lock.release();
  }
}

/** The lane's rules that depend on what a call really is. */
function reasonToLeaveOut(
  { journal: { state } }: RunContext,
  call: CallState,
  { tool }: Submission,
  effects: Effect[],
  request: string,
): Conclusion | undefined {
  if (call.behindNearMiss && effects.some((effect) => effect.kind === "delete")) {
    return concluded("skipped", callWords.behindNearMiss);
  }
  if (state.round?.halted && riskOf(tool, effects) !== "read")
    return concluded("skipped", callWords.behindFailedCommand);
  if (tool.name === FINISH && state.round?.blocked) return concluded("skipped", callWords.notFinished);
  const doubtful = state.unknown.get(request);
  // A user who asks again after an interrupted `npm test` means it; one who asks about an order may not.
  const askedAnew = doubtful?.settlement?.risk === "execute" && doubtful.round < (state.run?.rounds[0]?.number ?? 0);
  if (doubtful && !askedAnew && doubtful.resolvedApplied === undefined && mayHaveApplied(doubtful)) {
    return concluded("denied", callWords.repeatsUnknown(doubtful.call));
  }
  return undefined;
}

function verdictOn(run: RunContext, { tool, risk, effects, args, plan }: Checked): Promise<Verdict> {
  // A plan also names what lies inside a folder that is moved or deleted.
  const planned = (plan?.changes ?? [])
    .filter((change) => !effects.some((effect) => "path" in effect && effect.path === change.path))
    .map((change): Effect => ({ kind: change.after ? "write" : "delete", path: change.path }));
  return judge(run, { phase: "call", tool: tool.name, risk, effects: [...effects, ...planned], args });
}

/** Throws unless the call may go ahead. True if it waited for a person. */
async function decide(run: RunContext, checked: Checked, verdict: Verdict, lane: LaneView, lock: WorkspaceLock) {
  const { call, tool, risk, effects, args, plan } = checked;
  const paths = effects.flatMap((effect) => ("path" in effect ? effect.path : []));
  const subject = digest(checked.request + JSON.stringify([paths, plan?.changes]));
  const facts = { call: call.call, tool: tool.name, version: tool.version, risk, paths, rule: verdict.rule, subject };

  const approvedBefore =
    call.decision?.asked && call.decision.decision === "allow" && call.decision.subject === subject;
  if (verdict.decision === "ask" && approvedBefore) return false;
  if (verdict.decision !== "ask" || !run.approver) {
    const decision = verdict.decision === "allow" ? "allow" : "deny";
    run.journal.record({ type: "call.decided", actor: "policy", facts: { ...facts, decision, asked: false } });
    refuseUnless(verdict, false);
    return false;
  }

  const preview = await previewOf(run, checked);
  await lock.release();
  await run.journal.commit();
  const { session } = run.lease;
  const { principal, signal } = run;
  const question = {
    session,
    call: call.call,
    tool: tool.name,
    risk,
    preview,
    reason: verdict.reason,
    principal,
    signal,
  };
  const answer = await lane.hold(ask(run.approver, { ...question, ...structuredClone({ args, effects }) }));
  if (!answer) return false;
  run.journal.record({
    type: "call.decided",
    actor: answer.by,
    facts: { ...facts, decision: answer.allowed ? "allow" : "deny", asked: true },
    content: { preview, note: answer.note },
  });
  if (!answer.allowed) throw answer.refusal;
  return true;
}

async function previewOf(run: RunContext, { call, tool, input, args, plan }: Checked): Promise<string> {
  if (plan) return need(run.workspace).describe(plan);
  const own = "execute" in tool && (await timed(run, call.call, tool, (context) => tool.preview?.(input, context)));
  const preview = own || JSON.stringify(args, null, 2);
  const hidden = preview.length - LONGEST_PREVIEW_CHARS;
  return hidden > 0 ? `${head(preview, LONGEST_PREVIEW_CHARS)}\n[${hidden} more characters]` : preview;
}

async function recheckPolicy(run: RunContext, checked: Checked, lock: WorkspaceLock): Promise<void> {
  if (touchesWorkspace(checked.declared)) await lock.take();
  refuseUnless(await verdictOn(run, checked), true);
}

/** Throws if a path now leads elsewhere, or a file is not as the plan found it. */
function recheckFiles({ workspace }: RunContext, { declared, effects, plan }: Checked): void {
  const now = resolveEffects(declared, workspace);
  const moved = effects.find((effect, index) => JSON.stringify(effect) !== JSON.stringify(now[index]));
  if (moved && "path" in moved) throw new ToolError(callWords.changedMeanwhile(moved.path, ""));
  for (const { path, before } of plan?.changes ?? []) {
    const found: Blobs = new Map();
    const after = need(workspace).entry(path, found);
    if (sameEntry(before, after)) continue;
    const diff = need(workspace).describe({
      changes: [{ path, before, after }],
      blobs: new Map([...found, ...(plan?.blobs ?? [])]),
    });
    throw new ToolError(callWords.changedMeanwhile(path, diff));
  }
}

async function applyPlan(run: RunContext, checked: Checked, plan: Plan): Promise<Conclusion> {
  const { call, tool } = checked;
  const { saw = [], ...result } = plan.result;
  // A successor looks for temporary files around the decided paths, so the decision is stored before any exists.
  await run.journal.commit();
  recheckFiles(run, checked);
  const staged = need(run.workspace).stage(plan, run.identity, `${call.call}-${run.lease.fence}`);
  try {
    run.journal.record({
      type: "call.started",
      facts: {
        call: call.call,
        tool: tool.name,
        version: tool.version,
        plan: { changes: plan.changes, temps: staged.temps, saw },
      },
      blobs: plan.blobs,
    });
    await run.journal.commit();
    staged.commit();
  } finally {
    staged.discard();
  }
  return { outcome: "ok", result };
}

async function executeTool(run: RunContext, checked: Checked, tool: ExecutingTool): Promise<Conclusion> {
  const { call, input, risk } = checked;
  recheckFiles(run, checked);
  const paths = changedPaths(checked.effects);
  const before: Blobs = new Map();
  // An attempt that a crash interrupted may have changed the paths already, so its snapshot is the one to keep.
  const snapshot =
    call.intent?.snapshot ??
    (paths.length > 0 ? { paths, entries: [...need(run.workspace).capture(paths, before)] } : undefined);
  const facts = { call: call.call, tool: tool.name, version: tool.version, snapshot };
  run.journal.record({ type: "call.started", facts, blobs: before });
  await run.journal.commit();

  const conclusion = await execute(run, call.call, tool, input, risk === "read").then(
    (result): Conclusion => ({ outcome: "ok", result }),
    refusedBy,
  );
  return withChanges(run, call, conclusion);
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
