import { describe, expect, test, vi } from "vitest";
import type { Store } from "../../src/core/store.ts";
import { createRuntime, type JobStatus, LegatoError } from "../../src/index.ts";
import { CALLBACKS, PATIENCE_MS, START, timesIn, withJobs } from "./support.ts";

const session = "s";
const DONE = { status: "done", output: "4,000 rows" };
const CALLED_BACK = { poll: undefined, onCallback: (body: unknown) => body as JobStatus };
const model = (_request: unknown, index: number) => (index === 0 ? START : "Noted.");

async function started(setup: Parameters<typeof withJobs>[1] = {}, given = {}) {
  const app = await withJobs(model, setup);
  await app.run("Export May.", { session, ...given });
  return app;
}

describe("polling", () => {
  test("waits longer after each failure, and no failure is the job's", async () => {
    const app = await started();
    app.service.status = new Error("503 from the exporter");
    const waiting = app.runtime.jobs.wait(session);
    const failures = async () =>
      (await app.records("s~c1").catch(() => [])).flatMap(({ time, facts }) =>
        facts.failures ? facts.nextAt - time : [],
      );
    await vi.waitFor(async () => expect((await failures()).length).toBeGreaterThan(3), PATIENCE_MS);
    expect(await app.runtime.jobs.list()).toMatchObject([{ status: "running", problem: "503 from the exporter" }]);
    const [first, , , fourth] = await failures();
    expect(fourth).toBeGreaterThan(2 * first);
    app.finish();
    expect(await waiting).toMatchObject([{ status: "ok" }]);
  });

  test("takes an answer that is no status for a failed poll", async () => {
    const app = await started({ job: { poll: () => ({ state: "done" }) as never } });
    await vi.waitFor(
      async () => expect((await app.runtime.jobs.check(session))[0]?.problem).toContain("no status"),
      PATIENCE_MS,
    );
  });

  test("needs the run's context and secrets again, and never uses another user's", async () => {
    const given = { principal: { user: "ada" }, context: { shop: 7 }, secrets: { key: "dummy-export-key" } };
    const app = await started({}, given);
    await app.runtime.share(session, "bob", { access: "write" });
    await expect(app.runtime.jobs.wait(session, { secrets: given.secrets })).rejects.toThrow("made with a context");
    await expect(app.runtime.jobs.wait(session, { context: {} })).rejects.toThrow("had the secrets key");
    await expect(app.runtime.jobs.wait(session, { principal: { user: "eve" } })).rejects.toThrow("no session s");
    const bobs = { principal: { user: "bob" }, context: { shop: 8 }, secrets: { key: "dummy-other-key" } };
    await app.run("Hello.", { session, ...bobs });
    await app.runtime.jobs.check(session, bobs);

    app.finish("made with dummy-export-key");
    await app.runtime.jobs.wait(session, given);
    for (const poll of app.service.polls) expect(poll).toMatchObject(given);
    await app.runtime.resume(session, given).result;
    expect(app.heard("made with [secret:run.key]")).toBe(1);
    expect(JSON.stringify(await app.records("s~c1"))).not.toContain("dummy-export-key");
  });

  test.each([
    ["too large", "x".repeat(9000)],
    ["not JSON", undefined],
  ])("leaves a call unknown whose handle is %s", async (_why, job) => {
    const app = await withJobs(model, { traits: { execute: () => ({ job }) } });
    expect((await app.run()).calls).toMatchObject([{ outcome: "unknown", output: expect.stringContaining("handle") }]);
  });

  test("gives up a job whose log is erased, and the session goes on", async () => {
    const app = await started();
    await vi.waitFor(() => app.runtime.jobs.check(session).then(() => app.records("s~c1")), PATIENCE_MS);
    const sessions = [{ session: "s~c1", facts: {} }];
    await (app.store as unknown as Store).erase({ tenant: "default", time: 0, actor: "ada", sessions, rewrite: false });
    expect(await app.run("Well?", { session })).toMatchObject({ status: "done", outcomes: ["unknown"] });
  });

  test("keeps a secret out of a stored handle", async () => {
    const execute = () => ({ job: { id: "handle-4711", key: "dummy-export-key" }, message: "With dummy-export-key." });
    const app = await started({ traits: { execute }, secrets: { key: "dummy-export-key" } });
    expect(JSON.stringify(await app.records(session))).not.toContain("dummy-export-key");
  });
});

