export const hookWords = {
  refused: (reason: string) => `Denied by a hook: ${reason}`,
  couldNotCheck: (hook: string, cause: string) => `Not run: the hook ${hook} could not check it: ${cause}`,
  note: (note: string, call?: string) => `A hook of the user's says${call ? `, of ${call}` : ""}: ${note}`,
  notDone: (reason: string) => `A hook of the user's says that the task is not done: ${reason}`,
  noReason: "it gave no reason.",
};

/** What people are told. */
export const hookMessages = {
  failed: (hook: string, cause: string) => `The hook ${hook} failed: ${cause}`,
  reopened: (reason: string) => `A hook sent the model back: ${reason}`,
  stillRefuses: (reason: string) => `A hook still refuses the result: ${reason}`,
};
