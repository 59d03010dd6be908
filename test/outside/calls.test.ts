import { once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool, sqliteStore } from "../../src/index.ts";
import { harness, temporaryFolder, write } from "../support/harness.ts";

const small = { id: "small", tool: "refund", when: "args.amount <= 100", decision: "allow" };
const rules = [small, { id: "large", tool: "refund", when: "args.amount > 100", decision: "ask" }];

/** A runtime with no model, whose refunds above 100 need approval. `restart` gives another on the same store. */
function shop({ policy = {}, tools = [], refund = {}, ...options } = {}) {
  const paid = [];
  const tool = defineTool({
    name: "refund",
    description: "Refund an order.",
    risk: "write",
    inputSchema: z.object({ amount: z.number(), card: z.string().optional() }),
    execute: ({ amount }) => ({ id: `r${paid.push(amount)}`, amount }),
    ...refund,
  });
  const home = temporaryFolder();
  function restart() {
    const env = { LEGATO_HOME: home.root, PATH: process.env.PATH };
    const runtime = createRuntime({
      tools: [tool, ...tools],
      policy: { mode: "edit", rules, ...policy },
      env,
      ...options,
    });
    onTestFinished(() => runtime.close());
    return runtime;
  }
  const runtime = restart();
  return { paid, runtime, restart, home, session: runtime.session("ticket-7") };
}

describe("a call", () => {
  test("gives what the tool returned, and needs no model", async () => {
    const { session, runtime } = shop();
    expect(await session.call("refund", { amount: 25 }, { key: "toolu_1" })).toEqual({
      call: "c1",
      outcome: "ok",
      output: { id: "r1", amount: 25 },
    });
    await expect(runtime.run("Hello.").result).rejects.toThrow("has no model");
    await expect(runtime.resume("ticket-7").result).rejects.toThrow("make it again with its key");
  });

  test.each([
    ["text", "paid", "paid"],
    ["text that looks like JSON", "[1]", "[1]"],
    ["nothing", undefined, undefined],
    ["null", null, null],
    ["a date", { at: new Date(0) }, { at: "1970-01-01T00:00:00.000Z" }],
    ["a ToolResult", { output: [1], summary: "one" }, [1]],
    ["more than a model is shown", { rows: "x".repeat(50_000) }, { rows: "x".repeat(50_000) }],
  ])("that returns %s gives the same after a restart", async (_, returned, output) => {
    const h = shop({ refund: { execute: () => returned } });
    const call = (runtime) => runtime.session("ticket-7").call("refund", { amount: 1 }, { key: "k" });
    expect([(await call(h.runtime)).output, (await call(h.restart())).output]).toEqual([output, output]);
  });

  test("that is wrong, forbidden or fails has an outcome that says so", async () => {
    const { session } = shop({
      policy: {
        rules: [small, { id: "cap", tool: "refund", when: "args.amount > 999", decision: "deny", reason: "Too much." }],
      },
      refund: { execute: () => Promise.reject(new Error("The bank is closed.")) },
    });
    const results = await Promise.all([
      session.call("refnd", {}),
      session.call("redo", { call: "c1" }),
      session.call("refund", { amount: "many" }),
      session.call("refund", { amount: 1000 }),
      session.call("refund", { amount: 1 }),
    ]);
    expect(results.map(({ outcome, output }) => `${outcome}: ${output}`)).toEqual([
      expect.stringMatching(/^invalid: .*refund/),
      expect.stringMatching(/^invalid: /),
      expect.stringMatching(/^invalid: .*amount/s),
      "denied: Not allowed: Too much.",
      "failed: The bank is closed.",
    ]);
  });

  test.each([
    ["arguments that are JSON text", ["refund", '{"amount":1}'], "must be an object"],
    ["a Map", ["refund", new Map([["amount", 1]])], "must be an object"],
    ["a controller as its signal", ["refund", {}, { abortSignal: new AbortController() }], "must be an AbortSignal"],
    ["a bigint", ["refund", { amount: 1n }], "must be JSON"],
    ["deep nesting", ["refund", Array.from({ length: 99 }).reduce((inner) => ({ inner }), {})], "deep"],
    ["an empty key", ["refund", { amount: 1 }, { key: "" }], "A key must be"],
    ["a misspelt option", ["refund", { amount: 1 }, { kye: "a" }], "key"],
    ["a parent that is not there", ["refund", { amount: 1 }, { parent: "c9" }], "no call c9"],
  ])("with %s is refused, and uses no call id", async (_, args, message) => {
    const { session } = shop();
    await expect(session.call(...args)).rejects.toThrow(message);
    expect(await session.call("refund", { amount: 1 })).toMatchObject({ call: "c1", outcome: "ok" });
  });

  test("gets its own principal, context and secrets, and leaks none", async () => {
    const execute = (_, { principal, context, secrets }) => `${principal.user} ${context.shop} ${secrets.TOKEN}`;
    const { runtime } = shop({ refund: { execute, contextSchema: z.object({ shop: z.string() }) } });
    const as = (context, user = "ada") =>
      runtime.session("ticket-7", { principal: { user }, context, secrets: { TOKEN: "dummy-token-value" } });
    const [north, south, wrong, stranger] = await Promise.allSettled(
      [as({ shop: "north" }), as({ shop: "south" }), as({ shop: 7 }), as({ shop: "x" }, "bo")].map((session) =>
        session.call("refund", { amount: 1 }),
      ),
    );
    expect([north.value.output, south.value.output]).toEqual([
      "ada north [secret:run.TOKEN]",
      "ada south [secret:run.TOKEN]",
    ]);
    expect(wrong.value).toMatchObject({ outcome: "failed", output: expect.stringContaining("context.shop") });
    expect(stranger.reason.code).toBe("forbidden");
  });

  test("counts against quotas, for which its session is one run", async () => {
    const { session } = shop({ policy: { budgets: { run: { calls: { refund: 2 } } } } });
    const results = await Promise.all([1, 2, 3].map((amount) => session.call("refund", { amount })));
    expect(results.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "denied"]);
  });

  test("is skipped if it is cancelled before its turn", async () => {
    const h = shop();
    const result = await h.session.call("refund", { amount: 1 }, { abortSignal: AbortSignal.abort() });
    expect([result.outcome, h.paid]).toEqual(["skipped", []]);
  });
});

