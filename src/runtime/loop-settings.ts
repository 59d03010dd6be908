import { LegatoError } from "../core/errors.ts";
import type { Flow } from "../core/journal/conversation-records.ts";
import { resolveLimits } from "../core/limits.ts";
import type { Model, ProviderTool } from "../core/model.ts";
import { createModel } from "../providers/index.ts";
import { budgetOf, priceList } from "./budget.ts";
import type { RuntimeOptions } from "./options.ts";
import type { Resources } from "./resources.ts";

const MOST_TOOL_TOKENS = 10_000;

export type LoopSettings = ReturnType<typeof loopSettingsOf>;

export interface FlowChoice {
  flow: Flow;
  /** A tag that one of the models wrote before a native call would never arrive. */
  losesTags: boolean;
  /** For the user, if this is not the flow that was asked for. */
  notices: string[];
}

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

/** A flow in which no call of the model, or of a fallback that takes over, can be lost. */
export function chooseFlow(asked: Flow | undefined, models: Model[], providerTools: ProviderTool[]): FlowChoice {
  const hiding = models.find((model) => model.hidesInterimText);
  // `text` declares no functions, so only a call of the provider's own tools can follow a tag.
  const isSafe = asked === "text" ? providerTools.length === 0 : asked === "native" || asked === "classic";
  if (!hiding || isSafe)
    return { flow: asked ?? "inline", losesTags: Boolean(hiding) && asked !== "text", notices: [] };
  const notice = `${hiding.id} does not return what it writes between calls as text, so the ${asked} flow would lose calls. Using the native flow.`;
  return { flow: "native", losesTags: true, notices: asked ? [notice] : [] };
}
