import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { finished, harness, scripted, temporaryFolder } from "../support/harness.ts";

describe("a support app with no workspace", () => {
  const reply =
    `<act:create_order customer="42" items='[{"sku":"tea","count":2}]'/>\n` +
    '<act:send_email to="customer@example.test">\nYour order is on its way.\n</act:send_email>\nSent!';

  async function supportApp(inStock: boolean) {
    const done = [];
    const createOrder = defineTool({
      name: "create_order",
      description: "Place an order.",
      risk: "write",
      feedback: "predictable",
      inputSchema: z.object({ customer: z.string(), items: z.array(z.object({ sku: z.string(), count: z.int() })) }),
      async execute(order, { principal, context }) {
        if (!inStock) throw new Error("Tea is out of stock.");
        done.push({ order, user: principal.user, context });
        return { output: { id: 7 } };
      },
    });
    const sendEmail = defineTool({
      name: "send_email",
      description: "Email the customer.",
      risk: "write",
      feedback: "predictable",
      body: ["text"],
      inputSchema: z.object({ to: z.email(), text: z.string().min(1) }),
      execute: async (email) => void done.push(email),
    });
    const provider = await scripted({ replies: [reply, "Sorry, we are out of tea."] });
    const env = { LEGATO_HOME: temporaryFolder().root };
    const runtime = createRuntime({
      model: provider.model(),
      instructions: "You answer tickets.",
      tools: [createOrder, sendEmail],
      onApproval: () => true,
      env,
    });
    const result = await finished(
      runtime.run("Two teas, please.", { principal: { user: "agent-1" }, context: { ticket: 9 } }),
    );
    await runtime.close();
    return { result, done, requests: provider.requests };
  }

  test("orders and emails in one request, with tags taught from the schemas", async () => {
    const { result, done, requests } = await supportApp(true);
    expect(result).toMatchObject({ status: "done", rounds: 1, text: "Sent!" });
    expect(done).toEqual([
      { order: { customer: "42", items: [{ sku: "tea", count: 2 }] }, user: "agent-1", context: { ticket: 9 } },
      { to: "customer@example.test", text: "Your order is on its way.\n" },
    ]);
    const system = requests[0].body.messages[0].content;
    expect(system).toMatch(/^You answer tickets\./);
    expect(system).toContain("create_order(customer, items: [{sku, count: integer}]) Place an order.");
    expect(requests[0].raw).not.toMatch(/_file|run_command|workspace/);
  });

  test("a failed order sends no email, and nobody reads that it was sent", async () => {
    const { result, done, requests } = await supportApp(false);
    expect(done).toEqual([]);
    expect(result).toMatchObject({ rounds: 2, shown: "Sorry, we are out of tea." });
    expect(requests[1].text).toContain("c1 create_order 42: failed. Tea is out of stock.");
  });
});

describe("schemas", () => {
  const json = {
    type: "object",
    properties: { count: { type: "integer", minimum: 1 }, unit: { type: "string", default: "kg" } },
    required: ["count"],
  };

  test.each([
    ["zod", z.object({ count: z.int().min(1), unit: z.string().default("kg") })],
    [
      "valibot",
      v.object({ count: v.pipe(v.number(), v.integer(), v.minValue(1)), unit: v.optional(v.string(), "kg") }),
    ],
    ["JSON Schema", json],
    ["JSON Schema draft 7", { $schema: "http://json-schema.org/draft-07/schema#", ...json }],
  ])("%s gives the tag form, validation and defaults", async (_name, inputSchema) => {
    const inputs = [];
    const weigh = defineTool({
      name: "weigh",
      description: "Weigh.",
      inputSchema,
      risk: "read",
      feedback: "predictable",
      execute: (input) => void inputs.push(input),
    });
    const h = await harness(['<act:weigh count="0"/>\n', '<act:weigh count="2"/>\nDone.'], {
      tools: [weigh],
      workspace: undefined,
    });
    expect((await h.run()).outcomes).toEqual(["invalid", "ok"]);
    expect(h.provider.requests[0].raw).toContain("weigh(count: integer, unit?)");
    expect(h.told(1)).toMatch(/Wrong arguments: count/);
    expect(inputs).toEqual([{ count: 2, unit: "kg" }]);
  });
});

test.each([
  ["plain text", "plain text"],
  [{ id: 7n, output: "kept whole" }, '{"id":"7","output":"kept whole"}'],
  [{ output: [1, 2], summary: "two" }, "[1,2]"],
  [undefined, "c1 give: ok"],
])("a tool may return any value (%#)", async (value, told) => {
  const give = defineTool({ name: "give", description: "", inputSchema: {}, risk: "read", execute: () => value });
  const h = await harness([[{ call: "give", args: {} }], "Done."], { tools: [give] });
  await h.run();
  expect(h.told(1).replace(/^<data (\w+)>\n(.*)\n<\/data \1>$/, "$2")).toBe(told);
});

describe("wrong settings name the cause", () => {
  const tool = { name: "t", description: "", inputSchema: { type: "object" }, execute() {} };

  test.each([
    [{ model: "nowhere/x" }, "nowhere"],
    [{ flow: "fast" }, "flow must be one of"],
    [{ policy: { mode: "yolo" } }, "policy.mode: mode cannot be"],
    [{ limits: { maxRounds: 0 } }, "maxRounds must be a whole number"],
    [{ limits: { rounds: 3 } }, "no limit rounds"],
    [{ workspace: "/no/such/folder" }, "does not exist"],
    [{ model: "openrouter/anthropic/claude-x", reasoningCalls: true }, "only a summary"],
    [{ tools: [tool, tool] }, "Two tools are named t"],
    [{ tools: [{ ...tool, name: "finish" }] }, "Two tools are named finish"],
    [{ tools: [{ ...tool, name: "a b" }] }, "a name has"],
    [{ tools: [{ ...tool, risk: "low" }] }, "risk must be"],
    [{ tools: [{ ...tool, body: ["text"] }] }, "body names text"],
    [{ tools: [{ ...tool, recovery: "reconcile" }] }, "needs a reconcile function"],
    [{ tools: [{ ...tool, inputSchema: z.string() }] }, "must describe an object"],
    [{ tools: [{ ...tool, inputSchema: { type: "object", required: "a" } }] }, "inputSchema cannot be used"],
  ])("%#", (options, cause) => {
    expect(() => createRuntime({ model: "ollama/x", env: { OPENROUTER_API_KEY: "dummy" }, ...options })).toThrow(cause);
  });

  test("a run that cannot start rejects, for a reader of its events too", async () => {
    const h = await harness([]);
    await expect(h.runtime.run(" ").result).rejects.toMatchObject({ code: "usage" });
    await expect(finished(h.runtime.resume("absent"))).rejects.toMatchObject({ code: "unknown-session" });
  });

  test("a session cannot be continued in another workspace, or seen by another tenant", async () => {
    const h = await harness(["Hi."]);
    const { session } = await h.run();
    const elsewhere = createRuntime({ ...h.options, workspace: temporaryFolder().root });
    await expect(elsewhere.run("Hi.", { session }).result).rejects.toThrow(`belongs to ${h.root}`);
    await expect(h.runtime.resume(session, { principal: { tenant: "other" } }).result).rejects.toMatchObject({
      code: "unknown-session",
    });
  });
});