test("a principal that is only a name is refused", () => {
  expect(() => shop().runtime.session("s", { principal: "bob" })).toThrow("principal must be an object, such as");
});

test.each([
  ["times out", { timeoutMs: 20, preview: () => new Promise(() => {}) }],
  [
    "loses its connection",
    { preview: () => Promise.reject(Object.assign(new Error("reset"), { code: "ECONNRESET" })) },
  ],
])("a call whose preview %s has failed, since it never ran", async (_, refund) => {
  const h = shop({ refund });
  expect([(await h.session.call("refund", { amount: 250 })).outcome, h.paid]).toEqual(["failed", []]);
});

test("a tool's call in its own session is refused at once, and never runs", async () => {
  const execute = vi.fn((_, { call }) => h.session.call("refund", { amount: 2 }, { parent: call }));
  const h = shop({ refund: { execute } });
  expect(await h.session.call("refund", { amount: 1 })).toMatchObject({
    outcome: "failed",
    output: expect.stringContaining("c1 is still under way"),
  });
  expect(execute).toHaveBeenCalledTimes(1);
});

describe("while a call runs", () => {
  /** A refund of 1 runs until `finish` is called or it is told to stop, and succeeds either way. */
  function slowShop() {
    const [started, finished] = [new AbortController(), new AbortController()];
    async function execute({ amount }, { signal }) {
      if (amount !== 1) return "paid";
      started.abort();
      await once(AbortSignal.any([signal, finished.signal]), "abort");
      return "paid slowly";
    }
    const h = shop({ refund: { execute } });
    const refund = (amount, options) => h.session.call("refund", { amount }, { key: `k${amount}`, ...options });
    return { ...h, refund, started: once(started.signal, "abort"), finish: () => finished.abort() };
  }

  test("close keeps its outcome, and skips the calls behind it", async () => {
    const h = slowShop();
    const calls = Promise.all([h.refund(1), h.refund(2)]);
    await h.started;
    await h.runtime.close();
    const results = await calls;
    expect(results).toMatchObject([{ outcome: "ok" }, { outcome: "skipped", output: "Not run: it was cancelled." }]);
    expect(await h.restart().session("ticket-7").call("refund", { amount: 1 }, { key: "k1" })).toEqual(results[0]);
  });

  test("another can be approved", async () => {
    const h = slowShop();
    await h.refund(250);
    const slow = h.refund(1);
    await h.started;
    expect(await h.runtime.approvals.approve("ticket-7", "c1", { by: "lead" })).toMatchObject({ status: "approved" });
    expect(await h.restart().approvals.list()).toMatchObject([{ approvedBy: ["lead"] }]);
    h.finish();
    expect([await slow, await h.refund(250)]).toMatchObject([{ outcome: "ok" }, { outcome: "ok" }]);
  });

  test("one that is queued behind it returns as soon as it is cancelled", async () => {
    const [h, cancel] = [slowShop(), new AbortController()];
    const calls = [h.refund(1), h.refund(2, { abortSignal: cancel.signal }), h.refund(3)];
    await h.started;
    cancel.abort();
    expect(await calls[1]).toMatchObject({ outcome: "skipped" });
    h.finish();
    expect((await Promise.all(calls)).map(({ outcome }) => outcome)).toEqual(["ok", "skipped", "ok"]);
  });
});

