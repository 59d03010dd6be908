import { LegatoError, messageOf } from "../errors.ts";
import { type ApprovalState, type Call, callStatusOf } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import { readState } from "../journal/checkpoint.ts";
import { questionId } from "../journal/questions.ts";
import { recorded } from "../journal/records.ts";
import { type Approval, type ApprovalDecision, grantIn } from "../policy.ts";
import { holdersOf } from "../roles.ts";
import type { Store } from "../store.ts";
import {
  approversOf,
  decisionOf,
  isAnonymous,
  quorumIn,
  recordAnswer,
  statusOf,
  takesYesFrom,
  UNNAMED,
} from "./approval.ts";
import type { SessionContext } from "./context.ts";
import { sessionsWaiting } from "./ledger.ts";
import { describeApproval } from "./question.ts";
import { adds } from "./quorum.ts";

/** `user`: whom the call acts for. In a shared session that need not be the last run's user. */
type Listed = Approval & { user?: string };

/**
 * The questions of every call that has yet to run or be refused, oldest first. A session that cannot be read is passed
 * over, so that it keeps nobody from answering the others.
 */
export async function listApprovals(
  store: Store,
  tenant: string,
  now: number,
  onUnreadable: (session: string, error: LegatoError) => void = () => {},
): Promise<Listed[]> {
  const approvals: Listed[] = [];
  for (const session of await sessionsWaiting(store, tenant)) {
    try {
      if (!(await store.findSession({ tenant, session }))) continue;
      approvals.push(...(await readState(store, { tenant, session }, ({ calls }) => questionsIn(calls, session, now))));
    } catch (error) {
      if (error instanceof LegatoError && error.code === "store-unavailable") throw error;
      onUnreadable(session, error instanceof LegatoError ? error : new LegatoError("store-damaged", messageOf(error)));
    }
  }
  return approvals;
}

function questionsIn(calls: CallLog, session: string, now: number): Listed[] {
  return [...calls.open].flatMap((call) =>
    call.approval && callStatusOf(call) === "awaiting-approval"
      ? { ...viewOfApproval(session, call, now), user: call.caller.principal.user }
      : [],
  );
}

/** Records an answer from outside the run. Giving the same answer again changes nothing. */
export async function answerApproval(session: SessionContext, id: string, given: ApprovalDecision): Promise<Approval> {
  const { journal, lease, clock, principal } = session;
  const by = decisionOf({ ...given }).by ?? principal.user;
  if (given.roles !== undefined && !Array.isArray(given.roles))
    throw new LegatoError("usage", 'roles must be a list, such as ["finance"].');
  // What is known of the principal says nothing of someone else in whose name it answers.
  const own = by === principal.user ? principal : {};
  const answer = { ...given, by, roles: given.roles ?? own.roles };
  const { approval, news } = checkAnswer(session.calls, lease.session, id, answer, clock.now());
  if (!news) return approval;
  recordAnswer(session, news.call, news.approval, { ...news.answer, via: own.via });
  await journal.commit();
  return viewOfApproval(lease.session, news.call, clock.now());
}

type NamedAnswer = ApprovalDecision & { by: string };

/** Throws if the answer cannot be taken. Gives no `news` if it has been given before. */
export function checkAnswer(log: CallLog, session: string, id: string, given: ApprovalDecision, now: number) {
  const refuse = (problem: string) => new LegatoError("not-waiting", `${id} of session ${session} ${problem}.`);
  const call = log.all.get(id);
  const approval = call?.approval;
  if (!call || !approval) throw refuse("has not asked for approval. `legato approvals` lists those that have");
  if (given.question && given.question !== questionId(approval))
    throw refuse("now has another question. Look at it first");

  const decision = decisionOf({ ...given });
  const answer = { ...decision, by: decision.by ?? UNNAMED };
  checkNotRedacted(approval, answer);
  if (isRepeat(call, approval, answer, now)) return { approval: viewOfApproval(session, call, now) };

  const problem = whyNotWaiting(call, approval, answer, now);
  if (problem) throw refuse(problem);
  if (answer.decision === "allow") {
    // Nobody can tell which of its questions such a yes was meant for. A no lets nothing run unread.
    if (approval.earlier && !given.question)
      throw refuse("now has another question than its first. Look at it, and give its id as `question` or --question");
    checkApprover(id, approval, answer);
  }
  checkScopeAndEdits(call, approval, answer);
  return { approval: viewOfApproval(session, call, now), news: { call, approval, answer } };
}

