import type { RunContext } from "../context.ts";
import { LegatoError } from "../errors.ts";
import type { CallState } from "../journal/entities.ts";
import { betweenPasses } from "../pacing.ts";
import type { Verdict } from "../policy.ts";
import { isCounted } from "../spend/quotas.ts";
import { callWords } from "../wording/calls.ts";
import type { ChangeSet } from "../workspace.ts";
import { refuseUnless } from "./approval.ts";
import { toolErrorOf } from "./attempts.ts";
import type { Passed, Place } from "./batch.ts";
import { sessionView } from "./call-context.ts";
import { type Checked, checkVersion, reasonToLeaveOut, type Validated, validate, verdictOn } from "./checks.ts";
import { decide, refuseIfAnswered } from "./decision.ts";
import { resolveEffects, riskOf, touchesWorkspace, WorkspaceLock } from "./effects.ts";
import { applyPlan, executeTool } from "./perform.ts";
import { withQuotationJudged } from "./quotations.ts";
import { submissionOf } from "./resubmit.ts";
import { type Conclusion, refusedBy, requestHash } from "./settle.ts";
import { recordStaged, stagedWrite } from "./staged.ts";

/** What the lane tells the gate, and hears from it, while a call passes. */
export interface LaneView {
  /** Why the call must not start after all, if a cut or a cancel has come since it entered. */
  stopped(): Conclusion | undefined;
  /** Keeps the response flowing while a person decides. */
  hold<Result>(waiting: Promise<Result>): Promise<Result>;
  /** Present if it shares a commit with the calls beside it. */
  place?: Place;
}

/**
 * Stages 1 to 11 for one whole call. The lane then settles it, which records its span and its observation (13, 14),
 * and commits that record (12). Only a broken journal throws.
 */
export function passGate(run: RunContext, call: CallState, lane: LaneView): Promise<Passed> {
  return new Passage(run, call, lane).pass();
}

/** Stages 3 to 5. They change nothing, so a call that is held behind another can be shown to an approver early. */
export async function assess(run: RunContext, validated: Validated): Promise<Checked> {
  const { call, tool, input, declared } = validated;
  // 3. Its paths resolve inside the workspace.
  const effects = resolveEffects(declared, run.workspace);
  // 4. The preview. A file tool's is its plan, which becomes a diff only if someone is to read it.
  const plan = "plan" in tool ? await tool.plan(input, sessionView(run, call)) : undefined;
  // 5. The risk of this call.
  return { ...validated, phase: "call", effects, plan, risk: riskOf(tool, effects, plan?.risk) };
}

class Passage {
  private readonly learned: Partial<Conclusion> = {};
  private readonly workspaceLock: WorkspaceLock;
  /** Held from reading a running total until this call has been added to it. */
  private readonly totalsLock: WorkspaceLock;

  constructor(
    private readonly run: RunContext,
    private readonly call: CallState,
    private readonly lane: LaneView,
  ) {
    this.workspaceLock = lane.place?.lock ?? new WorkspaceLock(run);
    this.totalsLock = new WorkspaceLock(run, `totals:${run.lease.tenant}`);
  }

  async pass(): Promise<Passed> {
    const { call } = this;
    try {
      const passed = await this.stages();
      if (this.mustGoAlone) return "alone";
      return typeof passed === "string" ? passed : { ...this.learned, ...passed };
    } catch (error) {
      if (error instanceof LegatoError) throw error;
      if (this.mustGoAlone) return "alone";
      const refused = (!call.intent && this.lane.stopped()) || refusedBy(toolErrorOf(error));
      if (!call.staged) return { ...this.learned, ...refused };
      const output = callWords.changesDiscarded(String(refused.result.output), String(call.staged.result.output));
      return {
        ...this.learned,
        ...refused,
        result: { ...call.staged.result, output, summary: String(refused.result.output) },
      };
    } finally {
      if (!this.lane.place) await this.unlock();
    }
  }

  /** Whatever kept it from being allowed may be different once the calls ahead have landed. */
  private get mustGoAlone(): boolean {
    return Boolean(this.lane.place?.isBehind) && !this.call.decision;
  }

