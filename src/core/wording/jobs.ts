import { JOB_LIMITS } from "../job.ts";

/** About calls whose work goes on in another system. */
export const jobWords = {
  cancel: "Cancel the job of a call (c3) that is still running, if the user no longer wants it.",
  running: "started as a job, and not finished",
  explained:
    "A job has no result yet, and may still fail. Legato tells you its outcome when it ends, so do not send it again " +
    "or wait for it. Do any work that does not depend on it, then tell the user that it is under way.",
  followUp: (call: string) => `Follow up on ${call}, whose job has ended.`,
  stillRuns: (call: string) => `Not run: ${call} is the same call, and its job is still running.`,
  notYet: (message: string | undefined) => `It has started as a job, and has not finished. ${message ?? ""}`.trim(),
  tooMany: `Not run: this session has ${JOB_LIMITS.openPerSession} jobs running, which is the most that it may. Wait for one to end, or cancel one.`,
  badHandle: `It started a job whose handle is not JSON of at most ${JOB_LIMITS.handleChars} characters, so the job cannot be followed.`,
  badStatus: 'The tool gave no status. It must return one such as { status: "running" }.',
  noCallbackUrl: (remedy: string) => `This tool needs a callback URL, and the host has none. ${remedy}`,

  notRunning: (call: string) => `${call} has no job running.`,
  someoneElses: (call: string) => `Not run: the job of ${call} needs the user, context and secrets that started it.`,
  mayNotCancel: "Not run: this run may change nothing, so it cannot cancel a job.",
  asked: (call: string) => `See the outcome of ${call}.`,

  stopped: (isLate: boolean) =>
    `${isLate ? "The job did not end by its deadline, and" : "The job"} was cancelled. Its tool confirmed that it had no effect.`,
  unconfirmed: (isLate: boolean, problem: string | undefined) =>
    `${isLate ? "The job did not end by its deadline" : "The job was cancelled"}, and its tool has not confirmed that it stopped.` +
    (problem ? ` The last try to ask it failed: ${problem}` : ""),
  toolGone: (tool: string) => `${tool} is not loaded in the version that started the job.`,
  toolStopped: (tool: string) => `${tool} has been stopped.`,
  notGiven: "The user, context or secrets that started the job are not at hand.",
  logLost: "What was known of its job has been erased or damaged.",
  revoked: "Whoever started the job has lost access, so it is no longer followed. It may still be running.",
  forked: "Its job was still running when this session was forked. The outcome goes to the original session.",
  reportedLate: (call: string, applied: boolean, data: string) =>
    `The job of ${call} has reported after all: it ${applied ? "took" : "did not take"} effect.\n${data}`,
};
