// What a webhook says. It is made of ids, names and outcomes, never of content: whoever is told needs a key to read more.
import { digest } from "../../core/digest.ts";
import { statusOf } from "../../core/executor/approval.ts";
import type { Call } from "../../core/journal/call.ts";
import type { RunStatus } from "../../core/journal/conversation-records.ts";
import { questionId } from "../../core/journal/questions.ts";
import type { Facts } from "../../core/journal/records.ts";
import { isModelCall } from "../../core/journal/rounds.ts";
import type { SessionKey } from "../../core/store.ts";
import type { OutboxMessage } from "../control/outbox.ts";
import type { WebhookEvent } from "./settings.ts";

export type Message = OutboxMessage & { type: WebhookEvent };

export function approvalRequested(key: SessionKey, call: Call, asked: Facts<"approval.requested">): Message {
  const { tool, risk, rule, approvers, approverRoles, requestedAt, expiresAt } = asked;
  const question = questionId(asked);
  const data = { ...about(call), question, tool, risk, rule, approvers, approverRoles, expiresAt };
  return message("approval.requested", key, [call.id, question, requestedAt], requestedAt, data);
}

/** Nothing unless the call's question has closed, by this time, without an approver's yes or no. */
export function approvalWithdrawn(key: SessionKey, call: Call, time: number): Message | undefined {
  const { approval, decision, settlement } = call;
  if (!approval || (decision?.subject === approval.subject && decision.decision === "allow")) return undefined;
  const status = statusOf(approval, time);
  const reason = status === "waiting" && settlement ? "skipped" : status;
  if (reason !== "withdrawn" && reason !== "expired" && reason !== "skipped") return undefined;
  const { tool, requestedAt, expiresAt = time, answers } = approval;
  const question = questionId(approval);
  const data = { ...about(call), question, tool, reason, by: answers.find(({ withdrawn }) => withdrawn)?.by };
  return message(
    "approval.withdrawn",
    key,
    [call.id, question, requestedAt],
    reason === "expired" ? expiresAt : time,
    data,
  );
}

export function callUnknown(key: SessionKey, call: Call, tool: string, time: number): Message {
  return message("call.unknown", key, [call.id, time], time, { ...about(call), tool });
}

interface Ending {
  run: number;
  user?: string;
  status: RunStatus;
  waiting?: string[];
  code?: string;
}

/** A run that is resumed ends again, so `which` must tell its endings apart. */
export function runEnded(key: SessionKey, which: number[], time: number, ending: Ending): Message {
  return message("run.ended", key, which, time, ending);
}

function about(call: Call) {
  return { run: isModelCall(call) ? call.run : undefined, user: call.caller.principal.user, call: call.id };
}

/** The id comes from what happened, so it is the same whichever node finds the event, and however often. */
function message(type: WebhookEvent, key: SessionKey, which: unknown[], time: number, data: object): Message {
  const { tenant, session } = key;
  const id = `msg_${digest(JSON.stringify([type, tenant, session, ...which])).slice(0, 32)}`;
  const body = JSON.stringify({ type, timestamp: new Date(time).toISOString(), data: { tenant, session, ...data } });
  return { id, tenant, type, body };
}
