import { CHECK } from "../project-checks.ts";
import { type Call, changesMadeBy } from "./call.ts";

/** What came of a check or a formatter that did not pass. */
export interface CheckFinding {
  call: string;
  /** `old`: it failed in the same way before the run. `not-run`: it was refused, could not start or timed out. */
  verdict: "failed" | "old" | "not-run";
  /**
   * For a failure. `reopens`: the run would have ended. `continues`: the model was to be asked again anyway. `ends`: the
   * run may not be reopened any more.
   */
  effect?: "reopens" | "continues" | "ends";
}

/** One run's changes, and the checks that have been made of them. */
export class CheckLog {
  /**
   * In the order in which they settled: the model's calls that may have changed files, and the calls of checks. While a
   * run stands ended, a person may repair what a check found, so a resume is listed too.
   */
  readonly history: (Call | "resumed")[] = [];
  readonly verdicts = new Map<string, CheckFinding["verdict"]>();
  /** The latest round after which a check was submitted. */
  afterRound?: number;
  reopenings = 0;
  /** The first check to fail through the run's changes, if nothing has changed since. */
  failing?: Call;

  settle(call: Call): void {
    const isChange = call.origin === "model" && (changesMadeBy(call).length > 0 || ranDirectly(call));
    if (isChange || call.check) this.history.push(call);
    if (isChange) this.failing = undefined;
  }

  find({ verdict, effect }: CheckFinding, call: Call): void {
    this.verdicts.set(call.id, verdict);
    if (effect === "reopens") this.reopenings++;
    if (verdict === "failed" && call.tool === CHECK) this.failing ??= call;
  }

  resume(): void {
    this.history.push("resumed");
    Object.assign(this, { reopenings: 0, failing: undefined });
  }
}

/** A command that ran on no overlay may have changed anything, and the journal does not say what. */
export function ranDirectly({ intent, overlay, settlement }: Call): boolean {
  if (settlement?.child) return settlement.child.ranDirectly === true;
  return intent?.tool === "run_command" && !intent.contained && !overlay;
}
