import type { ReplyContext } from "../conversation/context.ts";

/** Estimates are never exact, even once they are corrected by what the provider counted. */
const MARGIN = 0.9;
const MOST_ASSUMED_OUTPUT_TOKENS = 32_000;

/** With less of the window than this left over, a reply could say nothing useful. */
const LEAST_FREE_SHARE = 0.03;

export interface WindowBudget {
  /** The most input that fits, by Legato's own estimate. Infinite if the window is unknown. */
  input: number;
  /** The output limit to send with that much input. */
  outputFor(input: number): number | undefined;
}

export function windowOf({ limits, model }: ReplyContext): number | undefined {
  return limits.contextWindow ?? model?.contextWindow;
}

/** `own` is the input that no compaction can remove. The more there is of it, the less is reserved for output. */
export function budgetOf(run: ReplyContext, own: number, tokenScale = run.conversation.tokenScale): WindowBudget {
  const { limits, model } = run;
  const window = windowOf(run);
  if (window === undefined) return { input: Infinity, outputFor: () => limits.maxOutputTokens };

  const most = limits.maxOutputTokens ?? model?.defaultOutputTokens;
  const share = Math.floor(window / (limits.maxOutputTokens === undefined ? 4 : 2));
  const reserved = Math.max(1, Math.min(most ?? MOST_ASSUMED_OUTPUT_TOKENS, share));
  const scale = tokenScale / MARGIN;
  const usual = Math.floor((window - reserved) / scale);
  const free = window / tokenScale - own;
  const crowded =
    free < window * LEAST_FREE_SHARE
      ? Math.floor((window * (1 - LEAST_FREE_SHARE)) / tokenScale)
      : own + Math.floor(free * 0.4);
  return {
    input: Math.max(usual, crowded),
    outputFor(input) {
      if (input > usual) return Math.max(1, Math.min(reserved, Math.floor((window - input * tokenScale) * 0.8)));
      // One step down, rather than a little each round, so that requests stay alike.
      const fits = most === undefined ? limits.contextWindow === undefined : input * scale + most <= window;
      return fits ? limits.maxOutputTokens : reserved;
    },
  };
}
