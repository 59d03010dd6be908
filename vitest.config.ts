import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** These take minutes each. Vitest starts with the largest files, which would leave these to run alone at the end. */
const SLOWEST = /everyday\/differential|simulator\/seeds/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isSlow = ({ moduleId }: TestSpecification) => Number(SLOWEST.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Many tests wait on a process or a socket, so there are more workers than cores.
    maxWorkers: Math.min(availableParallelism() * 2, 8),
    // No module keeps state, so a worker need not load them all again for each file.
    isolate: false,
    sequence: { sequencer: SlowestFirst },
    unstubEnvs: true,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
