import { expect, test } from "vitest";
import { z } from "zod";
import { CHECK } from "../../src/core/project-checks.ts";
import { createRuntime, defineTool, ToolError } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { traceOf } from "../../src/trace/index.ts";
import { eventually } from "../server/support.ts";
import { edit, finished, harness, untilHangUp, write } from "../support/harness.ts";
import { byAgent, task } from "./support.ts";

const withTasks = (scripts, setup = {}) => harness(byAgent(scripts), { subagents: true, ...setup });
const infoOf = (h, session) => h.store.findSession({ tenant: "default", session });
const read = (path) => ({ call: "read_file", args: { path } });

async function expectToReplay(h, ...sessions) {
  for (const session of sessions) {
    const info = await infoOf(h, session);
    const recording = { info, records: await h.store.read(info), blob: (hash) => h.store.readBlob("default", hash) };
    expect((await replay(recording)).divergence).toBeUndefined();
  }
}

test("read-only children run side by side in fresh contexts, cannot write, and are paid for by the parent", async () => {
  const started = new Set();
  const meet =
    (name, ...pieces) =>
    () =>
      started.add(name) && [{ until: () => started.size === 2 }, ...pieces];
  const h = await withTasks(
    {
      root: [[task("ALPHA: find it"), task("BETA: find it")], "Both answered."],
      ALPHA: [meet("a", read("a.md")), "It is in a.md."],
      BETA: [meet("b", write("b.md", "b\n")), "I may not write."],
    },
    { files: { "a.md": "needle\n" }, prices: { "scripted/scripted": { input: 1, output: 2 } } },
  );
  const result = await h.run("A secret plan.");
  expect([result.status, result.outcomes, h.has("b.md")]).toEqual(["done", ["ok", "ok"], false]);
  const last = h.provider.requests.at(-1);
  expect([last.raw.includes("It is in a.md."), last.raw.includes("needle")]).toEqual([true, false]);
  expect(h.provider.requests.filter(({ raw }) => raw.includes("A secret plan."))).toHaveLength(2);

  const sent = h.provider.requests.reduce((sum, { inputTokens }) => sum + inputTokens, 0);
  const { totals } = await traceOf(h.store, await infoOf(h, result.session));
  expect(totals.usage).toEqual(result.usage);
  expect(result.usage.inputTokens).toBeGreaterThan(0.95 * sent);
  expect(result.events).toContainEqual(
    expect.objectContaining({ type: "task.event", call: "c1", event: expect.objectContaining({ tool: "read_file" }) }),
  );
  await expectToReplay(h, result.session, `${result.session}~c1`, `${result.session}~c2`);
});

test("one rollback undoes the files and the tools of the whole tree, and can be told apart from the user's edit", async () => {
  const booked = [];
  const book = defineTool({
    name: "book",
    description: "Book a room.",
    inputSchema: z.object({}),
    risk: "read",
    effects: () => [{ kind: "write", path: "rooms.md" }],
    execute: () => booked.push("room"),
    undo: () => void booked.pop(),
  });
  const h = await withTasks(
    {
      root: [[write("a.md", "one\n"), task("ALPHA", true)], "Done."],
      ALPHA: [[edit("a.md", "one", "two"), task("BETA", true)], "Did mine."],
      BETA: [[write("new/b.md", "b\n"), { call: "book", args: {} }], "Did mine."],
    },
    { tools: [book] },
  );
  const { session, calls } = await h.run();
  expect([h.read("a.md"), booked, calls[1].changed.sort()]).toEqual(["two\n", ["room"], ["a.md", "new", "new/b.md"]]);
  expect(
    h.provider.requests.find(({ raw }) => raw.includes("sub-agent.") && raw.includes("]\\nBETA")).tools,
  ).not.toContain("task");

  h.put("new/b.md", "mine\n");
  expect(await h.runtime.rollback(session)).toMatchObject({ status: "conflict", conflicts: ["new/b.md"] });
  h.put("new/b.md", "b\n");
  expect(await h.runtime.rollback(session)).toMatchObject({ status: "done", calls: ["c1", "c2"], notUndone: [] });
  expect([h.list(), booked]).toEqual([[], []]);
  await expect(h.runtime.rollback(`${session}~c2`)).rejects.toThrow(`Use session ${session}`);
  await expectToReplay(h, session, `${session}~c2`, `${session}~c2~c2`);
});

test("a child asks the same approver, and a grant holds for the whole tree", async () => {
  const asked = [];
  const h = await withTasks(
    {
      root: [[task("ALPHA", true)], `${write("a.md", "2\n", ' overwrite="true"')}Done.`],
      ALPHA: [`${write("a.md", "1\n")}Did it.`],
    },
    {
      policy: { mode: "ask" },
      onApproval: (request) => asked.push(request.session) && { decision: "allow", scope: "session" },
    },
  );
  const { session } = await h.run();
  expect([asked, h.read("a.md")]).toEqual([[`${session}~c1`], "2\n"]);
});

