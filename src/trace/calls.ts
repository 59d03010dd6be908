import { targetOf } from "../core/arguments.ts";
import { exitOf } from "../core/ending.ts";
import { originsOf } from "../core/targets.ts";
import { isTouch } from "../core/workspace.ts";
import type { TraceCall, TraceRound, TraceVerdict } from "./model.ts";
import type { ErasableRecord } from "./reading.ts";

export type CallRecord = ErasableRecord<
  | "call.received"
  | "call.submitted"
  | "call.decided"
  | "approval.requested"
  | "approval.answered"
  | "call.started"
  | "call.staged"
  | "elicitation.requested"
  | "elicitation.answered"
  | "job.started"
  | "call.settled"
>;

/** Any of a call's records may be the first, if those before it are lost. */
export function newCall({ facts, time }: CallRecord): TraceCall {
  return {
    call: facts.call,
    tool: "tool" in facts ? facts.tool : "",
    target: null,
    outcome: "unsettled",
    paths: [],
    verdicts: [],
    openedAt: "openedAt" in facts ? facts.openedAt : time,
    receivedAt: time,
    overlapped: false,
    changes: [],
    saw: [],
  };
}

/** `round` is absent for an outside call. */
export function foldCall(call: TraceCall, record: CallRecord, round?: TraceRound): void {
  switch (record.type) {
    case "call.received":
      call.origin = "model";
      call.form = record.facts.form;
      call.target = record.content ? targetOf(record.content.args) : null;
      return;
    case "call.submitted":
      for (const name of ["agent", "via", "hosted"] as const)
        if (record.facts[name]) Object.assign(call, { [name]: record.facts[name] });
      call.origin = record.facts.origin;
      call.parent = record.facts.parent;
      call.user = record.facts.principal?.user;
      call.target = record.content ? targetOf(record.content.args) : null;
      return;
    case "approval.requested": {
      const { rule, approvers, risk } = record.facts;
      const question = { at: record.time, approvers, reason: record.content?.reason ?? null, answers: [] };
      call.verdicts.push({ decision: "ask", rule, question });
      call.risk ??= risk;
      call.outcome = "waiting";
      const targets = record.content?.circumstances?.targets;
      if (targets) Object.assign(call, { origins: originsOf(targets), targets });
      return;
    }
    case "approval.answered":
      answer(call, record);
      return;
    case "call.decided":
      decide(call, record);
      return;
    case "call.started": {
      const { plan, version } = record.facts;
      call.version = version;
      call.overlapped ||= round !== undefined && round.endedAt === undefined;
      call.startedAt ??= record.time;
      if (plan) call.changes = plan.changes.filter((change) => !isTouch(change));
      if (record.facts.child) call.child = record.facts.child;
      if (plan?.onLayer) call.staged = true;
      return;
    }
    case "call.staged":
      call.changes = record.facts.changes.filter((change) => !isTouch(change));
      return;
    case "elicitation.requested":
      call.elicitations ??= [];
      call.elicitations.push({ mode: record.facts.mode, message: record.content?.question.message });
      return;
    case "elicitation.answered": {
      const { action, reason } = record.facts;
      const by = reason ? undefined : record.actor;
      Object.assign(call.elicitations?.at(-1) ?? {}, { action, reason, by, values: record.content?.values });
      return;
    }
    case "job.started":
      call.job = { startedAt: record.time, deadline: record.facts.deadline, message: record.content?.message };
      return;
    case "call.settled":
      settle(call, record);
      if (round) call.cost = record.facts.cost ?? null;
      return;
    default:
      record satisfies never;
  }
}

function answer(
  call: TraceCall,
  { facts: { decision, scope }, content, actor, time }: ErasableRecord<"approval.answered">,
) {
  const verdict = call.verdicts.findLast(({ question }) => question);
  const edited = content?.args ? true : undefined;
  verdict?.question?.answers.push({ by: actor, at: time, decision, scope, note: content?.note, edited });
  if (verdict && decision === "deny") verdict.decision = "deny";
}

function decide(call: TraceCall, { facts, content, time }: ErasableRecord<"call.decided">): void {
  const { decision, rule, by, paths } = facts;
  const last = call.verdicts.at(-1);
  if (facts.origins) Object.assign(call, { origins: facts.origins, targets: content?.targets });
  call.version = facts.version;
  call.risk ??= facts.risk;
  call.paths = call.paths.length === 0 ? paths : [...new Set([...call.paths, ...paths])];
  call.outcome = "unsettled";
  if (facts.observed) call.verdicts.push({ decision: facts.observed, rule, observed: true });
  else if (facts.delegated) call.verdicts.push({ decision: "ask", rule, delegated: true });
  else if (last?.decision === "ask" && last.rule === rule) last.decision = decision;
  else if (last?.decision !== decision || last.rule !== rule) {
    const verdict: TraceVerdict = { decision, rule };
    // The question's own records are lost, but the decision still names who agreed.
    if (by.length > 0) {
      const answers = by.map((name) => ({ by: name, at: time, decision, scope: "once" as const }));
      verdict.question = { at: time, approvers: by.length, reason: null, answers };
    }
    call.verdicts.push(verdict);
  }
}

function settle(call: TraceCall, { facts, content, time }: ErasableRecord<"call.settled">): void {
  call.tool = facts.tool;
  Object.assign(call, { outcome: facts.outcome }, exitOf(facts));
  call.settledAt = time;
  call.target = content?.target ?? call.target;
  call.summary = content ? content.summary : null;
  call.of = facts.of;
  if (facts.child) call.childSpend = { usage: facts.child.usage, cost: facts.child.cost ?? null };
  else if (call.child) call.child = undefined;
  if (content?.todos) call.todos = content.todos;
  call.risk = facts.risk ?? call.risk;
  call.durationMs = facts.durationMs;
  call.tokens = facts.tokens;
  // A file call's intent is stored along with those ahead of it, so it may have one and never run.
  if (facts.outcome === "skipped" && call.changes.length > 0)
    Object.assign(call, { startedAt: undefined, overlapped: false });
  if (facts.changes) Object.assign(call, { changes: facts.changes, observed: !facts.unattributed });
  if (facts.saw) call.saw = facts.saw.flatMap(({ path, hash }) => (hash === null ? [] : path));
  const last = call.verdicts.at(-1);
  if (facts.unattended && last) last.decision = "unattended";
  if (facts.withheld) call.verdicts.push({ decision: "deny", rule: "catalogue" });
}
