import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

const MB = 1024 * 1024;
/** Where Node 20 stops. Later versions go on to 128 MB and more. */
const MOST_YOUNG_BYTES = 32 * MB;
/** The heap may grow by a tenth between full collections, or by this much if that is more. V8's own limit is fourfold. */
const LEAST_GROWTH_BYTES = 48 * MB;

/**
 * Trades processor time for memory in a process that holds many runs. V8's sizes can be set only when Node starts, so
 * this adjusts their growth after each collection. Gives the function that stops it.
 */
export function keepHeapSmall(): () => void {
  let current = "";
  const observer = new PerformanceObserver(() => {
    const spaces = new Map(getHeapSpaceStatistics().map((space) => [space.space_name, space]));
    const [young, old] = [spaces.get("new_space")?.space_size ?? 0, spaces.get("old_space")?.space_used_size ?? 1];
    const percent = 10 * Math.max(1, Math.floor((10 * LEAST_GROWTH_BYTES) / old));
    const flags = `--heap-growing-percent=${percent} --semi-space-growth-factor=${young < MOST_YOUNG_BYTES ? 2 : 1}`;
    if (flags !== current) setFlagsFromString(flags);
    current = flags;
  });
  observer.observe({ entryTypes: ["gc"] });
  return () => observer.disconnect();
}
