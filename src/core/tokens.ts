import type { ModelRequest, TokenUsage } from "./model.ts";

const TOKENS_PER_MESSAGE = 4;
const TOKENS_PER_IMAGE = 1600;

export const NO_USAGE: TokenUsage = { inputTokens: 0, cachedTokens: 0, outputTokens: 0, estimated: false };

/**
 * A tokenizer-free estimate, by script: English runs near four characters a token and Chinese near one, so a single
 * ratio would be off fourfold. The weights lean high, since tokenizers differ and an estimate is charged as spend.
 */
export function estimateTokens(text: string): number {
  return Math.ceil(weighTokens(text));
}

/** The estimate before rounding, so that the weights of a text's pieces add up to the weight of the whole. */
export function weighTokens(text: string): number {
  let weight = 0;
  for (let index = 0; index < text.length; index++) weight += weightOf(text.charCodeAt(index));
  return weight;
}

function weightOf(code: number): number {
  const folded = code | 0x20;
  if (folded >= 0x61 && folded <= 0x7a) return 0.23;
  if (code === 0x20) return 0.12;
  if (code < 0x80) return 0.55;
  // Accented Latin, Greek, Cyrillic, Hebrew, Arabic and the Indic scripts.
  if (code < 0x1000) return 0.45;
  return 0.95;
}

export function estimateInputTokens({ system, tools, messages }: ModelRequest): number {
  let weight = weighTokens(system) + (tools.length > 0 ? weighTokens(JSON.stringify(tools)) : 0);
  for (const message of messages) {
    weight += TOKENS_PER_MESSAGE;
    for (const part of message.parts) {
      if (part.type === "call") weight += weighTokens(part.name + part.arguments);
      else if (part.type === "image") weight += TOKENS_PER_IMAGE;
      else if (part.type !== "opaque") weight += weighTokens(part.text);
      if (part.type === "result") weight += TOKENS_PER_IMAGE * (part.images?.length ?? 0);
    }
  }
  return Math.ceil(weight);
}

/** What the provider has reported of one request, with Legato's estimate for each count that it left out. */
export function usageOf(reported: Partial<TokenUsage>, estimate: { input: number; output: number }): TokenUsage {
  const { inputTokens, cachedTokens = 0, cacheWriteTokens, outputTokens } = reported;
  return {
    inputTokens: inputTokens ?? estimate.input,
    cachedTokens,
    ...(cacheWriteTokens ? { cacheWriteTokens } : {}),
    outputTokens: outputTokens ?? Math.ceil(estimate.output),
    estimated: inputTokens === undefined || outputTokens === undefined,
  };
}
