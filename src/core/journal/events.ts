import { targetOf } from "../arguments.ts";
import { type Exit, exitOf } from "../ending.ts";
import { copyOfJson, isObject, type JsonObject, lastObjectIn } from "../json.ts";
import type { TokenUsage } from "../model.ts";
import type { ApproverRole } from "../roles.ts";
import type { Arrival } from "../scanning.ts";
import { targetFindings } from "../target-findings.ts";
import { oneLine } from "../text.ts";
import type { Todo } from "../todos.ts";
import type { Amount, Outcome, Risk } from "../tool.ts";
import { changesMadeBy, parseOutput } from "./call.ts";
import type { Origin } from "./call-records.ts";
import type { CutCause, RoundStop, RunError, RunStatus } from "./conversation-records.ts";
import type { ElicitationAsked, ElicitationEnded } from "./elicitation-records.ts";
import { questionId } from "./questions.ts";
import { dataOf, type Facts, type JournalRecord, type RecordData, type RecordType } from "./records.ts";
import type { RunState } from "./rounds.ts";
import { chargeOfRun } from "./run-state.ts";
import { type Savings, savingsOf } from "./savings.ts";

/** Events wait in memory until they are read, so one holds no more of a call's result than this. */
const MAX_OUTPUT_BYTES = 64 * 1024;
const MAX_CHANGED_PATHS = 1000;

export interface RunResult {
  session: string;
  status: RunStatus;
  /** The final round's prose, or the message of `finish`. */
  text: string;
  /** The final answer, if the run was given a schema for it. */
  output?: unknown;
  rounds: number;
  usage: TokenUsage;
  /** In US dollars. Absent if a model had no price. */
  cost?: number;
  saved: Savings;
  /** Why the status is not `done`. */
  error?: RunError;
  /** The session's calls that wait for approval, this run's or an earlier one's. */
  waiting?: string[];
  /** The session's calls whose jobs are still running. */
  jobs?: string[];
  /** After a dry run: what is waiting to be accepted. */
  staged?: StagedWork;
}

export interface StagedWork {
  files: string[];
  diff: string;
  /** Give it to `review`, which then applies nothing that was staged later. */
  previewId: string;
}

export type RunEvent = JournalEvent | ProgressEvent;

/** The events that can be read back from a session's journal. */
export type JournalEvent =
  | { type: "run.started"; session: string; run: number; user: string | null; resumed?: true }
  | { type: "run.steered"; by: string; text: string }
  /** The run stays open, and goes on once its call's question is answered. */
  | { type: "run.parked"; run: number }
  | ({ type: "run.ended" } & RunResult)
  | { type: "round.started"; round: number }
  | { type: "round.cut"; round: number; cause: CutCause; call?: string }
  | { type: "round.ended"; round: number; stop: RoundStop; usage: TokenUsage; cost?: number }
  /** Prose, without tags, released once the calls before it have succeeded. */
  | { type: "text"; text: string }
  | CallReceivedEvent
  | ApprovalRequestedEvent
  | ApprovalAnsweredEvent
  /** An MCP server asks the call's user something. Only that user is given the question itself. */
  | ({ type: "elicitation.requested" } & ElicitationAsked)
  | ({ type: "elicitation.answered" } & ElicitationEnded)
  /** The call goes on in another system. Its `call.settled` comes when that ends, perhaps after the run. */
  | { type: "job.started"; call: string; tool: string; message?: string; deadline: number }
  | CallSettledEvent
  | { type: "provider.called"; tool: string; target: string }
  | { type: "context.compacted"; before: number; after: number }
  | { type: "notice"; kind: NoticeKind; message: string };

/** The events that only the process that drives the run sees. The server sums them up as `live`. */
export type ProgressEvent =
  | { type: "reasoning"; text: string }
  /** A progress note for the user, from a model that does not write those as text. It has streamed as `reasoning`. */
  | { type: "note"; text: string }
  | { type: "call.opened"; call: string; tool: string }
  | { type: "call.progress"; call: string; tool: string; target: string; characters: number }
  /** The last lines that a running command has printed. Each replaces the one before. */
  | { type: "call.output"; call: string; tail: string }
  /** An event of the sub-agent that this `task` call runs, in the child `session`. */
  | { type: "task.event"; call: string; session: string; event: RunEvent }
  | ({ type: "call.running"; call: string; message: string } & Partial<Amount>);

