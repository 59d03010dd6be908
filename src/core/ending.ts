/** Whether a result was the one that was expected. One that was `missed` is a surprise, and nothing behind it runs. */
export type Prediction = "held" | "missed";

export interface Exit {
  /** A command's, if it was not 0; 128 + n for signal n. */
  exitCode?: number;
  /** The command does more than read, so its failure stops the effects written behind it. */
  halts?: boolean;
  /** Present if the tool checked the result against an expectation. */
  prediction?: Prediction;
}

/** How a call ended. The outcome `ok` says that a command ran and its changes landed, whatever its exit code. */
export interface Ending<Outcome extends string = string> extends Exit {
  outcome: Outcome;
}

export function exitOf({ exitCode, halts, prediction }: Exit): Exit {
  return { ...(exitCode && { exitCode }), ...(halts && { halts }), ...(prediction && { prediction }) };
}

/**
 * The outcome as a reader should be told it. A command that exited with an error has `failed`. `exited` is neither
 * success nor failure: it is code 1 from a command that only reads, which is how `grep` and `test` say no, or it
 * is a failure that was expected.
 */
export function shownOutcome<Outcome extends string>(ending: Ending<Outcome>): Outcome | "failed" | "exited" {
  const { outcome, exitCode = 0, halts, prediction } = ending;
  if (outcome !== "ok") return outcome;
  if (exitCode > 0 && prediction === "held") return "exited";
  if (halts || exitCode > 1) return "failed";
  return exitCode === 1 ? "exited" : outcome;
}

/** The same in words, such as "ok", "exit code 1" or "failed, exit code 128". */
export function outcomeText(ending: Ending): string {
  const shown = shownOutcome(ending);
  if (ending.outcome !== "ok" || !ending.exitCode) return shown;
  return `${shown === "failed" ? "failed, " : ""}exit code ${ending.exitCode}`;
}
