import type { RunContext } from "../context.ts";

/** Estimates are never exact, even once they are corrected by what the provider counted. */
const MARGIN = 0.9;
const MOST_ASSUMED_OUTPUT_TOKENS = 32_000;

export interface Budget {
  /** The most input that fits, by Legato's own estimate. Infinite if the window is unknown. */
  input: number;
  /** The output limit to send with that much input. */
  outputFor(input: number): number | undefined;
}

export function budgetOf({ limits, model, journal }: RunContext, tokenScale = journal.state.tokenScale): Budget {
  const window = limits.contextWindow ?? model.contextWindow;
  if (window === undefined) return { input: Infinity, outputFor: () => limits.maxOutputTokens };

  const most = limits.maxOutputTokens ?? model.defaultOutputTokens;
  const share = Math.floor(window / (limits.maxOutputTokens === undefined ? 4 : 2));
  const reserved = Math.max(1, Math.min(most ?? MOST_ASSUMED_OUTPUT_TOKENS, share));
  const scale = tokenScale / MARGIN;
  return {
    input: Math.floor((window - reserved) / scale),
    // One step down, rather than a little each round, so that requests stay alike.
    outputFor(input) {
      const fits = most === undefined ? limits.contextWindow === undefined : input * scale + most <= window;
      return fits ? limits.maxOutputTokens : reserved;
    },
  };
}
