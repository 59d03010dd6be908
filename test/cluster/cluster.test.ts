import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { startCluster } from "../../scripts/cluster/index.mjs";
import { findPostgres } from "../../scripts/cluster/postgres.mjs";
import { findTemporal, TEMPORAL_REMEDY } from "../../scripts/cluster/temporal.mjs";
import { createClient } from "../../src/client/index.ts";
import { startScriptedProvider } from "../../src/testing/index.ts";
import { collect, eventually, gate, untilItStops } from "../server/support.ts";
import { CLI, launch } from "../support/cli.ts";
import { append, untilHangUp } from "../support/harness.ts";
import { describeMissing } from "../support/postgres.ts";
import { counter, LINES, startCounting } from "./support.ts";

if (!findPostgres()) describeMissing("a cluster", "PostgreSQL. Install it with: sudo apt-get install postgresql");
else if (!findTemporal()) describeMissing("a cluster", `Temporal. ${TEMPORAL_REMEDY}`);
else describe("a cluster", suite);

/** The tests share one cluster, in order. A worker takes two runs, so four runs put two on each. */
function suite() {
  let [cluster, provider, temporal, one, two, hold, script, blind, apiLog] = [];
  let workers = [];
  const addWorker = (...flags) => cluster.worker(["--concurrency", "2", "--grace", "0", ...flags]);
  const count = (name, runs = 4) => startCounting(one, join(cluster.workspaces, "default"), name, runs);
  const workflowOf = ({ session }) => temporal.workflow.getHandle(`legato/default/${session}`);
  const healthOf = async ({ url }) => (await fetch(`${url}/healthz`)).status;
  const driving = async ({ url }) =>
    Number(/^legato_runs_active (\d+)/m.exec(await (await fetch(`${url}/metrics`)).text())[1]);

  beforeAll(async () => {
    provider = await startScriptedProvider({ replies: (request) => script(request), holdLimitMs: 60_000 });
    const flags = ["-m", "compatible/scripted", "--base-url", provider.url, "--mode", "edit", "--lease", "2"];
    cluster = await startCluster({ flags, cli: CLI, env: { PATH: process.env.PATH } });
    const starting = Promise.all([addWorker(), addWorker()]);
    const { url, key, log } = await cluster.serve();
    apiLog = log;
    [one, two] = [url, (await cluster.serve()).url].map((node) => ({ ...createClient({ url: node, key }), url: node }));
    workers = await starting;
    temporal = new Client({ connection: await Connection.connect({ address: cluster.temporal.address }) });
  }, 120_000);
  afterAll(async () => {
    await temporal?.connection.close();
    await Promise.all([cluster?.stop(), provider?.close()]);
  });
  beforeEach(() => {
    hold = gate();
    script = counter(hold.until);
  });

  /** Each line once, each run done once, and journals that verify. Two of `replayed` go through `legato replay`. */
  async function expectFinished({ runs, expectLines }, replayed = []) {
    for (const { events } of await Promise.all(runs.map((run) => untilItStops(two, run)))) {
      expect(events.filter(({ type }) => type === "run.ended" || type === "error")).toMatchObject([{ status: "done" }]);
    }
    expectLines(LINES);
    expect(await two.verifyAudit()).toMatchObject({ ok: true });
    const env = { LEGATO_DATABASE_URL: cluster.databaseUrl, LEGATO_HOME: cluster.folder };
    const replays = replayed
      .slice(0, 2)
      .map(({ session }) => launch(["replay", session], { cwd: cluster.folder, env }).exited);
    for (const { code, stdout, stderr } of await Promise.all(replays)) expect(code, stdout + stderr).toBe(0);
  }

  async function takenOver(runs) {
    const followed = await Promise.all(runs.map((run) => untilItStops(two, run)));
    return runs.filter((_run, at) => followed[at].events.some(({ resumed }) => resumed));
  }

  test("a parked run holds no worker, and is approved through another API node", async () => {
    script = () => [append("a.md", "confidential\n"), "Done."];
    const run = await one.start({ prompt: "A confidential task.", workspace: "parked", mode: "ask" });
    expect((await untilItStops(one, run)).status).toBe("parked");
    await eventually(async () => {
      const { status, raw } = await workflowOf(run).describe();
      expect([status.name, raw.pendingActivities, await Promise.all(workers.map(driving))]).toEqual([
        "RUNNING",
        [],
        [0, 0],
      ]);
    });
    await two.decide(run.session, "c1", { decision: "allow", note: "A confidential note." });
    expect((await collect(one.events(run))).at(-1)).toMatchObject({ status: "done", rounds: 1 });
    expect(readFileSync(join(cluster.workspaces, "default/parked/a.md"), "utf8")).toBe("confidential\n");
    await workflowOf(run).result();
  });

  test("a question outlasts a later run, and its answer starts a run on a worker", async () => {
    const replies = [[append("a.md", "confidential\n"), "Done."], "Not yet.", "It is written."];
    script = () => replies.shift();
    const run = await one.start({ prompt: "A confidential task.", workspace: "pending", mode: "ask" });
    await untilItStops(one, run);
    const { session } = run;
    await eventually(async () => expect((await two.session(session)).status).toBe("needs-approval"));
    const chat = await untilItStops(two, await two.start({ session, prompt: "Any confidential news?" }));
    expect(chat.last).toMatchObject({ status: "done", waiting: ["c1"] });
    await two.decide(session, "c1", { decision: "allow" });
    const followUp = await untilItStops(one, { session, after: chat.last.id });
    expect(followUp).toMatchObject({ status: "done", outcomes: ["ok"], text: "It is written." });
    expect(readFileSync(join(cluster.workspaces, "default/pending/a.md"), "utf8")).toBe("confidential\n");
    await workflowOf(run).result();
  });

  test("text is live, and a steer and a cancel arrive, through a node that did not start the run", async () => {
    script = ({ text }) => [
      text.includes("Change course") ? "Confidential turn. " : "Confidential start. ",
      untilHangUp,
    ];
    const run = await one.start({ prompt: "A confidential task." });
    const seen = [];
    for await (const event of two.events(run)) {
      seen.push(event);
      if (event.type !== "text") continue;
      // Neither response ever ends by itself, so these words are not from the journal.
      if (event.text.includes("start")) await two.steer(run.session, "Change course, in confidence.");
      if (event.text.includes("turn")) await two.cancel(run.session);
    }
    expect(seen.filter(({ type }) => type === "run.steered")).toHaveLength(1);
    expect(seen.at(-1)).toMatchObject({ type: "run.ended", status: "cancelled", rounds: 2 });
  });

  test("a history that grows long starts afresh, and its run carries on", async () => {
    const counting = await count("long", 1);
    await counting.untilHalfWay();
    const workflow = workflowOf(counting.runs[0]);
    const { runId } = await workflow.describe();
    for (let batch = 0; batch < 11; batch++)
      await Promise.all(Array.from({ length: 20 }, () => workflow.signal("reminder")));
    await eventually(async () => expect((await workflow.describe()).runId).not.toBe(runId));
    await expectFinished(counting);
    expect((await workflow.describe()).historyLength).toBeLessThan(200);
  });

  test("a worker that is frozen loses its runs, and changes nothing when it thaws", async () => {
    const counting = await count("frozen");
    await counting.untilHalfWay();
    workers[0].child.kill("SIGSTOP");
    // The rest of its two responses now waits in its sockets.
    hold.open();
    await expectFinished(counting);
    workers[0].child.kill("SIGCONT");
    await eventually(async () => expect(await driving(workers[0])).toBe(0));
    // If it froze inside a transaction, PostgreSQL has closed that connection, and it hears of that first.
    expect(workers[0].log.join("\n")).toMatch(/lease-lost|store-unavailable/);
    const resumed = await takenOver(counting.runs);
    expect(resumed.length).toBeGreaterThanOrEqual(2);
    await expectFinished(counting, resumed);
  });

  test("the retries that a frozen worker swallows cost no more than its one lease", async () => {
    const counting = await count("swallowed", 1);
    await counting.untilHalfWay();
    const activity = async () => (await workflowOf(counting.runs[0]).describe()).raw.pendingActivities[0];
    const [frozen, live] = (await driving(workers[0])) === 1 ? workers : workers.toReversed();
    const { attempt: first } = await activity();
    // It has a free slot, and so an open poll.
    frozen.child.kill("SIGSTOP");
    const isWithLive = (pending) =>
      pending.lastStartedTime && pending.lastWorkerIdentity.startsWith(`${live.child.pid}@`) && pending;
    const { attempt } = await vi.waitUntil(() => activity().then(isWithLive), 30_000).finally(() => hold.open());
    const { events } = await workflowOf(counting.runs[0]).fetchHistory();
    const { heartbeatTimeout } = events.find(
      (event) => event.activityTaskScheduledEventAttributes,
    ).activityTaskScheduledEventAttributes;
    const timeoutMs = Number(heartbeatTimeout.seconds) * 1000 + heartbeatTimeout.nanos / 1e6;
    await expectFinished(counting).finally(() => frozen.child.kill("SIGCONT"));
    // Its own attempt times out, and at worst one more for each of its two polls.
    expect(attempt - first).toBeLessThanOrEqual(3);
    expect(Math.floor(2000 / timeoutMs)).toBeGreaterThan(3);
    await eventually(async () => expect(await driving(frozen)).toBe(0));
  });

  test("a worker whose attempt Temporal has given up keeps its run for as long as it holds the lease", async () => {
    const before = provider.requests.length;
    const counting = await count("kept", 1);
    await counting.untilHalfWay();
    const [{ session }] = counting.runs;
    const { workflowId, runId, raw } = await workflowOf({ session }).describe();
    const { activityId } = raw.pendingActivities[0];
    await temporal.activity.fail({ workflowId, runId, activityId }, new Error("timed out"));
    const hasStoodBy = (line) => line.includes("taken up again") && line.includes(session);
    await eventually(() => expect(workers.flatMap(({ log }) => log).some(hasStoodBy)).toBe(true));
    hold.open();
    await expectFinished(counting);
    expect(provider.requests.length - before).toBe(1);
  });

  test("while PostgreSQL is away requests get 503 and nothing is written, and then the runs finish", async () => {
    const counting = await count("outage");
    await counting.untilHalfWay();
    await cluster.postgres.crash();
    hold.open();
    await eventually(async () => expect(await Promise.all(workers.map(driving))).toEqual([0, 0]));
    expect(await Promise.all([one, two, ...workers].map(healthOf))).toEqual([503, 503, 503, 503]);
    const probed = (path) => Promise.all([one, workers[0]].map(async ({ url }) => (await fetch(url + path)).status));
    expect([await probed("/readyz"), await probed("/livez")]).toEqual([
      [503, 503],
      [200, 200],
    ]);
    counting.expectLines(3);
    await cluster.postgres.restart();
    await expectFinished(counting, counting.runs.slice(0, 1));
  });

  test("a worker that is killed mid-stream loses no append, and repeats none", async () => {
    const counting = await count("killed");
    await counting.untilHalfWay();
    expect(await driving(workers[0])).toBe(2);
    workers.shift().child.kill("SIGKILL");
    // For a later test, since a worker takes a while to start.
    blind = addWorker("--workspaces", join(cluster.folder, "not-mounted"));
    hold.open();
    const resumed = await takenOver(counting.runs);
    expect(resumed.length).toBeGreaterThanOrEqual(2);
    await expectFinished(counting, resumed);
  });

  test("SIGTERM hands runs over, and a worker that lacks their workspace says so and waits", async () => {
    const lacking = await blind;
    const counting = await count("handed", 2);
    await counting.untilHalfWay();
    const leaving = workers.shift();
    leaving.child.kill("SIGTERM");
    expect(await leaving.exited).toBe(0);
    expect(leaving.log.filter((line) => line.includes('"code":"suspended"')).length).toBeGreaterThanOrEqual(2);
    lacking.log.length = 0;
    await eventually(() =>
      expect(lacking.log.join("\n")).toContain(`does not see the workspace ${cluster.workspaces}`),
    );

    await two.cancel(counting.runs[1].session);
    expect((await untilItStops(two, counting.runs[1])).last.error.message).toContain("out of reach");
    symlinkSync(cluster.workspaces, join(cluster.folder, "not-mounted"));
    counting.runs[1] = await two.resume(counting.runs[1].session);
    await expectFinished(counting, counting.runs.slice(0, 1));
  });

  test("a run that is posted while Temporal is down is only delayed", async () => {
    await cluster.temporal.crash();
    hold.open();
    apiLog.length = 0;
    const counting = await count("delayed", 1);
    await eventually(() => expect(apiLog.join("\n")).toContain("did not take the run"));
    counting.expectLines(0);
    await cluster.temporal.restart();
    await expectFinished(counting);
  });

  test("Temporal has been told nothing but ids", async () => {
    const payloads = new Set();
    const gather = (value) => {
      if (value?.data instanceof Uint8Array) payloads.add(Buffer.from(value.data).toString());
      else if (typeof value === "string") expect(value).not.toMatch(/confiden|log\.txt|legato-cluster/i);
      else if (value && typeof value === "object") Object.values(value).forEach(gather);
    };
    const { sessions } = await one.sessions();
    await eventually(() => workflowOf(sessions[0]).describe());
    for await (const { history } of temporal.workflow.list().intoHistories()) gather(history);
    const keys = sessions.map(({ session }) => JSON.stringify({ tenant: "default", session }));
    expect([...payloads].filter(Boolean).sort()).toEqual(
      [...keys, "2000", '"ended"', '"parked"', '"suspended"'].sort(),
    );
  });
}
