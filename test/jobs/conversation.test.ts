import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { finished, write } from "../support/harness.ts";
import { ALLOW, PATIENCE_MS, START, withJobs } from "./support.ts";

const session = "s";

describe("a call that starts a job", () => {
  test.each([
    ["an informative tool", {}],
    ["a predictable tool", { feedback: "predictable" }],
  ])("stops what the model wrote behind %s, and the run ends with the job open", async (_kind, traits) => {
    const app = await withJobs([`${START}\nIt is exported.\n${write("done.txt", "yes")}`, "It is under way."], {
      traits,
    });
    const run = await app.run("Export May.", { session });

    expect(run).toMatchObject({ status: "done", jobs: ["c1"], shown: "It is under way." });
    expect(app.has("done.txt")).toBe(false);
    expect(run.events).toContainEqual(expect.objectContaining({ type: "job.started", call: "c1", message: "Queued." }));
    expect(run.calls.map(({ call }) => call)).not.toContain("c1");
    expect(app.told(1)).toMatch(/c1 export_orders: started as a job, and not finished\n<data \w+>\nQueued\./);
    expect(app.heard("handle-4711")).toBe(0);
    expect(JSON.stringify((await app.records(session)).map(({ facts }) => facts))).not.toContain("handle-4711");
    await app.expectReplays(session);
  });

  test.each(["anthropic", "chat", "responses", "gemini"] as const)(
    "gets a native result in %s that says so, and its outcome later",
    async (format) => {
      const calls = [
        { call: "export_orders", args: { month: "May" } },
        { call: "write_file", args: { path: "done.txt", content: "yes" } },
      ];
      const app = await withJobs([calls, "Under way.", "Finished."], { format, flow: "classic" });
      await app.run("Export May.", { session });
      expect(app.has("done.txt")).toBe(false);
      expect(app.told(1)).toContain("an earlier call started a job");

      app.finish();
      await app.runtime.jobs.wait(session);
      expect(await app.runtime.resume(session).result).toMatchObject({ status: "done", text: "Finished." });
      expect(app.provider.requests.flatMap(({ rejected }) => rejected ?? [])).toEqual([]);
      expect(app.heard("4,000 rows")).toBe(1);
      await app.expectReplays(session);
    },
  );

  test("lets the conversation go on, and tells its outcome once, on resume", async () => {
    const app = await withJobs([START, "Under way.", "Not yet.", "It has 4k.", "You are welcome."]);
    await app.run("Export May.", { session });
    expect(await app.run("Done yet?", { session })).toMatchObject({ status: "done", jobs: ["c1"] });
    expect(app.told(2)).toContain("c1 export_orders: started as a job, and not finished");
    await app.runtime.resume(session).result;
    expect(app.provider.requests).toHaveLength(3);
    expect(await app.runtime.jobs.list()).toMatchObject([
      { session, call: "c1", status: "running", message: "Queued." },
    ]);

    app.finish({ rows: "4,000 rows" });
    expect(await app.runtime.jobs.wait(session)).toMatchObject([{ call: "c1", status: "ok" }]);
    const resumed = await finished(app.runtime.resume(session));
    expect([resumed.text, resumed.jobs]).toEqual(["It has 4k.", undefined]);
    await app.runtime.resume(session).result;
    await app.run("Thanks.", { session });

    expect(app.provider.requests).toHaveLength(5);
    expect(app.heard("4,000 rows")).toBe(1);
    expect(await app.runtime.jobs.list()).toEqual([]);
    expect(app.service.started).toHaveLength(1);
    await app.expectReplays(session);
  });

  test("reaches the run that is going when it ends", async () => {
    const app = await withJobs((_request, index) => {
      if (index !== 1) return index === 0 ? START : "It failed.";
      app.service.status = { status: "failed", error: "The disk is full." };
      return [{ until: async () => (await app.runtime.jobs.check(session))[0]?.status === "failed" }, "Under way."];
    });
    const run = await app.run("Export May.", { session });
    expect(run).toMatchObject({ status: "done", text: "It failed.", outcomes: ["failed"] });
    expect(app.heard("The disk is full.")).toBe(1);
    await app.expectReplays(session);
  });

  test.each(["steered", "cancelled"])("outlasts a run that is %s while it starts", async (how) => {
    let resolve = () => {};
    const promise = new Promise<void>((given) => (resolve = given));
    const execute = vi.fn(() => promise.then(() => ({ job: { id: "handle-4711" } })));
    const app = await withJobs((_request, index) => (index === 0 ? START : "Noted."), { traits: { execute } });
    const stop = new AbortController();
    const run = app.runtime.run("Export May.", { session, abortSignal: stop.signal });
    await vi.waitFor(() => expect(execute).toHaveBeenCalled(), PATIENCE_MS);
    await (how === "steered" ? run.steer("Hurry.") : stop.abort());
    resolve();
    expect((await run.result).jobs).toEqual(["c1"]);
    app.finish();
    await app.runtime.jobs.wait(session);
    await app.runtime.resume(session).result;
    expect(app.heard("4,000 rows")).toBe(1);
    await app.expectReplays(session);
  });

  test("is awaited by a plan, which still answers what the user says meanwhile", async () => {
    const app = await withJobs([START, "Still waiting.", "The plan."], { traits: { risk: "read" } });
    const run = app.runtime.run("Plan.", { session, plan: true });
    await vi.waitFor(() => expect(app.service.polls).not.toEqual([]), PATIENCE_MS);
    await run.steer("Hello?");
    await vi.waitFor(() => expect(app.provider.requests).toHaveLength(2), PATIENCE_MS);
    app.finish();
    expect((await run.result).text).toBe("The plan.");
    await app.expectReplays(session);
  });

  test("is told once when two runtimes race to resume", async () => {
    const app = await withJobs([START, "Under way.", "Finished."]);
    await app.run("Export May.", { session });
    const other = createRuntime(app.options);
    app.finish();
    await Promise.all([app.runtime, other].map((runtime) => runtime.jobs.wait(session)));
    await Promise.allSettled([app.runtime, other].map((runtime) => runtime.resume(session).result));
    await other.resume(session).result;
    await other.close();
    expect(app.provider.requests).toHaveLength(3);
    expect((await app.records(session)).filter(({ type }) => type === "call.settled")).toHaveLength(1);
  });

  test("is not started again by the same call or by redo", async () => {
    const app = await withJobs([START, START, '<act:redo call="c1"/>', "Under way."]);
    expect((await app.run("Export May.", { session })).outcomes).toEqual(["skipped", "invalid"]);
    expect(app.told(2)).toContain("c1 is the same call, and its job is still running");
    expect(app.service.started).toHaveLength(1);
    await app.expectReplays(session);
  });

  test("starts once it is approved, after the conversation has moved on, and nothing runs behind it", async () => {
    const app = await withJobs([START + write("done.txt", "yes"), "It waits.", "Under way.", "Finished."], {
      policy: { mode: "edit", approvals: "park", rules: [{ id: "exports", tool: "export_orders", decision: "ask" }] },
      traits: { feedback: "predictable" },
    });
    await app.run("Export May.", { session });
    await app.run("Hello?", { session });
    await app.runtime.approvals.approve(session, "c1");
    expect(await app.runtime.resume(session).result).toMatchObject({ status: "done", jobs: ["c1"] });
    expect(app.told(2)).toContain("c1 export_orders: started as a job");
    expect([app.has("done.txt"), await app.runtime.approvals.list()]).toEqual([false, []]);
    app.finish();
    await app.runtime.jobs.wait(session);
    await app.runtime.resume(session).result;
    expect(app.heard("4,000 rows")).toBe(1);
    await app.expectReplays(session);
  });

  test("is still known after a compaction, and its outcome comes after one", async () => {
    const long = "word ".repeat(3000);
    const app = await withJobs((request, index) =>
      index === 0
        ? START
        : !JSON.stringify(request.body).includes("Export a month")
          ? "The user and I had a long chat about orders, and nothing is left to do. ".repeat(4)
          : long,
    );
    await app.run("Export May.", { session });
    await app.run("More.", { session });
    expect(await app.runtime.compact(session)).toBeDefined();
    await app.run("Done yet?", { session });
    expect(app.provider.requests.at(-1)?.text).toContain("c1 export_orders: started as a job");
    app.finish();
    await app.runtime.jobs.wait(session);
    await app.runtime.compact(session);
    await app.runtime.resume(session).result;
    expect(app.heard("4,000 rows")).toBe(1);
    await app.expectReplays(session);
  });

  test("stays with the original when its session is forked", async () => {
    const app = await withJobs([START, "Under way.", "No idea.", "Finished."]);
    await app.run("Export May.", { session });
    await app.runtime.fork(session, { as: "fork" });
    app.finish();
    await app.runtime.jobs.wait(session);
    await app.run("And?", { session: "fork" });
    expect(app.told(2)).toMatch(/c1 export_orders.*: unknown.*goes to the original session/);
    expect(app.heard("4,000 rows")).toBe(0);
    await app.runtime.resume(session).result;
    expect(app.heard("4,000 rows")).toBe(1);
    await app.expectReplays("fork");
  });

  test("is awaited by a sub-agent, whose model sees an ordinary result", async () => {
    const task = '<act:task write="true">\nExport May.\n</act:task>';
    const app = await withJobs([task, START, "Exported.", "Done."], { subagents: true });
    const running = app.run("Delegate.", { session });
    await vi.waitFor(() => expect(app.service.polls.length).toBeGreaterThan(1), PATIENCE_MS);
    app.finish();
    expect(await running).toMatchObject({ status: "done", outcomes: ["ok"] });
    expect(app.told(2)).toContain("4,000 rows");
    await app.expectReplays("s~c1");
  });

  test("leaves a cancelled sub-agent's task unknown", async () => {
    const app = await withJobs(['<act:task write="true">\nExport May.\n</act:task>', START], { subagents: true });
    const stop = new AbortController();
    const running = app.run("Delegate.", { session, abortSignal: stop.signal });
    await vi.waitFor(() => expect(app.service.polls).not.toEqual([]), PATIENCE_MS);
    stop.abort();
    expect(await running).toMatchObject({ status: "cancelled", outcomes: ["unknown"] });
    expect(await app.runtime.jobs.list()).toEqual([]);
  });

  test("does not start in a dry run, unless it only reads, and the dry run then waits for it", async () => {
    const writing = await withJobs([START, "It could not run."]);
    expect((await writing.run("Export May.", { dryRun: true })).outcomes).toEqual(["skipped"]);
    expect(writing.service.started).toEqual([]);

    const reading = await withJobs([START, "Read."], { traits: { risk: "read" } });
    reading.finish();
    expect(await reading.run("Export May.", { dryRun: true })).toMatchObject({ status: "done", outcomes: ["ok"] });
  });

  test("does not let a poll that hangs hold up the conversation", async () => {
    let polls = 0;
    const poll = () => new Promise<never>(() => polls++);
    const app = await withJobs([START, [{ waitMs: 30 }, "Under way."]], { job: { poll } });
    expect(await app.run("Export May.", { session })).toMatchObject({ status: "done", jobs: ["c1"] });
    expect(polls).toBe(1);
  });
});

