import { writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { withTelemetry } from "../../src/telemetry/index.ts";
import { write } from "../support/harness.ts";
import { receiver } from "../telemetry/receiver.ts";
import { PRICES, traceHarness } from "../trace/support.ts";

const refund = defineTool({
  name: "refund",
  description: "Refund an order.",
  inputSchema: z.object({ amount: z.number() }),
  execute: ({ amount }) => ({ refunded: amount }),
});
const rules = [
  { id: "large", tool: "refund", when: "args.amount > 100", decision: "ask" as const },
  { id: "small", tool: "refund", when: "args.amount <= 100", decision: "allow" as const },
];

/** Session t7 has a write, a hook's call on its behalf, a wrong call, and a refund that waits for approval. */
async function ticket(replies = []) {
  const h = await traceHarness(replies, { tools: [refund], policy: { mode: "edit", rules }, prices: PRICES });
  const session = h.runtime.session("t7", { principal: { user: "ada" } });
  await session.call("write_file", { path: "note.md", content: "private words\n" }, { key: "private-key" });
  await session.call("read_file", { path: "note.md" }, { origin: "hook", parent: "c1" });
  await session.call("refund", { amount: "all" });
  const askRefund = () => session.call("refund", { amount: 250 }, { key: "big" });
  expect(await askRefund()).toMatchObject({ call: "c4", outcome: "pending" });
  return { ...h, session, askRefund };
}

test("show and sessions give each outside call's origin and parent, and no run or round", async () => {
  const h = await ticket();
  const trace = await h.json("show", "t7");
  expect(trace).toMatchObject({ runs: [], totals: { rounds: 0, calls: 4, cost: null }, outside: [{ afterRun: 0 }] });
  expect(trace.outside[0].calls).toMatchObject([
    { call: "c1", origin: "agent", user: "ada", outcome: "ok", changes: [{ path: "note.md" }], overlapped: false },
    { call: "c2", origin: "hook", parent: "c1", outcome: "ok" },
    { call: "c3", outcome: "invalid" },
    { call: "c4", outcome: "waiting", verdicts: [{ decision: "ask", rule: "large" }] },
  ]);
  const [timeline, call] = [await h.text("show", "t7"), await h.text("show", "t7", "--call", "c1")];
  const page = (await h.text("show", "t7", "--html", "-")).replace(/<style>.*<\/style>/s, "");
  for (const text of [timeline, page]) expect(text).toContain("from a hook for ada, on behalf of c1");
  for (const text of [timeline, page, call]) {
    expect(text).toContain("+private words");
    expect(text).not.toMatch(/\b(run|round) \d|unpriced|prompt|erased/i);
  }
  expect(call).toMatch(/Origin +from an agent for ada\n +Key +private-key/);

  expect(await h.json("sessions")).toMatchObject([{ session: "t7", status: "needs-approval", origin: "agent" }]);
  expect(await h.text("sessions", "t7")).toMatch(/c2 +read_file +ok +hook +c1 +note.md/);
  expect(await h.store.findSession({ tenant: "default", session: "t7" })).toMatchObject({ owner: "ada" });
  expect((await h.json("blame", "--session", "t7")).outside).toMatchObject([{ call: "c3", whose: "caller" }]);
});

test("approve names the next step, and gc keeps the session until its call has run", async () => {
  const h = await ticket();
  const gc = (...flags: string[]) => h.json("gc", "--retention", "0", ...flags);
  expect(await h.text("approvals")).toContain("The call is from an agent for ada.");
  for (const flags of [["--dry-run"], []]) expect(await gc(...flags)).toMatchObject({ deleted: [], inUse: ["t7"] });
  expect(await h.text("approve", "t7", "c4")).toBe("c4 is approved. It runs when the agent makes the call again.\n");
  expect(await gc()).toMatchObject({ deleted: [] });
  expect(await h.askRefund()).toMatchObject({ outcome: "ok" });
  expect(await h.json("sessions")).toMatchObject([{ status: "done" }]);
  expect(await gc()).toMatchObject({ deleted: ["t7"] });
});

test("blame names the outside call that wrote a line, and then the rollback that removed it", async () => {
  const h = await ticket();
  const { author } = await h.json("blame", "note.md:1");
  expect(author).toMatchObject({
    kind: "outside-call",
    user: "ada",
    call: { call: "c1", verdicts: [{ decision: "allow" }] },
  });
  expect(await h.text("blame", "note.md")).toMatch(/Created by c1 write_file.*Origin +from an agent for ada/s);

  expect(await h.json("rollback", "t7")).toMatchObject({ status: "done", calls: ["c1"], dropped: ["c4"] });
  expect(await h.json("blame", "note.md")).toMatchObject({ author: { kind: "rollback", calls: ["c1"] } });
  expect(await h.json("sessions")).toMatchObject([{ status: "rolled-back" }]);
  await h.session.call("refund", { amount: 5 });
  expect(await h.json("sessions")).toMatchObject([{ status: "done" }]);
  expect(await h.json("show", "t7")).toMatchObject({
    runs: [],
    outside: [
      { calls: [{ undone: true }, {}, {}, { outcome: "skipped" }], events: [{ kind: "undo", applied: true }] },
      { calls: [{ call: "c5" }] },
    ],
  });
});

test("sessions shows an unknown outcome and an incomplete rollback, and each command names a way on", async () => {
  const execute = ({ amount }) => amount === 1 || Promise.reject(Object.assign(new Error("reset"), { code: "EPIPE" }));
  const tools = [defineTool({ ...refund, execute, undo() {} })];
  const h = await traceHarness([], { tools, policy: { mode: "edit", rules } });
  const status = async () => (await h.json("sessions"))[0].status;
  for (const amount of [1, 2]) await h.runtime.session("t7").call("refund", { amount });
  expect(await status()).toBe("unresolved");
  await h.runtime.resolve("t7", "c2", { applied: false });
  expect(await status()).toBe("done");
  expect((await h.legato(["resume", "t7"])).stderr).toContain("make it again with its key");

  expect((await h.legato(["rollback", "t7"])).stderr).toContain('Call runtime.rollback("t7") in a program');
  expect(await status()).toBe("incomplete");
  await h.runtime.rollback("t7");
  expect(await status()).toBe("rolled-back");
});

test("a session with runs too shows both in order, and charges each call to its own user", async () => {
  const h = await ticket([[write("plan.md", "one\n"), "Done."]]);
  await h.run("Write a plan.", { session: "t7" });
  await h.runtime
    .session("t7")
    .call("append_file", { path: "plan.md", content: "two\n" }, { origin: "hook", parent: "c5" });

  expect(await h.text("show", "t7")).toMatch(
    /Outside calls.*c4 refund.*Run 1 · done.*c5 write_file.*Outside calls.*c6 append_file/s,
  );
  const { runs, totals } = await h.json("show", "t7");
  expect([totals.calls, runs[0].totals.calls, runs[0].cause]).toEqual([6, 1, undefined]);
  expect(await h.json("sessions")).toMatchObject([{ status: "needs-approval", prompt: "Write a plan." }]);
  expect((await h.json("blame", "plan.md:1")).author).toMatchObject({
    kind: "call",
    run: 1,
    call: { origin: "model" },
  });
  expect((await h.json("blame", "plan.md:2")).author).toMatchObject({ kind: "outside-call", call: { parent: "c5" } });
  const { rows } = await h.json("usage", "--by", "user,model,tool");
  expect(rows.map(({ user, model, tool, unpriced }) => [user, model, tool, unpriced].join()).sort()).toEqual([
    ",,append_file,0",
    ",compatible/scripted,write_file,0",
    "ada,,read_file,0",
    "ada,,refund,0",
    "ada,,write_file,0",
  ]);
});

test("the audit log has outside calls under their user, and erasing that user removes their keys and arguments", async () => {
  const h = await ticket();
  const exported = await h.text("audit", "export", "--user", "ada");
  const settled = exported
    .split("\n")
    .filter((line) => line.includes('"type":"call.settled"'))
    .map((line) => JSON.parse(line));
  expect(settled[1]).toMatchObject({
    user: "ada",
    origin: "hook",
    parent: "c1",
    arguments: { path: "note.md" },
    decision: "allow",
  });
  expect(await h.text("audit", "export", "--format", "csv")).toContain(',"hook","c1",,\r\n');
  writeFileSync(h.home.path("export.jsonl"), exported);
  expect(await h.json("audit", "verify", "--file", h.home.path("export.jsonl"))).toMatchObject({
    ok: true,
    sessions: 1,
  });

  const erasure = await h.json("audit", "erase", "--user", "ada", "--reason", "asked", "--yes");
  expect(erasure.sessions).toMatchObject([{ session: "t7", users: ["ada"], awaitsApproval: true }]);
  expect(h.home.read("legato.db")).not.toMatch(/private-key|private words/);
  expect(await h.json("audit", "verify")).toMatchObject({ ok: true });
  expect(await h.json("show", "t7", "--call", "c2")).toMatchObject({ origin: "hook", parent: "c1", args: null });
  expect(await h.json("approvals")).toEqual([]);
  await expect(h.askRefund()).rejects.toMatchObject({ code: "session-erased" });
});

test("an outside call is a span of its own, or goes under its parent's, in whichever process settles it", async () => {
  const [h, collector] = [await ticket(), await receiver()];
  const store = withTelemetry(h.store, collector.env, { borrowed: true });
  const runtime = createRuntime({ ...h.options, store });
  onTestFinished(() => runtime.close());
  const session = runtime.session("t7", { principal: { user: "ada" } });
  await session.call("refund", { amount: 5 });
  await runtime.approvals.approve("t7", "c4");
  await session.call("refund", { amount: 250 }, { key: "big" });
  await session.call("refund", { amount: 6 }, { origin: "hook", parent: "c5" });
  await store.close();

  const [alone, waited, child] = collector.spans();
  expect(collector.spans().map(({ name }) => name)).toEqual(Array(3).fill("execute_tool refund"));
  expect(alone).toMatchObject({
    parentSpanId: undefined,
    attributes: { "legato.call.origin": "agent", "user.id": "ada" },
  });
  expect(alone.attributes).not.toHaveProperty(["legato.run"]);
  expect(waited.attributes).toMatchObject({ "gen_ai.tool.call.id": "c4", "legato.call.rule": "large" });
  expect(waited.traceId).not.toBe(alone.traceId);
  expect(child).toMatchObject({
    traceId: alone.traceId,
    parentSpanId: alone.spanId,
    attributes: { "legato.call.parent": "c5" },
  });
});
