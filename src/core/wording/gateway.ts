import type { Approval } from "../policy.ts";

type Waiting = Pick<Approval, "session" | "call" | "reason">;

/** What the models of other agents read, through the gateway or a hook. */
export const gatewayWords = {
  instructions:
    "Legato checks and records these calls. If one waits for approval, tell the user, and make the same call again " +
    "once it is answered.",
  pending: ({ session, call, reason }: Waiting) =>
    `Not run yet: it waits for approval. ${reason} Tell the user that \`legato approvals\` or Legato's console shows ` +
    `${call} of session ${session}. Then make exactly the same call again.`,
  waiting: ({ session, call }: Waiting) => `Waiting for approval of ${call} in Legato session ${session}.`,
  running: "Still running.",
  jobRuns: (status: string) => `${status}\nSend the same call again to get its outcome. That does not start it again.`,
  busy: "Not run: another process is using this Legato session. Try again shortly.",
  otherCallRuns: "another call of this session is still running. Try again once it has ended.",
  resent: (call: string) =>
    `[This is the result of ${call}, the same call, whose answer did not reach you. It was not run again. To repeat it on purpose, call again.]`,
  undone: "[The user has since rolled this call back.]",
  unknownTool: (name: string) => `There is no tool ${name}.`,
  keyRevoked: "the key has been revoked.",
  settingsChanged: "the tenant's settings changed while it waited. Make the call again.",
  hookFailed: (cause: string) => `Legato could not check this call, so it was not run: ${cause}`,
  ownCommand: "only the user may answer Legato's questions or change what it enforces.",
};