test("an agent with no job tool is told nothing of jobs", async () => {
  const app = await withJobs(["Hello."], { traits: { job: undefined } });
  await app.run();
  expect(app.heard("cancel_job")).toBe(0);
});

test("a run's own tool starts a job, which a later run without that tool leaves alone", async () => {
  const app = await withJobs([START.replace("export_orders", "own_export"), "Under way.", "Hello.", "Finished."]);
  const tools = [{ ...app.tool, name: "own_export" }];
  const runtime = createRuntime({ ...app.options, policy: { mode: "edit" }, onApproval: () => true });
  await runtime.run("Export May.", { session, tools }).result;
  await runtime.run("Hello.", { session }).result;
  await runtime.close();
  expect((await app.runtime.jobs.list())[0]).not.toHaveProperty("problem");
  app.finish();
  await app.runtime.jobs.wait(session, { tools });
  await app.runtime.resume(session, { tools }).result;
  expect(app.heard("4,000 rows")).toBe(1);
});

test("a tool with a job may still answer at once", async () => {
  const app = await withJobs([START, "Done."], { traits: { execute: () => "cached" } });
  expect((await app.run()).calls).toMatchObject([{ outcome: "ok", output: "cached" }]);
});

test("a job's tool types its handle", () => {
  const tool = defineTool({
    name: "render",
    description: "Render.",
    inputSchema: z.object({}),
    execute: async () => (Math.random() > 0.5 ? { job: { id: 1, at: new Date() } } : "cached"),
    job: { poll: ({ id, at }) => ({ status: "done", output: id.toFixed() + at.toUpperCase() }) },
  });
  expect(() => createRuntime({ tools: [{ ...tool, job: {} }], policy: ALLOW })).toThrow("needs poll or onCallback");
  expect(() => defineTool({ ...tool, job: { ...tool.job, deadlineMs: 0 } })).toThrow("job.deadlineMs must be");
  expect(() => defineTool({ ...tool, job: { pol: () => {} } as never })).toThrow("poll");
});
