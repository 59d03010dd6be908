import type { CutCause, RoundStop } from "../journal/conversation-records.ts";
import { plural } from "../text.ts";

const skips: Record<CutCause, string> = {
  failure: "an earlier call failed",
  surprise: "an earlier result was not as expected",
  job: "an earlier call started a job, and had not finished",
  blind: "it was written before an earlier result was known",
  "stray-closer": "a body was cut short",
  "orphan-think": "it was part of your reasoning",
  cancel: "it was cancelled",
  refusal: "the provider withdrew the response",
  "new-input": "the user sent a new message first",
  fork: "this session was forked before it, though it may have run in the original",
  rollback: "the user rolled the session back",
  review: "the user reviewed the dry run first",
};

const endings: Partial<Record<RoundStop, string>> = {
  length: "the output limit was reached",
  "over-budget": "the budget for this response ran out",
  cut: "the response was stopped",
  ahead: "the response was paused",
  end: "it was never closed",
  silent: "the provider fell silent",
  crashed: "the run was interrupted",
};

const draft = (characters: number, ending: string) =>
  `Its body is kept as a draft of ${plural(characters, "character")}, which ends with:\n${ending}\n[end of draft]`;

export const callWords = {
  skipped: (cause: CutCause) => `Not run: ${skips[cause]}.`,
  behindNearMiss: "Not run: it removes something, and a tag before it did not run.",
  behindFailedCommand: "Not run: an earlier command exited with an error.",
  repeatsReasoning: (call: string) => `The same as ${call} in your reasoning, so it ran only once.`,
  cannotBeStaged: "Not run: this is a dry run, and only reads and changes to files can be staged.",
  notFinished: "Not finished yet: see the results before it.",
  incomplete: (stop: RoundStop | undefined) => `Not run: ${endings[stop ?? "end"] ?? "the connection dropped"}.`,
  draftKept: (call: string, characters: number, ending: string) =>
    `${draft(characters, ending)} Send only the rest, from the very next character, with continue_call call="${call}".`,
  refusedMidBody: "It was stopped before its body was complete. Deal with the cause, then write the whole call again.",
  refusedDraftKept: (call: string, characters: number, ending: string) =>
    `${draft(characters, ending)} As it stands it would be refused again. Once you have dealt with the cause, send ` +
    `only the rest with continue_call call="${call}", plus any argument to change.`,

  denied: (reason: string) => `Not allowed: ${reason}`,
  unattended: (reason: string) => `Not run: it needs approval, and nobody can be asked. ${reason}`,
  declined: (note: string | undefined) => `The user said no${note ? `: ${note}` : "."}`,
  approvalExpired: "Not run: the request for approval expired.",
  changedSincePreview:
    "Conflict: its target changed after the approver saw the preview, so nothing was done. Read it again.",
  edited: (edits: string) => `The user changed these arguments first: ${edits}`,
  cannotBeEdited: "Not run: an approver changed its arguments, which its framework does not allow.",
  cannotBeRestored:
    "Not run: its arguments no longer give the values that were checked, and those cannot be restored. Make the call again.",
  holdsPlaceholder: (placeholder: string) =>
    `Not run: ${placeholder} only stands for a value that is withheld. Leave that part alone, or give the real value.`,
  valueGone: (argument: string) => `it needs ${argument}, which redaction kept from being stored`,
  notGivenAgain: (what: string) => `it needs its run's ${what}, which is never stored and was not given again`,
  interruptedRedacted: "It was interrupted while it was running, and its redacted arguments are gone.",
  changesDiscarded: (why: string, output: string) =>
    `${why}\nThe command ran, but none of its file changes were kept. Its output:\n${output}`,
  approvalFailed: (cause: string) => `Not run: asking for approval failed: ${cause}`,
  policyFailed: (cause: string) => `the policy could not be evaluated: ${cause}`,
  otherVersion: (tool: string) => `Not run: ${tool} has changed since this call was written.`,
  needsWorkspace: "This tool names a path, but there is no workspace.",
  workspaceBusy: "Not run: another session kept the workspace busy for too long.",
  changedMeanwhile: (path: string, diff: string) =>
    `Conflict: ${path} changed while this call was waiting, so nothing was written. Read it again.\n${diff}`,
  timedOut: (timeoutMs: number) => `It did not finish within ${timeoutMs} ms.`,
  cancelled: "It was cancelled while it was running.",
  interrupted: "It was interrupted while it was running.",
  changedSinceInterruption: (path: string) => `It was interrupted, and ${path} has changed since.`,
  toolGone: (tool: string) => `It was interrupted while it was running, and ${tool} has since changed or gone.`,
  outcomeUnknown: "Nobody can tell whether it took effect. Do not repeat it: check, or tell the user.",
  repeatsUnknown: (call: string) =>
    `Not run: ${call} was the same call, and it may have taken effect. It stays refused until the user resolves ${call}.`,
  repeatsUnknownNearby: "Not run: another agent of this run made the same call, and it may have taken effect.",
  unfitContext: (tool: string, problem: string) => `Not run: the host's context is not what ${tool} needs. ${problem}`,
  neverStarted: "Not run: it was interrupted before it had changed anything.",
  awaitsApproval: (reason: string) => `Not run yet: it waits for approval. ${reason}`.trim(),
  neverReported: "Its agent did not report how it ended.",
  leftNoChange: "Its agent did not report it, and it changed nothing.",
  changedBeyondEdit: "Its file changed in more ways than it asked for, so someone else may have edited it too.",
  hostRefused: "Not run: another part of the same request was refused.",
  reconciled: "It was found to have taken effect.",

  noSuchCall: (call: string) => `There is no earlier call ${call}.`,
  alreadyApplied: (call: string) => `${call} has taken effect, or may have, so it cannot be submitted again.`,
  notWhole: (call: string) => `${call} did not arrive whole, so it cannot be redone. Continue it or write it again.`,
  notCutOff: (call: string) => `${call} left no draft to continue. Redo it or write it again.`,
  overlapDropped: (characters: number) =>
    `The first ${plural(characters, "character")} repeated the draft and were dropped.`,
  joinedToDraft: (call: string) => `This body took up where the draft of ${call} ended, so the two were joined.`,
  draftUnused: (call: string) =>
    `Only this body was used, and it does not begin as the draft of ${call} did. If it was meant as the rest of ` +
    `that draft, send it with continue_call call="${call}".`,

  omitted: (characters: number, call: string) =>
    `[${plural(characters, "character")} omitted; read_artifact id="${call}" has the whole output]`,
  lost: (characters: number) => `[${plural(characters, "character")} were too many to keep]`,
  imagesLeftOut: (count: number, output = "") =>
    `${output}\n[${plural(count, "image")} left out: too many, too large, or not PNG, JPEG, GIF or WebP]`.trimStart(),
  image: (name: string) => `<attachment name=${JSON.stringify(name)}/>`,
  unprintable: "[the output could not be written as JSON]",
  attachment: (name: string, text: string) => `<attachment name=${JSON.stringify(name)}>\n${text}\n</attachment>`,
};
