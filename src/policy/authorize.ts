import { isStoreFailure, messageOf } from "../core/errors.ts";
import type { PolicyQuestion, Verdict } from "../core/policy.ts";
import { SELF } from "../core/roles.ts";
import { policyWords } from "../core/wording/policy.ts";
import { DECISIONS, type Decision } from "./layer.ts";

/** Nothing, `true` and `allow` all leave the verdict as it is. */
export type Authorization =
  undefined | boolean | Decision | (Pick<Verdict, "decision"> & Partial<Pick<Verdict, "reason" | "approvers">>);

/** The host's own last word on a call that policy has not denied. It can only tighten. */
export type Authorize = (question: PolicyQuestion, verdict: Verdict) => Authorization | Promise<Authorization>;

export async function authorized(authorize: Authorize, question: PolicyQuestion, verdict: Verdict): Promise<Verdict> {
  const { findings, tallies } = verdict;
  const deny = (reason: string): Verdict => ({ decision: "deny", rule: "authorize", reason, findings, tallies });
  try {
    // Copies, so that the hook cannot loosen anything by changing what it is shown.
    const { args, effects, targets } = question;
    const shown = { ...question, ...structuredClone({ args, effects, ...(targets && { targets }) }) };
    const answer = (await authorize(shown, structuredClone(verdict))) ?? true;
    const word = typeof answer === "boolean" ? (answer ? "allow" : "deny") : answer;
    const { decision, reason, approvers = 1 }: Partial<Verdict> = typeof word === "object" ? word : { decision: word };
    if (!decision || !DECISIONS.includes(decision)) throw new Error("its answer is not allow, ask or deny.");
    if (decision === "allow") return verdict;
    if (decision === "deny") return deny(reason ?? policyWords.byHost.deny);
    if (!Number.isInteger(approvers)) throw new Error("its approvers is not a whole number.");

    const { offer: _withdrawn, ...kept } = verdict;
    const needed = Math.max(approvers, verdict.approvers ?? 1);
    const asking = verdict.decision === "ask" && (reason === undefined || reason === verdict.reason);
    const named = asking ? {} : { rule: "authorize", reason: reason ?? policyWords.byHost.ask };
    // The host has asked for an approver, which a user who confirms their own call is not.
    const wantsAnother = verdict.approverRoles?.some(({ role }) => role === SELF);
    return {
      ...kept,
      ...named,
      decision,
      ...(needed > 1 && { approvers: needed }),
      ...(wantsAnother && { barsOwn: true }),
    };
  } catch (error) {
    if (isStoreFailure(error)) throw error;
    return deny(policyWords.authorizeFailed(messageOf(error)));
  }
}
