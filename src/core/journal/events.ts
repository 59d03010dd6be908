import { targetOf } from "../arguments.ts";
import { type Exit, exitOf } from "../ending.ts";
import { isObject } from "../json.ts";
import type { TokenUsage } from "../model.ts";
import { oneLine } from "../text.ts";
import type { Outcome } from "../tool.ts";
import type { CutCause, RoundStop, RunError, RunStatus } from "./conversation-records.ts";
import type { JournalRecord } from "./records.ts";
import type { RunState } from "./rounds.ts";
import { type Savings, savingsOf } from "./savings.ts";
import { totalCharge } from "./spending.ts";
import type { SessionState } from "./state.ts";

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
  /** After a dry run: what is waiting to be accepted. */
  staged?: StagedWork;
}

export interface StagedWork {
  files: string[];
  diff: string;
  /** Give it to `review`, which then applies nothing that was staged later. */
  previewId: string;
}

export type RunEvent =
  | { type: "run.started"; session: string; run: number; resumed?: true }
  | { type: "run.steered"; by: string; text: string }
  | { type: "round.started"; round: number }
  /** Prose, without tags, released once the calls before it have succeeded. */
  | { type: "text"; text: string }
  | { type: "reasoning"; text: string }
  /** A progress note for the user, from a model that does not write those as text. It has streamed as `reasoning`. */
  | { type: "note"; text: string }
  | { type: "call.opened"; call: string; tool: string }
  | { type: "call.progress"; call: string; tool: string; target: string; characters: number }
  | { type: "call.running"; call: string; message: string }
  | { type: "provider.called"; tool: string; target: string }
  | ({ type: "call.settled"; call: string; tool: string; outcome: Outcome; target: string; summary: string } & Exit)
  | { type: "context.compacted"; before: number; after: number }
  | { type: "round.cut"; round: number; cause: CutCause; call?: string }
  | { type: "round.ended"; round: number; stop: RoundStop; usage: TokenUsage; cost?: number }
  | { type: "notice"; kind: NoticeKind; message: string }
  | ({ type: "run.ended" } & RunResult);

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
  | "repair";

/** The event that a record stands for, given the state just after it. */
export function eventOf(record: JournalRecord, { conversation }: SessionState): RunEvent | undefined {
  const round = conversation.run?.rounds.length ?? 0;
  switch (record.type) {
    case "run.steered":
      return { type: "run.steered", by: record.actor ?? "", text: record.content.text };
    case "round.started":
      return { type: "round.started", round };
    case "call.settled": {
      const { call, tool, outcome } = record.facts;
      const { target, summary, observation } = record.content;
      const told = { target, summary: summary ?? oneLine(observation, 300), ...exitOf(record.facts) };
      return { type: "call.settled", call, tool, outcome, ...told };
    }
    case "round.cut":
      return { type: "round.cut", round, cause: record.facts.cause, call: record.facts.call };
    case "round.ended": {
      const { stop, usage, cost } = record.facts;
      return { type: "round.ended", round, stop, usage, ...(cost !== undefined && { cost }) };
    }
    case "provider.called": {
      const { input } = record.content;
      return { type: "provider.called", tool: record.facts.tool, target: isObject(input) ? targetOf(input) : "" };
    }
    case "context.compacted":
      return { type: "context.compacted", before: record.facts.before, after: record.facts.after };
    case "notice": {
      const { kind, file } = record.facts;
      return { type: "notice", kind, message: file ? `Added the instructions in ${file}.` : record.content.text };
    }
    default:
      return undefined;
  }
}

export function resultOf(
  session: string,
  run: RunState | undefined,
  { status, text, error, waiting }: Pick<RunResult, "status" | "text" | "error" | "waiting">,
): RunResult {
  const { rounds = [], summaries = [] } = run ?? {};
  const spent = totalCharge([...rounds.flatMap(({ end }) => end ?? []), ...summaries]);
  const result = { session, status, text, rounds: rounds.length, ...spent, saved: savingsOf(rounds) };
  return { ...result, ...(error && { error }), ...(waiting && { waiting }) };
}
