import type { Budget, SpendLimit } from "../core/budget/budget.ts";
import { reserve } from "../core/budget/reserve.ts";
import { LegatoError } from "../core/errors.ts";
import { Field } from "../core/field.ts";
import type { Limits } from "../core/limits.ts";
import type { Model } from "../core/model.ts";
import type { Price } from "../core/price.ts";
import { knownPrice } from "../providers/prices.ts";
import { readPrices } from "../settings/budgets.ts";
import { defaultsOf, type SettingsLayer } from "../settings/index.ts";

/** An organisation's prices come first, since its budgets rest on them. Legato's own table comes last. */
export function priceList(layers: SettingsLayer[], given: Record<string, Price> = {}): Budget["priceOf"] {
  const own = readPrices(new Field(given, (path) => ["prices", ...path].join(".")));
  const organisation = layers.find(({ origin }) => origin === "organisation")?.defaults.prices;
  const prices = new Map(Object.entries({ ...defaultsOf(layers).prices, ...own, ...organisation }));
  return (model) => prices.get(model) ?? knownPrice(model);
}

/** Throws if a limit on cost could not be kept for one of the models. */
export function budgetOf(layers: SettingsLayer[], own: Limits, priceOf: Budget["priceOf"], models: Model[]): Budget {
  const ofTheRun = (measure: SpendLimit["measure"], code: "maxTokens" | "maxCost"): SpendLimit[] =>
    own[code] === undefined ? [] : [{ scope: "run", measure, most: own[code], code, source: code }];
  const limits = [
    ...layers.flatMap(({ budgets }) => budgets.limits),
    ...ofTheRun("tokens", "maxTokens"),
    ...ofTheRun("cost", "maxCost"),
  ].filter(() => models.length > 0);

  const onCost = limits.find(({ measure }) => measure === "cost");
  const unpriced = models.find(({ id }) => !priceOf(id));
  if (onCost && unpriced) {
    const remedy = `Give it one, in dollars for a million tokens, as in prices: { "${unpriced.id}": { input: 3, output: 15 } }, or limit tokens instead.`;
    throw new LegatoError(
      "usage",
      `${unpriced.id} has no price, so the cost limit (${onCost.source}) cannot be kept. ${remedy}`,
    );
  }
  return {
    priceOf,
    reserve: (session, need, start) => reserve(limits, session, need, start),
  };
}