const PARKS = { policy: { mode: "edit", approvals: "park", rules: [{ id: "b", path: "b.md", decision: "ask" }] } };
const WAITS = {
  root: [[task("ALPHA", true)], "Done."],
  ALPHA: [`${write("a.md", "a\n")}${write("b.md", "b\n")}Did both.`],
};

test("a child's question parks the tree, and a resume after the answer carries it on", async () => {
  const h = await withTasks(WAITS, PARKS);
  const { session, status } = await h.run();
  const [question] = await h.runtime.approvals.list();
  expect([status, question.session, h.list()]).toEqual(["needs-approval", `${session}~c1`, ["a.md"]]);
  await h.runtime.approvals.approve(question.session, question.call);
  const without = createRuntime({ ...h.options, subagents: false });
  expect((await without.resume(session).result).error.code).toBe("tool-gone");
  await without.close();
  expect(await finished(h.runtime.resume(question.session))).toMatchObject({ session, status: "done" });
  expect([h.list(), h.provider.requests.length]).toEqual([["a.md", "b.md"], 3]);
  await expectToReplay(h, session, question.session);
});

test.each(["a new message", "a rollback"])(
  "%s closes a child that waits, and its changes are not lost",
  async (way) => {
    const h = await withTasks(WAITS, PARKS);
    const { session } = await h.run();
    if (way === "a new message") await h.run("Never mind.", { session });
    expect((await h.runtime.rollback(session)).status).toBe("done");
    expect([h.list(), await h.runtime.approvals.list()]).toEqual([[], []]);
  },
);

test("a steer withdraws a child's open question, and the parent hears what it had changed", async () => {
  const onApproval = () => new Promise(() => void run.steer("Stop that."));
  const h = await withTasks(WAITS, { policy: { ...PARKS.policy, approvals: "ask" }, onApproval });
  const run = h.runtime.run("Go.");
  const { session, status } = await finished(run);
  expect([status, h.list(), await h.runtime.approvals.list()]).toEqual(["done", ["a.md"], []]);
  expect(h.provider.requests.at(-1).raw).toMatch(/It changed a\.md.*Stop that\./);
  await expectToReplay(h, session, `${session}~c1`);
  await h.runtime.rollback(session);
  expect(h.list()).toEqual([]);
});

test("a cancel stops the children, and what they had changed is rolled back", async () => {
  const h = await withTasks({ root: [[task("ALPHA", true)]], ALPHA: [[write("a.md", "a\n"), "So", untilHangUp]] });
  const cancel = new AbortController();
  const running = h.run("Go.", { abortSignal: cancel.signal });
  await eventually(() => expect(h.has("a.md")).toBe(true));
  cancel.abort();
  const { session, status, outcomes } = await running;
  expect([status, outcomes]).toEqual(["cancelled", ["failed"]]);
  await h.runtime.rollback(session);
  expect(h.list()).toEqual([]);
});

test("children cannot spend more than the run's budget between them", async () => {
  const busy = Array.from({ length: 40 }, (_, at) =>
    [read(`missing-${at}.md`), { call: "list_dir", args: {} }].slice(at % 2),
  );
  const h = await withTasks(
    { root: [[task("ALPHA"), task("BETA")], "Done."], ALPHA: busy, BETA: busy },
    { limits: { maxTokens: 12_000, maxFailedRounds: 50, maxRepeats: 50 } },
  );
  const { status, usage } = await h.run();
  expect([status, usage.inputTokens + usage.outputTokens <= 12_000]).toEqual(["over-budget", true]);
  expect(h.provider.requests.length).toBeGreaterThan(4);
});

test("a child has no more rights than its parent: not in a plan, nor by a fresh quota, nor past the count", async () => {
  const planning = await withTasks({ root: [[task("ALPHA", true)], "A plan."] });
  expect((await planning.run("Plan.", { plan: true })).outcomes).toEqual(["denied"]);

  const h = await withTasks(
    {
      root: [[write("a.md", "a\n"), task("ALPHA", true), task("BETA")], `${write("d.md", "d\n")}Done.`, "Done."],
      ALPHA: [`${write("b.md", "b\n")}${write("c.md", "c\n")}Did it.`, "Out of quota."],
    },
    { subagents: { maxCount: 1 }, policy: { mode: "edit", budgets: { run: { calls: { write_file: 2 } } } } },
  );
  expect([(await h.run()).outcomes, h.list()]).toEqual([
    ["ok", "ok", "denied", "denied"],
    ["a.md", "b.md"],
  ]);
});

