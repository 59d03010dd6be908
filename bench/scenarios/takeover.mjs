import { setTimeout as pause } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { startCluster } from "../../scripts/cluster/index.mjs";
import { CLI, startScriptedProvider } from "../legato.mjs";

const { createClient } = await import(new URL("client.js", pathToFileURL(CLI)).href);

/** The default in a cluster. */
const LEASE_SECONDS = 10;

export const title = "A frozen worker's run moves to another";

/** The worker that is frozen has been the only one, so its polls are the first that Temporal answers. */
export async function measure({ repeats }) {
  let asked = 0;
  const provider = await startScriptedProvider({
    // Each run's first response never ends.
    replies: () => (++asked % 2 === 1 ? ["Wait.\n", { until: () => false }] : "Done."),
    holdLimitMs: 120_000,
  });
  const flags = ["-m", "compatible/scripted", "--base-url", provider.url, "--lease", String(LEASE_SECONDS)];
  const cluster = await startCluster({ flags, cli: CLI, env: { PATH: process.env.PATH } });
  const untilRequests = async (count) => {
    while (provider.requests.length < count) await pause(20);
  };
  try {
    const client = createClient(await cluster.serve());
    const rows = [];
    for (let worker = await cluster.worker(); rows.length < repeats; ) {
      const before = provider.requests.length;
      const run = await client.start({ prompt: "Go.", workspace: null });
      await untilRequests(before + 1);
      const spare = await cluster.worker();
      worker.child.kill("SIGSTOP");
      const frozenAt = performance.now();
      await untilRequests(before + 2);
      const seconds = (performance.now() - frozenAt) / 1000;
      let last;
      for await (last of client.events(run));
      if (last.status !== "done") throw new Error(`The run ended as ${last.status}.`);
      rows.push({ "Lease, s": LEASE_SECONDS, "Until the next request, s": seconds.toFixed(1) });
      worker.child.kill("SIGKILL");
      worker = spare;
    }
    return rows;
  } finally {
    await Promise.all([cluster.stop(), provider.close()]);
  }
}
