import type { RunResult } from "../core/journal/events.ts";
import type { Saving, Savings } from "../core/journal/savings.ts";
import { dollars } from "../core/price.ts";
import { grouped, plural } from "../core/text.ts";

/** Such as "1,200 tokens in (800 cached), 90 out, $0.0031". */
export function spendLine({ usage, cost }: Pick<RunResult, "usage" | "cost">): string {
  const cached = usage.cachedTokens > 0 ? ` (${grouped(usage.cachedTokens)} cached)` : "";
  const parts = [`${grouped(usage.inputTokens)} tokens in${cached}`, `${grouped(usage.outputTokens)} out`];
  return [...parts, cost !== undefined && dollars(cost), usage.estimated && "estimated"].filter(Boolean).join(", ");
}

/** Nothing, if neither baseline would have differed. */
export function savingsLine({ oneCallARound, batched }: Savings): string | undefined {
  if (oneCallARound.requests === 0 && !oneCallARound.cost) return undefined;
  const told = ({ requests, inputTokens, cost }: Saving) => {
    if (cost && cost < 0) return `${plural(requests, "request")} (but ${dollars(-cost)} dearer)`;
    const amount = cost ? dollars(cost) : `${grouped(inputTokens)} tokens in, mostly cached`;
    return requests === 0 ? "nothing" : `${plural(requests, "request")} (${amount})`;
  };
  return `Saved, as an estimate: ${told(batched)} against batched calls, ${told(oneCallARound)} against one call a round.`;
}
