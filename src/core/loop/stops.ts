import { FINISH, WITHDRAW } from "../control-tools.ts";
import type { HeldSession } from "../conversation/context.ts";
import { riskOf } from "../executor/effects.ts";
import type { Validated } from "../executor/prepare.ts";
import { requestHash, requestIfAny } from "../executor/request.ts";
import type { CallResult } from "../executor/result.ts";
import { hasOpenJob } from "../journal/call.ts";
import type { CutCause } from "../journal/conversation-records.ts";
import type { ModelCall, RoundState } from "../journal/rounds.ts";
import { firstCut } from "../journal/rounds.ts";
import { callWords } from "../wording/calls.ts";
import { jobWords } from "../wording/jobs.ts";
import { pendingWords } from "../wording/pending.ts";

// The loop's own reasons not to run a call that the gate would let through.

export interface ModelCallResult extends CallResult {
  /** It was left out, but the model need not hear of that before the run ends. */
  harmless?: boolean;
  /** It was refused while it was still arriving. */
  early?: boolean;
}

export function skipped(cause: CutCause): CallResult {
  return { outcome: "skipped", output: callWords.skipped(cause) };
}

/** The result of a call that lies behind a cut. Half a call is left incomplete, so that it can be continued. */
export function stoppedByCut(round: RoundState, call: ModelCall): CallResult | undefined {
  const cut = firstCut(round);
  if (!cut || call.number < cut.from || call.job) return undefined;
  const canContinue = call.arrival === "partial" && cut.cause !== "blind" && cut.cause !== "refusal";
  return { ...skipped(cut.cause), ...(canContinue && { outcome: "incomplete" }) };
}

/** The result of a call that did not arrive whole. */
export function unfinished(round: RoundState, call: ModelCall): CallResult {
  if (call.arrival === "malformed") return { outcome: "invalid", output: call.problem ?? "" };
  return { outcome: "incomplete", output: callWords.incomplete(call === round.calls.at(-1) ? round.end?.stop : "end") };
}

/** The reasons that depend on what a call really does. */
export function screenModelCall(
  session: HeldSession,
  call: ModelCall,
  { tool, declared, request }: Pick<Validated, "tool" | "declared" | "request">,
): CallResult | undefined {
  const { conversation } = session;
  const skip = (output: string): CallResult => ({ outcome: "skipped", output });
  if (call.behindNearMiss && declared.some(({ kind }) => kind === "delete")) return skip(callWords.behindNearMiss);
  if (conversation.roundOf(call).halted && riskOf(tool, declared) !== "read")
    return skip(callWords.behindFailedCommand);
  if (tool.name === FINISH && conversation.round?.blocked) return skip(callWords.notFinished);
  if (tool.name === WITHDRAW) {
    const id = String(call.args.call);
    return conversation.pending.get(id)?.approval
      ? undefined
      : { outcome: "invalid", output: pendingWords.notWaiting(id) };
  }
  const running = [...conversation.jobs].find(({ job }) => job?.request === request);
  if (running) return skip(jobWords.stillRuns(running.id));
  const twin = !call.pending && [...conversation.pending.values()].find((other) => asksFor(session, other, request));
  return twin ? skip(pendingWords.stillWaits(twin.id)) : undefined;
}

/** As the model wrote it, or as an approver has changed it. */
function asksFor(session: HeldSession, call: ModelCall, hash: string): boolean {
  const forms = [call, { ...call, edits: undefined }].flatMap((form) => requestIfAny(session, form) ?? []);
  return forms.some((request) => requestHash(request) === hash);
}

/** A failed read is only a result, and so is a last call that the provider, not the model, broke off. */
export function endsTheRound(round: RoundState, call: ModelCall): boolean {
  const { outcome, risk, blocks, prediction } = call.settlement ?? {};
  if (prediction === "missed" || hasOpenJob(call)) return true;
  if (outcome === "ok" || !blocks) return false;
  if (outcome === "incomplete") return call !== round.calls.at(-1) || round.end === undefined;
  if (outcome === "skipped" && round.halted) return false;
  return outcome === "invalid" || risk !== "read";
}

/** The cut that follows a call that failed, whose result was a surprise, or that started a job. */
export function cutAfter({ number, settlement, job }: Pick<ModelCall, "number" | "settlement" | "job">) {
  const cause: CutCause = job ? "job" : settlement?.prediction === "missed" ? "surprise" : "failure";
  return { cause, from: number + 1, call: `c${number}` };
}
