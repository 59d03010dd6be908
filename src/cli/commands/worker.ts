import { openNode } from "../../server/node.ts";
import { Readiness } from "../../server/readiness.ts";
import { serveHealth } from "../../server/temporal/health.ts";
import { requirePackages } from "../../server/temporal/settings.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import { type NodeFlags, temporalOf, withNode } from "../server-node.ts";

interface WorkerFlags extends NodeFlags {
  temporal: string;
  concurrency: number;
  host: string;
  port?: number;
}

export async function worker(host: Host, flags: WorkerFlags): Promise<number> {
  const { concurrency, grace, port } = flags;
  const settings = { ...temporalOf(host, flags), concurrency, graceMs: grace * 1000 };
  const { address, namespace, taskQueue } = settings;
  requirePackages("worker", ["activity", "client", "worker", "workflow"]);
  const { runWorker } = await import("../../server/temporal/worker.ts");
  const { out } = screensOf(host);

  return withNode(host, flags, (options) =>
    interruptible(host, async (signal) => {
      const node = openNode(options);
      // A wrong database or flag is better found now than by the first run.
      await node.directory.checkDefault();
      let isReady = false;
      const isTakingRuns = () => isReady && !signal.aborted;
      const readiness = new Readiness(node, signal);
      const health =
        port === undefined
          ? undefined
          : await serveHealth({ ...node, readiness }, { host: flags.host, port }, isTakingRuns);
      signal.addEventListener("abort", () => node.log("info", "The worker is stopping.", { graceSeconds: grace }));
      const checking = readiness.keepChecking();
      try {
        await runWorker(node, settings, signal, () => {
          isReady = true;
          const facts = { address, namespace, taskQueue, concurrency, url: health?.url ?? null };
          node.log("info", "The worker is taking runs.", facts);
          if (flags.json) return out.json(facts);
          out.line(`Taking up to ${concurrency} runs at once from ${namespace}/${taskQueue} at ${address}.`, "bold");
          if (health) out.line(`Health: ${health.url}/healthz, metrics: ${health.url}/metrics`);
        });
        await checking;
        return 0;
      } finally {
        await health?.close();
        await node.directory.close();
      }
    }),
  );
}