describe("a cancel", () => {
  test.each([
    ["confirms", () => ({ status: "cancelled" }), "failed"],
    ["says nothing", () => {}, "unknown"],
    ["only says true", () => true, "unknown"],
    ["throws", () => Promise.reject(new Error("No route.")), "unknown"],
    ["cannot cancel", undefined, "unknown"],
    ["says that it had finished", () => DONE, "ok"],
  ])("whose tool %s ends the call truthfully", async (_case, cancel, status) => {
    const app = await started({ job: { cancel } });
    expect(await app.runtime.jobs.cancel(session, "c1")).toMatchObject({ status });
    await app.runtime.resume(session).result;
    // Only a result that the user did not ask for is worth a request of its own.
    expect(app.provider.requests).toHaveLength(status === "ok" ? 3 : 2);
    await app.run("Well?", { session });
    expect(app.heard(`c1 export_orders May: ${status}`)).toBe(1);
    await app.expectReplays(session);
  });

  test("that is unconfirmed keeps the call from being repeated until it is resolved", async () => {
    const app = await withJobs([START, "Noted.", START, "Refused.", START, "Noted."]);
    await app.run("Export May.", { session });
    await expect(app.runtime.resolve(session, "c1", { applied: false })).rejects.toThrow("Its job is running");
    await app.runtime.jobs.cancel(session, "c1");
    expect((await app.run("Again.", { session })).outcomes).toEqual(["denied"]);
    await app.runtime.resolve(session, "c1", { applied: false });
    expect((await app.run("Again.", { session })).jobs).toEqual(["c3"]);
  });

  test("can be the model's", async () => {
    const cancel = (call: string) => `<act:cancel_job call="${call}"/>`;
    const app = await withJobs([START, "Noted.", cancel("c1"), "Planned.", cancel("c9"), cancel("c1"), "Stopped."], {
      job: { cancel: () => ({ status: "cancelled" }) },
    });
    await app.run("Export May.", { session });
    expect((await app.run("Plan.", { session, plan: true })).outcomes).toEqual(["denied"]);
    expect(await app.run("Stop it.", { session })).toMatchObject({
      outcomes: ["failed", "invalid", "ok"],
      text: "Stopped.",
    });
    expect(app.told(6)).toContain("Its tool confirmed that it had no effect.");
    await app.expectReplays(session);
  });

  test("comes at the deadline, after a last poll", async () => {
    for (const hasFinished of [false, true]) {
      const cancel = vi.fn();
      const app = await withJobs([], { job: { deadlineMs: 50, pollEveryMs: 60_000, cancel } });
      if (hasFinished) app.finish();
      await app.runtime.session(session).call("export_orders", { month: "May" });
      expect(await app.runtime.jobs.wait(session)).toMatchObject([{ status: hasFinished ? "ok" : "unknown" }]);
      expect([app.service.polls.length, cancel.mock.calls.length]).toEqual([1, hasFinished ? 0 : 1]);
    }
  });

  test("is tried by a rollback, which undoes a job that had finished, and owns up to one in doubt", async () => {
    const running = await started();
    const preview = await running.runtime.rollback(session, { dryRun: true });
    expect(JSON.stringify(preview)).toContain("its job is running");
    expect(await running.runtime.jobs.list()).toHaveLength(1);
    expect(await running.runtime.rollback(session)).toMatchObject({
      status: "incomplete",
      notUndone: [{ call: "c1", outcome: "unknown" }],
    });
    expect([await running.runtime.jobs.list(), running.service.undone]).toEqual([[], []]);
    await running.expectReplays(session);

    const over = await started();
    over.finish({ file: "may.csv" });
    await over.runtime.rollback(session);
    expect(over.service.undone).toEqual([{ file: "may.csv" }]);
    await over.runtime.resume(session).result;
    expect(over.provider.requests).toHaveLength(2);
  });
});

describe("a callback", () => {
  test("that is forged, altered, for another job or not a POST changes nothing", async () => {
    const app = await withJobs([START, START.replace("May", "June"), "Noted."], { job: CALLED_BACK });
    await app.run("Export May and June.", { session });
    const [may = "", june = ""] = app.service.urls;
    const stranger = await started({
      job: CALLED_BACK,
      callbacks: { ...CALLBACKS, secret: "another-secret".repeat(3) },
    });
    const sameSecret = await started({ job: CALLED_BACK });
    const forged = [
      june.slice(0, -43) + may.slice(-43),
      may.slice(0, -1),
      `${CALLBACKS.url}/nothing`,
      ...stranger.service.urls,
      ...sameSecret.service.urls,
    ];
    for (const url of forged) expect(await app.post(url, DONE)).toBe(401);
    expect(await app.post(may, DONE, "DELETE")).toBe(405);
    expect(await app.post(may, "x".repeat(300_000))).toBe(413);
    await expect(app.records("s~c1")).rejects.toThrow("no session");

    expect([await app.post(june, DONE), await app.post(june, DONE)]).toEqual([202, 200]);
    expect(await app.runtime.jobs.check(session)).toMatchObject([{ status: "running" }, { status: "ok" }]);
    expect(await app.post(june, { status: "failed", error: "No." })).toBe(200);
    expect(JSON.stringify([await app.records(session), await app.records("s~c2")])).not.toContain(CALLBACKS.secret);
  });

  test("may report progress or nonsense first, and the first that ends the job counts", async () => {
    const app = await started({ job: CALLED_BACK });
    const [url = ""] = app.service.urls;
    await app.post(url, { status: "running", message: "Half way." });
    expect(await app.runtime.jobs.check(session)).toMatchObject([{ status: "running", message: "Half way." }]);
    for (const body of ["nonsense", DONE, { status: "failed", error: "No." }]) await app.post(url, body);
    await app.runtime.resume(session).result;
    expect([app.heard("4,000 rows"), app.heard("No.")]).toEqual([1, 0]);
  });

  test("has the job polled at once, if its tool does not read the body", async () => {
    const app = await started({ job: { pollEveryMs: 3_600_000, onCallback: () => undefined } });
    app.finish();
    await app.post(app.service.urls[0] ?? "", { status: "failed" });
    expect(await app.runtime.jobs.wait(session)).toMatchObject([{ status: "ok" }]);
  });

  test("is refused past the limit for one job, unless it says how the job ended", async () => {
    const app = await started({ job: CALLED_BACK });
    const statuses = [];
    for (let step = 0; step <= 100; step++) statuses.push(await app.post(app.service.urls[0] ?? "", { step }));
    expect(statuses.slice(-2)).toEqual([202, 429]);
    expect(await app.post(app.service.urls[0] ?? "", { status: "done" })).toBe(202);
    expect(await app.runtime.jobs.wait(session)).toMatchObject([{ status: "ok" }]);
  });

  test("cannot be asked for where the host has no URL, and nothing starts", async () => {
    const app = await withJobs(model, { job: CALLED_BACK, callbacks: undefined });
    expect((await app.run()).calls).toMatchObject([
      { outcome: "failed", output: expect.stringContaining("callbacks: {") },
    ]);
    expect(() => createRuntime({ callbacks: { ...CALLBACKS, secret: "short" } })).toThrow("at least 32 characters");
    expect(() => createRuntime({ callbacks: { ...CALLBACKS, url: "/hooks" } })).toThrow("http or https URL");
  });
});

