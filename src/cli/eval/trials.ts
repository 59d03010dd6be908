import { dollars, roundedCost } from "../../core/price.ts";
import type { Stop } from "../../eval/report.ts";
import type { Trial } from "../../eval/results.ts";
import type { PlannedTrial } from "./plan.ts";
import type { Ticker } from "./ticker.ts";
import { type Bench, runTrial, untried } from "./trial.ts";

/** After this many, a model is taken to be down in that flow. It may still work in another. */
const MOST_ERRORS_IN_A_ROW = 3;

/** Runs the plan, and gives a result for every trial in it, however early it stops. */
export async function runTrials(
  bench: Bench,
  plan: PlannedTrial[],
  { jobs = 1, maxCost }: { jobs?: number; maxCost?: number },
  ticker: Ticker,
): Promise<{ trials: Trial[]; stop?: Stop }> {
  const finished = new Map<PlannedTrial, Trial>();
  const errorsInARow = new Map<string, Trial[]>();
  const waiting = plan.values();
  let spent = 0;
  let isOverBudget = false;

  async function work(): Promise<void> {
    for (const planned of waiting) {
      if (bench.signal.aborted || isOverBudget) return;
      const { combination, speaker } = planned;
      const lane = `${combination.flow} ${combination.model}`;
      const errors = "stream" in speaker ? (errorsInARow.get(lane) ?? []) : [];
      const left = maxCost === undefined ? undefined : Math.max(0, roundedCost(maxCost - spent));
      ticker.started(planned);
      const trial =
        errors.length >= MOST_ERRORS_IN_A_ROW
          ? untried(planned, "error", errors.at(-1)?.problems[0] ?? "")
          : await runTrial(bench, planned, left);
      finished.set(planned, trial);
      errorsInARow.set(lane, trial.status === "error" ? [...(errorsInARow.get(lane) ?? []), trial] : []);
      spent += trial.cost ?? 0;
      isOverBudget ||= trial.status === "skipped" && !bench.signal.aborted;
      ticker.finished(trial, spent);
    }
  }
  await Promise.all(Array.from({ length: jobs }, work));

  const why = isOverBudget ? `The limit of ${dollars(maxCost ?? 0)} was reached.` : "It was cancelled.";
  const trials = plan.map((planned) => finished.get(planned) ?? untried(planned, "skipped", why));
  const wasStopped = trials.some(({ status }) => status === "skipped");
  return { trials, stop: wasStopped ? (isOverBudget ? "over-budget" : "cancelled") : undefined };
}
