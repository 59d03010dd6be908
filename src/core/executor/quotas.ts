import { userDigest } from "../access.ts";
import { belongsToRun, type Call } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import { DAY_MS, dayOf } from "../journal/spending.ts";
import type { Tally, Verdict } from "../policy.ts";
import { policyWords } from "../wording/policy.ts";
import type { GateContext } from "./context.ts";
import { totalOf } from "./ledger.ts";

export const SCOPES = ["run", "session", "day"] as const;
export type Scope = (typeof SCOPES)[number];

/** A bound on how many calls of some tools may start. */
export interface Quota {
  /** Where it is written. */
  place: string;
  scope: Scope;
  perUser?: boolean;
  /** A tool's name, or a pattern. */
  tools: string;
  covers(tool: string): boolean;
  most: number;
}

/** Such calls are judged one at a time, each after the one before has been counted. */
export function isCounted({ quotas, policy }: GateContext, tool: string): boolean {
  return quotas.some((quota) => quota.covers(tool)) || policy.usesTotals(tool);
}

/** Policy's verdict, unless the call would go past a quota. Every call that starts counts, whatever comes of it. */
export async function withinQuotas(context: GateContext, call: Call, tool: string, verdict: Verdict): Promise<Verdict> {
  // An attempt that a crash interrupted has been counted already.
  if (verdict.decision === "deny" || call.intent) return verdict;
  const tallies: Tally[] = [];
  for (const quota of context.quotas.filter((candidate) => candidate.covers(tool))) {
    const { scope, tools, most, perUser } = quota;
    const name = `quota ${dayOf(context.clock.now())} ${tools}${perUser ? ` ${userDigest(context.principal)}` : ""}`;
    const used =
      scope === "day"
        ? await totalOf(context, call.id, name, 2 * DAY_MS)
        : [context, ...(context.relatives?.() ?? [])].reduce(
            (sum, { calls }) => sum + startedIn(calls, call, quota),
            0,
          );
    if (used >= most) {
      const reason = policyWords.quota(tools, most, scope);
      return { decision: "deny", rule: `quota:${scope}:${tools}`, reason, circumstances: verdict.circumstances };
    }
    if (scope === "day") tallies.push({ name, amount: 1, keepMs: 2 * DAY_MS, stays: true });
  }
  return tallies.length === 0 ? verdict : { ...verdict, tallies: [...(verdict.tallies ?? []), ...tallies] };
}

/** A call from outside belongs to no run, so for it the whole session counts as one. */
function startedIn(calls: CallLog, call: Call, { scope, covers }: Quota): number {
  const counts = scope === "run" && belongsToRun(call) ? calls.startedInRun : calls.started;
  return [...counts].reduce((sum, [tool, count]) => (covers(tool) ? sum + count : sum), 0);
}
