import { isStoreFailure, messageOf } from "../errors.ts";
import type { Facts } from "../journal/records.ts";
import { betweenPasses } from "../pacing.ts";
import type { PolicyQuestion, Verdict } from "../policy.ts";
import { denied } from "../refusals.ts";
import { callWords } from "../wording/calls.ts";
import { policyWords } from "../wording/policy.ts";
import { timed } from "./attempts.ts";
import type { GateContext } from "./context.ts";
import { allEffects } from "./effects.ts";
import { grantsOf } from "./grants.ts";
import { totalOf } from "./ledger.ts";
import { storableTargets, traceTargets } from "./origins.ts";
import type { Prepared } from "./prepare.ts";
import { withinQuotas } from "./quotas.ts";
import { Unattended } from "./result.ts";

/** What the gate acts on. */
export type Ruling = Verdict & Pick<Facts<"call.decided">, "observed" | "delegated"> & Pick<PolicyQuestion, "targets">;

export const NOT_IN_RUN: Verdict = { decision: "deny", rule: "run:tools", reason: policyWords.notInRun };

/** Stage 6: what policy, the tool itself and the quotas say about a prepared call. */
export async function verdictOn(context: GateContext, prepared: Prepared): Promise<Ruling> {
  const { call, phase, tool, risk, view, effects } = prepared;
  if (tool.leftOut === "by-run") return NOT_IN_RUN;
  const targets = await traceTargets(context, prepared);
  const verdict = await judge(context, call.id, {
    phase,
    tool: tool.name,
    risk,
    effects: allEffects(prepared),
    ...(call.hosted && { hosted: true }),
    ...(targets && { targets }),
    ...view,
  });
  if (phase === "changes") await betweenPasses(context.clock, effects.length);
  let ruling: Ruling = await withinQuotas(context, call, tool.name, await withToolsWish(context, prepared, verdict));
  if (targets) {
    const circumstances = { ...ruling.circumstances, targets: storableTargets(context, prepared, targets) };
    ruling = { ...ruling, targets, circumstances };
  }
  if (context.observes) return { ...ruling, decision: "allow", observed: ruling.decision };
  return context.delegates && !call.approval && anyoneMayAnswer(ruling)
    ? { ...ruling, decision: "allow", delegated: true }
    : ruling;
}

/** A tool can only add a question. One that cannot say whether it has one throws, and so fails the call. */
async function withToolsWish(context: GateContext, prepared: Prepared, verdict: Verdict): Promise<Verdict> {
  const { call, tool, input } = prepared;
  if (verdict.decision === "deny" || !tool.needsApproval) return verdict;
  if (!(await timed(context, call.id, tool, (given) => tool.needsApproval?.(input, given)))) return verdict;
  // No grant could spare such a call its question.
  if (verdict.decision === "ask") return { ...verdict, offer: undefined };
  return { ...verdict, decision: "ask", rule: "tool:needsApproval", reason: policyWords.byTool };
}

/** Another agent's prompt cannot count people, tell who answers, or expire. */
function anyoneMayAnswer({ decision, approvers = 1, approverRoles, barsOwn, expiresInMs }: Verdict): boolean {
  return decision === "ask" && approvers === 1 && !approverRoles && !barsOwn && expiresInMs === undefined;
}

/** A policy that fails to evaluate denies. */
export async function judge(
  context: GateContext,
  call: string,
  question: Pick<PolicyQuestion, "phase" | "tool" | "risk" | "effects" | "args" | "kinds" | "hosted" | "targets">,
): Promise<Verdict> {
  try {
    return await context.policy.judge({
      ...question,
      session: context.lease.session,
      call,
      principal: context.principal,
      context: context.forTools.context,
      grants: () => grantsOf(context),
      total: (name, windowMs) => totalOf(context, call, name, windowMs),
    });
  } catch (error) {
    if (isStoreFailure(error)) throw error;
    return { decision: "deny", rule: "policy-error", reason: callWords.policyFailed(messageOf(error)) };
  }
}

/** Throws for a denial, and for a question that nobody can answer now or later. */
export function refuseUnless(verdict: Verdict, canAsk: boolean): void {
  if (verdict.decision === "deny") throw denied(callWords.denied(verdict.reason));
  if (verdict.decision === "ask" && !canAsk) throw new Unattended(verdict.reason);
}
