import { Dice } from "./dice.ts";
import { History } from "./history.ts";
import { MemoryDisk } from "./memory-disk.ts";
import type { SessionStore } from "./memory-store.ts";
import { PageCache } from "./page-cache.ts";
import { drawScenario, type Scenario } from "./scenario.ts";
import { Timeline } from "./timeline.ts";

/** All that outlives a process. */
export class World {
  readonly dice: Dice;
  readonly scenario: Scenario;
  readonly disk: MemoryDisk;
  readonly cache: PageCache;
  readonly timeline = new Timeline();
  readonly history = new History();
  /** The idempotency keys of the requests that the host's tools have carried out. */
  readonly servedKeys = new Set<string>();
  private names = 0;

  constructor(
    seed: number,
    readonly store: SessionStore,
  ) {
    this.dice = new Dice(seed);
    this.scenario = drawScenario(this.dice);
    this.disk = new MemoryDisk(this.scenario.files);
    this.cache = new PageCache(this.disk, this.dice);
  }

  /** A name that nothing else in this world has. */
  freshName(prefix: string): string {
    return `${prefix}${++this.names}`;
  }

  mishap(scale = 1): boolean {
    return this.dice.chance(this.scenario.mishapRate * scale);
  }

  latency(of: keyof Scenario["slowest"]): number {
    return this.dice.between(0, this.scenario.slowest[of]);
  }
}
