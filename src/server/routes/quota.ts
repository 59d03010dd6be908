import { readsEveryQuestion } from "../../core/access.ts";
import { dailySpend } from "../../core/budget/daily.ts";
import { dayOf } from "../../core/journal/spending.ts";
import type { InUse } from "../api.ts";
import { type Call, route } from "../http/route.ts";
import type { Caller } from "../identity/caller.ts";
import { quotasOfUser } from "../tenants/quotas.ts";

export const quotaRoute = route({
  name: "getQuota",
  method: "GET",
  path: "/quota",
  summary: "The tenant's quotas and the caller's own, and how much of each is in use",
  returns: "Quota",
  async handle(call) {
    const { perUser: _, ...shared } = call.tenant.settings.quotas;
    const { concurrentRuns = null, requestsPerMinute = null } = quotasOfUser(call.tenant.settings.quotas, call.caller);
    const own = await inUse(call, call.caller);
    const user = { concurrentRuns, requestsPerMinute, ...own };
    // What the whole tenant spends is none of its customers' business, so they see their own in its place.
    const isCustomer = call.caller.via !== undefined && !readsEveryQuestion(call.caller);
    return { ...shared, ...(isCustomer ? own : await inUse(call)), day: dayOf(Date.now()), user };
  },
});

/** The whole tenant's, unless a user is given. */
async function inUse({ store, control, tenant }: Call, user?: Caller): Promise<InUse> {
  const daily = tenant.settings.layers
    .flatMap(({ budgets }) => budgets.limits)
    .filter(({ scope, perUser = false }) => scope === "day" && perUser === (user !== undefined));
  const least = (what: "tokens" | "cost") =>
    daily.flatMap(({ measure, most }) => (measure === what ? most : [])).sort((a, b) => a - b)[0] ?? null;
  const { spent, reserved } = await dailySpend(store, tenant.name, Date.now(), user);
  const activeRuns = await control.jobs.countActive(tenant.name, user?.user);
  return { activeRuns, spent, reserved, budget: { tokens: least("tokens"), cost: least("cost") } };
}
