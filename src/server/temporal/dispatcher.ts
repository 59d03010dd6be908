import { Client, Connection } from "@temporalio/client";
import { messageOf } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import type { ServerNode } from "../node.ts";
import type { Dispatcher } from "../runs/dispatcher.ts";
import { idOf } from "../runs/pubsub.ts";
import type { TemporalSettings } from "./settings.ts";
import type { legatoRun } from "./workflow.ts";

/** A request waits no longer than this for Temporal. Its entry is stored, and is dispatched later. */
const DEADLINE_MS = 2000;
/** How long a step of the workflow is held up if it was handed to a worker that has just been lost. */
const WORKFLOW_TASK_MS = 2000;

/** Leaves every entry to the workers. It connects when first used, so a node starts and serves while Temporal is down. */
export async function temporalDispatcher(node: ServerNode, settings: TemporalSettings): Promise<Dispatcher> {
  const { address, tls, apiKey, namespace, taskQueue, leaseMs } = settings;
  // Active entries may come from a server that drove its own runs, or Temporal may have lost its data.
  await node.control.runQueue.makeAllDue();
  const connection = Connection.lazy({
    ...{ address, tls, apiKey },
    // `RunQueue.remind` retries, so the client need not.
    interceptors: [],
    channelArgs: { "grpc.max_reconnect_backoff_ms": DEADLINE_MS },
  });
  const { workflow } = new Client({ connection, namespace });
  return {
    async wake(key, reason) {
      const signal = () =>
        workflow.signalWithStart<typeof legatoRun>("legatoRun", {
          // A session has one run at a time, and Temporal one open workflow for an id.
          workflowId: `${taskQueue}/${idOf(key)}`,
          workflowTaskTimeout: WORKFLOW_TASK_MS,
          taskQueue,
          args: [key, leaseMs],
          signal: reason,
        });
      try {
        await connection.withDeadline(Date.now() + DEADLINE_MS, signal);
      } catch (error) {
        // gRPC ends its message with the time, which would make each failure look new.
        const cause = messageOf((error as Error).cause ?? error).replace(/ \(\d{4}-.*/s, "");
        throw new Error(`Temporal at ${address} did not take the run: ${oneLine(cause, 300)}`);
      }
    },
    close: () => connection.close(),
  };
}
