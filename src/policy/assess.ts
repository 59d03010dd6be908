import { messageOf } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import { pointerTo } from "../core/json-view.ts";
import type { Tally } from "../core/policy.ts";
import { originsOf } from "../core/targets.ts";
import { oneLine } from "../core/text.ts";
import { callWords } from "../core/wording/calls.ts";
import { policyWords } from "../core/wording/policy.ts";
import { matchesAsWritten } from "./commands/index.ts";
import { type Bindings, holds } from "./conditions.ts";
import { guards } from "./guards.ts";
import { type Objection, type Situation, termsOf } from "./objection.ts";
import { type ActiveRule, type Matcher, match, redactionsOf, withDefaults } from "./rules.ts";
import { type Call, commandSubjects, type Subject } from "./subjects.ts";
import { targetGuard } from "./targets.ts";
import { type ActiveTotal, sumOf, tallyOf } from "./totals.ts";

/** An undo adds to no total and chooses no target, so a condition on those has nothing to say about it. */
const NOT_OF_AN_UNDO = ["totals", "origins", "targets"];

/** How one rule met one call. `open` is a match but for a `when` that cannot be evaluated yet. */
export type Reading = { rule: ActiveRule } & (
  | { outcome: "matched" | "open"; subjects: Subject[] }
  | { outcome: "missed"; matcher: Matcher }
  | { outcome: "failed"; cause: string }
);

/** All that rules and guards say of a call. Only grants are still to be weighed. */
export interface Assessment extends Situation {
  readings: Reading[];
  objections: Objection[];
  tallies: Tally[];
  /** What conditions saw, and the arguments that must never be stored. */
  bindings: Bindings;
  redacts: string[];
}

/** `before` holds each running total as it stood before this call. */
export function assess(
  situation: Situation,
  rules: ActiveRule[],
  totals: ActiveTotal[],
  before: Map<ActiveTotal, number>,
): Assessment {
  const { call, subjects, analyses } = situation;
  const bindings = bindingsOf(situation);
  const failures: Objection[] = [];
  const fail = (rule: string, reason: string) => failures.push({ decision: "deny", rule, reason, subjects });

  const added = new Map<ActiveTotal, Tally>();
  for (const total of call.undo ? [] : totals) {
    try {
      const tally = tallyOf(total, call, bindings);
      if (tally) added.set(total, tally);
    } catch (error) {
      fail(`total:${total.name}`, policyWords.totalFailed(total.name, causeOf(error)));
    }
  }
  const totalsFor = ({ layer }: ActiveRule) => {
    const own = totals.filter((total) => total.layer === layer);
    return new Map(own.map((total) => [total.name, sumOf(before.get(total) ?? 0, added.get(total)?.amount ?? 0)]));
  };

  const behind = call.phase === "changes" ? analyses.flatMap((analysis) => commandSubjects(analysis, true)) : [];
  const parts = behind.filter(({ kind }) => kind === "command");
  const read = (rule: ActiveRule): Reading => {
    const found = match(rule, call, subjects, parts);
    if (typeof found === "string") return { rule, outcome: "missed", matcher: found };
    if (rule.when && call.phase === "early") return { rule, outcome: "open", subjects: found };
    if (call.undo && rule.when?.variables.some((name) => NOT_OF_AN_UNDO.includes(name)))
      return { rule, outcome: "missed", matcher: "when" };
    try {
      const gone = call.undo?.lost.find(
        (name) => rule.when?.readsAllArguments || rule.when?.argumentNames.includes(name),
      );
      if (gone !== undefined) throw new Error(callWords.valueGone(gone));
      const matches = !rule.when || holds(rule.when, { ...bindings, totals: totalsFor(rule) });
      return matches ? { rule, outcome: "matched", subjects: found } : { rule, outcome: "missed", matcher: "when" };
    } catch (error) {
      const cause = causeOf(error);
      fail(rule.name, policyWords.ruleFailed(rule.name, cause));
      return { rule, outcome: "failed", cause };
    }
  };
  const readings = rules.filter((rule) => rule.decision || rule.streams || rule.waiveTargets).map(read);

  const redirected = new Set(
    behind.flatMap((subject) => (subject.kind === "path" && subject.risk === "write" ? subject.path : [])),
  );
  const ofRules = readings.flatMap((reading) => objectionOf(reading, redirected) ?? []);
  const objections = [...ofRules, ...failures, ...guards(situation, rules), ...targetGuard(situation, readings)];
  return {
    ...situation,
    readings,
    objections,
    tallies: [...added.values()],
    bindings,
    redacts: redactionsOf(rules, call),
  };
}

/** `redirected` are the paths that a command was seen to write before it ran, and so was asked about then. */
function objectionOf(reading: Reading, redirected: Set<string>): Objection | undefined {
  if (reading.outcome !== "matched") return undefined;
  const { name, decision, reason, when } = reading.rule;
  if (decision !== "ask" && decision !== "deny") return undefined;
  const wasAsked = (subject: Subject) =>
    decision === "ask" && !when && subject.kind === "path" && redirected.has(subject.path);
  const subjects = reading.subjects.filter((subject) => !wasAsked(subject));
  if (subjects.length === 0) return undefined;
  const computed = decision === "deny" && computedWordBehind(reading.rule, subjects);
  return {
    decision,
    rule: name,
    reason: (reason ?? policyWords.byRule[decision](name)) + (computed ? ` ${policyWords.computed(computed)}` : ""),
    subjects,
    ...termsOf(reading.rule),
  };
}

/** The first computed word, if the rule matches only what such words could become. */
function computedWordBehind({ command = [] }: ActiveRule, subjects: Subject[]): string | undefined {
  const parts = subjects.flatMap((subject) => (subject.kind === "command" && command.length > 0 ? subject.part : []));
  if (parts.some((part) => command.some((pattern) => matchesAsWritten(pattern, part)))) return undefined;
  const word = parts.flatMap(({ argv }) => argv).find(({ value }) => value === undefined);
  return word && oneLine(word.text, 60);
}

function bindingsOf({ call, subjects }: Situation): Bindings {
  const { context, tool, risk, principal, targets = [] } = call;
  return {
    args: withLargeNumbers(call),
    context,
    tool,
    risk,
    principal: withDefaults(principal),
    paths: subjects.flatMap((subject) => (subject.kind === "path" && subject.path) || []),
    hosts: subjects.flatMap((subject) => (subject.kind === "host" ? subject.destination.host : [])),
    totals: {},
    undo: call.undo !== undefined,
    origins: originsOf(targets),
    // Every field is there, so that a condition needs no has().
    targets: targets.map(({ name, value, origin, source = "", tool = "" }) => ({ name, value, origin, source, tool })),
  };
}

/** A bigint that is too large for JSON comes as text, but is a number to a condition like any other. */
function withLargeNumbers({ args, kinds }: Call): unknown {
  const convert = (value: Json, at: string): unknown => {
    if (typeof value === "string") return kinds?.[at] === "bigint" ? BigInt(value) : value;
    if (Array.isArray(value)) return value.map((item, index) => convert(item, pointerTo(at, index)));
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, convert(item, pointerTo(at, key))]));
  };
  return kinds ? convert(args, "") : args;
}

function causeOf(error: unknown): string {
  return oneLine(messageOf(error), 200);
}
