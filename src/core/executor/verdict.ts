import { isStoreFailure, messageOf, ToolError } from "../errors.ts";
import { betweenPasses } from "../pacing.ts";
import type { PolicyQuestion, Verdict } from "../policy.ts";
import { callWords } from "../wording/calls.ts";
import type { GateContext } from "./context.ts";
import { allEffects } from "./effects.ts";
import { grantsOf } from "./grants.ts";
import { totalOf } from "./ledger.ts";
import type { Prepared } from "./prepare.ts";
import { withinQuotas } from "./quotas.ts";
import { Unattended } from "./result.ts";

/** Stage 6: what policy and the quotas say about a prepared call. */
export async function verdictOn(context: GateContext, prepared: Prepared): Promise<Verdict> {
  const { call, phase, tool, risk, view, effects } = prepared;
  const verdict = await judge(context, call.id, {
    phase,
    tool: tool.name,
    risk,
    effects: allEffects(prepared),
    ...view,
  });
  if (phase === "changes") await betweenPasses(context.clock, effects.length);
  return withinQuotas(context, call, tool.name, verdict);
}

/** A policy that fails to evaluate denies. */
export async function judge(
  context: GateContext,
  call: string,
  question: Pick<PolicyQuestion, "phase" | "tool" | "risk" | "effects" | "args" | "kinds">,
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

export function denied(message: string): ToolError {
  return new ToolError(message, { outcome: "denied" });
}
