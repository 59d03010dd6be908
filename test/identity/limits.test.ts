import { expect, test, vi } from "vitest";
import { defineTool } from "../../src/index.ts";
import { ask, eventually, gate, serverHarness } from "../server/support.ts";
import { finished, harness, write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { auditOf, call, clientWith, refused } from "./support.ts";

const statusOf = (request: Promise<unknown>) =>
  request.then(
    () => 200,
    ({ status }) => status,
  );
const times = <Result>(count: number, make: (index: number) => Promise<Result>) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const accepted = (statuses: number[]) => statuses.filter((status) => status === 200).length;

test("a member who uses up the tenant's requests keeps no approver from answering, and no admin from revoking", async () => {
  const rules = [{ id: "notes", path: "note.md", decision: "ask", approverRole: "finance" }];
  const h = await serverHarness([[write("note.md", "x\n")], "Done."], {
    settings: { rules, quotas: { requestsPerMinute: 12 } },
  });
  const [ada, fran, bo] = await Promise.all([
    h.clientOf("ada", ["member", "vip"]),
    h.clientOf("fran", ["finance"]),
    h.clientOf("bo", ["approver"]),
  ]);
  const { session } = await ada.run();
  await times(20, () => statusOf(ada.approvals()));
  await expect(ada.approvals()).rejects.toMatchObject(refused(429, "This tenant may make 12"));

  expect((await bo.approvals()).approvals).toHaveLength(1);
  await fran.decide(session, "c1", { decision: "allow" });
  await eventually(() => expect(h.has("note.md")).toBe(true));
  expect((await h.admin.revokeKey(ada.keyId)).revokedAt).toBeDefined();
  // An approver's own burst is bounded too, and is theirs alone.
  expect(accepted(await times(20, () => statusOf(bo.approvals())))).toBe(11);
  expect(await statusOf(fran.approvals())).toBe(200);
});

test("an end user's default limits shrink with the tenant's, and do not slow an approver's answers", async () => {
  const h = await serverHarness([], { settings: { quotas: { concurrentRuns: 10, requestsPerMinute: 40 } } });
  const { key } = await h.admin.createKey({ user: "shop", roles: ["member", "approver"], service: true });
  const fay = clientWith({ url: h.url, key, user: "fay", roles: ["approver"] });
  expect((await fay.quota()).user).toMatchObject({ requestsPerMinute: 10, concurrentRuns: 3 });
  expect(accepted(await times(20, () => statusOf(fay.approvals())))).toBe(20);
});

test("by default one end user's burst leaves room for the others, and seldom reaches the database", async () => {
  const h = await serverHarness();
  const { key } = await h.admin.createKey({ user: "shop", roles: ["member"], service: true });
  const [ada, bo] = ["ada", "bo"].map((user) => clientWith({ url: h.url, key, user }));
  expect((await ada.quota()).user).toMatchObject({ requestsPerMinute: 600, concurrentRuns: 20 });
  expect((await h.admin.quota()).user).toMatchObject({ requestsPerMinute: null, concurrentRuns: null });
  const writes = vi.spyOn(h.database, "runLightly");
  const statuses = [];
  while (!statuses.includes(429)) statuses.push(...(await times(50, () => statusOf(ada.stops()))));
  expect(accepted(statuses)).toBeGreaterThanOrEqual(599);
  expect(writes.mock.calls.length).toBeLessThan(statuses.length / 4);
  expect(await statusOf(bo.me())).toBe(200);
});

test("in the library each user has a day's budget and quota of their own, also in a shared session", async () => {
  const lookup = defineTool({
    name: "lookup",
    description: "Looks.",
    risk: "read",
    inputSchema: {},
    execute: () => "ok",
  });
  const replies = [[call("lookup")], "Done.", [call("lookup")], "Done.", [call("lookup")], "Done."];
  const calls = await harness(replies, {
    tools: [lookup],
    policy: { budgets: { day: { perUser: { calls: { lookup: 1 } } } } },
  });
  const outcomes = [];
  for (const user of ["ada", "ada", "bo"])
    outcomes.push(...(await calls.run("Look.", { principal: { user } })).outcomes);
  expect(outcomes).toEqual(["ok", "denied", "ok"]);

  const h = await harness(() => "Done.", {
    workspace: undefined,
    policy: { budgets: { day: { perUser: { tokens: 3000 } } } },
  });
  const run = (user: string, session?: string) =>
    finished(h.runtime.run("Say it. ".repeat(150), { session, principal: { user } }));
  const { session } = await run("bo");
  await h.runtime.share(session, "ada", { access: "write" });
  let [last, spent] = [await run("ada", session), 0];
  for (; last.status === "done"; last = await run("ada")) spent += last.usage.inputTokens + last.usage.outputTokens;
  expect(last).toMatchObject({
    status: "over-budget",
    error: { message: expect.stringContaining("This user's daily budget") },
  });
  expect(last.error.message).toContain(`${spent.toLocaleString("en-US")} is spent`);
  expect([spent <= 3000, (await run("bo")).status]).toEqual([true, "done"]);
});

describePostgres("on two nodes", (postgres) => {
  test("a user's requests, runs and spending are counted once, and the admin log stays one chain", async () => {
    const hold = gate();
    const h = await serverHarness(() => ["Done.", hold], { databaseUrl: await postgres().createDatabase() });
    const urls = [h.url, (await h.startNode()).url];
    const { key } = await h.admin.createKey({ user: "shop", roles: ["member"], service: true });
    const as = (user: string, node: number) => clientWith({ url: urls[node % 2], key, user });
    const set = (settings: object) => h.setTenant("acme", { workspaces: false, ...settings });

    await set({ quotas: { requestsPerMinute: 5, perUser: { requestsPerMinute: 3 } } });
    expect(accepted(await times(12, (node) => statusOf(as("ada", node).me())))).toBe(3);
    await expect(as("ada", 1).me()).rejects.toMatchObject({
      ...refused(429, "One user"),
      retryAfterSeconds: expect.any(Number),
    });
    expect(accepted(await times(12, (node) => statusOf(as(`user${node}`, node).me())))).toBe(2);

    await set({ quotas: { perUser: { concurrentRuns: 2 } } });
    expect(accepted(await times(6, (node) => statusOf(as("ada", node).start({ prompt: "Go." }))))).toBe(2);
    await expect(as("ada", 0).run()).rejects.toMatchObject({
      code: "too-many-runs",
      message: expect.stringContaining("One user"),
    });
    await as("bo", 1).start({ prompt: "Go." });
    expect([(await as("ada", 1).quota()).user.activeRuns, (await h.admin.quota()).activeRuns]).toEqual([2, 3]);
    hold.open();
    await eventually(async () => expect(await h.control.runQueue.states()).toEqual([]));

    // At a dollar for a thousand tokens, each of these runs costs over 0.3.
    const prices = { "compatible/scripted": { input: 1000, output: 1000 } };
    await set({ prices, budgets: { day: { perUser: { cost: 1.5 } } } });
    const runs = await times(6, (node) => as("cy", node).run({ prompt: "Say it. ".repeat(150) }));
    expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(["done", "over-budget"]));
    const { user } = await as("cy", 1).quota();
    expect(user).toMatchObject({ budget: { cost: 1.5, tokens: null }, reserved: { cost: 0 } });
    expect(user.spent.cost).toBeCloseTo(runs.reduce((sum, { last }) => sum + (last.cost ?? 0), 0));
    expect(user.spent.cost).toBeLessThanOrEqual(1.5);
    expect((await as("di", 0).run({ prompt: "Say it. ".repeat(150) })).status).toBe("done");

    await times(10, (node) => ask(urls[node % 2], h.admin.key, "POST", "/keys", { user: "many", roles: ["member"] }));
    expect(await auditOf(h.admin, { user: "many" })).toHaveLength(10);
    expect(await h.admin.verifyAudit()).toMatchObject({ ok: true, hasAdminLog: true });
  });
});
