import { plural } from "../text.ts";

export const taskWords = {
  brief: (prompt: string) =>
    `[Legato: you are a sub-agent. Another agent gave you this job, and will see only your last message.]\n${prompt}`,
  emptyPrompt: "The prompt is empty. Say what the sub-agent is to do.",
  stopped: (cause = "It was interrupted.") => `[The sub-agent did not finish. ${cause}]`,
  made: (calls: string) => `[It had already run ${calls}.]`,
  jobsStopped: (commands: string) => `[Its background jobs were stopped when it ended: ${commands}.]`,
  changed: (paths: string) => `[It changed ${paths}.]`,
  inDoubt: (calls: string) => `[Nobody can tell whether its ${calls} took effect.]`,
  neverStarted: "Not run: the sub-agent had not started.",
  mayNotWrite: "Nothing may be changed in this run, so a sub-agent cannot write either.",
  notInDryRun: "A sub-agent's changes cannot be staged. Make them yourself.",
  tooMany: (most: number) => `One run may start ${plural(most, "sub-agent")}. Do the rest yourself.`,
  needsRun: "A sub-agent can be started only by a model's run.",
};

export const forkWords = {
  notice:
    "This conversation has been taken back to this point. Files may have changed since, and later calls may have run.",
  leftBehind: "Not run here: it belongs to the session that this one was forked from, and may have run there.",
};
