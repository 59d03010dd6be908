/** About calls that still wait for approval after the conversation has moved on. */
export const pendingWords = {
  withdraw: "Take back a call (c3) that waits for approval, if the user no longer wants it.",
  waiting: "waiting for approval",
  queued: "waiting behind an earlier call",
  explained:
    "A waiting call has not run. Legato runs it once it is approved, and then tells you. Do not send it again. " +
    "If the user no longer wants it, use withdraw_call.",
  followUp: (calls: string) => `Follow up on ${calls}, which waited for approval.`,
  withdrawn: (note: string | undefined) => `Not run: the request for approval was withdrawn${note ? `: ${note}` : "."}`,
  stillWaits: (call: string) => `Not run: ${call} is the same call, and it still waits for approval.`,
  notWaiting: (call: string) => `${call} is not waiting for approval, so it cannot be withdrawn.`,
};