test("an effect that a child left in doubt is not repeated by its parent or by the next child", async () => {
  let sent = 0;
  const send = defineTool({
    name: "send",
    description: "Send the mail.",
    inputSchema: z.object({}),
    execute() {
      sent++;
      throw new ToolError("The line dropped.", { outcome: "unknown" });
    },
    undo: () => void sent--,
  });
  const call = [{ call: "send", args: {} }];
  const h = await withTasks(
    {
      root: [[task("ALPHA", true)], call, [task("BETA", true)], "Gave up."],
      ALPHA: [call, "Unsure."],
      BETA: [call, "Refused."],
    },
    { tools: [send], policy: { rules: [{ id: "send", tool: "send", decision: "allow" }] } },
  );
  const { session, outcomes } = await h.run();
  expect([outcomes, sent]).toEqual([["unknown", "denied", "ok"], 1]);
  expect(h.provider.requests.at(-1).raw).toContain("Nobody can tell whether its send");
  await h.runtime.resolve(session, "c1", { applied: true });
  expect([(await h.runtime.rollback(session)).status, sent]).toEqual(["done", 0]);
});

test("redacted values stay apart and out of every journal in a tree, and a child's undo still has them", async () => {
  const [charged, refunded] = [[], []];
  const charge = defineTool({
    name: "charge",
    description: "Charge a card.",
    inputSchema: z.object({ card: z.string() }),
    execute: ({ card }) => charged.push(card) && `Charged ${card}.`,
    undo: ({ card }) => void refunded.push(card),
  });
  const pay = (card) => [{ call: "charge", args: { card } }];
  const h = await withTasks(
    {
      root: [pay("4111-ada"), [task("ALPHA: not 4111-ada", true)], pay("[redacted:c2~c1.2]"), "Done."],
      ALPHA: [pay("5555-bob"), "Bob has paid."],
    },
    { tools: [charge], policy: { rules: [{ id: "cards", tool: "charge", decision: "allow", redact: "card" }] } },
  );
  const { session } = await h.run();
  expect(charged).toEqual(["4111-ada", "5555-bob", "5555-bob"]);
  for (const id of [session, `${session}~c2`])
    expect(JSON.stringify(await h.store.read(await infoOf(h, id)))).not.toMatch(/4111-ada|5555-bob/);
  expect([(await h.runtime.rollback(session)).status, refunded]).toEqual(["done", charged.toReversed()]);
});

test("a child that is stopped half way cannot be forked, and its parent hears what it had done", async () => {
  const pay = defineTool({
    name: "pay",
    description: "Pay.",
    inputSchema: z.object({ to: z.string() }),
    execute: () => "Paid.",
  });
  const rules = [...PARKS.policy.rules, { id: "pay", tool: "pay", decision: "allow" }];
  const h = await withTasks(
    { root: WAITS.root, ALPHA: [[{ call: "pay", args: { to: "Ada" } }], write("b.md", "b\n")] },
    { tools: [pay], policy: { ...PARKS.policy, rules } },
  );
  const { session } = await h.run();
  await expect(h.runtime.fork(session)).rejects.toThrow("in the middle of c1 task");
  await h.run("Go on.", { session });
  expect(h.provider.requests.at(-1).raw).toContain("It had already run pay Ada.");
});

test.each([
  ["a file tool", write("a.md", "bad\n")],
  ["a command outside the sandbox", { call: "run_command", args: { command: "echo bad > a.md" } }],
])("the parent's checks see what a child changed with %s", async (_how, change) => {
  const h = await withTasks(
    {
      root: [[task("ALPHA", true)], "Done.", `${write("a.md", "good\n", ' overwrite="true"')}Fixed.`],
      ALPHA: [[change], "Did it."],
    },
    { policy: { mode: "auto", sandbox: "none" }, checks: [{ path: "*.md", run: "! grep -s bad a.md" }] },
  );
  const { calls } = await h.run();
  expect(calls.find(({ tool }) => tool === CHECK)).toMatchObject({ exitCode: 1 });
});

test("wrong bounds are refused, and a host's own tool named task takes the built-in one's place", async () => {
  expect(() => createRuntime({ subagents: { maxDepth: 0 } })).toThrow("subagents.maxDepth");
  const own = defineTool({
    name: "task",
    description: "Mine.",
    risk: "read",
    inputSchema: z.object({}),
    execute: () => "mine",
  });
  const h = await harness([[{ call: "task", args: {} }], "Done."], { subagents: true, tools: [own] });
  expect((await h.run()).calls[0].output).toBe("mine");
});
