import type { Elicitation, FormValues, UnansweredReason } from "../elicitation.ts";

export interface ElicitationAsked {
  call: string;
  tool: string;
  /** Counts the call's questions, from 1. */
  number: number;
  mode: "form" | "url";
  user?: string;
  expiresAt: number;
}

export interface ElicitationEnded {
  call: string;
  number: number;
  action: "accept" | "decline" | "cancel";
  /** Present if no person chose that action. */
  reason?: UnansweredReason;
}

/** The questions that an MCP server asks during a call. One that a crash interrupted has no answer. */
export interface ElicitationRecords {
  "elicitation.requested": { facts: ElicitationAsked; content: { question: Elicitation } };
  /** The record's actor is who answered. */
  "elicitation.answered": { facts: ElicitationEnded; content: { values?: FormValues } };
}