interface CallReceivedEvent {
  type: "call.received";
  call: string;
  tool: string;
  /** As they are stored: a value that policy redacts is a placeholder. */
  args: JsonObject;
  origin: Origin;
  /** The call on whose behalf it is made. */
  parent?: string;
  arrival: Arrival;
}

interface ApprovalRequestedEvent {
  type: "approval.requested";
  call: string;
  tool: string;
  /** The id by which an answer names this question. */
  question: string;
  rule: string;
  reason: string;
  /** A line for each target that nobody trusted gave, with the passage that it came from. Show them as plain text. */
  findings?: string[];
  risk: Risk;
  /** How many people must say yes. */
  approvers: number;
  /** The roles that they must have. */
  approverRoles?: ApproverRole[];
  expiresAt?: number;
}

interface ApprovalAnsweredEvent {
  type: "approval.answered";
  call: string;
  decision: "allow" | "deny";
  by: string;
  withdrawn?: true;
  note?: string;
  /** The arguments that the approver changed. */
  args?: JsonObject;
}

interface CallSettledEvent extends Exit {
  type: "call.settled";
  call: string;
  tool: string;
  outcome: Outcome;
  target: string;
  summary: string;
  /** What the tool returned, in its JSON form and with secrets masked, or why the call did not succeed. */
  output?: unknown;
  /** `output` is only the start of the output's text, at most 64 KiB of it. */
  truncated?: true;
  /** The paths that it changed in the workspace, up to 1,000, and how many more there are. */
  changed?: string[];
  morePaths?: number;
  /** After `todo`: the whole list. */
  todos?: Todo[];
}

export type NoticeKind =
  | "near-miss"
  | "undo"
  | "resolved"
  | "resumed"
  | "review"
  | "retry"
  | "waiting"
  | "unknown"
  | "empty"
  | "tools"
  | "fallback"
  | "compaction"
  | "answer"
  | "withheld"
  | "instructions"
  | "repair"
  | "fork"
  | "hook"
  | "check";

/** What an event needs besides its record, as things stand just after that record. */
export interface EventContext {
  session: string;
  run: RunState | undefined;
  intentOf(call: string): Facts<"call.started"> | undefined;
}

type EventMakers = {
  [Type in RecordType]?: (record: JournalRecord<Type>, context: EventContext) => JournalEvent | undefined;
};

// Objects are copied, so that a reader who changes an event changes neither the journal nor the call. Strings are shared.
const EVENT_MAKERS: EventMakers = {
  "run.started": ({ facts }, { session }) => runStarted(session, facts),
  "run.resumed": ({ facts }, { session }) => runStarted(session, facts, true),
  "run.steered": ({ actor = "", content }) => ({ type: "run.steered", by: actor, text: content.text }),
  "run.parked": ({ facts }) => ({ type: "run.parked", run: facts.run }),
  "run.ended": (record, { session, run }) => ({ type: "run.ended", ...storedResult(session, run, dataOf(record)) }),
  "round.started": (_record, { run }) => ({ type: "round.started", round: roundIn(run) }),
  "round.cut": ({ facts: { cause, call } }, { run }) => ({ type: "round.cut", round: roundIn(run), cause, call }),
  "round.ended": ({ facts: { stop, usage, cost } }, { run }) => ({
    type: "round.ended",
    round: roundIn(run),
    stop,
    usage: { ...usage },
    ...(cost !== undefined && { cost }),
  }),
  "call.received": ({ facts: { call, tool, arrival }, content }) => ({
    type: "call.received",
    call,
    tool,
    args: copyOfJson(content.args),
    origin: "model",
    arrival,
  }),
  "call.submitted": ({ facts: { call, tool, origin, parent }, content }) => ({
    type: "call.received",
    call,
    tool,
    args: copyOfJson(content.args),
    origin,
    ...(parent && { parent }),
    arrival: "whole",
  }),
  "approval.requested": ({ facts, content: { reason, circumstances } }) => {
    const findings = targetFindings(circumstances?.targets);
    const { call, tool, rule, risk, approvers, approverRoles, expiresAt } = facts;
    const question = questionId(facts);
    return {
      type: "approval.requested",
      call,
      tool,
      question,
      rule,
      reason,
      ...(findings.length > 0 && { findings }),
      risk,
      approvers,
      ...(approverRoles && { approverRoles }),
      ...(expiresAt && { expiresAt }),
    };
  },
  "approval.answered": ({ actor = "", facts: { call, decision, withdrawn }, content: { note, args } }) => ({
    type: "approval.answered",
    call,
    decision,
    by: actor,
    ...(withdrawn && { withdrawn }),
    ...(note && { note }),
    ...(args && { args: copyOfJson(args) }),
  }),
  "elicitation.requested": ({ type, facts }) => ({ type, ...facts }),
  "elicitation.answered": ({ type, facts }) => ({ type, ...facts }),
  "job.started": ({ facts: { call, tool, deadline }, content: { message } }) => ({
    type: "job.started",
    ...{ call, tool, deadline, ...(message && { message }) },
  }),
  "call.settled": callSettled,
  "provider.called": ({ facts: { tool }, content: { input } }) => ({
    type: "provider.called",
    tool,
    target: isObject(input) ? targetOf(input) : "",
  }),
  "context.compacted": ({ facts: { before, after } }) => ({ type: "context.compacted", before, after }),
  "hook.ran": ({ content: { message } }) => (message ? { type: "notice", kind: "hook", message } : undefined),
  notice: ({ facts: { kind, file }, content }) => ({
    type: "notice",
    kind,
    message: file ? `Added the instructions in ${file}.` : (content.message ?? content.text),
  }),
};

