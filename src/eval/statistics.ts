const Z_95 = 1.96;

/** Wilson's 95% interval for a rate, which stays honest at small counts and at 0 or 100%. */
export function rateInterval(successes: number, trials: number): [low: number, high: number] {
  const square = Z_95 ** 2;
  const middle = successes + square / 2;
  const reach = Z_95 * Math.sqrt((successes * (trials - successes)) / trials + square / 4);
  return [Math.max(0, (middle - reach) / (trials + square)), Math.min(1, (middle + reach) / (trials + square))];
}

/** The sign test: whether a fair coin would split this unevenly, either way, less than once in twenty tries. */
export function isBeyondChance(one: number, other: number): boolean {
  const tosses = one + other;
  let [logChance, tail] = [-tosses * Math.LN2, 0];
  for (let heads = 0; heads <= Math.min(one, other); heads++) {
    tail += Math.exp(logChance);
    logChance += Math.log((tosses - heads) / (heads + 1));
  }
  return 2 * tail < 0.05;
}

export function sumOf<Item>(items: Item[], amount: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + amount(item), 0);
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}
