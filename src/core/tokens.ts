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
