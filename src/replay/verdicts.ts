import type { ApprovalState } from "../core/journal/call.ts";
import type { Approver, Policy, PolicyQuestion, Verdict } from "../core/policy.ts";
import { callWords } from "../core/wording/calls.ts";
import { type Calls, never } from "./calls.ts";
import { doomOf } from "./response.ts";
import { filledInto, type Taped } from "./tape.ts";
import type { RecordedWorkspace } from "./workspace.ts";

const ALLOW: Verdict = { decision: "allow", rule: "", reason: "" };

/** Gives each call the verdict that it had. What the gate makes of that verdict is decided anew. */
export function recordedPolicy(calls: Calls, workspace: RecordedWorkspace): Policy {
  const { tape, director } = calls;

  async function judgeEarly(call: string): Promise<Verdict> {
    const decided = doomOf(tape, call) && tape.nextOf(call);
    if (decided?.type !== "call.decided") return ALLOW;
    await director.turnOf(call, (next) => next === doomOf(tape, call));
    return verdictBehind(decided);
  }

  async function judge({ call = "", phase }: PolicyQuestion): Promise<Verdict> {
    if (phase === "early") return judgeEarly(call);
    const [next, state] = [tape.nextOf(call), calls.stateOf(call)];
    const open = state?.approval?.phase === phase && !state.approval.edited ? state.approval : undefined;
    const isRecheck = tape.lastOf(call)?.type === "call.decided";
    if (!next) {
      if (open && !isRecheck) return asking(open);
      // Behind a call that is parked, those that raise no question leave no record.
      return calls.current !== call && calls.stateOf(calls.current)?.approval && director.state.round?.end
        ? ALLOW
        : never();
    }
    if (next.type === "call.settled" && isRecheck) await calls.failureOf(next);
    else if (!open || isRecheck || next.type === "call.decided" || next.type === "approval.requested")
      await director.turnOf(call);

    workspace.attendTo(call);
    const tallies = tape.coming(call, "call.started")?.facts.tallies?.map((name) => ({ name, amount: 0, keepMs: 0 }));
    if (next.type === "approval.requested") return asking({ ...next.facts, ...next.content });
    if (next.type === "call.decided")
      return {
        ...(open && next.facts.by.length > 0 ? asking(open) : verdictBehind(next)),
        tallies,
        streams: next.facts.streams,
      };
    const cause = next.type === "call.settled" ? calls.causeOf(next) : "";
    if (open && !isRecheck)
      return { ...asking(open), basis: cause === callWords.changedSincePreview ? cause : undefined };
    const reason = filledInto(callWords.denied, cause);
    return reason === undefined
      ? { ...ALLOW, tallies, streams: state?.decision?.streams }
      : { ...ALLOW, decision: "deny", reason };
  }

  function verdictBehind({ facts: { call, decision, asks, rule } }: Taped<"call.decided">): Verdict {
    const settled = decision === "deny" ? tape.coming(call, "call.settled") : undefined;
    const reason = settled && filledInto(asks ? callWords.unattended : callWords.denied, calls.causeOf(settled));
    return { decision: asks ? "ask" : decision, rule, reason: reason ?? "" };
  }

  return {
    judge,
    // Calls come from the journal with their placeholders already in them, so only a question has a use for these.
    redactions: (tool) => {
      const asked = tape.earliest;
      return asked?.type === "approval.requested" && asked.facts.tool === tool ? asked.facts.redacts : [];
    },
    usesTotals: () => false,
    mayStream: () => false,
  };
}

function asking(question: Omit<ApprovalState, "answers">): Verdict {
  const { rule, reason, findings, approvers, barred, offer, requestedAt, expiresAt } = question;
  return {
    decision: "ask",
    rule,
    reason,
    findings,
    approvers,
    barsOwn: barred && true,
    offer,
    expiresInMs: expiresAt && expiresAt - requestedAt,
  };
}

export function answerIn({ facts: { decision, scope, withdrawn }, content, actor }: Taped<"approval.answered">) {
  return { decision, scope, withdrawn, by: actor, ...content };
}

export function recordedApprover(calls: Calls): Approver {
  return async ({ call }) => {
    const next = calls.tape.nextOf(call);
    // A pending call is asked about between rounds, where a cancel leaves no cut.
    if (calls.stateOf(call)?.pending) calls.director.cancelIfItEndsHere();
    if (!next) return calls.tape.nextOf("session") ? { decision: "park" } : never();
    await (next.type === "call.settled" ? calls.failureOf(next) : calls.director.turnOf(call));
    if (next.type === "approval.answered") return answerIn(next);
    if (next.type !== "call.settled") return { decision: "park" };
    if (next.facts.unattended) throw calls.errorOf(next);
    const failure = filledInto(callWords.approvalFailed, calls.causeOf(next));
    if (failure !== undefined) throw new Error(failure);
    return { decision: "park" };
  };
}

/** Refuses what the next record says was refused of an undo, whether by a stop or by a rule. */
export function recordedUndoPolicy({ tape, director }: Calls): Pick<Policy, "judge"> {
  return {
    async judge({ call = "", phase }) {
      const refusal = tape.earliest;
      if (refusal?.type !== "undo.refused" || !refusal.facts.calls.includes(call)) return ALLOW;
      // An undo that goes on after a refusal had leave to restore its files, so it was a tool's own undo that was refused.
      const after = tape.at(refusal.seq + 1);
      const isUndoing = director.state.undos.some(({ applied }) => applied === undefined);
      const goesOn = isUndoing && !(after?.type === "undo.ended" && !after.facts.applied);
      return goesOn && phase === "changes" ? ALLOW : { ...ALLOW, decision: "deny" };
    },
  };
}
