import type { ElicitationOutcome, FormValues } from "../core/elicitation.ts";
import type { Exit } from "../core/ending.ts";
import type { Maker, Origin } from "../core/journal/call-records.ts";
import type { CallForm, CutCause, Flow, RoundStop, RunError, RunStatus } from "../core/journal/conversation-records.ts";
import type { Savings } from "../core/journal/savings.ts";
import type { JsonObject } from "../core/json.ts";
import type { TokenUsage } from "../core/model.ts";
import type { Damage } from "../core/store.ts";
import type { Target, TargetOrigin } from "../core/targets.ts";
import type { Todo } from "../core/todos.ts";
import type { Effect, Outcome, Risk } from "../core/tool.ts";
import type { FileChange } from "../core/workspace.ts";

// Plain JSON throughout. Times are milliseconds since 1970, and costs are dollars. A cost of `null` is unpriced, and a
// text of `null` was erased or lost. What has not happened yet is absent.

export interface Trace {
  session: string;
  workspace: string | null;
  createdAt: number;
  /** The last record that this covers. The trace changes only when a session's own number passes it. */
  seq: number;
  /** Some of its content has been erased. */
  erased: boolean;
  /** For a sub-agent's session: the `task` call that runs it. */
  parent?: { session: string; call: string };
  forkedFrom?: string;
  problems: Damage[];
  totals: Totals;
  runs: TraceRun[];
  /** The calls that came from `session.call`. They belong to no run or round. */
  outside: OutsideCalls[];
}

/** Outside calls in a row, and then what people did before the next call or run, such as a rollback. */
export interface OutsideCalls {
  /** The last run that had started by then, or 0. */
  afterRun: number;
  calls: TraceCall[];
  events: TraceEvent[];
}

export interface Totals {
  rounds: number;
  calls: number;
  /** Calls that started while the model was still writing. */
  overlapped: number;
  usage: TokenUsage;
  /** Of the requests that had a price; `null` if none had. */
  cost: number | null;
  unpricedRequests: number;
}

export interface TraceRun {
  run: number;
  /** `unfinished` is a run that is going on now, or that a crash ended. */
  status: RunStatus | "unfinished";
  user?: string;
  prompt: string | null;
  /** Files of the workspace that came with the prompt. */
  attached: string[];
  dryRun: boolean;
  startedAt: number;
  /** Its end, or the last sign of life so far. */
  lastAt: number;
  /** Periods in which no process was running it. */
  pauses: { from: number; to: number }[];
  answer?: string | null;
  error?: RunError;
  /** Absent if the host did not say who. */
  cancelledBy?: string;
  cause?: Cause;
  /** Absent in a damaged session. */
  saved?: Savings;
  totals: Totals;
  rounds: TraceRound[];
  /** Those that follow its end, such as a rollback, are here too. */
  events: TraceEvent[];
}

export interface TraceRound {
  round: number;
  model: string | null;
  flow: Flow | null;
  startedAt: number;
  /** When the stream ended. Its calls may go on. */
  endedAt?: number;
  stop?: RoundStop;
  cut?: { at: number; cause: CutCause; call?: string };
  error?: RunError;
  usage?: TokenUsage;
  cost?: number | null;
  calls: TraceCall[];
}

export interface TraceElicitation extends Partial<Pick<ElicitationOutcome, "action" | "reason">> {
  mode: "form" | "url";
  message?: string;
  by?: string;
  values?: FormValues;
}

