/** The simulator's only source of chance. */
export class Random {
  private state: number;

  constructor(seed: number) {
    // Neighbouring seeds must not walk the same stretch of the sequence.
    this.state = scramble(scramble(seed) ^ 0x5bd1e995);
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<Item>(items: readonly Item[]): Item {
    if (items.length === 0) throw new Error("There is nothing to pick from.");
    return items[this.between(0, items.length - 1)] as Item;
  }

  weighted<Name extends string>(weights: Record<Name, number>): Name {
    const choices = (Object.entries(weights) as [Name, number][]).filter(([, weight]) => weight > 0);
    let left = this.fraction() * choices.reduce((sum, [, weight]) => sum + weight, 0);
    for (const [name, weight] of choices) {
      left -= weight;
      if (left < 0) return name;
    }
    return this.pick(choices)[0];
  }

  private fraction(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    return scramble(this.state) / 2 ** 32;
  }
}

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}
