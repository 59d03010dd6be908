import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Where Node 20 stops. Later versions go on to 128 MB and more. */
const MOST_YOUNG_BYTES = 32 * 1024 * 1024;

/** Trades processor time for memory in a process that holds many runs. Gives the function that stops watching. */
export function keepHeapSmall(): () => void {
  // Left to itself, V8 lets a busy process's heap grow to four times what is in use before it collects.
  setFlagsFromString("--heap-growing-percent=10");
  // The young generation's limit can be set only when Node starts, but its growth can be paused.
  let isPaused = false;
  const observer = new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
    const isFull = (young?.space_size ?? 0) >= MOST_YOUNG_BYTES;
    if (isFull !== isPaused) setFlagsFromString(`--semi-space-growth-factor=${isFull ? 1 : 2}`);
    isPaused = isFull;
  });
  observer.observe({ entryTypes: ["gc"] });
  return () => observer.disconnect();
}
