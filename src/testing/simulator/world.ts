import { History } from "./history.ts";
import { MemoryDisk } from "./memory-disk.ts";
import type { SessionStore } from "./memory-store.ts";
import { PageCache } from "./page-cache.ts";
import { Random } from "./random.ts";
import { drawScenario, type Scenario } from "./scenario.ts";
import { Scheduler } from "./scheduler.ts";

/** All that outlives a process. */
export class World {
  readonly random: Random;
  readonly scenario: Scenario;
  readonly disk: MemoryDisk;
  readonly cache: PageCache;
  readonly scheduler = new Scheduler();
  readonly history = new History();
  /** The idempotency keys of the requests that the host's tools have carried out. */
  readonly servedKeys = new Set<string>();
  private names = 0;

  constructor(
    seed: number,
    readonly store: SessionStore,
  ) {
    this.random = new Random(seed);
    this.scenario = drawScenario(this.random);
    this.disk = new MemoryDisk(this.scenario.files);
    this.cache = new PageCache(this.disk, this.random);
  }

  /** A name that nothing else in this world has. */
  freshName(prefix: string): string {
    return `${prefix}${++this.names}`;
  }

  goesWrong(scale = 1): boolean {
    return this.random.chance(this.scenario.errorRate * scale);
  }

  latency(of: keyof Scenario["slowest"]): number {
    return this.random.between(0, this.scenario.slowest[of]);
  }
}
