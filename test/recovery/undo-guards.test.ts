import { rmSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { createRuntime, defineTool, type RuntimeOptions, ToolError } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import { append, harness, write } from "../support/harness.ts";

type Policy = RuntimeOptions["policy"];
const pay = (amount: number) => ({ call: "pay", args: { amount } });
const as = (user: string, ...roles: string[]) => ({ principal: { user, roles } });
const stale = { code: "stale-preview" };

/** One session of Ada's, which writes a file and then pays twice. */
async function paid(undo: (amount: number) => unknown = () => {}, more: Partial<RuntimeOptions> = {}) {
  const undone: number[] = [];
  const tool = defineTool<{ amount: number }>({
    name: "pay",
    description: "Pays.",
    inputSchema: { type: "object", properties: { amount: { type: "number" } } },
    timeoutMs: 200,
    execute: () => "Paid.",
    undo({ amount }) {
      undone.push(amount);
      return undo(amount);
    },
  });
  const replies = [[write("db/a.txt", "one\n"), pay(10), pay(500)], "Done.", "I see.", "I see."];
  const h = await harness(replies, { tools: [tool], onApproval: () => true, ...more });
  const { session, outcomes } = await h.run("Pay.", as("ada"));
  expect(outcomes).toEqual(["ok", "ok", "ok"]);
  for (const user of ["ADA", "bob", "eve"]) await h.runtime.share(session, user, { access: "write" });
  const key = { tenant: "default", session };
  return {
    ...h,
    session,
    undone,
    /** Rolls back under another policy than the run's. */
    async under(policy: Policy, options: object = as("ada")) {
      const runtime = createRuntime({ ...h.options, policy: { mode: "edit", ...policy } });
      return runtime.rollback(session, options).finally(() => runtime.close());
    },
    divergence: async () => (await replay(await recordingOf(h.store, key))).divergence,
    records: async (type: string) => (await h.store.read(key)).filter((record) => record.type === type),
  };
}

describe("a confirmed rollback", () => {
  it("is refused if a call or an edit came after its preview, even by force", async () => {
    const h = await harness([`${write("a", "1\n")}Done.`, `${write("b", "2\n")}Done.`]);
    const { session } = await h.run();
    const look = async (more = {}) => (await h.runtime.rollback(session, { dryRun: true, ...more })).previewId;
    const confirm = (previewId: string, more = {}) => h.runtime.rollback(session, { previewId, force: true, ...more });

    let previewId = await look();
    await h.run("More.", { session });
    await expect(confirm(previewId)).rejects.toMatchObject(stale);
    h.put("a", "mine\n");
    previewId = await look();
    h.put("a", "mine, and more\n");
    await expect(confirm(previewId)).rejects.toMatchObject(stale);
    await expect(confirm(await look({ to: "c1" }))).rejects.toMatchObject(stale);
    expect([h.read("a"), h.read("b")]).toEqual(["mine, and more\n", "2\n"]);

    previewId = await look();
    h.put("unrelated", "x");
    expect(await confirm(previewId)).toMatchObject({ status: "done", calls: ["c1", "c2"] });

    previewId = await look({ undo: true });
    h.put("b", "new\n");
    await expect(confirm(previewId, { undo: true })).rejects.toMatchObject(stale);
    rmSync(h.path("b"));
    expect(await confirm(previewId, { undo: true })).toMatchObject({ status: "done" });
    expect(h.read("a")).toBe("mine, and more\n");
  });

  it("does not end a run that parked after its preview, and names the calls that it drops", async () => {
    const policy: Policy = { mode: "edit", approvals: "park", rules: [{ id: "b", path: "b", decision: "ask" }] };
    const h = await harness([`${write("a", "1\n")}Done.`, write("b", "2\n"), "It waits."], { policy });
    const { session } = await h.run();
    const first = await h.runtime.rollback(session, { dryRun: true });
    await h.run("More.", { session });
    await expect(h.runtime.rollback(session, { previewId: first.previewId })).rejects.toMatchObject(stale);
    await h.run("Any news?", { session });
    expect(await h.runtime.approvals.list()).toHaveLength(1);

    const { previewId, dropped } = await h.runtime.rollback(session, { dryRun: true });
    expect(dropped).toEqual(["c2"]);
    expect(await h.runtime.rollback(session, { previewId })).toMatchObject({ status: "done", calls: ["c1"], dropped });
    expect(await h.runtime.approvals.list()).toEqual([]);
  });
});

it("a review applies nothing that was staged, and overwrites nothing that was edited, after its preview", async () => {
  const h = await harness([`${append("a", "1\n")}Done.`, `${write("b", "2\n")}Done.`], { files: { a: "0\n" } });
  const { session, staged: first } = await h.run("Try.", { dryRun: true });
  const { staged } = await h.run("More.", { session, dryRun: true });
  const review = (previewId: string, force = false) => h.runtime.review(session, { previewId, force });
  await expect(review(first.previewId)).rejects.toMatchObject(stale);

  h.put("a", "mine\n");
  await expect(review(staged.previewId, true)).rejects.toMatchObject(stale);
  const conflict = await review(staged.previewId);
  h.put("a", "mine, and more\n");
  await expect(review(conflict.previewId, true)).rejects.toMatchObject(stale);
  expect(h.list()).toEqual(["a"]);
  expect(await review((await review(staged.previewId)).previewId, true)).toMatchObject({ accepted: ["a", "b"] });
});

describe("an undo meets policy", () => {
  const deny = (rule: object): Policy => ({ rules: [{ id: "no", decision: "deny", ...rule }] });
  const ask = (rule: object): Policy => ({ rules: [{ id: "ask", tool: "pay", decision: "ask", ...rule }] });

  it("and is refused whole, in its preview too, until the cause is gone", async () => {
    const h = await paid();
    const cases: [Policy, string[]][] = [
      [deny({ tool: "pay", when: "args.amount > 100.0" }), ["c3 no"]],
      [deny({ path: "db/**" }), ["c1 no"]],
      [deny({ tool: "write_file", role: "intern" }), ["c1 no"]],
      [deny({ tool: "pay", when: "undo" }), ["c2 no", "c3 no"]],
      [{ mode: "read-only" }, ["c1", "c2", "c3"].map((call) => `${call} mode:read-only`)],
      [{ authorize: ({ undo, call }) => !(undo && call === "c2") }, ["c2 authorize"]],
    ];
    for (const [policy, expected] of cases) {
      for (const dryRun of [true, false]) {
        const { status, refused } = await h.under(policy, { ...as("ada", "intern"), dryRun });
        expect([status, refused.map(({ call, rule }) => `${call} ${rule}`)]).toEqual(["refused", expected]);
      }
    }
    expect([h.undone, h.has("db/a.txt")]).toEqual([[], true]);
    expect(await h.records("undo.refused")).toHaveLength(cases.length);

    const harmless: Policy = {
      mode: "ask",
      totals: { paid: { tool: "pay", amount: "args.amount", window: "24h" } },
      rules: [
        { id: "limit", tool: "pay", when: "totals.paid > 100.0", decision: "deny" },
        { id: "interns", role: "intern", decision: "deny" },
        { id: "no-commands", risk: "execute", decision: "deny" },
        { id: "frozen", path: "db/**", when: "!undo", decision: "deny" },
        { id: "ask", tool: "pay", decision: "ask" },
      ],
    };
    expect(await h.under(harmless)).toMatchObject({ status: "done", calls: ["c1", "c2", "c3"] });
    expect(await h.under(deny({ path: "db/**" }), { undo: true })).toMatchObject({ status: "refused" });
    expect([h.undone, h.has("db/a.txt")]).toEqual([[500, 10], false]);
    expect(await h.divergence()).toBeUndefined();
  });

  it.each([
    ["two approvers", { approvers: 2 }, ["ada", "ADA", undefined, "bob"]],
    ["somebody else, after the run's user", { selfApproval: false }, ["ada", "ada", undefined, "bob"]],
    ["somebody else, after a colleague", { selfApproval: false }, ["bob", "bob", "eve"]],
  ])("that wants %s, and runs once they have all asked for it", async (_who, rule, users) => {
    const h = await paid();
    const statuses = [];
    for (const user of users) statuses.push((await h.under(ask(rule), user ? as(user) : {})).status);
    expect(statuses).toEqual([...users.slice(1).map(() => "refused"), "done"]);
    expect(h.undone).toEqual([500, 10]);
    expect(await h.divergence()).toBeUndefined();
  });

  it("and one person's yes counts only for the rollback that they asked for", async () => {
    const h = await paid();
    await h.under(ask({ approvers: 2 }), { ...as("ada"), to: "c2" });
    expect(await h.under(ask({ approvers: 2 }), as("bob"))).toMatchObject({ status: "refused" });
  });

  it("again just before it runs, and a later rollback does what was left", async () => {
    const h = await paid();
    const result = await h.under({ authorize: () => h.undone.length === 0 });
    expect(result).toMatchObject({ status: "incomplete", notUndone: [{ call: "c2", outcome: "refused" }] });
    expect(await h.under({})).toMatchObject({ status: "done", calls: ["c2"] });
    expect(h.undone).toEqual([500, 10]);
    expect(await h.divergence()).toBeUndefined();
  });

  it("when a stray closing tag starts it, and the model hears that the call stands", async () => {
    const landed = { until: () => h.has("a") };
    const reply = [write("a", "short\n"), landed, "the rest\n</act:write_file>\n"];
    const policy: Policy = { mode: "edit", ...deny({ path: "a", when: "undo" }) };
    const h = await harness([reply, "I see."], { policy });
    const { session } = await h.run();
    expect(h.read("a")).toBe("short\n");
    expect(h.told(1)).toContain("their effects stand: c1");
    expect((await replay(await recordingOf(h.store, { tenant: "default", session }))).divergence).toBeUndefined();
  });
});

describe("a rollback is not done", () => {
  it("if an undo threw, whose secret stays masked, and which the next rollback tries again", async () => {
    let isDown = true;
    const undo = (amount: number) => isDown && amount === 10 && Promise.reject(new Error("Bad key hunter2-hunter2."));
    const h = await paid(undo, { secrets: { BANK: "hunter2-hunter2" } });
    expect(await h.runtime.rollback(h.session)).toMatchObject({
      status: "incomplete",
      calls: ["c1", "c3"],
      notUndone: [{ call: "c2", outcome: "failed", reason: "its undo failed: Bad key [secret:BANK]." }],
    });
    expect(JSON.stringify(await h.records("call.undone"))).not.toContain("hunter2");
    await h.run("And now?", { session: h.session, ...as("ada") });
    expect(h.told(2)).toContain("their effects stand: c2");
    isDown = false;
    expect(await h.runtime.rollback(h.session)).toMatchObject({ status: "done", calls: ["c2"] });
  });

  it.each([
    ["timed out", () => new Promise(() => {})],
    ["lost its answer", () => Promise.reject(new ToolError("No answer.", { outcome: "unknown" }))],
  ])("if an undo %s, and only a person's finding lets it run again", async (_how, fail) => {
    const h = await paid(() => h.undone.length <= 2 && fail());
    const inDoubt = { status: "incomplete", notUndone: [{ outcome: "unknown" }, { outcome: "unknown" }] };
    expect(await h.runtime.rollback(h.session)).toMatchObject(inDoubt);
    expect(await h.runtime.rollback(h.session)).toMatchObject(inDoubt);
    expect(h.undone).toEqual([500, 10]);
    await h.run("And now?", { session: h.session, ...as("ada") });
    expect(h.told(2)).toMatch(/Nobody can tell whether these were undone.*c3.*c2/);
    expect(h.told(2)).not.toContain("effects stand");

    await h.runtime.resolve(h.session, "c2", { applied: true });
    await h.runtime.resolve(h.session, "c3", { applied: false });
    expect(await h.runtime.rollback(h.session)).toMatchObject({ status: "done", calls: ["c2"], notUndone: [] });
    expect(h.undone).toEqual([500, 10, 10]);
    expect(await h.divergence()).toBeUndefined();
  });
});
