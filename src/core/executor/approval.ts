import { nestsTooDeep } from "../arguments.ts";
import { LegatoError, messageOf, ToolError } from "../errors.ts";
import type { ApprovalState, Call } from "../journal/call.ts";
import { isObject, type JsonObject } from "../json.ts";
import { viewOf } from "../json-view.ts";
import { type Approval, type ApprovalDecision, type ApprovalRequest, type Approver, grantIn } from "../policy.ts";
import { denied } from "../refusals.ts";
import { callWords } from "../wording/calls.ts";
import { syntaxProblems } from "../wording/syntax.ts";
import type { SessionContext } from "./context.ts";
import { granting } from "./grants.ts";
import { type Answerer, counts, isReached, type Quorum, quorumOf, rolesAskedOf } from "./quorum.ts";

/** The journal's name for a person who was not named. */
export const UNNAMED = "user";

/** It matters who says yes, so a yes that names nobody could be the wrong person's, or the same person's twice. */
export function needsNames({ approvers, approverRoles, barred }: ApprovalState): boolean {
  return approvers > 1 || approverRoles !== undefined || barred !== undefined;
}

export function quorumIn(approval: ApprovalState): Quorum {
  const yeses = approval.answers.filter(({ decision, by }) => decision === "allow" && !isAnonymous(approval, by));
  return quorumOf(approval, yeses);
}

export function approversOf(approval: ApprovalState): string[] {
  return quorumIn(approval).approvedBy;
}

/** The question must know who says yes, and this names nobody. */
export function isAnonymous(approval: ApprovalState, by: string): boolean {
  return needsNames(approval) && by.toLowerCase() === UNNAMED;
}

export function takesYesFrom(approval: ApprovalState, answerer: Answerer): boolean {
  return !isAnonymous(approval, answerer.by) && counts(approval, answerer);
}

export function statusOf(approval: ApprovalState, now: number): Approval["status"] {
  const refusal = approval.answers.find(({ decision }) => decision === "deny");
  if (refusal) return refusal.withdrawn ? "withdrawn" : "denied";
  if (approval.expiresAt !== undefined && now >= approval.expiresAt) return "expired";
  return approval.edited || isReached(quorumIn(approval)) ? "approved" : "waiting";
}

/** Its question still needs an answer. */
export function isWaiting({ approval, settlement }: Call, now: number): boolean {
  return approval !== undefined && !settlement && statusOf(approval, now) === "waiting";
}

/** Records one person's answer, and the grant that comes with it. */
export function recordAnswer(
  session: SessionContext,
  call: Call,
  approval: ApprovalState,
  answer: ApprovalDecision & { by: string; via?: string },
) {
  const { decision, by, via, note, withdrawn } = answer;
  const roles = approval.approverRoles && rolesAskedOf(approval, answer);
  const args = decision === "allow" && approval.phase === "call" ? answer.args : undefined;
  // A yes to other arguments than the ones shown says nothing about calls like the one shown.
  const grant = decision === "allow" && !args ? grantIn(approval.offer, answer.prefix) : undefined;
  const scope = grant ? (answer.scope ?? "once") : "once";
  session.journal.record({
    type: "approval.answered",
    actor: by,
    facts: { call: call.id, subject: approval.subject, decision, scope, withdrawn, roles, via },
    content: { note, args, prefix: scope === "once" ? undefined : answer.prefix },
    ...(scope !== "once" && grant && granting(session, call, grant, { lasts: scope, by, via })),
  });
}

/** Anything but a plain yes is a no. Gives nothing if the approver parks the call, or the request's signal aborts. */
export async function ask(approver: Approver, request: ApprovalRequest): Promise<ApprovalDecision | undefined> {
  const { signal } = request;
  if (signal.aborted) return undefined;
  let withdraw = () => {};
  const withdrawn = new Promise<undefined>((resolve) => {
    withdraw = () => resolve(undefined);
  });
  signal.addEventListener("abort", withdraw);
  try {
    const given: unknown = await Promise.race([approver(request), withdrawn]);
    const answer = isObject(given) ? given : { decision: given === true ? "allow" : "deny" };
    return signal.aborted || answer.decision === "park" ? undefined : decisionOf(answer);
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error instanceof ToolError && error.outcome === "denied"
      ? error
      : denied(callWords.approvalFailed(messageOf(error)));
  } finally {
    signal.removeEventListener("abort", withdraw);
  }
}

/** Only what is well formed counts, since the answer comes from the host's code. */
export function decisionOf(given: Record<string, unknown>): ApprovalDecision {
  const { decision, by, roles, note, scope, prefix, args, withdrawn } = given;
  const text = (value: unknown) => (typeof value === "string" && value.trim() !== "" ? value.trim() : undefined);
  return {
    decision: decision === "allow" ? "allow" : "deny",
    by: text(by),
    roles: Array.isArray(roles) ? roles.filter((role) => typeof role === "string") : undefined,
    note: text(note),
    withdrawn: (decision !== "allow" && withdrawn === true) || undefined,
    scope: scope === "session" || scope === "always" ? scope : "once",
    prefix: text(prefix),
    args: isObject(args) && Object.keys(args).length > 0 ? editsOf(args as JsonObject) : undefined,
  };
}

function editsOf(args: JsonObject): JsonObject {
  if (nestsTooDeep(args)) throw new LegatoError("usage", syntaxProblems.tooDeep);
  return viewOf(args).args;
}
