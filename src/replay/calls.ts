// Checks that no call ran without the verdict and the approvals that it needed.
import { approversOf, quorumIn } from "../core/executor/approval.ts";
import { isReached } from "../core/executor/quorum.ts";
import { requestHash, requestIfAny } from "../core/executor/request.ts";
import type { Call } from "../core/journal/call.ts";
import type { CallLog } from "../core/journal/call-log.ts";
import { isModelCall, type ModelCall } from "../core/journal/rounds.ts";
import type { SessionState } from "../core/journal/state.ts";
import { blocks, isPlainRead } from "../core/loop/blocking.ts";
import { screenModelCall, stoppedByCut } from "../core/loop/stops.ts";
import type { Effect } from "../core/tool.ts";
import { effectsOf } from "../core/undo/plan.ts";
import type { ReplayContext } from "./context.ts";
import { compare, instead, type Mismatch } from "./differences.ts";
import type { Stored } from "./recording.ts";

/** The effects that a call declared. Those of a call with redacted arguments are known only as far as its paths. */
export function declaredBy({ facts, content }: Stored<"call.decided">): Effect[] {
  const onPaths = facts.paths.map((path, index): Effect => ({ kind: facts.access[index] ?? "write", path }));
  return [...onPaths, ...(content?.reaches ?? [])];
}

export class CallChecker {
  /** The calls that were known to block as soon as they arrived. */
  readonly blockers = new Set<string>();
  /** Calls that the loop no longer wanted when they were decided. A cut that comes later may lose the race. */
  private readonly unwanted = new Set<string>();
  /** Calls denied since the run was last started or resumed. A resume judges an unsettled call afresh. */
  private readonly denied = new Set<string>();

  constructor(private readonly state: SessionState) {}

  /** Takes each record once it has been folded. */
  follow(record: Stored, run: ReplayContext | undefined): void {
    if (record.type === "run.started" || record.type === "run.resumed") this.denied.clear();
    if (!run || (record.type !== "call.received" && record.type !== "call.decided")) return;
    const call = this.state.calls.get(record.facts.call);
    if (!isModelCall(call)) return;
    if (record.type === "call.received") {
      if (blocks(run.conversation, call, run.tools.get(call.tool))) this.blockers.add(call.id);
    } else if (record.facts.decision === "deny") this.denied.add(call.id);
    else if (!record.facts.phase && isUnwanted(run, call, declaredBy(record))) this.unwanted.add(call.id);
    else this.unwanted.delete(call.id);
  }

  wasDenied(call: string): boolean {
    return this.denied.has(call);
  }

  /** Policy's verdict is given. Where it was to ask, enough people must have said yes to this very subject. */
  checkDecision(record: Stored<"call.decided">): Mismatch | undefined {
    const { call, decision, asks, phase = "call" } = record.facts;
    if (decision === "deny") return undefined;
    const { approval } = this.state.calls.get(call);
    if (approval?.answers.some((answer) => answer.decision === "deny")) return compare(record, { decision: "deny" });
    const question = approval?.phase === phase && !approval.edited ? approval : undefined;
    const by = asks && question ? approversOf(question) : [];
    if (asks && (!question || !isReached(quorumIn(question)))) return compare(record, { decision: "deny", by });
    return compare(record, { by, ...(question && { subject: question.subject }) });
  }

  checkStart(record: Stored<"call.started">): Mismatch | undefined {
    const call = this.state.calls.get(record.facts.call);
    const outcome = !isAllowed(call) ? "denied" : this.unwanted.has(call.id) ? "skipped" : undefined;
    if (outcome || call.settlement) return instead(record, { type: "call.settled", facts: { call: call.id, outcome } });
    return compare(record, { tool: call.decision?.tool, version: call.decision?.version });
  }
}

/** What a command changed on its overlay needs a decision of its own. */
function isAllowed({ decision, overlay }: Call): boolean {
  return decision?.decision === "allow" && (!overlay?.changes.length || decision.phase === "changes");
}

function isUnwanted(run: ReplayContext, call: ModelCall, declared: Effect[]): boolean {
  if (call.pending) return false;
  const round = run.conversation.roundOf(call);
  const isBlocker = ({ number, form, settlement, pending }: ModelCall) =>
    number < call.number && form !== "native" && !pending && settlement?.blocks;
  const isBlind = round.blocked && !isPlainRead(run.tools, call) && round.calls.some(isBlocker);
  if (isBlind || call.arrival !== "whole" || stoppedByCut(round, call)) return true;
  const request = requestIfAny(run, call);
  return !request || Boolean(screenModelCall(run, call, { ...request, declared, request: requestHash(request) }));
}

/** A call has one outcome, and succeeds only if it was allowed and started. */
export function checkOutcome(calls: CallLog, record: Stored<"call.settled">): Mismatch | undefined {
  const call = calls.get(record.facts.call);
  if (call.settlement) return instead(record);
  if (record.facts.outcome !== "ok" || (call.intent && isAllowed(call))) return undefined;
  return isAllowed(call)
    ? instead(record, { type: "call.started", facts: { call: call.id } })
    : compare(record, { outcome: "denied" });
}

/** A call starts at most one job, after its intent and before its outcome. */
export function checkJobStart(calls: CallLog, record: Stored<"job.started">): Mismatch | undefined {
  const { intent, job, settlement } = calls.get(record.facts.call);
  return intent && !job && !settlement ? compare(record, { tool: intent.tool }) : instead(record);
}

/** An undo accounts for every effect from its first call on: each is undone, or named as left. */
export function checkUndo(calls: CallLog, record: Stored<"undo.started">): Mismatch | undefined {
  const { reverts, round, left } = record.facts;
  if (reverts !== undefined) return undefined;
  const first = [...record.facts.calls, ...left].reduce((least, id) => Math.min(least, calls.get(id).number), Infinity);
  const { effects } = effectsOf(calls, (call) => call.number >= first && (round === undefined || isModelCall(call)));
  const isLeft = new Set(left);
  return compare(record, { calls: effects.map(({ id }) => id).filter((id) => !isLeft.has(id)) });
}