test("close cancels a run, and stores how its call ended", async () => {
  const wait = defineTool({
    name: "wait",
    description: "Wait.",
    risk: "read",
    inputSchema: z.object({}),
    async execute(_, { signal }) {
      const stopped = once(signal, "abort");
      void h.runtime.close();
      await stopped;
      return "waited";
    },
  });
  const h = await harness([[{ call: "wait", args: {} }]], { tools: [wait] });
  expect((await h.run("Wait.", { session: "s" })).status).toBe("cancelled");
  const settled = await h.store.scan({ tenant: "default", sessions: ["s"], types: ["call.settled"] });
  expect(settled).toMatchObject([{ facts: { outcome: "ok" } }]);
});

describe("a key", () => {
  test("gives one call, however often and from wherever it is sent", async () => {
    const h = shop();
    const call = (runtime) => runtime.session("ticket-7").call("refund", { amount: 5 }, { key: "k" });
    const results = await Promise.all([call(h.runtime), call(h.runtime), call(h.restart())]);
    expect([results.map(({ call }) => call), h.paid]).toEqual([["c1", "c1", "c1"], [5]]);
  });

  test("cannot be used for other arguments", async () => {
    const h = shop();
    await h.session.call("refund", { amount: 5 }, { key: "k" });
    await expect(h.session.call("refund", { amount: 6 }, { key: "k" })).rejects.toThrow("already names c1");
    expect(h.paid).toEqual([5]);
  });

  test("still finds a call whose arguments were redacted", async () => {
    const h = shop({ policy: { rules: [small, { id: "cards", tool: "refund", redact: "card" }] } });
    const call = (runtime) => runtime.session("s").call("refund", { amount: 5, card: "4242424242" }, { key: "k" });
    expect(await call(h.runtime)).toEqual(await call(h.restart()));
    expect(h.paid).toEqual([5]);
  });

  test("that is new does not repeat a call of unknown outcome, until a person has looked", async () => {
    const execute = vi.fn(() => Promise.reject(Object.assign(new Error("reset"), { code: "ECONNRESET" })));
    const { session, runtime } = shop({ refund: { execute } });
    const outcomeOf = async (key) => (await session.call("refund", { amount: 5 }, { key })).outcome;
    expect([await outcomeOf("a"), await outcomeOf("a"), await outcomeOf("b")]).toEqual([
      "unknown",
      "unknown",
      "denied",
    ]);
    expect((await session.call("refund", { amount: 5 }, { key: "a" })).output).toContain("whether it took effect");
    expect(execute).toHaveBeenCalledTimes(1);
    await runtime.resolve("ticket-7", "c1", { applied: false });
    await outcomeOf("c");
    expect(execute).toHaveBeenCalledTimes(2);
  });
});

describe("approval", () => {
  test.each([{ key: "toolu_1" }, {}])("leaves a call pending until it is made again with %j", async (options) => {
    const h = shop();
    const call = () => h.session.call("refund", { amount: 250 }, options);
    expect(await call()).toMatchObject({
      call: "c1",
      outcome: "pending",
      approval: { rule: "large", status: "waiting" },
    });
    expect(await call()).toMatchObject({ call: "c1", outcome: "pending" });
    expect(await h.session.call("refund", { amount: 5 })).toMatchObject({ call: "c2", outcome: "ok" });
    expect(await h.runtime.approvals.list()).toMatchObject([{ session: "ticket-7", call: "c1" }]);
    await h.runtime.approvals.approve("ticket-7", "c1", { by: "lead" });
    expect(h.paid).toEqual([5]);
    expect(await call()).toMatchObject({ call: "c1", outcome: "ok" });
    expect([h.paid, await h.runtime.approvals.list()]).toEqual([[5, 250], []]);
  });

  test.each([
    ["deny", { note: "No." }, { outcome: "denied", output: "The user said no: No." }],
    ["approve", { args: { amount: 150 } }, { outcome: "ok", output: { amount: 150 } }],
  ])("carries the answer %s %j", async (verb, answer, result) => {
    const h = shop();
    const call = () => h.session.call("refund", { amount: 250 }, { key: "k" });
    await call();
    await h.runtime.approvals[verb]("ticket-7", "c1", { by: "lead", ...answer });
    expect([await call(), await call()]).toMatchObject([result, result]);
  });

  test("is asked of onApproval at once, and refused if settings say so", async () => {
    const outcomeOf = async (options) => (await shop(options).session.call("refund", { amount: 250 })).outcome;
    expect(await outcomeOf({ onApproval: () => true })).toBe("ok");
    expect(await outcomeOf({ policy: { approvals: "deny" } })).toBe("denied");
  });

  test("does not let a call go on without the context that it was made with", async () => {
    const h = shop();
    await h.runtime.session("s", { context: { shop: 1 } }).call("refund", { amount: 250 }, { key: "k" });
    await h.runtime.approvals.approve("s", "c1");
    await expect(h.runtime.session("s").call("refund", { amount: 250 }, { key: "k" })).rejects.toThrow("context");
    expect(h.paid).toEqual([]);
  });
});

