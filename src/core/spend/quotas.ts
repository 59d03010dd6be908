import type { RunContext } from "../context.ts";
import type { CallState } from "../journal/entities.ts";
import { totalOf } from "../ledger.ts";
import type { Tally, Verdict } from "../policy.ts";
import { policyWords } from "../wording/policy.ts";
import type { Quota } from "./budget.ts";
import { DAY_MS } from "./daily.ts";
import { dayOf } from "./spending.ts";

/** Such calls are judged one at a time, each after the one before has been counted. */
export function isCounted({ budget, policy }: RunContext, tool: string): boolean {
  return budget.quotas.some((quota) => quota.covers(tool)) || policy.usesTotals(tool);
}

/** Policy's verdict, unless the call would go past a quota. Every call that starts counts, whatever comes of it. */
export async function withinQuotas(run: RunContext, call: CallState, tool: string, verdict: Verdict): Promise<Verdict> {
  // An attempt that a crash interrupted has been counted already.
  if (verdict.decision === "deny" || call.intent) return verdict;
  const tallies: Tally[] = [];
  for (const quota of run.budget.quotas.filter((candidate) => candidate.covers(tool))) {
    const { scope, tools, most } = quota;
    const name = `quota ${dayOf(run.clock.now())} ${tools}`;
    const used = scope === "day" ? await totalOf(run, call.call, name, 2 * DAY_MS) : startedIn(run, quota);
    if (used >= most) {
      const reason = policyWords.quota(tools, most, scope);
      return { decision: "deny", rule: `quota:${scope}:${tools}`, reason, circumstances: verdict.circumstances };
    }
    if (scope === "day") tallies.push({ name, amount: 1, keepMs: 2 * DAY_MS, stays: true });
  }
  return tallies.length === 0 ? verdict : { ...verdict, tallies: [...(verdict.tallies ?? []), ...tallies] };
}

function startedIn({ journal: { state } }: RunContext, { scope, covers }: Quota): number {
  const { calls } = (scope === "run" && state.run?.spending) || state.spending;
  return [...calls].reduce((sum, [tool, count]) => (covers(tool) ? sum + count : sum), 0);
}
