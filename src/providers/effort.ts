import type { JsonObject } from "../core/json.ts";
import type { ReasoningEffort } from "../core/model.ts";

// Each vendor's switch for reasoning, as of December 2026. A level that a model lacks becomes the nearest that it has.

/** The request fields that ask for an effort. */
export type EffortSwitch = (effort: ReasoningEffort) => JsonObject;

const BUDGETS = { low: 2048, medium: 8192, high: 16_384, max: 32_000 } as const;
const LEAST_CLAUDE_BUDGET = 1024;
const THREE_LEVELS = { none: "low", low: "low", medium: "high", high: "high", max: "max" } as const;

const upToHigh = (effort: ReasoningEffort) => (effort === "max" ? "high" : effort);
const thinking = (effort: ReasoningEffort) => ({ thinking: { type: effort === "none" ? "disabled" : "enabled" } });

export function claudeEffort(model: string, effort: ReasoningEffort, maxTokens: number): JsonObject {
  if (/claude-3-(?!7)/.test(model)) return {};
  const alwaysThinks = /claude-(fable|mythos|(opus|sonnet)-(5-[5-9]\b|[6-9]))/.test(model);
  if (effort === "none" && !alwaysThinks) return thinking(effort);
  const level = effort === "none" ? "low" : effort;
  if (model.includes("claude") && !/claude-(3-7|\w+-4(-[015]\b|-\d{8}|$))/.test(model)) {
    return { thinking: { type: "adaptive" }, output_config: { effort: level } };
  }
  // The budget comes out of the output limit, so half is kept for the answer.
  const budget_tokens = Math.min(BUDGETS[level], Math.floor(maxTokens / 2));
  return budget_tokens < LEAST_CLAUDE_BUDGET ? {} : { thinking: { type: "enabled", budget_tokens } };
}

/** Undefined for a model that does not reason. */
export function openAiLevel(model: string, effort: ReasoningEffort): string | undefined {
  if (lacksOpenAiReasoning(model)) return undefined;
  const version = Number(/^gpt-(\d+(\.\d+)?)/.exec(model)?.[1] ?? 0);
  const isPro = version > 0 && /-pro\b/.test(model);
  if (effort === "max") return version >= 5.6 ? "max" : version >= 5.2 ? "xhigh" : "high";
  if (isPro) return version === 5 || effort === "high" ? "high" : "medium";
  if (effort !== "none") return effort;
  if (/^o\d|astra|cyber|^gpt-5(\.[12])?-codex|^gpt-6\.\d+-sol/.test(model)) return "low";
  return version === 5 ? "minimal" : "none";
}

export const lacksOpenAiReasoning = (model: string) => /^(ft:)?(gpt-[34]|chatgpt)|-chat\b/.test(model);

/** Fields of `thinkingConfig`. */
export function geminiThinking(model: string, effort: ReasoningEffort): JsonObject {
  if (model.startsWith("gemini-2.5")) {
    const [least, most] = model.includes("pro") ? [128, 32_768] : [0, 24_576];
    return { thinkingBudget: effort === "none" ? least : effort === "max" ? most : BUDGETS[effort] };
  }
  if (effort === "none") return { thinkingLevel: /^gemini-3(\.[1-6])?-flash/.test(model) ? "MINIMAL" : "LOW" };
  if (effort === "medium" && model.startsWith("gemini-3-pro")) return { thinkingLevel: "HIGH" };
  return { thinkingLevel: upToHigh(effort).toUpperCase() };
}

export const plainEffort: EffortSwitch = (effort) => ({ reasoning_effort: upToHigh(effort) });

export const openRouterEffort: EffortSwitch = (effort) => ({
  reasoning: { effort: effort === "max" ? "xhigh" : effort },
});

export const deepSeekEffort: EffortSwitch = (effort) => ({
  ...thinking(effort),
  ...(effort !== "none" && { reasoning_effort: THREE_LEVELS[effort] }),
});

export const qwenEffort: EffortSwitch = (effort) => ({
  enable_thinking: effort !== "none",
  ...(effort !== "none" && effort !== "max" && { thinking_budget: BUDGETS[effort] }),
});

export function glmEffort(model: string): EffortSwitch {
  const version = Number(/^glm-(\d+(\.\d+)?)/i.exec(model)?.[1] ?? 0);
  return (effort) => {
    if (version >= 5.3) return { ...thinking("high"), reasoning_effort: THREE_LEVELS[effort] };
    if (version < 5.2 || effort === "none") return thinking(effort);
    return { ...thinking(effort), reasoning_effort: effort === "max" ? "max" : "high" };
  };
}

export function kimiEffort(model: string): EffortSwitch {
  if (/^kimi-k[3-9]/i.test(model)) return (effort) => ({ reasoning_effort: THREE_LEVELS[effort] });
  return /^kimi-k2\.[56]/i.test(model) ? thinking : () => ({});
}
