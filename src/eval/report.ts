import { roundedCost } from "../core/price.ts";
import { type Baseline, type Change, changesSince, REPORT_FORMAT } from "./baseline.ts";
import { PLAYBACK_MODEL } from "./playback.ts";
import { type FlowSummary, keyOf, type Result, resultsOf, summariesOf, type Trial, worstOf } from "./results.ts";
import { sumOf } from "./statistics.ts";
import type { Suite } from "./suite.ts";
import { type Verdict, verdictsOf } from "./verdict.ts";

export type Stop = "cancelled" | "over-budget";

export interface Report {
  format: typeof REPORT_FORMAT;
  suite: string;
  status: "passed" | "failed" | "error" | Stop;
  /** Dollars spent on the models that have a price. */
  cost: number;
  results: Result[];
  flows: FlowSummary[];
  verdicts: Verdict[];
  baseline?: Change[];
}

export function reportOf(suite: Suite, trials: Trial[], { stop, baseline }: { stop?: Stop; baseline?: Baseline }) {
  const results = resultsOf(trials, suite.passRate);
  const flows = summariesOf(results);
  const changes = baseline && changesSince(baseline, results);
  // A failure that the baseline has too is known, and must not hide a new one by keeping CI red.
  const known = new Set(changes?.filter(({ change }) => change === "same" || change === "better").map(keyOf));
  const worst = worstOf(results.filter((result) => result.status !== "failed" || !known.has(keyOf(result))));
  const unstopped = worst === "skipped" ? "error" : worst;
  const live = flows.filter(({ model }) => model !== PLAYBACK_MODEL);
  return {
    format: REPORT_FORMAT,
    suite: suite.name,
    status: worst === "failed" && stop !== "cancelled" ? worst : (stop ?? unstopped),
    cost: roundedCost(sumOf(trials, ({ cost = 0 }) => cost)),
    results,
    flows,
    verdicts: verdictsOf(live, trials),
    baseline: changes,
  } satisfies Report;
}
