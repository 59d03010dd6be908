import { RequestError, type StopReason } from "@agentclientprotocol/sdk";
import { LegatoError, messageOf } from "../core/errors.ts";
import type { RunResult } from "../core/journal/events.ts";
import { listOf } from "../core/text.ts";

/** Throws for a failed run, since version 1 has no stop reason for one. */
export function stopReasonOf({ status, error }: RunResult): StopReason {
  switch (status) {
    case "done":
    case "stuck":
    case "needs-approval":
      return "end_turn";
    case "cancelled":
      return "cancelled";
    case "over-budget":
      return error?.code === "maxRounds" ? "max_turn_requests" : "max_tokens";
    case "failed":
      if (error?.code === "refusal") return "refusal";
      // The model did its turn, and the project's check is what failed.
      if (error?.code === "check") return "end_turn";
      throw new RequestError(RequestError.internalError().code, error?.message ?? "The run failed.", {
        code: error?.code,
      });
  }
}

/** What a stop reason leaves unsaid. */
export function remarksOn({ session, status, error, waiting }: RunResult): string[] {
  const why = error && status !== "cancelled" ? [error.message] : [];
  if (!waiting) return why;
  const next = `Answer with \`legato approvals\`, then run \`legato resume ${session}\`.`;
  return [...why, `Still waiting to run: ${listOf(waiting)}. ${next}`];
}

/** The cause goes in the message, which is the part that every editor shows. */
export function protocolErrorOf(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  const code = error instanceof LegatoError ? error.code : undefined;
  if (code === "missing-key") return RequestError.authRequired(undefined, messageOf(error));
  const like = code === "usage" ? RequestError.invalidParams() : RequestError.internalError();
  return new RequestError(like.code, messageOf(error), code && { code });
}
