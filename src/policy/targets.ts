import { isUntrusted } from "../core/targets.ts";
import { targetWords } from "../core/wording/targets.ts";
import type { Reading } from "./assess.ts";
import type { Objection, Situation } from "./objection.ts";
import type { ActiveRule } from "./rules.ts";

/** The arguments that rules name as this tool's targets. */
export function targetsByRule(rules: ActiveRule[], tool: string): string[] {
  return [...new Set(rules.flatMap((rule) => (rule.targets && rule.matchesTool(tool) ? rule.targets : [])))];
}

/** Asks about a target that nobody trusted gave. No mode, allow rule or grant lifts it: only a rule that waives it. */
export function targetGuard({ call, subjects }: Situation, readings: Reading[]): Objection[] {
  if (call.phase !== "call" || !call.targets) return [];
  const waived = readings.flatMap((reading) => {
    if (reading.outcome !== "matched") return [];
    // A waiver for one host or path says nothing of another that the same call reaches.
    const coversAll = subjects.every(
      (subject) => subject.kind === "call" || !reading.rule[subject.kind] || reading.subjects.includes(subject),
    );
    return (coversAll && reading.rule.waiveTargets) || [];
  });
  const names = new Set(
    call.targets.flatMap((one) => (isUntrusted(one) && !waived.includes(one.name) ? one.name : [])),
  );
  if (names.size === 0) return [];
  return [
    { decision: "ask", rule: "builtin:target", reason: targetWords.untrusted([...names]), subjects, everyTime: true },
  ];
}