export const RECORDS_WITH_EVENTS = Object.keys(EVENT_MAKERS);

/** The event for a record, if it has one. A `call.settled` gives the whole output only if its `blobs` come with it. */
export function eventOf<Type extends RecordType>(
  record: JournalRecord<Type> & { type: Type },
  context: EventContext,
): JournalEvent | undefined {
  return EVENT_MAKERS[record.type as Type]?.(record, context);
}

export function runStarted(
  session: string,
  { run, principal }: Pick<Facts<"run.started">, "run" | "principal">,
  resumed = false,
): JournalEvent {
  return { type: "run.started", session, run, user: principal.user ?? null, ...(resumed && { resumed }) };
}

/** Events count rounds from the start of the run, and records from the start of the session. */
function roundIn(run: RunState | undefined): number {
  return run?.rounds.length ?? 0;
}

function callSettled(record: JournalRecord<"call.settled">, { intentOf }: EventContext): CallSettledEvent {
  const { call, tool, outcome } = record.facts;
  const { target, summary, observation } = record.content;
  const changes = changesMadeBy({ intent: intentOf(call), settlement: record.facts });
  return {
    type: "call.settled",
    call,
    tool,
    outcome,
    target,
    summary: summary ?? oneLine(observation, 300),
    ...exitOf(record.facts),
    ...boundedOutput(record),
    ...(record.content.todos && { todos: record.content.todos.map((todo) => ({ ...todo })) }),
    ...(changes.length > 0 && { changed: changes.slice(0, MAX_CHANGED_PATHS).map(({ path }) => path) }),
    ...(changes.length > MAX_CHANGED_PATHS && { morePaths: changes.length - MAX_CHANGED_PATHS }),
  };
}

function boundedOutput({ facts, content, blobs }: JournalRecord<"call.settled">) {
  const { artifact, outputChars, isJson } = facts;
  const stored = (artifact && blobs?.get(artifact)) || content.observation.slice(0, outputChars);
  const isWhole = Buffer.byteLength(stored) <= MAX_OUTPUT_BYTES && (!artifact || typeof stored !== "string");
  if (isWhole && typeof stored === "string") return { output: parseOutput(stored, isJson) };
  const bytes = (typeof stored === "string" ? Buffer.from(stored) : stored).subarray(0, MAX_OUTPUT_BYTES);
  // With `stream`, a character that the limit splits is left out.
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes, { stream: true });
  return isWhole ? { output: parseOutput(text, isJson) } : { output: text, truncated: true as const };
}

/** The result of a run that has ended, from the journal alone. Its answer was checked against the schema back then. */
export function storedResult(session: string, run: RunState | undefined, end: RecordData<"run.ended">): RunResult {
  const output = run?.answerSchema && end.status === "done" && lastObjectIn(end.text)?.value;
  return { ...resultOf(session, run, end), ...(output && { output }) };
}

export function resultOf(
  session: string,
  run: RunState | undefined,
  { status, text, error, waiting, jobs }: Pick<RunResult, "status" | "text" | "error" | "waiting" | "jobs">,
): RunResult {
  const rounds = run?.rounds ?? [];
  const result = { session, status, text, rounds: rounds.length, ...chargeOfRun(run), saved: savingsOf(rounds) };
  return { ...result, ...(error && { error }), ...(waiting && { waiting }), ...(jobs && { jobs }) };
}
