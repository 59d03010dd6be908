import type { Json } from "./json.ts";
import type { ToolContext, ToolResult } from "./tool.ts";

// A job is work that a call has started in another system, and that ends after the call's tool has returned.

export const JOB_LIMITS = {
  openPerSession: 20,
  handleChars: 8192,
  messageChars: 500,
  callbackBytes: 256 * 1024,
  callbacksPerJob: 100,
};

/** What a tool gives in place of a result. */
export interface JobStart {
  handle: unknown;
  message?: string;
  pollAfterMs?: number;
}

/** How a job stands. `failed` and `cancelled` both say that it has stopped and had no effect. */
export type JobStatus =
  | { status: "running"; message?: string; pollAfterMs?: number }
  | ({ status: "done" } & Partial<Pick<ToolResult, "output" | "summary" | "images" | "mcp">>)
  | { status: "failed" | "unknown"; error: string }
  | { status: "cancelled" };

/** How a tool follows its jobs, with every default filled in. */
export interface JobControl {
  deadlineMs: number;
  pollEveryMs: number;
  poll?(handle: Json, context: ToolContext): Promise<JobStatus | undefined>;
  cancel?(handle: Json, context: ToolContext): Promise<JobStatus | undefined>;
  onCallback?(body: Json, signal: AbortSignal): Promise<JobStatus | undefined>;
}

/** The one call that a callback's token is good for. `identity` tells its session from a later one of the same id. */
export interface CallbackClaim {
  tenant: string;
  session: string;
  identity: string;
  call: string;
}

/** Makes and checks the URLs on which other systems report. */
export interface Callbacks {
  /** Throws a ToolError if no public URL is known. */
  urlFor(claim: CallbackClaim): string;
  /** Nothing, unless `urlFor` made this token. */
  claimOf(token: string): CallbackClaim | undefined;
}
