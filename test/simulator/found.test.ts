import { expect, test } from "vitest";
import { simulate } from "../../src/testing/simulator/simulate.ts";

// Faults too rare for the suite's 600 seeds. A change to what the simulator draws gives these seeds other sessions.
test.each([
  [1277, "an interrupted outside call does not take a later call's change for its own"],
  [2121, "a folder's mode is repaired after a power cut"],
  [10650, "an approved call that a crash interrupted does not start again after a cancel"],
])("seed %i: %s", async (seed) => {
  expect((await simulate(seed)).violations).toEqual([]);
});
