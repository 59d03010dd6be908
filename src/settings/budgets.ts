import type { SpendLimit } from "../core/budget/budget.ts";
import type { Quota } from "../core/executor/quotas.ts";
import { SCOPES } from "../core/executor/quotas.ts";
import type { Field } from "../core/field.ts";
import type { Price, Rates } from "../core/price.ts";
import { oneLine } from "../core/text.ts";
import { globProblem, nameMatcher } from "../policy/globs.ts";

const MEASURES = ["tokens", "cost", "calls"] as const;
const RATES = ["input", "output", "cacheRead", "cacheWrite"] as const;

/** One layer's budgets. Every layer's hold, so none can raise another's. */
export interface Budgets {
  limits: SpendLimit[];
  quotas: Quota[];
}

export function readBudgets(field: Field | undefined): Budgets {
  const budgets: Budgets = { limits: [], quotas: [] };
  function add(of: Pick<SpendLimit, "scope" | "perUser">, { tokens, cost, calls }: Record<string, Field> = {}) {
    const code = "budget";
    if (tokens) budgets.limits.push({ ...of, code, measure: "tokens", most: tokens.whole(), source: tokens.place });
    if (cost) budgets.limits.push({ ...of, code, measure: "cost", most: cost.dollars(), source: cost.place });
    for (const [tools, most] of calls?.entries() ?? []) {
      const problem = globProblem(tools);
      if (problem) most.fail(`${JSON.stringify(oneLine(tools, 80))} ${problem}.`);
      budgets.quotas.push({ ...of, tools, place: most.place, covers: nameMatcher([tools]), most: most.whole() });
    }
  }
  const { run, session, day } = field?.keys(SCOPES) ?? {};
  add({ scope: "run" }, run?.keys(MEASURES));
  add({ scope: "session" }, session?.keys(MEASURES));
  const daily = day?.keys([...MEASURES, "perUser"]);
  add({ scope: "day" }, daily);
  add({ scope: "day", perUser: true }, daily?.perUser?.keys(MEASURES));
  return budgets;
}

export function readPrices(field: Field): Record<string, Price> {
  const entries = field.value === null ? [] : field.entries();
  return Object.fromEntries(
    entries.map(([model, price]): [string, Price] => {
      if (!/^[^/\s]+\/\S+$/.test(model)) price.fail(`${JSON.stringify(model)} is not provider/model.`);
      const { above } = price.keys([...RATES, "above"]);
      if (!above) return [model, ratesIn(price)];
      const tokens = above.keys([...RATES, "tokens"]).tokens?.whole() ?? above.fail("above needs tokens.");
      return [model, { ...ratesIn(price), above: { ...ratesIn(above), tokens } }];
    }),
  );
}

function ratesIn(field: Field): Rates {
  const { input, output, cacheRead, cacheWrite } = Object.fromEntries(field.entries());
  if (!input || !output) return field.fail("a price needs input and output, in dollars for a million tokens.");
  return {
    input: input.dollars(),
    output: output.dollars(),
    ...(cacheRead && { cacheRead: cacheRead.dollars() }),
    ...(cacheWrite && { cacheWrite: cacheWrite.dollars() }),
  };
}
