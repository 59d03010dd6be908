import { plural } from "../text.ts";

const fixIt = "Fix that, or say why you cannot. It runs again by itself after your next change.";

export const checkWords = {
  name: (isFormatter: boolean, command: string) =>
    `The project's ${isFormatter ? "formatter" : "check"} \`${command}\``,
  failed: (name: string, call: string) => `${name} (${call}) fails after your changes. ${fixIt}`,
  failedAnew: (name: string, call: string) =>
    `${name} (${call}) failed before your changes too, but these lines of its output are new. ${fixIt} Leave its older findings alone.`,
  unanswered: "It needs approval, and a run does not wait for a check to be approved.",
};

/** For people. The model is sent none of these. */
export const checkMessages = {
  passed: "passed",
  formatted: (files: number) => (files === 0 ? "no change" : `changed ${plural(files, "file")}`),
  failed: (name: string) => `${name} fails after this run's changes:`,
  old: (name: string) => `${name} failed before this run too, and reports nothing new.`,
  notRun: (name: string, why: string) => `${name} did not run to its end, and the model is not told. ${why}`,
  stillFails: (command: string, call: string) => `The project's check \`${command}\` still fails (${call}).`,
};
