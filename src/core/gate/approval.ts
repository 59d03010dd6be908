import type { RunContext } from "../context.ts";
import { messageOf, ToolError } from "../errors.ts";
import type { ApprovalRequest, Approver, PolicyQuestion, Verdict } from "../policy.ts";
import { callWords } from "../wording/calls.ts";

/** A refusal for want of an approver, which decides the run's status. */
export class Unattended extends ToolError {
  constructor(reason: string) {
    super(callWords.unattended(reason), { outcome: "denied" });
  }
}

export interface Answer {
  allowed: boolean;
  by: string;
  note?: string;
  /** How the call ends if it is not allowed. */
  refusal: ToolError;
}

/** A policy that fails to evaluate denies. */
export async function judge(
  run: RunContext,
  call: Pick<PolicyQuestion, "phase" | "tool" | "risk" | "effects" | "args">,
): Promise<Verdict> {
  try {
    return await run.policy.judge({
      ...call,
      session: run.lease.session,
      principal: run.principal,
      context: run.hostContext,
      grants: async () => [],
      total: async () => 0,
    });
  } catch (error) {
    return { decision: "deny", rule: "policy-error", reason: callWords.policyFailed(messageOf(error)) };
  }
}

/** Throws for a denial, and for a question that nobody can answer. */
export function refuseUnless(verdict: Verdict, canAsk: boolean): void {
  if (verdict.decision === "deny") throw denied(callWords.denied(verdict.reason));
  if (verdict.decision === "ask" && !canAsk) throw new Unattended(verdict.reason);
}

function denied(message: string): ToolError {
  return new ToolError(message, { outcome: "denied" });
}

/** Anything but a plain yes is a no. Gives nothing if the request's signal aborts first. */
export async function ask(approver: Approver, request: ApprovalRequest): Promise<Answer | undefined> {
  const { signal, principal } = request;
  if (signal.aborted) return undefined;
  let withdraw = () => {};
  const withdrawn = new Promise<undefined>((resolve) => {
    withdraw = () => resolve(undefined);
  });
  signal.addEventListener("abort", withdraw);
  try {
    const given = await Promise.race([approver(request), withdrawn]);
    if (signal.aborted) return undefined;
    const { decision, note, by } =
      typeof given === "object" && given ? given : { decision: given, note: undefined, by: undefined };
    const allowed = decision === true || decision === "allow";
    return { allowed, by: by ?? principal.user ?? "user", note, refusal: denied(callWords.declined(note)) };
  } catch (error) {
    if (signal.aborted) return undefined;
    const refusal = error instanceof Unattended ? error : denied(callWords.approvalFailed(messageOf(error)));
    return { allowed: false, by: "legato", refusal };
  } finally {
    signal.removeEventListener("abort", withdraw);
  }
}
