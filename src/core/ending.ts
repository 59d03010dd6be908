/** Both are absent unless the call is a command that exited with a code other than 0. */
export interface Exit {
  /** 128 + n for signal n. */
  exitCode?: number;
  /** The command does more than read, so its failure stops the effects written behind it. */
  halts?: boolean;
}

/** How a call ended. The outcome `ok` says that a command ran and its changes landed, whatever its exit code. */
export interface Ending<Outcome extends string = string> extends Exit {
  outcome: Outcome;
}

export function exitOf({ exitCode, halts }: Exit): Exit {
  return { ...(exitCode && { exitCode }), ...(halts && { halts }) };
}

/**
 * The outcome as a reader should be told it. A command that exited with an error has `failed`. `exited` is neither
 * success nor failure: it is code 1 from a command that only reads, which is how `grep` and `test` say no.
 */
export function shownOutcome<Outcome extends string>(ending: Ending<Outcome>): Outcome | "failed" | "exited" {
  const { outcome, exitCode = 0, halts } = ending;
  if (outcome !== "ok") return outcome;
  if (halts || exitCode > 1) return "failed";
  return exitCode === 1 ? "exited" : outcome;
}

/** The same in words, such as "ok", "exit code 1" or "failed, exit code 128". */
export function outcomeText(ending: Ending): string {
  const shown = shownOutcome(ending);
  if (ending.outcome !== "ok" || !ending.exitCode) return shown;
  return `${shown === "failed" ? "failed, " : ""}exit code ${ending.exitCode}`;
}