  private async stages(): Promise<Passed> {
    const { run, call, learned } = this;

    // 1. The tool is registered, at the version that the model was shown.
    const submission = submissionOf(call, { state: run.journal.state, tools: run.tools });
    const request = requestHash(submission);
    Object.assign(learned, { submission, request });
    checkVersion(run, call, submission);
    refuseIfAnswered(run, call);

    // 2. The arguments match its schema.
    const validated = await validate(run, call, submission, request);
    const leftOut = await reasonToLeaveOut(run, validated);
    if (leftOut) return leftOut;
    await this.lock(validated);
    if (call.staged) return this.commitStaged(validated);

    // 3, 4, 5. Its paths, its preview and its risk.
    const checked = await assess(run, validated).catch((error) => this.refuseUnplanned(validated, error));
    learned.risk = checked.risk;

    // 6, 7, 8. Policy; a person, if policy asks; and the record of the decision.
    const cleared = await this.clear(checked);
    if (cleared === "edited") return this.stages();
    if (typeof cleared === "string" || "outcome" in cleared) return cleared;
    learned.streams = cleared.streams;

    // 9, 10, 11. Recheck, snapshot and make the intent durable; execute; note what really happened.
    const { tool, plan } = checked;
    const startedAt = run.clock.now();
    const done =
      "execute" in tool
        ? await executeTool(run, checked, tool, cleared, () => this.totalsLock.release())
        : await applyPlan(run, checked, plan as NonNullable<typeof plan>, cleared, this.lane);
    learned.durationMs = run.clock.now() - startedAt;
    const { staged } = done.result;
    if (!staged) return done;
    recordStaged(run, call, staged, done.result);
    return this.commitStaged(validated, staged);
  }

  /** Why a plan failed can tell what a file holds, so policy's refusal of the call comes first. */
  private async refuseUnplanned(validated: Validated, error: unknown): Promise<never> {
    if (this.mustGoAlone) throw error;
    const effects = resolveEffects(validated.declared, this.run.workspace);
    const checked: Checked = { ...validated, phase: "call", effects, risk: riskOf(validated.tool, effects) };
    const verdict = error instanceof LegatoError ? undefined : await verdictOn(this.run, checked);
    if (verdict?.decision === "deny") await decide(this.run, checked, verdict, (answer) => answer());
    throw await withQuotationJudged(this.run, this.call.call, error);
  }

  /** What a command did on its overlay goes through stages 6 to 11 in its turn, as a write. */
  private async commitStaged(validated: Validated, fresh?: ChangeSet): Promise<Passed> {
    const write = await stagedWrite(this.run, validated, fresh);
    await betweenPasses(this.run.clock, write.effects.length);
    const cleared = write.plan.changes.length > 0 ? await this.clear(write) : NOTHING_TO_JUDGE;
    if (typeof cleared === "string") return "parked";
    return "outcome" in cleared ? cleared : applyPlan(this.run, write, write.plan, cleared, this.lane);
  }

  /** Gives the verdict if the call may go ahead, and throws if it is refused. */
  private async clear(checked: Checked): Promise<Verdict | Passed | "edited"> {
    const { place } = this.lane;
    if (place?.isBehind && !place.isApart(checked)) return "alone";
    const verdict = await verdictOn(this.run, checked);
    if (checked.phase === "changes") await betweenPasses(this.run.clock, checked.effects.length);
    if (place?.isBehind && (verdict.decision !== "allow" || this.lane.stopped())) return "alone";
    const decision = await decide(this.run, checked, verdict, async (answer) => {
      await this.unlock();
      return this.lane.hold(answer());
    });
    const stopped = this.lane.stopped();
    if (stopped || decision === "edited" || decision === "parked") return stopped ?? (decision as "edited" | "parked");
    if (decision === "allowed") return verdict;

    // Totals and the host's own rules may have moved during the wait.
    await this.lock(checked);
    const latest = await verdictOn(this.run, checked);
    const asksMore =
      latest.decision === "ask" &&
      (latest.rule !== verdict.rule ||
        (latest.approvers ?? 1) > (verdict.approvers ?? 1) ||
        (latest.barsOwn && !verdict.barsOwn));
    if (asksMore) return this.clear(checked);
    refuseUnless(latest, true);
    return latest;
  }

  private async lock({ tool, declared }: Validated): Promise<void> {
    if (touchesWorkspace(declared)) await this.workspaceLock.take();
    if (isCounted(this.run, tool.name)) await this.totalsLock.take();
  }

  private async unlock(): Promise<void> {
    await this.totalsLock.release();
    await this.workspaceLock.release();
  }
}

const NOTHING_TO_JUDGE: Verdict = { decision: "allow", rule: "no-changes", reason: "" };
