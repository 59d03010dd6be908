import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../../scripts/cluster/index.mjs";
import { findPostgres } from "../../scripts/cluster/postgres.mjs";
import { findTemporal, TEMPORAL_REMEDY } from "../../scripts/cluster/temporal.mjs";
import { createClient } from "../../src/client/index.ts";
import { askingOverHttp } from "../mcp/asking.ts";
import { call } from "../mcp/support.ts";
import { eventually, untilItStops } from "../server/support.ts";
import { CLI } from "../support/cli.ts";
import { scripted, temporaryFolder } from "../support/harness.ts";
import { describeMissing } from "../support/postgres.ts";

if (!findPostgres()) describeMissing("a cluster", "PostgreSQL. Install it with: sudo apt-get install postgresql");
else if (!findTemporal()) describeMissing("a cluster", `Temporal. ${TEMPORAL_REMEDY}`);
else test("an answer reaches the worker whose call asked, and a question goes when its worker is killed", asks);

async function asks() {
  const provider = await scripted({
    replies: [[call("mcp__shop__book")], "Done.", [call("mcp__shop__book")], "Done."],
  });
  const { path } = temporaryFolder({
    "allow.yaml": "rules: [{ id: shop, tool: mcp__shop__*, decision: allow }]",
    "servers.json": JSON.stringify({ mcpServers: { shop: await askingOverHttp("legacy") } }),
  });
  const cluster = await startCluster({
    cli: CLI,
    env: { PATH: process.env.PATH },
    flags: [
      ...["-m", "compatible/scripted", "--base-url", provider.url, "--lease", "2"],
      ...["--mcp-config", path("servers.json"), "--policy", path("allow.yaml")],
    ],
  });
  onTestFinished(() => cluster.stop());
  const [first, { url, key }] = await Promise.all([cluster.worker(), cluster.serve()]);
  const client = createClient({ url, key });
  async function asked() {
    const run = await client.start({ prompt: "Book." });
    await eventually(async () => expect((await client.elicitations()).elicitations).toHaveLength(1));
    return run;
  }

  const answered = await asked();
  await client.answerElicitation(answered.session, "c1", 1, { action: "accept", content: { email: "a@example.com" } });
  expect(await untilItStops(client, answered)).toMatchObject({ status: "done", outcomes: ["ok"] });
  expect(provider.requests[1].text).toContain("a@example.com");

  const lost = await asked();
  first.child.kill("SIGKILL");
  await first.exited;
  // No worker is there to take it.
  await client.answerElicitation(lost.session, "c1", 1, { action: "accept", content: { email: "b@example.com" } });
  await cluster.worker();
  expect((await untilItStops(client, lost)).outcomes).toEqual(["unknown"]);
  expect(await client.elicitations()).toEqual({ elicitations: [] });
}
