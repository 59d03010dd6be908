import { ApplicationFailure, Context } from "@temporalio/activity";
import { isBusy } from "../../core/busy.ts";
import { sleep, systemClock } from "../../core/clock.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import type { SessionKey, Store } from "../../core/store.ts";
import type { ServerNode } from "../node.ts";
import { type DriveResult, Driver, WorkspaceUnseen } from "../runs/driver.ts";
import type { Activities } from "./workflow.ts";

// Two timeouts are at work. Temporal's heartbeat timeout is a fraction of the lease, and only starts a retry. The
// session's lease decides who drives the run: a worker that was briefly silent carries on, while the retry stands by.

export const BEATS_PER_LEASE = 12;
const LOOKS_PER_LEASE = 20;

/** `handOver` aborts when the worker is stopping, and its runs have had their time to end. */
export function activitiesOf(node: ServerNode, leaseMs: number, handOver: AbortSignal): Activities {
  const { store, log, metrics } = node;
  const driver = new Driver(node, "worker");

  async function drive({ tenant, session }: SessionKey): Promise<DriveResult> {
    const key = { tenant, session };
    const context = Context.current();
    const { info, cancellationSignal } = context;
    const beating = setInterval(() => context.heartbeat(), leaseMs / BEATS_PER_LEASE);
    const suspension = new AbortController();
    const suspend = () => suspension.abort();
    handOver.addEventListener("abort", suspend);
    if (handOver.aborted) suspend();
    cancellationSignal.addEventListener("abort", () => void hasClosed(context).then((has) => has && suspend()));
    try {
      if (info.attempt > 1) await standBy(store, key, leaseMs, cancellationSignal);
      // Temporal has given up on this attempt already, as on one that reached a frozen worker.
      if (cancellationSignal.aborted) return "suspended";
      return await driver.drive(key, suspension.signal);
    } catch (error) {
      const isUnseen = error instanceof WorkspaceUnseen;
      metrics.retries.inc();
      log(isUnseen ? "error" : "warn", "A run will be taken up again.", { ...key, cause: messageOf(error) });
      // Temporal stores an activity's error, and a message may hold a user's text, so it gets only the code.
      const code = isUnseen || error instanceof LegatoError ? error.code : "internal";
      throw Object.assign(ApplicationFailure.retryable(code, code), { stack: "" });
    } finally {
      clearInterval(beating);
      handOver.removeEventListener("abort", suspend);
    }
  }
  return { drive };
}

/** Waits until nobody holds the session. After a whole lease its holder is alive, and the attempt is left to fail. */
async function standBy(store: Store, key: SessionKey, leaseMs: number, signal: AbortSignal): Promise<void> {
  const isHeld = () =>
    store.acquire(key).then(
      (lease) => store.release(lease).then(() => false),
      // The driver meets any other error too, and knows what to do about it.
      isBusy,
    );
  for (let looks = 0; looks < LOOKS_PER_LEASE && !signal.aborted && (await isHeld()); looks++)
    await sleep(systemClock, leaseMs / LOOKS_PER_LEASE, signal);
}

/** An activity is cancelled alike when it has timed out, and when its workflow has ended or continued as a new one. */
async function hasClosed({ client, info: { workflowExecution } }: Context): Promise<boolean> {
  if (!workflowExecution) return false;
  const workflow = client.workflow.getHandle(workflowExecution.workflowId, workflowExecution.runId);
  // A run needs nothing from Temporal, so it goes on if there is no answer.
  return workflow.describe().then(
    ({ status }) => status.name !== "RUNNING",
    () => false,
  );
}
