import type { Elicitation, ElicitationAnswer, FormValues, UnansweredReason } from "../elicitation.ts";

/** The questions that an MCP server asks during a call. One that a crash interrupted has no answer. */
export interface ElicitationRecords {
  "elicitation.requested": {
    facts: { call: string; tool: string; number: number; mode: Elicitation["mode"]; user?: string; expiresAt: number };
    content: { question: Elicitation };
  };
  /** The record's actor is who answered. With a `reason`, nobody did. */
  "elicitation.answered": {
    facts: { call: string; number: number; action: ElicitationAnswer["action"]; reason?: UnansweredReason };
    content: { values?: FormValues };
  };
}
