import type { JsonObject } from "./json.ts";
import type { Effect, Principal, Risk } from "./tool.ts";

export interface PolicyQuestion {
  tool: string;
  risk: Risk;
  /** With resolved paths. */
  effects: Effect[];
  /** Absent while the call is still arriving. The answer must then be no stricter than the final one can be. */
  args?: JsonObject;
  principal: Principal;
  context: unknown;
}

export interface Verdict {
  decision: "allow" | "ask" | "deny";
  /** The name of whatever decided. */
  rule: string;
  reason: string;
}

export type Policy = (question: PolicyQuestion) => Verdict | Promise<Verdict>;

export interface ApprovalRequest {
  session: string;
  call: string;
  tool: string;
  args: JsonObject;
  risk: Risk;
  effects: Effect[];
  /** A diff for file changes; otherwise the tool's own preview, or its arguments. */
  preview: string;
  /** Why policy asks. */
  reason: string;
  principal: Principal;
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
}

/** `note` goes to the model with a refusal; `by` names the person in the journal. */
export type ApprovalAnswer = boolean | { decision: "allow" | "deny"; note?: string; by?: string };
export type Approver = (request: ApprovalRequest) => ApprovalAnswer | Promise<ApprovalAnswer>;
