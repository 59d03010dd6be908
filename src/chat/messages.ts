import type { JsonObject } from "../core/json.ts";
import type { Outcome } from "../core/tool.ts";

// A conversation as its end user may see it. Rules, approvers' names and notes, costs and the text of errors stay out.

export interface ChatMessage {
  /** The id that its sender gave it, or else one that starts with `run-` and the run's number. */
  id: string;
  role: "user" | "assistant";
  run: number;
  parts: ChatPart[];
  /** Of a user's message: who wrote it, and how many files came with it. */
  user?: string;
  attachments?: number;
  /** Of the assistant's. A message can be `done` while one of its calls still waits. */
  status?: "running" | "done" | "cancelled" | "failed";
  error?: ChatError;
  /** The final answer, if the run was given a schema for it. */
  output?: unknown;
}

export interface ChatError {
  code: string;
  message: string;
}

export type ChatPart = ChatText | ChatCall;

export interface ChatText {
  type: "text" | "reasoning";
  text: string;
}

/** `waiting` is for approval, and an `approved` call has yet to run. */
export type ChatCallStatus = "running" | "waiting" | "approved" | "withdrawn" | Outcome;

export interface ChatCall {
  type: "call";
  call: string;
  tool: string;
  /** A value that policy redacts is a placeholder. */
  args: JsonObject;
  status: ChatCallStatus;
  /** Present while the reader may answer it. */
  question?: { id: string; reason: string; findings?: string[]; expiresAt?: number };
  /** Present while the job that it started is running. */
  job?: { deadline: number; message?: string };
  /** What the tool returned, if it succeeded. */
  output?: unknown;
  /** `output` is only the first 64 KiB of the output's text. */
  truncated?: true;
}

/** Some runs of a session, oldest first. */
export interface Transcript {
  messages: ChatMessage[];
  /** Give it as `before` for the runs ahead of these. `null` if there are none. */
  before: number | null;
}

/** What a card says of a call that did not succeed. The tool's own error is for the model, and may name anything. */
const PROBLEMS: Partial<Record<ChatCallStatus, string>> = {
  denied: "This was not allowed, and did not run.",
  withdrawn: "This was withdrawn, and did not run.",
  invalid: "The request was not valid, and did not run.",
  incomplete: "The request was cut short, and did not run.",
  skipped: "This was skipped, and did not run.",
  failed: "This failed.",
  unknown: "It is not known whether this took effect. It was not tried again.",
};

export function problemOf({ status }: ChatCall): string | undefined {
  return PROBLEMS[status];
}

export function hasEnded(call: ChatCall): boolean {
  return call.status === "ok" || problemOf(call) !== undefined;
}

/** True if the message may still change. */
export function isOpen({ status, parts }: ChatMessage): boolean {
  return status === "running" || parts.some((part) => part.type === "call" && !hasEnded(part));
}

/** A run's own message can quote a provider, a path or a setting, so only its code is passed on. */
export function chatError(code: string): ChatError {
  return { code, message: "The assistant could not finish its reply." };
}

/** One name for a call and its question, so that an answer counts only for what was shown. */
export function approvalIdOf({ call, question }: ChatCall): string {
  return question ? `${call}.${question.id}` : call;
}

/** The run that one of Legato's own message ids belongs to. */
export function runOfId(id: string): number | undefined {
  const [, run] = /^run-(\d{1,9})(?:\.|$)/.exec(id) ?? [];
  return run === undefined ? undefined : Number(run);
}
