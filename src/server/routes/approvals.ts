import * as v from "valibot";
import { accessTo, checkAccess, hasRole } from "../../core/access.ts";
import { LegatoError } from "../../core/errors.ts";
import { answerApproval, checkAnswer, listApprovals } from "../../core/executor/answers.ts";
import { isReached, withYeses } from "../../core/executor/quorum.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { Approval, ApprovalDecision } from "../../core/policy.ts";
import type { SessionInfo } from "../../core/store.ts";
import { answersOpenTo, questionsFor } from "../../runtime/access.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import type { Answers, WaitingApproval } from "../api.ts";
import type { InboxMessage } from "../control/queue-entry.ts";
import { anySessionOf, type Call, route } from "../http/route.ts";
import { authorOf, lacksRole } from "../identity/caller.ts";
import { Refusal } from "../refusal.ts";
import { asksTheirRole, sessionToDecide } from "./access.ts";
import { described, jsonObject, text } from "./fields.ts";

const decision = v.strictObject({
  decision: v.picklist(["allow", "deny"]),
  question: described(
    text(64),
    "The id of the question that was seen. The answer is refused if another has taken its place. A yes needs it if the call has asked more than once.",
  ),
  note: described(text(10_000), "Goes to the model with a refusal."),
  scope: v.optional(v.picklist(["once", "session", "always"])),
  prefix: described(text(1000), "With the scope session or always: one of the question's prefixes."),
  args: described(jsonObject, "Arguments to change. The call is then checked again."),
});

export const approvalRoutes = [
  route({
    name: "listApprovals",
    method: "GET",
    path: "/approvals",
    summary: "List the questions that wait for an answer, oldest first",
    returns: "Approvals",
    isUrgent: true,
    async handle({ store, control, principal, tenant }) {
      const damaged: Answers["Approvals"]["unreadable"] = [];
      const onUnreadable = (session: string, { code }: LegatoError) =>
        damaged.push({ session, message: `Its journal cannot be read (${code}), so its questions are not listed.` });
      const everyones = await listApprovals(store, tenant.name, Date.now(), onUnreadable);
      const all = await questionsFor(store, tenant.name, principal, everyones);
      const approvals: WaitingApproval[] = [];
      for (const session of new Set(all.map((approval) => approval.session))) {
        const key = { tenant: tenant.name, session };
        const [info, inbox] = [await store.findSession(key), await control.runQueue.inbox(key)];
        const access = (info && accessTo(info, principal)) ?? null;
        const workspace = (info && tenant.workspaces.nameOf(info)) ?? null;
        for (const approval of all.filter((one) => one.session === session && one.status === "waiting")) {
          const queued = answersTo(approval, inbox);
          const counted = withYeses(approval, queued);
          const isSettled = isReached(counted) || queued.some((answer) => answer.decision === "deny");
          if (!isSettled)
            approvals.push({
              ...counted,
              ...answersOpenTo(principal, counted),
              user: approval.user ?? null,
              workspace,
              access,
            });
        }
      }
      return { approvals, unreadable: await questionsFor(store, tenant.name, principal, damaged) };
    },
  }),
  route({
    name: "decide",
    method: "POST",
    path: "/sessions/{session}/calls/{call}/decision",
    summary:
      "Approve or deny a call, as an approver or in a role that its question names. Its run then carries on, or an outside agent makes the call again with its key",
    body: decision,
    returns: "Decided",
    isUrgent: true,
    handle: (call) => answerAsCaller(call, call.body),
  }),
  route({
    name: "withdraw",
    method: "POST",
    path: "/sessions/{session}/calls/{call}/withdraw",
    summary: "Take back a call that waits for approval",
    roles: ["member"],
    body: v.pick(decision, ["question", "note"]),
    returns: "Decided",
    async handle(call) {
      // A sub-agent's session takes answers, though no other change.
      const info = await anySessionOf(call);
      checkAccess(call.principal, "write", info);
      return decide(call, info, { ...call.body, decision: "deny", withdrawn: true, by: call.caller.user });
    },
  }),
  route({
    name: "listGrants",
    method: "GET",
    path: "/grants",
    summary: "List what has been allowed for a session or for always",
    returns: "Grants",
    async handle({ store, principal, tenant }) {
      const grants = await wireSessions({ store, checksAccess: true }).approvals.grants({ principal });
      const nameOf = (root: string | null) =>
        (root && tenant.workspaces.nameOf({ workspace: { id: "", root } })) ?? null;
      return { grants: grants.map((grant) => ({ ...grant, workspace: nameOf(grant.workspace) })) };
    },
  }),
  route({
    name: "revokeGrant",
    method: "DELETE",
    path: "/grants/{grant}",
    summary: "Take a grant back, at once, even while its session runs",
    roles: ["approver"],
    returns: "Ok",
    async handle({ store, caller, principal, params }) {
      const { approvals } = wireSessions({ store });
      const grant = (await approvals.grants({ principal })).find(({ id }) => id === params.grant);
      if (!grant) throw new Refusal("not-found", "There is no such grant.");
      await approvals.revoke(grant.id, { principal: { ...principal, via: authorOf(caller).via } });
      return { ok: true } as const;
    },
  }),
];

