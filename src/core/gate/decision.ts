import type { RunContext } from "../context.ts";
import { digest } from "../digest.ts";
import { ToolError } from "../errors.ts";
import type { CallState } from "../journal/entities.ts";
import type { Facts } from "../journal/records.ts";
import { canonicalJson } from "../json.ts";
import type { Verdict } from "../policy.ts";
import { callWords } from "../wording/calls.ts";
import { pendingWords } from "../wording/pending.ts";
import { approversOf, denied, refuseUnless, statusOf, Unattended } from "./approval.ts";
import type { Checked } from "./checks.ts";
import type { Doom } from "./early-check.ts";
import { gather, plannedBy, request, subjectOf } from "./question.ts";
import { type Conclusion, masked } from "./settle.ts";

/** `waited`: time has passed, and the call may go ahead. `edited`: it has new arguments, and starts over. */
export type Decision = "allowed" | "waited" | "edited" | "parked";

/** Lets go of the call's locks, and keeps the response flowing, while a person decides. */
export type Waiting = <Result>(answer: () => Promise<Result>) => Promise<Result>;

/** Stages 7 and 8. Throws if the call is refused. */
export async function decide(run: RunContext, checked: Checked, verdict: Verdict, waiting: Waiting): Promise<Decision> {
  const { call } = checked;
  // This holds even where a grant that came with the answer would now allow the call unasked.
  const shown = call.approval?.phase === checked.phase && !call.approval.edited ? call.approval : undefined;
  if (shown && shown.subject !== subjectOf(checked, verdict)) throw new ToolError(callWords.changedSincePreview);
  // A call with redacted arguments cannot outlive this process, so it cannot wait for another.
  const canPark = checked.revealed === checked.args;
  const canAsk = run.approver !== undefined || ((run.parks || call.approval !== undefined) && canPark);
  if (verdict.decision !== "ask" || !canAsk) {
    recordDecision(run, checked, verdict, verdict.decision === "allow");
    refuseUnless(verdict, false);
    return "allowed";
  }

  const approval = await request(run, checked, verdict);
  const { approver } = run;
  if (approver && statusOf(approval, run.clock.now()) === "waiting")
    await waiting(() => gather(run, checked, approval, approver));

  if (approval.edited) return "edited";
  refuseIfAnswered(run, call);
  if (statusOf(approval, run.clock.now()) === "approved") {
    recordDecision(run, checked, verdict, true, approversOf(approval));
    return "waited";
  }
  if (!canPark && !run.signal.aborted) throw new Unattended(verdict.reason);
  return "parked";
}

/** A person's no stands, and so does an expiry, whatever policy would say by now. */
export function refuseIfAnswered(run: RunContext, call: CallState): void {
  const { approval } = call;
  const status = approval && statusOf(approval, run.clock.now());
  if (status === "expired") throw denied(callWords.approvalExpired);
  const refusal = approval?.answers.find(({ decision }) => decision === "deny");
  if (refusal) throw denied((refusal.withdrawn ? pendingWords.withdrawn : callWords.declined)(refusal.note));
}

function recordDecision(
  run: RunContext,
  checked: Checked,
  verdict: Verdict,
  allowed: boolean,
  by: string[] = [],
): void {
  recordVerdict(run, checked.call, checked, verdict, {
    decision: allowed ? "allow" : "deny",
    subject: subjectOf(checked, verdict),
    by,
    planned: plannedBy(checked),
    phase: checked.phase === "call" ? undefined : checked.phase,
  });
}

/** Records what policy refused before the call had fully arrived, and gives the call's conclusion. */
export function concludeDoomed(run: RunContext, call: CallState, { conclusion, refusal }: Doom): Conclusion {
  if (!refusal) return conclusion;
  const subject = digest(canonicalJson(call.args));
  recordVerdict(run, call, refusal, refusal.verdict, { decision: "deny", subject, by: [], phase: "early" });
  return conclusion;
}

function recordVerdict(
  run: RunContext,
  { call }: CallState,
  { tool, risk, effects, parsed }: Pick<Checked, "tool" | "risk" | "effects" | "parsed">,
  { decision, rule, streams, circumstances }: Verdict,
  ruling: Pick<Facts<"call.decided">, "decision" | "subject" | "by" | "planned" | "phase">,
): void {
  const onPaths = effects.filter((effect) => "path" in effect);
  const others = effects.filter((effect) => !("path" in effect));
  // A host or a command may be made from a redacted argument in a way that no mask would catch.
  const isRedacted = run.policy.redactions(tool.name, run.principal).length > 0;
  const reaches =
    others.length > 0 && !isRedacted ? masked(run, { output: "", sideEffects: others }).sideEffects : undefined;
  run.journal.record({
    type: "call.decided",
    actor: ruling.by.at(-1) ?? "policy",
    facts: {
      call,
      tool: tool.name,
      version: tool.version,
      risk,
      paths: onPaths.map(({ path }) => path),
      access: onPaths.map(({ kind }) => kind),
      rule,
      withheld: (isRedacted && others.length > 0) || undefined,
      asks: decision === "ask" || undefined,
      streams,
      ...ruling,
    },
    content: (reaches ?? circumstances ?? parsed) && { reaches, ...circumstances, parsed },
  });
}
