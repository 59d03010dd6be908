import type { Flow } from "../core/journal/conversation-records.ts";
import { roundedCost } from "../core/price.ts";
import type { TagUse } from "./conduct.ts";
import { sumOf } from "./statistics.ts";

/** `error`: the trial could not be judged. `skipped`: the evaluation was stopped first. */
export type Status = "passed" | "failed" | "error" | "skipped";

export interface Combination {
  case: string;
  model: string;
  flow: Flow;
}

export interface Trial extends Combination {
  repeat: number;
  status: Status;
  problems: string[];
  session?: string;
  /** Its folder, if that was kept. */
  folder?: string;
  rounds: number;
  tokens: number;
  /** In dollars. Absent if the model has no price. */
  cost?: number;
  /** In the files that it made or changed. */
  words: number;
  tags?: TagUse;
  durationMs: number;
}

/** The repeats of one case, on one model, in one flow. */
export interface Result extends Combination {
  status: Status;
  passed: number;
  /** The trials that passed or failed. */
  judged: number;
  trials: Trial[];
}

/** One model in one flow, over every case. The last four are means over the judged trials. */
export interface FlowSummary extends Omit<Combination, "case"> {
  status: Status;
  passed: number;
  judged: number;
  tags?: Partial<Record<TagUse, number>>;
  words: number;
  rounds: number;
  tokens: number;
  cost?: number;
}

export const isJudged = ({ status }: Trial) => status === "passed" || status === "failed";
export const keyOf = (one: Combination) => JSON.stringify([one.case, one.model, one.flow]);
export const labelOf = (one: Combination) => `${one.case} (${one.model}, ${one.flow})`;

export function resultsOf(trials: Trial[], passRate: number): Result[] {
  return groupsOf(trials, keyOf).map((own) => {
    const count = (wanted: Status) => own.filter(({ status }) => status === wanted).length;
    const [passed, failed] = [count("passed"), count("failed")];
    // It has failed only if the trials that were not judged could not have saved it.
    const open = count("error") > 0 ? "error" : "skipped";
    const unmet = (own.length - failed) / own.length < passRate ? "failed" : open;
    const [{ case: name, model, flow }] = own;
    const status = passed / own.length >= passRate ? "passed" : unmet;
    return { case: name, model, flow, status, passed, judged: passed + failed, trials: own };
  });
}

export function summariesOf(results: Result[]): FlowSummary[] {
  return groupsOf(results, ({ model, flow }) => `${flow} ${model}`).map((own) => {
    const judged = own.flatMap(({ trials }) => trials.filter(isJudged));
    const mean = (amount: (trial: Trial) => number) => sumOf(judged, amount) / Math.max(1, judged.length);
    const tags: FlowSummary["tags"] = {};
    for (const trial of judged) if (trial.tags) tags[trial.tags] = (tags[trial.tags] ?? 0) + 1;
    const isPriced = judged.length > 0 && judged.every(({ cost }) => cost !== undefined);
    return {
      model: own[0].model,
      flow: own[0].flow,
      status: worstOf(own),
      passed: sumOf(own, ({ passed }) => passed),
      judged: judged.length,
      tags: Object.keys(tags).length > 0 ? tags : undefined,
      words: mean(({ words }) => words),
      rounds: mean(({ rounds }) => rounds),
      tokens: mean(({ tokens }) => tokens),
      cost: isPriced ? roundedCost(mean(({ cost = 0 }) => cost)) : undefined,
    };
  });
}

export function worstOf(items: { status: Status }[]): Status {
  const order = ["failed", "error", "skipped"] as const;
  return order.find((worst) => items.some(({ status }) => status === worst)) ?? "passed";
}

export function groupsOf<Item>(items: Item[], key: (item: Item) => string): [Item, ...Item[]][] {
  const groups = new Map<string, [Item, ...Item[]]>();
  for (const item of items) {
    const group = groups.get(key(item));
    if (group) group.push(item);
    else groups.set(key(item), [item]);
  }
  return [...groups.values()];
}
