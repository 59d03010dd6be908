import { ToolError } from "../errors.ts";
import type { ChildReport } from "../journal/call-records.ts";
import type { Execution, Outcome } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import type { FileChange } from "../workspace.ts";

/** What came of a call. Each stage of the gate gives either the next stage's input or one of these. */
export interface CallResult extends Execution {
  /** A `pending` call waits for approval, or for the agent that runs it. It has no outcome in the journal. */
  outcome: Outcome | "pending";
  /** What was found to have changed, where the intent did not already say. */
  changes?: FileChange[];
  /** Those changes may be someone else's. */
  unattributed?: boolean;
  child?: ChildReport;
  durationMs?: number;
  /** It needed approval, and nobody could be asked. */
  unattended?: boolean;
  /** A catalogue withheld its tool, so policy was not asked. */
  withheld?: boolean;
  /** The hash of its request, if the gate has worked that out already. */
  request?: string;
}

export const PENDING: CallResult = { outcome: "pending", output: "" };

export function isResult(value: object): value is CallResult {
  return "outcome" in value;
}

/** A refusal for want of an approver, which decides a run's status. */
export class Unattended extends ToolError {
  constructor(reason: string) {
    super(callWords.unattended(reason), { outcome: "denied" });
  }
}

export function resultOfError(error: ToolError): CallResult {
  return { outcome: error.outcome, output: error.message, unattended: error instanceof Unattended };
}