/** Answers the question of the call that `params` names, if the caller is an approver or has a role that it asks for. */
export async function answerAsCaller(call: Call<unknown>, given: ApprovalDecision): Promise<Answers["Decided"]> {
  const { caller } = call;
  if (!hasRole(caller, "approver", "admin") && !(await asksTheirRole(call, given.question)))
    throw lacksRole(caller, "approver or admin");
  return decide(call, await sessionToDecide(call, given.question), { ...given, by: caller.user, roles: caller.roles });
}

/** Straight into the journal if nobody holds the session, and otherwise by way of its inbox. */
async function decide(
  call: Call<unknown>,
  info: SessionInfo,
  given: ApprovalDecision & { by: string },
): Promise<Answers["Decided"]> {
  const { store, control, queue, principal, params } = call;
  const id = params.call ?? "";
  const gateway = call.gateways.holderOf(info);
  if (gateway) {
    const verb = given.withdrawn ? "withdraw" : given.decision === "allow" ? "approve" : "deny";
    return { queued: false, approval: await gateway.approvals[verb](info.session, id, { ...given, principal }) };
  }
  try {
    const { holder } = wireSessions({ store });
    const answer = () =>
      holder.hold(info.session, { principal, anywhere: true }, (session) => answerApproval(session, id, given));
    // With no entry there is no inbox. The holder is then an outside agent, which lets go between its calls.
    const entry = await control.runQueue.find(info);
    const approval = await (entry && entry.state !== "failed" ? answer() : holder.whenFree(answer));
    await queue.post(info);
    return { queued: false, approval };
  } catch (error) {
    if (!(error instanceof LegatoError && error.code === "session-busy")) throw error;
    // The inbox first, since an answer leaves it only once the journal has it.
    const inbox = await control.runQueue.inbox(info);
    const { approval } = await readState(store, info, ({ calls }) =>
      checkAnswer(calls, info.session, id, given, Date.now()),
    );
    checkInTime(approval, answersTo(approval, inbox), given);
    if (!(await queue.post(info, { ...given, via: principal.via, question: approval.id, kind: "answer", call: id })))
      throw error;
    return { queued: true, approval };
  }
}

function answersTo({ call, id }: Approval, inbox: InboxMessage[]) {
  return inbox.flatMap((message) =>
    message.kind === "answer" && message.call === call && message.question === id ? message : [],
  );
}

/** A run that has all the yeses it needs reads no more answers, so a no that was taken now would only seem to count. */
function checkInTime(approval: Approval, queued: ReturnType<typeof answersTo>, { decision }: ApprovalDecision): void {
  const refusal = queued.find((answer) => answer.decision === "deny");
  if (refusal && decision === "allow")
    throw new Refusal("not-waiting", `${approval.call} has been denied by ${refusal.by}.`);
  if (refusal || decision === "allow" || !["waiting", "approved"].includes(approval.status)) return;
  const counted = withYeses(approval, queued);
  if (approval.status === "approved" || isReached(counted))
    throw new Refusal(
      "not-waiting",
      `${approval.call} has been approved by ${counted.approvedBy.join(" and ")}, and its run is going on. Only cancelling the run can still stop it.`,
    );
}
