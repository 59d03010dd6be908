import { ToolError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import type { Facts } from "../journal/records.ts";
import type { Approver, Verdict } from "../policy.ts";
import { denied } from "../refusals.ts";
import { rolesCover } from "../roles.ts";
import { targetFindings } from "../target-findings.ts";
import { originsOf } from "../targets.ts";
import { callWords } from "../wording/calls.ts";
import { pendingWords } from "../wording/pending.ts";
import { approversOf, statusOf } from "./approval.ts";
import type { GateContext } from "./context.ts";
import type { Turn } from "./executor.ts";
import { runBeforeHooks } from "./hooks.ts";
import { masked } from "./masking.ts";
import type { Prepared } from "./prepare.ts";
import { askApprover, plannedBy, recordQuestion, subjectOf } from "./question.ts";
import type { CallResult } from "./result.ts";
import { PENDING, Unattended } from "./result.ts";
import { type Ruling, refuseUnless, verdictOn } from "./verdict.ts";

const NOTHING_TO_JUDGE: Verdict = { decision: "allow", rule: "no-changes", reason: "" };

/** Stages 6 to 8. Gives the verdict if the call may go ahead, and throws a ToolError if it is refused. */
export async function decide(context: GateContext, prepared: Prepared, turn: Turn): Promise<Verdict | CallResult> {
  const { call, phase } = prepared;
  if (phase === "changes" && prepared.plan?.changes.length === 0) return NOTHING_TO_JUDGE;

  // 6. Policy.
  const wasFirst = turn.place.isFirst;
  const verdict = await verdictOn(context, prepared);
  if (verdict.decision !== "allow" && !wasFirst) {
    // Judge this call again after the earlier ones: they may change the verdict, or make it unwanted.
    await turn.place.afterEarlierCalls();
    return turn.client.veto() ?? decide(context, prepared, turn);
  }
  throwIfChangedSinceShown(prepared, verdict);
  // Ahead of the question, so that nobody approves what a hook then refuses.
  if (context.hooks?.length && phase === "call" && verdict.decision !== "deny") await runBeforeHooks(context, prepared);
  // Redacted values die with this process, so a call that has them cannot wait for another.
  const canWait = prepared.revealed === prepared.args;
  const canAsk = context.approver !== undefined || (canWait && (context.parks || call.approval !== undefined));
  if (verdict.decision !== "ask" || !canAsk) {
    decideUnasked(context, prepared, verdict);
    return turn.client.veto() ?? verdict;
  }

  // 7. Approval.
  const approval = await recordQuestion(context, prepared, verdict);
  if (context.approver && statusOf(approval, context.clock.now()) === "waiting") {
    await turn.locks.release();
    await askApprover(context, prepared, approval, canWait ? context.approver : withTargets(context.approver, verdict));
  }
  if (approval.edited) return PENDING;
  throwIfRefused(context, call);
  if (statusOf(approval, context.clock.now()) !== "approved") {
    if (!canWait && !context.signal.aborted) throw new Unattended(verdict.reason);
    return PENDING;
  }

  // 8. The recorded decision.
  recordDecision(context, prepared, verdict, approversOf(approval));
  return turn.client.veto() ?? confirmAfterWait(context, prepared, verdict, turn);
}

/** The stored question of a redacted call lacks values and passages, which whoever is asked now may see. */
function withTargets(approver: Approver, { targets }: Ruling): Approver {
  return targets ? (request) => approver({ ...request, targets, findings: targetFindings(targets) }) : approver;
}

/** Stage 8 where no person decides. Throws unless policy allows the call. */
export function decideUnasked(context: GateContext, prepared: Prepared, verdict: Verdict): void {
  recordDecision(context, prepared, verdict);
  refuseUnless(verdict, false);
}

/** Totals and the host's own rules may have moved while a person was deciding. */
async function confirmAfterWait(context: GateContext, prepared: Prepared, approved: Verdict, turn: Turn) {
  await turn.locks.take(context, prepared);
  const latest = await verdictOn(context, prepared);
  const asksMore =
    latest.decision === "ask" &&
    (latest.rule !== approved.rule ||
      (latest.approvers ?? 1) > (approved.approvers ?? 1) ||
      !rolesCover(approved.approverRoles, latest.approverRoles) ||
      (latest.barsOwn && !approved.barsOwn));
  if (asksMore) return decide(context, prepared, turn);
  refuseUnless(latest, true);
  return latest;
}

/** This holds even where a grant that came with the answer would now allow the call unasked. */
function throwIfChangedSinceShown(prepared: Prepared, verdict: Verdict): void {
  const { approval } = prepared.call;
  if (approval?.phase === prepared.phase && !approval.edited && approval.subject !== subjectOf(prepared, verdict))
    throw new ToolError(callWords.changedSincePreview);
}

/** A person's no stands, and so does an expiry, whatever policy would say by now. */
export function throwIfRefused({ clock }: GateContext, { approval }: Call): void {
  if (approval && statusOf(approval, clock.now()) === "expired") throw denied(callWords.approvalExpired);
  const refusal = approval?.answers.find(({ decision }) => decision === "deny");
  if (refusal) throw denied((refusal.withdrawn ? pendingWords.withdrawn : callWords.declined)(refusal.note));
}

/** `by` are the people who said yes, if policy asked. */
function recordDecision(context: GateContext, prepared: Prepared, verdict: Verdict, by: string[] = []): void {
  recordVerdict(context, prepared.call, prepared, verdict, {
    decision: verdict.decision === "allow" || by.length > 0 ? "allow" : "deny",
    subject: subjectOf(prepared, verdict),
    by,
    planned: plannedBy(prepared),
    phase: prepared.phase === "call" ? undefined : prepared.phase,
  });
}

export function recordVerdict(
  context: GateContext,
  { id: call }: Call,
  { tool, risk, effects, parsed }: Pick<Prepared, "tool" | "risk" | "effects" | "parsed">,
  { decision, rule, streams, circumstances, observed, delegated }: Ruling,
  ruling: Pick<Facts<"call.decided">, "decision" | "subject" | "by" | "planned" | "phase">,
): void {
  const onPaths = effects.filter((effect) => "path" in effect);
  const others = effects.filter((effect) => !("path" in effect));
  // A host or a command may be made from a redacted argument in a way that no mask would catch.
  const isRedacted = context.policy.redactions(tool.name, context.principal).length > 0;
  const reaches =
    others.length > 0 && !isRedacted ? masked(context, { output: "", sideEffects: others }).sideEffects : undefined;
  context.journal.record({
    type: "call.decided",
    actor: ruling.by.at(-1) ?? "policy",
    facts: {
      call,
      tool: tool.name,
      version: tool.version,
      risk,
      paths: onPaths.map(({ path }) => path),
      access: onPaths.map(({ kind }) => kind),
      rule,
      withheld: (isRedacted && others.length > 0) || undefined,
      asks: decision === "ask" || undefined,
      observed,
      delegated,
      streams,
      origins: circumstances?.targets && originsOf(circumstances.targets),
      ...ruling,
    },
    content: (reaches ?? circumstances ?? parsed) && { reaches, ...circumstances, parsed },
  });
}
