import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../../scripts/cluster/index.mjs";
import { findPostgres } from "../../scripts/cluster/postgres.mjs";
import { findTemporal, TEMPORAL_REMEDY } from "../../scripts/cluster/temporal.mjs";
import { createClient } from "../../src/client/index.ts";
import { exportService, PACK } from "../jobs/service.ts";
import { timesIn } from "../jobs/support.ts";
import { collect, eventually } from "../server/support.ts";
import { CLI } from "../support/cli.ts";
import { scripted, temporaryFolder } from "../support/harness.ts";
import { describeMissing } from "../support/postgres.ts";

if (!findPostgres()) describeMissing("a cluster", "PostgreSQL. Install it with: sudo apt-get install postgresql");
else if (!findTemporal()) describeMissing("a cluster", `Temporal. ${TEMPORAL_REMEDY}`);
else test("jobs outlive the worker that started them, and end on another by a poll and by a callback", moves);

async function moves() {
  const services = { export_polled: await exportService(), export_called_back: await exportService() };
  const provider = await scripted({
    replies(request) {
      const tool = request.text.includes("Call back.") ? "export_called_back" : "export_polled";
      return services[tool].model(tool)(request);
    },
  });
  const { root } = temporaryFolder({ "allow.yaml": "rules: [{ id: exports, tool: export_*, decision: allow }]" });
  const cluster = await startCluster({
    cli: CLI,
    env: {
      PATH: process.env.PATH,
      LEGATO_SECRETS_KEY: "dummy-key-".repeat(4),
      LEGATO_PUBLIC_URL: "https://legato.example",
    },
    flags: [
      ...["-m", "compatible/scripted", "--base-url", provider.url, "--lease", "2"],
      ...["--tools", PACK, "--policy", join(root, "allow.yaml")],
    ],
  });
  onTestFinished(() => cluster.stop());
  const [first, { url, key }] = await Promise.all([cluster.worker(), cluster.serve()]);
  const client = createClient({ url, key });
  const secrets = { token: "dummy-export-token" };
  const runs = await Promise.all(
    ["Export May.", "Export May. Call back."].map((prompt) => client.start({ prompt, secrets })),
  );
  for (const run of runs) await collect(client.events(run));
  await eventually(() => expect(services.export_polled.polls.at(-1)?.pid).toBe(first.child.pid));
  first.child.kill("SIGKILL");
  await first.exited;

  // No worker is there to hear of it.
  expect(await services.export_called_back.callBack(url, { status: "done", output: "4,000 rows" })).toBe(202);
  services.export_polled.finish();
  const second = await cluster.worker();
  for (const { session } of runs)
    await eventually(async () => expect((await client.session(session)).result?.text).toBe("It has finished."));

  expect(services.export_polled.polls.at(-1)).toMatchObject({ pid: second.child.pid, secrets });
  expect(Object.values(services).map(({ starts }) => starts.length)).toEqual([1, 1]);
  expect(provider.requests.map((request) => timesIn(request, "4,000 rows"))).toEqual([0, 0, 0, 0, 1, 1]);
  expect(await client.verifyAudit()).toMatchObject({ ok: true });
}
