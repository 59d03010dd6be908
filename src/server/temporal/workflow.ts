// Temporal runs this file in a sandbox, so it can import only types from the rest of Legato. Open workflows are
// replayed against it: a change to the order of its commands needs `patched()`.
import {
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import type { SessionKey } from "../../core/store.ts";
import type { WakeReason } from "../runs/dispatcher.ts";
import type { DriveResult } from "../runs/driver.ts";

const SIGNALS: WakeReason[] = ["start", "approval", "steer", "cancel", "reminder"];
const MOST_EVENTS = 200;
/**
 * A frozen worker swallows its own attempt, and one more for each of its two open polls. All three must time out before
 * its lease does, so that a live worker stands by when the session comes free.
 */
const SILENCES_PER_LEASE = 4;
/** No signal ever comes for a session that was erased. One that comes later than this starts the workflow again. */
const LONGEST_WAIT = "7 days";

export interface Activities {
  drive(key: SessionKey): Promise<DriveResult>;
}

/**
 * Keeps one run driven until it ends. Signals carry no data, since the driver reads messages from the store. They only
 * make sure that the entry is driven once more.
 */
export async function legatoRun(key: SessionKey, leaseMs: number): Promise<void> {
  const { drive } = proxyActivities<Activities>({
    heartbeatTimeout: Math.ceil(leaseMs / SILENCES_PER_LEASE),
    // Temporal demands a limit. The run's own are the ones that count.
    startToCloseTimeout: "365 days",
    retry: { initialInterval: 100, maximumInterval: 3000 },
  });
  const signals = new Set<WakeReason>();
  for (const name of SIGNALS) setHandler(defineSignal(name), () => void signals.add(name));
  const isLong = () => workflowInfo().historyLength > MOST_EVENTS;

  for (;;) {
    signals.clear();
    // An activity that is left behind hears of it at its next heartbeat, and suspends the run for the next one.
    const driven = await Promise.race([drive(key), condition(isLong)]);
    if (driven === "ended" && signals.size === 0) return;
    if (driven === "parked" && !(await condition(() => signals.size > 0, LONGEST_WAIT)) && signals.size === 0) return;
    // The session's next run gets a history of its own.
    if (isLong() || signals.has("start")) return continueAsNew<typeof legatoRun>(key, leaseMs);
  }
}
