import { LegatoError } from "../core/errors.ts";
import { resolveLimits } from "../core/limits.ts";
import type { Model } from "../core/model.ts";
import { createModel } from "../providers/index.ts";
import { budgetOf, priceList } from "./budget.ts";
import { chooseFlow } from "./flow.ts";
import type { RuntimeOptions } from "./options.ts";
import type { Resources } from "./resources.ts";

const MOST_TOOL_TOKENS = 10_000;

export type LoopSettings = ReturnType<typeof loopSettingsOf>;

/** The models, and how they are to be run. A runtime that only takes outside calls has none. */
export function loopSettingsOf(options: RuntimeOptions, { layers, providerTools }: Resources) {
  const given = options.model === undefined ? [] : [options.model, ...(options.fallback ?? [])];
  const models = given.map((one) => modelOf(one, options));
  const [model, ...fallbacks] = models;
  const limits = resolveLimits(options.limits);
  return {
    model,
    fallbacks,
    limits,
    flowChoice: chooseFlow(options.flow, models, providerTools),
    budget: budgetOf(layers, limits, priceList(layers, options.prices), models),
    /** Past this, tool definitions are deferred. A model's window may be learned late. */
    toolTokens: () =>
      limits.maxToolTokens ??
      Math.min(MOST_TOOL_TOKENS, (limits.contextWindow ?? model?.contextWindow ?? Infinity) / 10),
  };
}

function modelOf(given: string | Model, { env = process.env, reasoningCalls }: RuntimeOptions): Model {
  const model = typeof given === "string" ? createModel(given, { env }) : given;
  if (!reasoningCalls || !model.summarisesReasoning) return model;
  const message = `${model.id} streams only a summary of its reasoning, so calls cannot run there. Turn reasoning calls off.`;
  throw new LegatoError("usage", message);
}