export interface TraceCall extends Exit, Maker {
  call: string;
  tool: string;
  /** Absent if the record of its arrival is lost. */
  origin?: Origin;
  /** The call on whose behalf it was made. */
  parent?: string;
  /** Whom an outside call acted for. The model's calls act for their run's user. */
  user?: string;
  version?: string;
  target: string | null;
  form?: CallForm;
  risk?: Risk;
  /** The paths that policy judged. */
  paths: string[];
  outcome: Outcome | "waiting" | "unsettled";
  /** The questions that its MCP server asked. One with no `action` was never answered. Erasure removes the texts. */
  elicitations?: TraceElicitation[];
  /** The job that it started. That is running for as long as the call is `unsettled`. */
  job?: { startedAt: number; deadline: number; message?: string };
  summary?: string | null;
  /** The earlier call that it redid or continued. */
  of?: string;
  /** For each of its targets, the least trusted origin of a value. Erasure leaves this, and removes `targets`. */
  origins?: Record<string, TargetOrigin>;
  targets?: Target[];
  /** In order. A command has a second, about the files that it changed. */
  verdicts: TraceVerdict[];
  /** The model began to write it, or it was submitted. */
  openedAt: number;
  receivedAt: number;
  startedAt?: number;
  settledAt?: number;
  durationMs?: number;
  /** It started while the model was still writing. */
  overlapped: boolean;
  /** An estimate of its share of what rounds cost. It is not added to them. Absent for an outside call. */
  cost?: number | null;
  tokens?: { written: number; returned: number };
  /** What it changed, or would have if it did not succeed. */
  changes: FileChange[];
  /** A tool made those changes itself, so they stand whatever its outcome. */
  observed?: boolean;
  /** Files whose contents its result showed. */
  saw: string[];
  /** Its changes went to a dry run's layer. */
  staged?: boolean;
  undone?: boolean;
  /** A rollback put its files back, even if it could not undo the rest, such as a commit. */
  restored?: boolean;
  /** For an unknown outcome, what a person found. */
  resolved?: "applied" | "not-applied";
  /** The session of the sub-agent that it runs, and what that and those below it used. */
  child?: string;
  childSpend?: { usage: TokenUsage; cost: number | null };
  /** The to-do list that it set. */
  todos?: Todo[];
}

export interface TraceVerdict {
  /** `ask`: the question is open, or was never settled. `unattended`: nobody could be asked. */
  decision: "allow" | "deny" | "ask" | "unattended";
  rule: string;
  /** Policy was only being tried out, so the call went ahead whatever `decision` says. */
  observed?: boolean;
  /** The agent that ran the call put the question to its own user. */
  delegated?: boolean;
  /** If people were asked: how many had to agree, and who answered. */
  question?: { at: number; approvers: number; reason: string | null; answers: TraceAnswer[] };
}

interface TraceAnswer {
  by: string;
  at: number;
  decision: "allow" | "deny";
  scope: "once" | "session" | "always";
  note?: string;
  /** They changed the arguments. */
  edited?: boolean;
}

/** `afterRound` is the last round that had started by then, or 0. */
export type TraceEvent = { seq: number; at: number; actor: string; afterRound: number } & TraceEventData;

export type TraceEventData =
  | { kind: "crash" | "resume" | "park" }
  | { kind: "stop"; status: RunStatus; error?: RunError }
  | { kind: "summary"; usage: TokenUsage; cost: number | null }
  | { kind: "compaction"; through: number; before: number; after: number }
  | { kind: "undo"; calls: string[]; left: string[]; paths: string[]; reverts: boolean; applied?: boolean }
  | { kind: "undo-refused"; calls: string[]; rules: string[]; reason: string | null }
  | { kind: "review"; accepted: string[]; rejected: string[]; applied: boolean }
  | { kind: "resolution"; call: string; applied: boolean }
  | { kind: "provider-call"; tool: string }
  | { kind: "notice" | "steer" | "check"; text: string | null };

export interface Cause {
  /** `caller`: whoever made an outside call. */
  whose: "model" | "caller" | "tool" | "policy" | "provider" | "budget" | "user";
  round?: number;
  call?: string;
  message: string;
}

/** The bulky parts of a call, which a trace leaves out. */
export interface CallDetail extends Diffs {
  args: JsonObject | null;
  /** The caller's own name for an outside call. It is erased with the arguments. */
  key?: string;
  /** What the model was told, or as much of an outside call's output as a model would be. */
  output?: string | null;
  sideEffects?: Effect[];
}

export interface Diffs {
  diff: FileDiff[];
  /** How many more paths changed than `diff` has room for. */
  morePaths?: number;
  /** One line for what commands changed in git's own folder and in paths that git ignores. */
  generated?: string;
}

export interface FileDiff {
  path: string;
  /** Such as "created a.md (12 bytes)". */
  title: string;
  /** Hunks of a unified diff. */
  lines: string[];
  /** Why there are none: the file holds secrets, a version is erased or lost, or it is past the limit. */
  withheld?: "hidden" | "gone" | "too-large";
}
