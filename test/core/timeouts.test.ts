import { expect, test } from "vitest";
import { systemClock } from "../../src/core/clock.ts";
import { defineTool } from "../../src/index.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { finished, harness } from "../support/harness.ts";

/** Runs a `repeat` tool whose first attempt outlives its timeout, and does `afterwards` once it is told to stop. */
async function withSlowAttempt(afterwards: () => Promise<unknown>) {
  const log: string[] = [];
  const tool = defineTool({
    name: "sync",
    description: "Sync.",
    inputSchema: {},
    recovery: "repeat",
    timeoutMs: 1000,
    async execute(_input, { signal }) {
      if (log.push("start") > 1) return "second";
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
      return afterwards().finally(() => log.push("end"));
    },
  });
  const h = await harness([[{ call: "sync", args: {} }], "Done."], { tools: [tool], onApproval: () => true });
  const after = (ms: number, action: () => void) => systemClock.after(ms <= 5000 ? ms / 100 : ms, action);
  const { outcomes } = await finished(wireRuntime(h.options, { clock: { ...systemClock, after } }).run("Go."));
  return { outcomes, log };
}

test("a repeat tool that is still running after its timeout is not started again", async () => {
  expect(await withSlowAttempt(() => new Promise(() => {}))).toEqual({ outcomes: ["unknown"], log: ["start"] });
});

test("one that stops when told to is tried again", async () => {
  const stops = () => Promise.reject(new Error("Aborted."));
  expect(await withSlowAttempt(stops)).toEqual({ outcomes: ["ok"], log: ["start", "end", "start"] });
});

test("one that finishes just after its timeout has its result taken", async () => {
  expect(await withSlowAttempt(async () => "late")).toEqual({ outcomes: ["ok"], log: ["start", "end"] });
});
