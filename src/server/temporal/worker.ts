import { setMaxListeners } from "node:events";
import { fileURLToPath } from "node:url";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { sleep, systemClock } from "../../core/clock.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import type { ServerNode } from "../node.ts";
import { activitiesOf, BEATS_PER_LEASE } from "./activity.ts";
import type { TemporalSettings } from "./settings.ts";

const RECONNECT_MS = 2000;
const REPEAT_WARNING_MS = 60_000;
/** Few, since each open poll of a frozen worker swallows a task until that times out. See `SILENCES_PER_LEASE`. */
const POLLS = 2;

interface WorkerSettings extends TemporalSettings {
  concurrency: number;
  /** How long runs get to end at shutdown, before they are handed over. */
  graceMs: number;
}

/** Drives the runs that Temporal hands out until `stop` aborts. Temporal's runtime allows one call in a process. */
export async function runWorker(node: ServerNode, settings: WorkerSettings, stop: AbortSignal, onReady: () => void) {
  const { namespace, taskQueue, concurrency, graceMs, leaseMs } = settings;
  Runtime.install({
    logger: loggerOf(node),
    shutdownSignals: [],
    telemetryOptions: { logging: { filter: { core: "WARN", other: "ERROR" }, forward: {} } },
  });
  const connection = await connect(node, settings, stop);
  if (!connection) return;
  const handOver = new AbortController();
  setMaxListeners(0, handOver.signal);
  const activities = activitiesOf(node, leaseMs, handOver.signal);
  try {
    const worker = await Worker.create({
      ...{ connection, namespace, taskQueue, activities },
      // The build puts it beside this code.
      workflowsPath: fileURLToPath(new URL("./workflow.js", import.meta.url)),
      // Histories are short. With none kept, a parked run takes no memory, and no signal waits for a lost worker.
      maxCachedWorkflows: 0,
      maxConcurrentActivityTaskExecutions: concurrency,
      maxConcurrentActivityTaskPolls: Math.min(POLLS, concurrency),
      maxConcurrentWorkflowTaskPolls: POLLS,
      maxHeartbeatThrottleInterval: Math.ceil(leaseMs / BEATS_PER_LEASE),
      shutdownGraceTime: Math.max(1, Math.round(graceMs)),
    }).catch((error) => {
      const remedy = "Check --temporal-namespace and the credentials";
      throw new LegatoError("usage", `The worker cannot start: ${reasonOf(error)}. ${remedy}.`);
    });
    const running = worker.run();
    const shutDown = () => {
      setTimeout(() => handOver.abort(), graceMs).unref();
      if (worker.getState() === "RUNNING") worker.shutdown();
    };
    stop.addEventListener("abort", shutDown);
    if (stop.aborted) shutDown();
    else onReady();
    await running;
  } finally {
    handOver.abort();
    await connection.close().catch(() => {});
  }
}

/** Waits for Temporal, so that a cluster's parts can start in any order. */
async function connect({ log }: ServerNode, { address, tls, apiKey, namespace }: WorkerSettings, stop: AbortSignal) {
  for (let logged = ""; !stop.aborted; await sleep(systemClock, RECONNECT_MS, stop)) {
    try {
      return await NativeConnection.connect({ address, tls, apiKey, metadata: { "temporal-namespace": namespace } });
    } catch (error) {
      const cause = reasonOf(error);
      if (cause !== logged) log("warn", "Temporal cannot be reached, and will be tried again.", { address, cause });
      logged = cause;
    }
  }
  return undefined;
}

/** While Temporal is away, every poll and heartbeat warns of it, so each kind of warning is held back for a while. */
function loggerOf({ log }: ServerNode): DefaultLogger {
  const logged = new Set<string>();
  return new DefaultLogger("WARN", ({ level, message, meta }) => {
    const kind = oneLine(message.replace(/\d+/g, ""), 60);
    // `drive` says why an activity failed.
    if (message === "Activity failed" || logged.has(kind)) return;
    logged.add(kind);
    setTimeout(() => logged.delete(kind), REPEAT_WARNING_MS).unref();
    const cause = meta?.error === undefined ? undefined : reasonOf(meta.error);
    log(level === "ERROR" ? "error" : "warn", oneLine(message, 300), { from: "temporal", cause });
  });
}

/** The native library's errors are dumps of its structures, with the readable part in `message` fields. */
function reasonOf(error: unknown): string {
  const dump = messageOf(error);
  const readable = [...dump.matchAll(/message: "([^"]+)"/g)].at(-1)?.[1];
  return oneLine(readable ?? dump, 300).replace(/\.$/, "");
}