function checkNotRedacted({ redacts }: ApprovalState, { args = {} }: NamedAnswer): void {
  const redacted = Object.keys(args).find((name) =>
    redacts.some((field) => ["*", name].includes(field.split(".")[0] ?? "")),
  );
  if (redacted)
    throw new LegatoError("usage", `Policy keeps ${redacted} out of the store, so a stored answer cannot change it.`);
}

/** The answer stands already, and this one adds neither an approver, an edit nor a grant. */
function isRepeat({ settlement }: Call, approval: ApprovalState, answer: NamedAnswer, now: number): boolean {
  const status = statusOf(approval, now);
  const wasGranted = approval.answers.some(({ scope, prefix }) => scope === answer.scope && prefix === answer.prefix);
  const widens = answer.scope !== "once" && !wasGranted;
  if (!settlement && (widens || status === "expired")) return false;
  const isRefused = status === "denied" || status === "withdrawn";
  if (answer.decision === "deny") return isRefused;
  return !isRefused && !answer.args && takesYesFrom(approval, answer) && !adds(quorumIn(approval), answer);
}

/** Words that follow the call's name in a sentence. Nothing, if it can take such an answer. */
function whyNotWaiting(
  call: Call,
  approval: ApprovalState,
  { decision }: NamedAnswer,
  now: number,
): string | undefined {
  const status = statusOf(approval, now);
  const nextStep = call.origin === "model" ? "Resume the session" : "Make the call again with its key";
  const refusal = approval.answers.find((earlier) => earlier.decision === "deny");
  const agreed = approversOf(approval).join(" and ");
  const answered = refusal ? ` was ${status} by ${refusal.by}, and` : agreed && ` was approved by ${agreed}, and`;
  if (call.settlement) return `is no longer waiting: it${answered} ended as ${call.settlement.outcome}`;
  // A crash may have kept its result from the journal, but a no would come too late all the same.
  if (decision === "deny" && call.intent && approval.phase === "call")
    return `is no longer waiting: it${answered} has started`;
  if (status === "expired")
    return `expired at ${new Date(approval.expiresAt ?? 0).toISOString()}. ${nextStep}, and the model is told`;
  if (refusal) return `has been ${status} by ${refusal.by}`;
  if (approval.edited && decision === "allow") return `has new arguments that must be checked first. ${nextStep}`;
  return undefined;
}

/** Throws unless this person's yes is one that the question wants. */
function checkApprover(id: string, approval: ApprovalState, { by, roles }: NamedAnswer): void {
  if (takesYesFrom(approval, { by, roles })) return;
  if (isAnonymous(approval, by))
    throw new LegatoError(
      "usage",
      `The rule ${approval.rule} must know who approves ${id}, and "${UNNAMED}" names nobody. Give a name with \`by\` or --as.`,
    );
  if (approval.barred?.some((name) => name.toLowerCase() === by.toLowerCase()))
    throw new LegatoError(
      "own-call",
      `${id} is ${by}'s own call, and the rule ${approval.rule} wants someone else to approve it.`,
    );
  const answeredAs = roles?.length ? `as ${roles.join(", ")}` : "with no role";
  throw new LegatoError(
    "forbidden",
    `${id} needs a yes from ${holdersOf(approval.approverRoles ?? [])}. ${by} answered ${answeredAs}.`,
  );
}

function checkScopeAndEdits({ id, hosted }: Call, { offer, phase }: ApprovalState, answer: NamedAnswer): void {
  const { scope, prefix, args } = answer;
  const usage = (message: string) => new LegatoError("usage", message);
  if (scope !== "once" && (!offer || args)) throw usage(`${id} can be allowed only this once.`);
  if (prefix !== undefined && scope === "once") throw usage("A prefix needs the scope session or always.");
  if (prefix !== undefined && !grantIn(offer, prefix)) {
    const offered = offer?.wider?.map((one) => `\`${one.prefix}\``).join(" or ");
    throw usage(`${id} does not offer that prefix. ${offered ? `Choose ${offered}` : "Give none"}.`);
  }
  if (args && hosted)
    throw usage(`${id} is run by its agent, so its arguments cannot be changed. Deny it with a note.`);
  if (args && phase !== "call") throw usage(`${id} has run already, so its arguments cannot be changed.`);
}

export function viewOfApproval(session: string, call: Call, now: number): Approval {
  const { origin, parent, agent } = call;
  const approval = recorded(call.approval);
  return { ...describeApproval(session, approval), status: statusOf(approval, now), origin, parent, agent };
}
