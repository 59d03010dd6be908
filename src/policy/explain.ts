import type { Confinement, Verdict } from "../core/policy.ts";
import { policyWords } from "../core/wording/policy.ts";
import type { Reading } from "./assess.ts";
import type { Engine } from "./engine.ts";
import type { Decision } from "./layer.ts";
import type { Mode } from "./modes.ts";
import type { ActiveRule, Matcher } from "./rules.ts";
import type { Call } from "./subjects.ts";
import { modeObjections, verdictOf } from "./verdict.ts";

export interface Explanation {
  verdict: Verdict;
  matched: { rule: string; place: string; decision?: Decision; reason?: string }[];
  /** Rules that could speak of such a call, and what kept them from it. */
  near: { rule: string; place: string; why: string }[];
  modeDefault: { mode: Mode; decision: Decision; reason: string };
  redacts: string[];
}

/** The verdict on a call with no grants and empty totals, and how it came about. */
export function explain(engine: Engine, call: Call, mode: Mode, confinement?: Confinement): Explanation {
  const assessment = engine.assess(call, { mode, confinement, before: new Map() });
  const { readings, subjects } = assessment;
  const ofMode = modeObjections(assessment);
  const { decision, reason } = ofMode.find((one) => one.decision === "deny") ??
    ofMode[0] ?? { decision: "allow" as const, reason: policyWords.allowed };
  const isNear = (reading: Reading) => {
    if (reading.outcome !== "missed") return false;
    const { matcher, rule } = reading;
    const kinds = (["path", "command", "host"] as const).filter((kind) => rule[kind]);
    if (matcher === "tool") return false;
    if (rule.tool || matcher === "when") return true;
    return kinds.length > 0
      ? kinds.some((kind) => subjects.some((subject) => subject.kind === kind))
      : matcher !== "risk";
  };
  const named = ({ name, place }: ActiveRule) => ({ rule: name, place });

  return {
    verdict: verdictOf(assessment, []),
    matched: readings.flatMap((reading) => {
      const { rule } = reading;
      if (reading.outcome === "failed")
        return { ...named(rule), decision: "deny" as const, reason: `could not be evaluated: ${reading.cause}` };
      return reading.outcome === "matched" ? { ...named(rule), decision: rule.decision, reason: rule.reason } : [];
    }),
    near: readings.flatMap((reading) =>
      reading.outcome === "missed" && isNear(reading)
        ? { ...named(reading.rule), why: whyNot(reading.rule, reading.matcher) }
        : [],
    ),
    modeDefault: { mode, decision, reason },
    redacts: engine.redactions(call.tool, call.principal),
  };
}

function whyNot(rule: ActiveRule, matcher: Matcher): string {
  if (matcher === "when") return `its condition is false: ${rule.when?.text.replace(/\s+/g, " ")}`;
  return `it is for the ${matcher} ${rule[matcher]?.join(" or ")}`;
}
