import { LegatoError } from "../../core/errors.ts";
import type { SessionKey, Store } from "../../core/store.ts";
import { billingCoverage } from "./billing/log.ts";
import { simulateBilling } from "./billing/play.ts";
import { check, type Violation } from "./checkers/index.ts";
import { checkReplay } from "./checkers/replay.ts";
import { coverageOf } from "./coverage.ts";
import type { WorldEvent } from "./history.ts";
import { memoryStore } from "./memory-store.ts";
import { shopCoverage } from "./shop/log.ts";
import { simulateShop } from "./shop/play.ts";
import { describeEvent, traceOf } from "./trace.ts";
import { playSession } from "./user.ts";
import { World } from "./world.ts";

export interface SimulationOptions {
  /** Keeps the seed's session, for reading afterwards. It takes each seed once. By default nothing is kept. */
  store?: Store;
  /** Replays the session too, and counts a divergence as a violation. Default true. */
  replay?: boolean;
}

export interface Simulation {
  seed: number;
  /** Where the session is, in the store that was given. */
  key: SessionKey;
  /** Each checker's first complaint. Empty if the seed passed. */
  violations: Violation[];
  /** How often the seed exercised each kind of thing. */
  coverage: Record<string, number>;
  /** All that happened, one line each. The same seed gives the same lines. */
  trace(): string[];
}

/** Plays one session against the real runtime, with everything around it simulated, and checks what it did. */
export async function simulate(seed: number, options: SimulationOptions = {}): Promise<Simulation> {
  if (!Number.isInteger(seed) || seed < 0 || seed >= 2 ** 32) {
    throw new LegatoError("usage", `A seed is a whole number from 0 to ${2 ** 32 - 1}, not ${seed}.`);
  }
  // Contents are shared within a tenant, and another seed's copy would hide a snapshot that was never stored.
  const key = { tenant: `seed-${seed}`, session: "simulated" };
  const store = options.store ?? memoryStore();
  if (await store.findSession(key))
    throw new LegatoError("usage", `This store already holds seed ${seed}. Use another.`);
  const world = new World(seed, store);
  await playSession(world, key);
  const { scenario, history } = world;
  const replays = options.replay !== false;
  const shop = await simulateShop(seed, key, replays);
  const billing = await simulateBilling(seed, key, replays);
  return {
    seed,
    key,
    violations: [
      ...check(history, scenario),
      ...(replays ? await checkReplay(store, key) : []),
      ...shop.violations,
      ...billing.violations,
    ],
    coverage: { ...coverageOf(history), ...shopCoverage(shop.log), ...billingCoverage(billing.log) },
    trace: () => [...traceOf(scenario, history.events), ...linesOf("shop", shop), ...linesOf("billing", billing)],
  };
}

/** A second session's part of the trace: what its people and tools saw, then what its processes did. */
function linesOf(name: string, { log, events }: { log: object[]; events: WorldEvent[] }): string[] {
  const lines = [...log.map((event) => JSON.stringify(event)), ...events.map(describeEvent)];
  return lines.map((line) => `${name}: ${line}`);
}
