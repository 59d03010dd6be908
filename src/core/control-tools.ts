// The tools by which a model steers the loop. They have no effect of their own.

export const FINISH = "finish";
export const REDO = "redo";
export const CONTINUE = "continue_call";
/** Calls a tool whose definition was deferred to save tokens. */
export const CALL_TOOL = "call_tool";
/** Takes back a call that waits for approval. */
export const WITHDRAW = "withdraw_call";
/** Cancels the job that a call has started. */
export const CANCEL_JOB = "cancel_job";
