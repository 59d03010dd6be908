import { targetOf } from "../arguments.ts";
import { digest } from "../digest.ts";
import { exitOf } from "../ending.ts";
import { JOB_LIMITS, type JobStart } from "../job.ts";
import { type Call, parseOutput } from "../journal/call.ts";
import type { JournalRecord } from "../journal/records.ts";
import { oneLine } from "../text.ts";
import type { Execution } from "../tool.ts";
import { jobWords } from "../wording/jobs.ts";
import type { SessionContext } from "./context.ts";
import { jobRow, tallyRow, waitingRow } from "./ledger.ts";
import { masked, maskedJson, maskedLine } from "./masking.ts";
import { asText, DEFAULT_OUTPUT_POLICY, observe } from "./output.ts";
import { requestHash, requestIfAny } from "./request.ts";
import type { CallResult } from "./result.ts";
import { readArtifact } from "./tool-context.ts";

export type SettlementRecord = JournalRecord<"call.settled">;

/**
 * Stages 12 to 14: records a call's one outcome. A client that has more to say of the call passes `amend`. A call that
 * has started a job gets a record of that instead, and is settled when the job ends.
 */
export function settle(
  session: SessionContext,
  call: Call,
  result: CallResult,
  amend?: (record: SettlementRecord) => void,
): void {
  if (result.job) {
    const started = result.outcome === "ok" && jobStartOf(session, call, result, result.job);
    if (started) session.journal.record(started);
    else settle(session, call, { ...result, job: undefined, outcome: "unknown", output: jobWords.badHandle }, amend);
    return;
  }
  const record = settlementOf(session, call, result);
  amend?.(record);
  session.journal.record(record);
  if (result.outcome === "unknown") {
    const message = `Nobody can tell whether ${call.id} ${record.facts.tool} took effect, so it was not run again.`;
    session.emit({ type: "notice", kind: "unknown", message });
  }
}

/** Nothing, if the handle cannot be stored. */
function jobStartOf(
  session: SessionContext,
  call: Call,
  { changes, blobs }: CallResult,
  { handle, message, pollAfterMs }: JobStart,
): JournalRecord<"job.started"> | undefined {
  const request = requestIfAny(session, call);
  const control = request && "execute" in request.tool && request.tool.job;
  const stored = asText(handle).length <= JOB_LIMITS.handleChars && maskedJson(session, { handle });
  if (!request || !control || !stored || stored.handle === undefined) return undefined;
  const now = session.clock.now();
  const times = {
    deadline: now + control.deadlineMs,
    pollAt: control.poll && now + (pollAfterMs ?? control.pollEveryMs),
  };
  return {
    type: "job.started",
    facts: { call: call.id, tool: request.tool.name, request: requestHash(request), changes, ...times },
    content: { handle: stored.handle, message: message && maskedLine(session, message) },
    blobs,
    ledger: [jobRow(session, call.id, true), ...(call.approval ? [waitingRow(session, call.id, false)] : [])],
  };
}

function settlementOf(session: SessionContext, call: Call, given: CallResult): SettlementRecord {
  const { outcome } = given;
  if (outcome === "pending") throw new Error(`${call.id} waits for approval, and has no outcome to record.`);
  // A command's output was stored with its changes, and recovery knows only of the changes.
  const returned: Execution = outcome === "ok" && call.overlay ? call.overlay.result : given;
  const result = masked(session, returned);
  const request = requestIfAny(session, call);
  const tool = request?.tool;

  const policy = tool?.outputPolicy ?? DEFAULT_OUTPUT_POLICY;
  const { text, artifact } = observe(
    call.id,
    result,
    outcome === "ok" ? policy : { ...policy, modelSummary: "head_tail" },
  );
  // The model reads only the bounded text. A caller outside gets the whole output.
  const isPartial = result.wasMasked || (artifact && call.origin === "model");
  const countedIn = outcome === "ok" || outcome === "unknown" ? [] : (call.intent?.tallies ?? []);
  const mcp = call.via && outcome === "ok" ? mcpResultOf(session, returned) : undefined;
  const blobs = [artifact, mcp].filter((blob) => blob !== undefined).map(({ hash, bytes }) => [hash, bytes] as const);
  return {
    type: "call.settled",
    facts: {
      call: call.id,
      tool: tool?.name ?? call.job?.tool ?? call.tool,
      outcome,
      // A command's last decision is about its changes.
      risk: call.overlay ? tool?.risk : ((call.decision ?? call.approval)?.risk ?? tool?.risk),
      ...exitOf(result),
      unattended: given.unattended || undefined,
      withheld: given.withheld,
      // Whether a hosted call may be repeated is its agent's business.
      request:
        outcome === "unknown" && !call.hosted ? (call.job?.request ?? (request && requestHash(request))) : undefined,
      changes: given.changes,
      unattributed: given.unattributed,
      child: given.child,
      mcp: mcp?.hash,
      saw: isPartial ? result.saw?.map((seen) => ({ ...seen, extent: "part" })) : result.saw,
      artifact: artifact?.hash,
      outputChars: result.output === "" && text !== "" ? 0 : undefined,
      isJson: typeof returned.output !== "string" || undefined,
      durationMs: call.overlay?.durationMs ?? given.durationMs,
    },
    content: {
      target: session.secrets.mask(targetOf(request?.args ?? call.args, tool?.body)),
      observation: text,
      summary: oneLine(result.summary ?? text, outcome === "ok" ? 100 : 300),
      sideEffects: result.sideEffects,
      images: result.images?.map((image) => ({ ...image, type: "image" })),
      fields: result.fields,
      todos: result.todos?.map((todo) => ({ ...todo, text: session.secrets.mask(todo.text) })),
    },
    blobs: blobs.length > 0 ? new Map([...(result.blobs ?? []), ...blobs]) : result.blobs,
    ledger: [
      ...(call.approval ? [waitingRow(session, call.id, false)] : []),
      ...(call.job ? [jobRow(session, call.id, false)] : []),
      // A call that did not happen is taken out of the running totals again.
      ...countedIn.map((name) => tallyRow(session, call.id, { name })),
    ],
  };
}

/** Nothing if it is too large to keep. The client then gets the output. */
function mcpResultOf(session: SessionContext, { mcp }: Execution) {
  const value = maskedJson(session, mcp);
  const bytes = value && new TextEncoder().encode(asText(value));
  return bytes && { hash: digest(bytes), bytes };
}

/** The whole of what a settled call returned: text, or the JSON value that the text stands for. Secrets stay masked. */
export async function outputOf(session: SessionContext, { settlement }: Call): Promise<unknown> {
  if (!settlement) return undefined;
  const { artifact, observation, outputChars, isJson } = settlement;
  const whole = artifact && (await readArtifact(session, artifact));
  return parseOutput(whole ?? observation.slice(0, outputChars), isJson);
}