describe("side by side", () => {
  test("effects keep the order of submission, although the first is the slowest", async () => {
    const log = [];
    const execute = async ({ amount }) => {
      log.push(`start ${amount}`);
      for (let turn = amount; turn < 20; turn++) await new Promise(setImmediate);
      log.push(`end ${amount}`);
    };
    const { session } = shop({ refund: { execute } });
    const amounts = Array.from({ length: 20 }, (_, index) => index);
    const results = await Promise.all(amounts.map((amount) => session.call("refund", { amount })));
    expect(results.map(({ call }) => call)).toEqual(amounts.map((amount) => `c${amount + 1}`));
    expect(log).toEqual(amounts.flatMap((amount) => [`start ${amount}`, `end ${amount}`]));
  });

  test("parallel reads overlap", async () => {
    let running = 0;
    const execute = async () => {
      running++;
      await vi.waitUntil(() => running === 3, { interval: 5, timeout: 10_000 });
    };
    const { session } = shop({ refund: { execute, risk: "read", parallelSafe: true } });
    const results = await Promise.all([1, 2, 3].map((amount) => session.call("refund", { amount })));
    expect(results.map(({ outcome }) => outcome)).toEqual(["ok", "ok", "ok"]);
  });

  test("file changes build on one another, and one that fails stops no other", async () => {
    const folder = temporaryFolder();
    const { session } = shop({ workspace: folder.root });
    const results = await Promise.all([
      session.call("write_file", { path: "a", content: "1" }),
      session.call("write_file", { path: "b", content: "2" }),
      session.call("edit_file", { path: "b", old_text: "missing", new_text: "3" }),
      session.call("append_file", { path: "a", content: "4" }),
    ]);
    expect(results.map(({ outcome, changed }) => [outcome, changed])).toEqual([
      ["ok", ["a"]],
      ["ok", ["b"]],
      ["failed", undefined],
      ["ok", ["a"]],
    ]);
    expect(results[0].output).toBe("wrote 1 B");
    expect([folder.read("a"), folder.read("b"), folder.list()]).toEqual(["14", "2", ["a", "b"]]);
  });
});

test("an outside agent too must read a file before it replaces it", async () => {
  const folder = temporaryFolder({ a: "mine\n" });
  const { session } = shop({ workspace: folder.root });
  const replace = async () => (await session.call("write_file", { path: "a", content: "new\n" })).outcome;
  expect(await replace()).toBe("failed");
  await session.call("read_file", { path: "a" });
  expect([await replace(), folder.read("a")]).toEqual(["ok", "new\n"]);
});

test("a rollback gives undo the call's output, restores files and drops a waiting call", async () => {
  const [folder, undo] = [temporaryFolder(), vi.fn()];
  const h = shop({ workspace: folder.root, refund: { undo } });
  const refund = (amount) => h.session.call("refund", { amount }, { key: `k${amount}` });
  await Promise.all([refund(5), h.session.call("write_file", { path: "a", content: "1" }), refund(250)]);
  expect(await h.restart().rollback("ticket-7")).toMatchObject({
    status: "done",
    calls: ["c1", "c2"],
    dropped: ["c3"],
  });
  expect(undo.mock.calls).toEqual([[{ amount: 5 }, expect.anything(), { id: "r1", amount: 5 }]]);
  expect([await refund(5), await refund(250)]).toMatchObject([{ outcome: "ok", undone: true }, { outcome: "skipped" }]);
  expect([folder.list(), h.paid, await h.runtime.approvals.list()]).toEqual([[], [5], []]);
});

test("outside calls and a model's runs can share a session", async () => {
  const h = await harness([`${write("a", "1\n")}Done.`, `${write("c", "3\n")}Done.`], {
    store: sqliteStore(":memory:"),
  });
  await h.run("First.", { session: "mixed" });
  const outside = await h.runtime.session("mixed").call("write_file", { path: "b", content: "2\n" }, { parent: "c1" });
  expect([outside.call, (await h.run("Second.", { session: "mixed" })).status]).toEqual(["c2", "done"]);
  expect(h.told(1)).not.toContain("c2");
  expect(await h.runtime.rollback("mixed", { to: "c1" })).toMatchObject({ calls: ["c2", "c3"] });
  expect(h.list()).toEqual(["a"]);
});