describe("session.call", () => {
  test("says that the job runs, and gives its outcome to the same key", async () => {
    const app = await withJobs([]);
    const call = (key?: string) => app.runtime.session(session).call("export_orders", { month: "May" }, { key });
    expect(await call("k")).toMatchObject({ outcome: "running", job: { call: "c1", message: "Queued." } });
    expect(await call("k")).toMatchObject({ call: "c1", outcome: "running" });
    app.finish({ rows: 4000 });
    await vi.waitFor(
      async () => expect(await call("k")).toMatchObject({ outcome: "ok", output: { rows: 4000 } }),
      PATIENCE_MS,
    );
    expect(app.service.started).toHaveLength(1);
    await app.expectReplays(session);
  });

  test("is refused a 21st job, even among reads that start side by side", async () => {
    const app = await withJobs([], { traits: { risk: "read", parallelSafe: true } });
    const calls = Array.from({ length: 22 }, (_none, at) =>
      app.runtime.session(session).call("export_orders", { month: String(at) }),
    );
    expect((await Promise.all(calls)).slice(19).map(({ outcome }) => outcome)).toEqual(["running", "denied", "denied"]);
    expect(app.service.started).toHaveLength(20);
  });
});

/** The store fails for good at one commit, before or after storing it, as it would for a process that is killed there. */
function dyingAt(store: Store, commit: number, isStored: boolean) {
  let commits = 0;
  const append: Store["append"] = async (...args) => {
    if (++commits < commit) return store.append(...args);
    if (commits === commit && isStored) await store.append(...args);
    throw new LegatoError("store-unavailable", "The process has died.");
  };
  return { store: { ...store, append }, hasDied: () => commits >= commit };
}

test.each([
  ["never", {}],
  ["reconcile", { reconcile: true }],
] as const)("a crash at any commit of a job's life, with recovery %s, starts and tells it once", async (_name, how) => {
  const endings = new Set<string>();
  for (let point = 2; ; point++) {
    const reconcile = () => app.service.started.length > 0 && { job: { id: "handle-4711" } };
    const app = await withJobs((request) => (timesIn(request, "c1 export_orders") > 0 ? "Noted." : START), {
      traits: "reconcile" in how ? { reconcile } : {},
      workspace: undefined,
    });
    const dying = dyingAt(app.store as unknown as Store, point >> 1, point % 2 === 1);
    async function live(runtime: typeof app.runtime) {
      const records = await app.records(session).catch(() => []);
      await (records.length > 0 ? runtime.resume(session) : runtime.run("Export May.", { session })).result;
      app.finish();
      await runtime.jobs.wait(session);
      return runtime.resume(session).result;
    }
    const first = createRuntime({ ...app.options, store: dying.store as never });
    await live(first).catch(() => {});
    await first.close();
    expect(await live(app.runtime)).toMatchObject({ status: "done" });

    const settled = (await app.records(session)).filter(({ type }) => type === "call.settled");
    expect([point, settled.length, app.service.started.length <= 1]).toEqual([point, 1, true]);
    const outcome = settled[0]?.facts.outcome;
    expect([point, app.heard(`c1 export_orders May: ${outcome}`)]).toEqual([point, 1]);
    await app.expectReplays(session);
    endings.add(outcome);
    if (!dying.hasDied()) break;
  }
  expect([...endings].sort()).toEqual("reconcile" in how ? ["ok"] : ["ok", "unknown"]);
});
