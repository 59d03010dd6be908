import { afterAll, expect, test } from "vitest";
import { mutants } from "./mutants.ts";
import { mutatedSimulator } from "./mutated-simulator.ts";

const MOST_SEEDS = 1500;

const vanished = [
  { module: "core/gone.ts", name: "decide" },
  { module: "core/executor/gate.ts", name: "gone" },
  { module: "core/executor/executor.ts", name: "Executor.prototype.gone" },
].map((target) => ({ ...target, make: (real: unknown) => real }));

const simulator = await mutatedSimulator([...Object.values(mutants).flat(), ...vanished]);
afterAll(simulator.remove);

for (const [checker, ofChecker] of Object.entries(mutants)) {
  const complains = async (seed: number) => {
    const { violations } = await simulator.simulate(seed, { replay: checker === "replay" });
    return violations.some((violation) => violation.checker === checker);
  };

  for (const mutant of ofChecker) {
    test(`the ${checker} checker catches a core that ${mutant.flaw}`, async () => {
      // Seeds that are 4 apart play the same workloads.
      const seeds = Array.from({ length: MOST_SEEDS }, (_unused, index) => mutant.seed + 4 * index);
      let catching: number | undefined;
      for (const seed of seeds) {
        if (!(await simulator.with(mutant, () => complains(seed)))) continue;
        catching = seed;
        break;
      }
      if (catching === undefined) expect.fail(`None of ${MOST_SEEDS} seeds catches it.`);
      expect(await complains(catching), `seed ${catching} fails without the mutant too`).toBe(false);
      if (catching !== mutant.seed) console.info(`To save a search, give "${mutant.flaw}" the seed ${catching}.`);
    });
  }
}

test.each(vanished)("a mutant of $name, which $module does not have, says so", async (mutant) => {
  await expect(simulator.with(mutant, async () => {})).rejects.toThrow(
    `src/${mutant.module} declares no function ${mutant.name}. Update this mutant.`,
  );
});
