import { dailySpend } from "../../core/budget/daily.ts";
import { dayOf } from "../../core/journal/spending.ts";
import type { InUse } from "../api.ts";
import { type Call, route } from "../http/route.ts";
import { type Caller, isCustomer } from "../identity/caller.ts";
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
    return { ...shared, ...(isCustomer(call.caller) ? own : await inUse(call)), day: dayOf(Date.now()), user };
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
  const activeRuns = await control.runQueue.countActive(tenant.name, user?.user);
  return { activeRuns, spent, reserved, budget: { tokens: least("tokens"), cost: least("cost") } };
}
