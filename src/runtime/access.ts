import { checkAccess, hasRole, may, noSuchSession, readsEveryQuestion, userOf } from "../core/access.ts";
import { LegatoError } from "../core/errors.ts";
import { adds, answererOf, type Quorum, rolesAskedOf } from "../core/executor/quorum.ts";
import type { Call } from "../core/journal/call.ts";
import { readState } from "../core/journal/checkpoint.ts";
import type { RunResult } from "../core/journal/events.ts";
import type { Facts } from "../core/journal/records.ts";
import type { ApproverRole } from "../core/roles.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import { isDamageOrErasure } from "../trace/reading.ts";
import type { GrantSummary } from "./options.ts";

/** Why a session is wanted. Anything but these needs write access. */
export type Purpose = { answer: string } | "resume" | "revoke";

/** Throws unless the principal may hold the session. */
export async function checkMayHold(
  store: Store,
  info: SessionInfo,
  principal: Principal,
  { create, purpose }: { create?: boolean; purpose?: Purpose },
): Promise<void> {
  // Whoever can see a grant may give it up, and its session only takes the record.
  if (purpose === "revoke" || may(principal, "write", info)) return;
  if (purpose === "resume" && (await waitsOn(store, info, principal))) return;
  // The host decides whose answers count, so anyone it names reaches a question, and nothing else.
  if (typeof purpose === "object" && (await hasAsked(store, info, purpose.answer))) return;
  if (create && !may(principal, "read", info))
    throw new LegatoError("forbidden", `The session id ${info.session} is taken. Use another, or have it shared.`);
  checkAccess(principal, "write", info);
}

/** Whether this call has asked for approval. */
export async function hasAsked(store: Store, info: SessionInfo, call: string): Promise<boolean> {
  return (await questionsOf(store, info, call)).length > 0;
}

/** The questions that a call has asked, oldest first. */
export async function questionsOf(store: Store, { tenant, session }: SessionInfo, call: string) {
  const asked = await store.scan({ tenant, sessions: [session], types: ["approval.requested"] });
  return asked.map(({ facts }) => facts as Facts<"approval.requested">).filter((facts) => facts.call === call);
}

/** Whether the run stands at a question that this principal has answered, or could. */
async function waitsOn(store: Store, info: SessionInfo, principal: Principal): Promise<boolean> {
  const isTheirs = ({ approval }: Call) =>
    approval &&
    (hasRole(principal, "approver") ||
      isForTheirRole(approval, principal) ||
      approval.answers.some(({ by }) => by === userOf(principal)));
  return readState(store, info, ({ calls }) => [...calls.open].some(isTheirs)).catch((error) => {
    // Such an error would tell a stranger that the session exists.
    throw isDamageOrErasure(error) && !may(principal, "read", info) ? noSuchSession(info.session) : error;
  });
}

/** How a run ended, for an approver who carried it on but may not read it. */
export function withoutWords({ session, status, rounds, usage, cost, saved, error }: RunResult): RunResult {
  const cause = error && { code: error.code, message: "The session's owner can see why." };
  return { session, status, text: "", rounds, usage, cost, saved, ...(cause && { error: cause }) };
}

export function isForTheirRole(question: { approverRoles?: ApproverRole[] }, principal: Principal): boolean {
  return rolesAskedOf(question, answererOf(principal)).length > 0;
}

/** On a server: whether it would take this principal's no to the question, and whether their yes would count. */
export function answersOpenTo(principal: Principal, question: Quorum): { mayDeny: boolean; mayApprove: boolean } {
  const mayDeny = hasRole(principal, "approver", "admin") || isForTheirRole(question, principal);
  return { mayDeny, mayApprove: mayDeny && adds(question, answererOf(principal)) };
}

export async function questionsFor<Question extends { session: string; approverRoles?: ApproverRole[] }>(
  store: Store,
  tenant: string,
  principal: Principal,
  all: Question[],
): Promise<Question[]> {
  if (readsEveryQuestion(principal)) return all;
  const readable = new Set<string>();
  for (const session of new Set(all.map((question) => question.session))) {
    const info = await store.findSession({ tenant, session });
    if (info && may(principal, "read", info)) readable.add(session);
  }
  return all.filter((question) => readable.has(question.session) || isForTheirRole(question, principal));
}

export function grantsFor<Grant extends Pick<GrantSummary, "user" | "by">>(
  principal: Principal,
  all: Grant[],
): Grant[] {
  const user = userOf(principal);
  return readsEveryQuestion(principal) ? all : all.filter((grant) => grant.user === user || grant.by === user);
}
