// The simulator as users see it. Their `Store` type is opaque, so it is cast to the full one.
import type { Store as FullStore } from "../core/store.ts";
import type { Store } from "../runtime/public.ts";
import { simulate as play } from "./simulator/simulate.ts";

export interface SimulationOptions {
  /** Keeps the seed's session, under the tenant `seed-N`. It takes each seed once. By default nothing is kept. */
  store?: Store;
  /** Replays the session too, and counts a divergence as a violation. Default true. */
  replay?: boolean;
}

export interface Simulation {
  seed: number;
  /** Where the session is, in the store that was given. */
  key: { tenant: string; session: string };
  /** Each checker's first complaint. Empty if the seed passed. */
  violations: { checker: string; cause: string }[];
  /** How often the seed exercised each kind of thing. */
  coverage: Record<string, number>;
  /** All that happened, one line each. The same seed gives the same lines. */
  trace(): string[];
}

/** Plays one session against the real runtime, with everything around it simulated, and checks what it did. */
export function simulate(seed: number, options: SimulationOptions = {}): Promise<Simulation> {
  return play(seed, { ...options, store: options.store as FullStore | undefined });
}
