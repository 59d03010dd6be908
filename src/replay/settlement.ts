// Checks the outcome of each of the model's calls, and what the model is told of it.
import { LARGEST_ARTIFACT_CHARS } from "../core/executor/output.ts";
import { requestHash, requestIfAny } from "../core/executor/request.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import type { ModelCall, RoundState } from "../core/journal/rounds.ts";
import { DraftedCalls } from "../core/loop/drafted.ts";
import { settleModelCall } from "../core/loop/settle-call.ts";
import { type ModelCallResult, screenModelCall, stoppedByCut, unfinished } from "../core/loop/stops.ts";
import type { Effect } from "../core/tool.ts";
import { callWords } from "../core/wording/calls.ts";
import { isReworded, type ReplayContext } from "./context.ts";
import { compare, instead, type Mismatch, pick } from "./differences.ts";
import type { Recording, Stored } from "./recording.ts";

type Settled = Stored<"call.settled">;

const DECIDED = ["tool", "outcome", "of", "blocks", "target", "request"];
const WORDED = ["observation", "outputChars", "artifact", "kept", "instructs", "tokens", "cost"];
/** A call that was left out was never judged, so the journal does not say which of these it would have had. */
const POSSIBLE_EFFECTS: Effect[][] = [[], [{ kind: "write", path: "." }], [{ kind: "delete", path: "." }]];

export async function checkSettlement(
  run: ReplayContext,
  record: Settled,
  wasDenied: boolean,
  recording: Recording,
): Promise<Mismatch | undefined> {
  const call = run.conversation.calls.get(record.facts.call);
  if (!call) return undefined;
  const stored = await storedResult(run, record, recording);
  // The journal does not describe the other version.
  if (stored.output === callWords.otherVersion(record.facts.tool)) return undefined;
  const result = expectedResult(run, call, stored, wasDenied);
  if (!result) return instead(record, { type: "call.decided", facts: { call: call.id } });

  // An image's fields may have been in any order when they were hashed.
  const fields = isReworded(run) ? DECIDED : [...DECIDED, ...WORDED, ...(stored.images ? [] : ["fingerprint"])];
  const mismatchWith = (tools: ReplayContext["tools"]) => {
    settleModelCall({ ...run, tools }, call, result);
    return compare(record, pick(run.made.splice(0)[0] as JournalRecord, fields));
  };
  const mismatch = mismatchWith(run.tools);
  // A process that resumes or rolls back a session may not have loaded the call's tool.
  return mismatch && mismatchWith(new Map()) && mismatch;
}

/** The loop's own result for a call that it kept from running, or else the stored one. Nothing, if it should have run. */
function expectedResult(
  run: ReplayContext,
  call: ModelCall,
  stored: ModelCallResult,
  wasDenied: boolean,
): ModelCallResult | undefined {
  if (call.intent || call.pending) return stored;
  const round = run.conversation.roundOf(call);
  const known = stoppedByCut(round, call);
  if (known || stored.early) return known ?? stored;
  if (call.arrival !== "whole") return { ...stored, outcome: unfinished(round, call).outcome, harmless: false };
  const repeated = repeatedBy(round, call);
  if (repeated) return { outcome: "skipped", output: callWords.repeatsReasoning(repeated), harmless: true };
  const request = requestIfAny(run, call);
  if (!request || wasDenied) return { ...stored, outcome: request ? "denied" : "invalid", harmless: false };
  if (stored.outcome !== "skipped" || run.conversation.run?.dryRun) return { ...stored, harmless: false };
  const reasons = POSSIBLE_EFFECTS.flatMap(
    (declared) => screenModelCall(run, call, { ...request, declared, request: requestHash(request) }) ?? [],
  );
  return reasons.find(({ output }) => output === stored.output) ?? reasons[0];
}

/** The call in the model's reasoning that this one repeats, if any. */
function repeatedBy(round: RoundState, call: ModelCall): string | undefined {
  if (!round.calls.some(({ form }) => form === "reasoning")) return undefined;
  const drafted = new DraftedCalls();
  const upToIt = round.calls.filter(({ number, arrival }) => number <= call.number && arrival === "whole");
  return upToIt.map((one) => drafted.repeatedBy(one)).at(-1);
}

/** What the tool or the gate gave, before it was shortened or remarked on. */
async function storedResult(run: ReplayContext, { facts, content }: Settled, recording: Recording) {
  const { outcome, artifact, outputChars } = facts;
  const bytes = artifact && (await recording.blob(artifact));
  const seen = content.observation.slice(0, outputChars);
  const output = bytes ? atFullLength(new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes)) : seen;
  const result: ModelCallResult = {
    ...{ outcome, output, summary: content.summary, images: content.images },
    ...{ changes: facts.changes, informative: facts.informative, prediction: facts.prediction, early: facts.early },
    // A pending call that the model withdrew itself is no news to it.
    harmless: outcome !== "ok" && !facts.blocks && run.conversation.call(facts.call).pending,
  };
  if (outcome !== "ok" || run.tools.get(facts.tool)?.outputPolicy.modelSummary !== "summary_only") return result;
  const summary = artifact ? seen.slice(0, Math.max(0, seen.lastIndexOf("\n"))) : content.observation;
  return { ...result, output: artifact ? output : "", summary };
}

/** The middle of a vast output was never kept, but the model was told how much it was not shown. */
function atFullLength(artifact: string): string {
  if (artifact.length <= LARGEST_ARTIFACT_CHARS) return artifact;
  const start = artifact.indexOf("\n", LARGEST_ARTIFACT_CHARS / 2 - 1);
  const end = artifact.indexOf("\n", start + 2);
  const lost = Number(artifact.slice(start, end).replace(/\D/g, ""));
  return artifact.slice(0, start) + " ".repeat(lost) + artifact.slice(end + 1);
}
