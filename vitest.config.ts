import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Many tests wait on a process or a socket, so there are more workers than cores.
    maxWorkers: Math.min(availableParallelism() * 2, 8),
    // No module keeps state, so a worker need not load them all again for each file.
    isolate: false,
    unstubEnvs: true,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
