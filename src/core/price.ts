import type { TokenUsage } from "./model.ts";

/** US dollars for a million tokens. A cache price that is absent is the input price. */
export interface Rates {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

export interface Price extends Rates {
  /** The rates for the whole of a request whose input is over `tokens`. */
  above?: Rates & { tokens: number };
}

export type Counts = Omit<TokenUsage, "estimated">;

export function ratesFor(price: Price, inputTokens: number): Rates {
  return price.above && inputTokens > price.above.tokens ? price.above : price;
}

export function costOf(
  { inputTokens, cachedTokens, cacheWriteTokens = 0, outputTokens }: Counts,
  price: Price,
): number {
  const { input, output, cacheRead = input, cacheWrite = input } = ratesFor(price, inputTokens);
  const uncached = Math.max(0, inputTokens - cachedTokens - cacheWriteTokens);
  const millionths =
    uncached * input + cachedTokens * cacheRead + cacheWriteTokens * cacheWrite + outputTokens * output;
  return roundedCost(millionths / 1e6);
}

/** To a billionth of a dollar, so that sums compare as people expect. */
export function roundedCost(cost: number): number {
  return Math.round(cost * 1e9) / 1e9;
}

/** Small amounts keep enough digits to be told apart. */
export function dollars(cost: number): string {
  const size = Math.abs(cost);
  const digits = size === 0 || size >= 1 ? 2 : size >= 0.001 ? 4 : 6;
  return `${cost < 0 ? "-" : ""}$${size.toFixed(digits).replace(/(\.\d\d\d*?)0+$/, "$1")}`;
}
