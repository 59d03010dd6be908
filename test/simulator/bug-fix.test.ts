import { describe, expect, test } from "vitest";
import { bugFixWith } from "../../src/testing/simulator/bug-fix/workload.ts";
import { memoryStore } from "../../src/testing/simulator/memory-store.ts";
import { playAndCheck } from "../../src/testing/simulator/simulate.ts";
import { World } from "../../src/testing/simulator/world.ts";
import { THOROUGH } from "../support/thorough.ts";

const key = { tenant: "default", session: "fix" };

describe.each(THOROUGH ? ["inline", "text", "native"] : ["inline", "native"])(
  "edit, test, commit and report in %s",
  (flow) => {
    test.each([
      ["passes", true],
      ["fails", false],
    ])("holds at every crash point when the test %s", async (_name, isFixRight) => {
      // The seed sets the latencies, and so which of the stream, the commands and the store is ahead.
      for (const seed of [1, 2]) {
        let point = 0;
        for (let hasCrashed = true; hasCrashed; point++) {
          const world = new World(seed, memoryStore());
          const workload = bugFixWith(() => ({ flow, isFixRight, crashes: [point] }));
          const { violations, trace } = await playAndCheck(workload, world, key, true);
          expect(violations, `seed ${seed}, point ${point}\n${violations.length > 0 && trace().join("\n")}`).toEqual(
            [],
          );
          hasCrashed = world.history.events.some(({ type }) => type === "fault");
        }
        expect(point).toBeGreaterThan(30);
      }
    });
  },
);
