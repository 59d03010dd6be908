import { targetOf } from "../arguments.ts";
import type { SessionContext } from "../context.ts";
import { digest } from "../digest.ts";
import { ToolError } from "../errors.ts";
import type { CallState } from "../journal/entities.ts";
import type { SessionState } from "../journal/state.ts";
import { canonicalJson } from "../json.ts";
import { tallyRow, waitingRow } from "../ledger.ts";
import { REDACTED } from "../redaction.ts";
import { shareOf } from "../spend/charge.ts";
import { oneLine, tail } from "../text.ts";
import type { Effect, Execution, Outcome, Risk, Tool } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import type { FileChange } from "../workspace.ts";
import { Unattended } from "./approval.ts";
import { isUnforeseeable } from "./effects.ts";
import { asText, DEFAULT_OUTPUT_POLICY, observe } from "./observation.ts";
import { draftOf, type Submission, submissionOf } from "./resubmit.ts";

const FAILURES_BEFORE_DEMOTION = 3;
const QUOTED_TAIL_CHARS = 200;
/** A refused call is simpler to write again than to mend and continue, unless this much of it had come. */
const DRAFT_WORTH_SAVING_CHARS = 2000;

/** How a call ended, with whatever had been learned about it by then. */
export interface Conclusion {
  outcome: Outcome;
  result: Execution;
  submission?: Submission;
  request?: string;
  risk?: Risk;
  changes?: FileChange[];
  durationMs?: number;
  unattended?: boolean;
  /** A rule has waived the wait for its result. */
  streams?: boolean;
  /** It was left out, but the model need not hear of that before the run ends. */
  harmless?: boolean;
  early?: boolean;
}

export function concluded(outcome: Outcome, output: string): Conclusion {
  return { outcome, result: { output } };
}

export function refusedBy(error: ToolError): Conclusion {
  return { ...concluded(error.outcome, error.message), unattended: error instanceof Unattended };
}

export function requestHash({ tool, args }: Submission): string {
  return digest(`${tool.name}\n${canonicalJson(args).replace(REDACTED, "")}`);
}

/** Whether any call of this tool blocks, whatever comes of it. A network call may not, since a rule can waive that. */
export function alwaysBlocks(tool: Tool, state: SessionState): boolean {
  const demoted = (state.run?.failuresInARow.get(tool.name) ?? 0) >= FAILURES_BEFORE_DEMOTION;
  return tool.feedback === "informative" || tool.risk === "execute" || tool.risk === "critical" || demoted;
}

/** Records a call's one outcome, with what the model will read about it. */
export function settle(session: SessionContext, call: CallState, conclusion: Conclusion): void {
  const { state } = session.journal;
  const { outcome } = conclusion;
  // A command's output was stored with its changes, and recovery knows only of the changes.
  const result = masked(session, outcome === "ok" && call.staged ? call.staged.result : conclusion.result);
  const submission = conclusion.submission ?? submissionIfAny(session, call);
  const tool = submission?.tool;
  const risk = call.staged ? tool?.risk : (conclusion.risk ?? tool?.risk);

  const policy = tool?.outputPolicy ?? DEFAULT_OUTPUT_POLICY;
  const seen = observe(call.call, result, outcome === "ok" ? policy : { ...policy, modelSummary: "head_tail" });
  const draft = submission && call.arrival === "partial" && outcome !== "invalid" ? draftOf(submission) : "";
  const remarks = [
    seen.text,
    submission?.remark,
    outcome === "unknown" && callWords.outcomeUnknown,
    draft !== "" && adviceOnDraft(call.call, outcome, draft),
  ];
  const observation = remarks.filter(Boolean).join("\n");

  const isNews =
    result.informative ||
    result.images?.length ||
    submission?.changed ||
    call.awaits ||
    (risk && isUnforeseeable(risk) && !(risk === "network" && conclusion.streams));
  const blocks = outcome === "ok" ? Boolean(isNews || (tool && alwaysBlocks(tool, state))) : !conclusion.harmless;
  const request = conclusion.request ?? (submission && requestHash(submission));
  const landed = (conclusion.changes ?? call.intent?.plan?.changes)?.map((change) => change.after);
  const blobs = new Map(result.blobs);
  if (seen.artifact) blobs.set(seen.artifact.hash, seen.artifact.bytes);
  // Call numbers differ from one round to the next even when nothing else does.
  const gist = seen.artifact?.hash ?? seen.text.replace(/\bc\d+\b/g, "");

  session.journal.record({
    type: "call.settled",
    facts: {
      call: call.call,
      tool: tool?.name ?? call.tool,
      outcome,
      of: submission?.of,
      risk,
      blocks: blocks || undefined,
      halts: result.halts || undefined,
      exitCode: result.exitCode,
      instructs: tool?.instructs,
      informative: result.informative || undefined,
      unattended: conclusion.unattended || undefined,
      request: outcome === "unknown" ? request : undefined,
      fingerprint: digest(JSON.stringify([request ?? call.tool, outcome, gist, landed, result.images])).slice(0, 16),
      kept: draft.length || undefined,
      early: conclusion.early,
      outputChars: observation === seen.text ? undefined : seen.text.length,
      changes: conclusion.changes,
      saw:
        seen.artifact || result.wasMasked
          ? result.saw?.map((sighting) => ({ ...sighting, extent: "part" }))
          : result.saw,
      artifact: seen.artifact?.hash,
      durationMs: conclusion.durationMs,
      ...shareOf(state, call, observation),
    },
    content: {
      target: session.secrets.mask(targetOf(submission?.args ?? call.args, tool?.body)),
      observation,
      summary: oneLine(result.summary ?? seen.text, outcome === "ok" ? 100 : 300),
      sideEffects: result.sideEffects,
      images: result.images?.map((image) => ({ ...image, type: "image" })),
    },
    blobs,
    ledger: [
      ...(call.approval ? [waitingRow(session, call.call, false)] : []),
      ...(outcome === "ok" || outcome === "unknown" ? [] : (call.intent?.tallies ?? [])).map((name) =>
        tallyRow(session, call.call, { name }),
      ),
    ],
  });
  if (outcome === "unknown") {
    const message = `Nobody can tell whether ${call.call} ${tool?.name ?? call.tool} took effect, so it was not run again.`;
    session.emit({ type: "notice", kind: "unknown", message });
  }
}

function adviceOnDraft(call: string, outcome: Outcome, draft: string): string {
  const ending = tail(draft, QUOTED_TAIL_CHARS);
  if (outcome === "incomplete") return callWords.draftKept(call, draft.length, ending);
  return draft.length < DRAFT_WORTH_SAVING_CHARS
    ? callWords.refusedMidBody
    : callWords.refusedDraftKept(call, draft.length, ending);
}

/** A result as text, without the secrets and redacted values that it held. */
export function masked({ secrets, redactor }: SessionContext, result: Execution) {
  const mask = (text: string) => redactor.mask(secrets.mask(text));
  const plain = asText(result.output);
  const output = mask(plain);
  const sideEffects = result.sideEffects?.map(
    (effect) =>
      Object.fromEntries(
        Object.entries(effect).map(([key, value]) => [
          key,
          key !== "kind" && typeof value === "string" ? mask(value) : value,
        ]),
      ) as Effect,
  );
  return {
    ...result,
    output,
    sideEffects,
    summary: result.summary && mask(result.summary),
    wasMasked: output !== plain,
  };
}

export function submissionIfAny({ journal, tools }: SessionContext, call: Pick<CallState, "tool" | "args" | "edits">) {
  try {
    return submissionOf(call, { state: journal.state, tools });
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}
