import type { RoundStop } from "../journal/conversation-records.ts";

const brokenOff = "Your response broke off. Carry on from there, without repeating what was applied.";

const stops: Partial<Record<RoundStop, string>> = {
  length: "Your response reached the output limit. Carry on from there.",
  ahead: "Your response was paused until a slow call had ended. Carry on from there.",
  "over-budget": brokenOff,
  interrupted: brokenOff,
  silent: brokenOff,
  crashed: brokenOff,
  failed: brokenOff,
};

export const receiptWords = {
  heading: "[Legato receipts]",
  stop: (stop: RoundStop) => stops[stop],
  failure: "Your response was stopped at this call. Nothing after it ran.",
  asExpected: ", as expected",
  blind: (call: string) => `What you wrote after ${call} was dropped, because you had not seen its result yet.`,
  behindJob: (call: string) => `Whatever you wrote after ${call} was dropped, because its result was not known.`,
  orphanThink: "You closed </think> without opening it, so the calls before it were taken as real ones.",
  cancel: "The user interrupted your response.",
  refusal: "The provider withdrew your response.",
  canRedo:
    'A call that arrived whole and did not apply can be sent again with redo call="…", plus any argument to change.',
  repeating: "You are repeating calls that give the same results. Do something different, or say what is in the way.",
  empty: "Your reply held no answer and no call. Make your next call, or give your answer.",
  madeUp:
    "Results come only from Legato, so what you wrote did nothing. Make a call, or answer the user in plain words.",
  allApplied: "Make your next call, or if the task is complete, tell the user so in a sentence.",
  stillUnmade: "The call that did not run has still not been made, so its work is not done.",
  goOn: "Carry on.",
  many: (first: string, last: string, count: number) => `${first} to ${last} (${count} calls)`,
  data: (text: string, mark: string) => `<data ${mark}>\n${text}\n</data ${mark}>`,
};

/** Stand-ins that keep a history acceptable to providers. */
export const historyWords = {
  nothingSaid: "[interrupted]",
  noText: "…",
  noOutput: "(no output)",
  call: (name: string, args: string) => `\n[Called ${name} with ${args || "{}"}]\n`,
  result: (name: string, text: string, isError: boolean) =>
    `[${isError ? "Error from" : "Result of"} ${name}]\n${text}`,
};

export const noticeWords = {
  resumed: "The run had stopped and is now resumed.",
  undone: (calls: string, paths: string) => `These calls were undone: ${calls}.${paths && ` Restored: ${paths}.`}`,
  notUndone: (calls: string) => `These could not be undone, and their effects stand: ${calls}.`,
  perhapsUndone: (calls: string) => `Nobody can tell whether these were undone, so check before you act: ${calls}.`,
  reviewed: (accepted: string, rejected: string) =>
    `The user reviewed your staged changes.${accepted && ` Applied: ${accepted}.`}${rejected && ` Rejected, and so as they were before: ${rejected}.`}`,
  rolledBack: "The user rolled this session back.",
  rollbackReverted: (calls: string) => `The user took a rollback back, so the file changes of ${calls} stand again.`,
  undoResolved: (call: string, applied: boolean, note: string) =>
    `The user checked ${call}: ${applied ? "its effect stands" : "it was undone"}.${note && ` ${note}`}`,
  resolved: (call: string, applied: boolean, note: string) =>
    `The user checked ${call}: it ${applied ? "took" : "did not take"} effect.${note && ` ${note}`}`,
};
