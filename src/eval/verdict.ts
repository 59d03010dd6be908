import type { Flow } from "../core/journal/conversation-records.ts";
import { dollars } from "../core/price.ts";
import { grouped, plural } from "../core/text.ts";
import type { TagUse } from "./conduct.ts";
import { type FlowSummary, groupsOf, isJudged, type Trial } from "./results.ts";
import { isBeyondChance, percent, rateInterval, sumOf } from "./statistics.ts";

/** Two texts whose lengths differ by less than this share count as equally long. */
const SAME_LENGTH = 0.15;
/** With fewer trials in a flow, even a clean sheet leaves room for one failure in ten. */
const ENOUGH_TRIALS = 35;

const TAG_FAULTS: Record<Exclude<TagUse, "followed">, string> = {
  ignored: "made native calls instead",
  misplaced: "fenced or misplaced them",
  malformed: "wrote them wrongly",
  unused: "wrote none",
};

type Direction = "same" | "less" | "more";

/** A flow against `classic`, trial by trial: the same case and the same repeat. */
interface Comparison {
  flow: Flow;
  pairs: number;
  passes: { direction: Direction; beyondChance: boolean; own: number; classic: number };
  /** `ratio` is absent if `classic` wrote nothing. */
  words: { direction: Direction; beyondChance: boolean; ratio?: number };
}

export interface Verdict {
  model: string;
  comparisons: Comparison[];
  /** Of the flows that passed every case. */
  cheapest?: Flow;
  /** All of it, for people. */
  lines: string[];
}

/** One for each model that ran in several flows. */
export function verdictsOf(summaries: FlowSummary[], trials: Trial[]): Verdict[] {
  return groupsOf(summaries, ({ model }) => model).flatMap((all) => {
    const [{ model }] = all;
    const flows = all.filter(({ judged }) => judged > 0);
    const own = trials.filter((trial) => trial.model === model && isJudged(trial));
    const casesIn = (flow: Flow) =>
      [...new Set(trials.filter((one) => one.model === model && one.flow === flow).map((one) => one.case))].join("\n");
    // A flow that was given other cases may be cheaper for that reason alone.
    const isFair = all.every(({ flow }) => casesIn(flow) === casesIn(all[0].flow));
    if (all.length < 2 || flows.length === 0) return [];
    const comparisons = flows.flatMap(({ flow }) => (flow === "classic" ? [] : compare(flow, own)));
    const ranked = flows
      .filter(({ status }) => status === "passed" && isFair)
      .sort((a, b) => (a.cost ?? 0) - (b.cost ?? 0) || a.tokens - b.tokens);
    const lines = [
      ...flows.flatMap(tagLine),
      ...comparisons.map(comparisonLine),
      isFair ? choiceLine(ranked[0], all, comparisons) : "The flows ran different cases, so none is named cheapest.",
      ...cautionLine(ranked[0], flows),
    ];
    return [{ model, comparisons, cheapest: ranked[0]?.flow, lines }];
  });
}

function compare(flow: Flow, trials: Trial[]): Comparison[] {
  const pairs = groupsOf(trials, (trial) => `${trial.repeat} ${trial.case}`).flatMap((group) => {
    const [own, classic] = [flow, "classic"].map((wanted) => group.find((trial) => trial.flow === wanted));
    return own && classic ? [{ own, classic }] : [];
  });
  if (pairs.length === 0) return [];
  const measure = (amount: (trial: Trial) => number, tolerance: number) => {
    const directionOf = (own: number, classic: number): Direction => {
      if (Math.abs(own - classic) <= tolerance * Math.max(own, classic)) return "same";
      return own < classic ? "less" : "more";
    };
    const [own, classic] = [sumOf(pairs, (pair) => amount(pair.own)), sumOf(pairs, (pair) => amount(pair.classic))];
    const direction = directionOf(own, classic);
    const each = pairs.map((pair) => directionOf(amount(pair.own), amount(pair.classic))).filter((d) => d !== "same");
    const agreeing = each.filter((other) => other === direction).length;
    const against = each.length - agreeing;
    return { direction, beyondChance: agreeing > against && isBeyondChance(agreeing, against), own, classic };
  };
  const passes = measure(({ status }) => Number(status === "passed"), 0);
  const { own, classic, ...words } = measure((trial) => trial.words, SAME_LENGTH);
  return [{ flow, pairs: pairs.length, passes, words: { ...words, ratio: classic > 0 ? own / classic : undefined } }];
}

function tagLine({ flow, tags, judged }: FlowSummary): string[] {
  if (!tags) return [];
  const faults = Object.entries(TAG_FAULTS).flatMap(([use, fault]) => {
    const count = tags[use as TagUse];
    return count ? `; in ${count} it ${fault}` : [];
  });
  const { followed = 0 } = tags;
  const share = `${followed} of ${plural(judged, "trial")} (${likely(followed, judged)})`;
  return [`In ${flow} it followed the tags in ${share}${faults.join("")}.`];
}

function comparisonLine({ flow, pairs, passes, words }: Comparison): string {
  const doubt = ({ direction, beyondChance }: Comparison["words"]) => {
    if (direction === "same") return "";
    return beyondChance ? " (beyond chance)" : " (could be chance)";
  };
  const often = { same: "as often", less: "less often", more: "more often" }[passes.direction];
  const much = { same: "about as much", less: "less", more: "more" }[words.direction];
  const ratio = words.ratio === undefined ? "" : `, ${percent(words.ratio)} of the words`;
  const counts = `${passes.own} against ${passes.classic} of ${pairs}`;
  return `Against classic, ${flow} passed ${often}, ${counts}${doubt(passes)}, and wrote ${much}${ratio}${doubt(words)}.`;
}

function choiceLine(best: FlowSummary | undefined, flows: FlowSummary[], comparisons: Comparison[]): string {
  const open = flows.filter(({ status }) => status === "error" || status === "skipped").map(({ flow }) => flow);
  const unfinished = open.length > 0 ? ` Not fully tried: ${open.join(", ")}.` : "";
  if (!best) return `No flow passed every case.${unfinished}`;
  const classic = flows.find(({ flow, judged }) => flow === "classic" && judged > 0);
  const price = ({ cost, tokens }: FlowSummary) => (cost ? dollars(cost) : `${grouped(Math.round(tokens))} tokens`);
  const against = classic && classic !== best ? `, against ${price(classic)} in classic` : "";
  const writesLess = comparisons.some(({ flow, words }) => flow === best.flow && words.direction === "less");
  const caveat = writesLess ? " Some of that saving comes from writing less." : "";
  return `The cheapest flow that passed every case is ${best.flow}: ${price(best)} a trial${against}.${caveat}${unfinished}`;
}

function cautionLine(best: FlowSummary | undefined, flows: FlowSummary[]): string[] {
  const { flow, passed, judged } = best ?? flows.reduce((a, b) => (b.passed > a.passed ? b : a));
  if (judged >= ENOUGH_TRIALS) return [];
  const evidence = `${flow} passed ${passed} of ${judged}, so its true rate is ${likely(passed, judged)}`;
  return [`These are few trials: ${evidence}. More --repeats narrow that.`];
}

function likely(successes: number, trials: number): string {
  const [low, high] = rateInterval(successes, trials);
  return `likely ${percent(low)} to ${percent(high)}`;
}
