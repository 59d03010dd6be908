import { LegatoError } from "../../core/errors.ts";
import type { SessionKey, Store } from "../../core/store.ts";
import { billing } from "./billing/workload.ts";
import { bugFix } from "./bug-fix/workload.ts";
import { checkReplay } from "./checkers/replay.ts";
import { History } from "./history.ts";
import { memoryStore } from "./memory-store.ts";
import { outsideCalls } from "./outside-agent.ts";
import { shop } from "./shop/workload.ts";
import { traceOf } from "./trace.ts";
import { modelRuns } from "./user.ts";
import type { Workload } from "./workload.ts";
import { World } from "./world.ts";

/** Every seed plays `modelRuns`. It also plays one of these, chosen by the seed modulo 4. */
const SECOND_WORKLOADS = [shop, outsideCalls, billing, bugFix] as const;

type CheckerOf<Played> = Played extends { check(...given: never[]): infer Complaints } ? keyof Complaints : never;
export type Checker = CheckerOf<typeof modelRuns | (typeof SECOND_WORKLOADS)[number]> | "replay";

/** Plays a seed's sessions against the real runtime, with everything around it simulated, and checks what it did. */
export async function simulate(seed: number, options: { store?: Store; replay?: boolean } = {}) {
  if (!Number.isInteger(seed) || seed < 0 || seed >= 2 ** 32) {
    throw new LegatoError("usage", `A seed is a whole number from 0 to ${2 ** 32 - 1}, not ${seed}.`);
  }
  // Contents are shared within a tenant, and another seed's copy would hide a snapshot that was never stored.
  const key = { tenant: `seed-${seed}`, session: "simulated" };
  const store = options.store ?? memoryStore();
  if (await store.findSession(key))
    throw new LegatoError("usage", `This store already holds seed ${seed}. Use another.`);

  const replays = options.replay !== false;
  const main = await playAndCheck(modelRuns, new World(seed, store), key, replays);
  const workload = SECOND_WORKLOADS[seed % 4] as Workload;
  const second = await playAndCheck(workload, new World(seed, memoryStore()), key, replays);
  const zeros = SECOND_WORKLOADS.map((other: Workload) => other.coverage(new History(), []));
  const named = (text: string) => `${workload.name}: ${text}`;
  return {
    seed,
    key,
    violations: [
      ...main.violations,
      ...second.violations.map(({ checker, cause }) => ({ checker, cause: named(cause) })),
    ],
    coverage: Object.assign(main.coverage, ...zeros, second.coverage),
    trace: () => [...main.trace(), ...second.trace().map(named)],
  };
}

export async function playAndCheck(workload: Workload, world: World, key: SessionKey, replays: boolean) {
  const log: unknown[] = [];
  await workload.play(world, key, log);
  // Only a checker's first complaint is kept, since the rest tend to follow from it.
  const violations = Object.entries(workload.check(world, log)).flatMap(([checker, [cause]]) =>
    cause === undefined ? [] : { checker, cause },
  );
  if (replays) violations.push(...(await checkReplay(world.store, key)));
  return {
    violations,
    coverage: workload.coverage(world.history, log),
    trace: () => [...traceOf(world.scenario, world.history.events), ...log.map((event) => JSON.stringify(event))],
  };
}
