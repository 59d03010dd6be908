import { describe, expect, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { extendsRequest } from "../../src/testing/index.ts";
import { cliHarness } from "../support/cli.ts";
import { append, finished, harness, scripted } from "../support/harness.ts";

const call = (name: string, args: object = {}) => ({ call: name, args });
const custom = (definition) =>
  defineTool({
    description: "A test tool.",
    inputSchema: { type: "object" },
    risk: "read",
    execute: () => "",
    ...definition,
  });
const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

describe("300 tools", () => {
  async function many(replies, more = {}) {
    const ran = [];
    const inputSchema = z.object({ id: z.string(), card: z.string().optional() });
    const tool = (name: string, description: string, rest = {}) =>
      custom({ name, description, inputSchema, execute: (input) => void ran.push([name, input]), ...rest });
    const tools = [
      ...Array.from({ length: 298 }, (_, n) =>
        tool(`report_${n}`, `Gives the quarterly report of department ${n}, with all of its tables and notes.`),
      ),
      tool("lookupInvoice", "Finds a customer's invoices. 查询客户发票"),
      tool("refund_payment", "Sends money back.", { risk: "write", feedback: "predictable" }),
    ];
    return { ...(await harness(replies, { tools, ...more })), ran };
  }

  test.each(["inline", "text"] as const)(
    "are found on demand, within an allowance and one epoch (%s)",
    async (flow) => {
      const use = (name: string, args: object) =>
        flow === "inline"
          ? call(name, args)
          : `<act:${name}${Object.entries(args)
              .map(([key, value]) => ` ${key}='${typeof value === "string" ? value : JSON.stringify(value)}'`)
              .join("")}/>\n`;
      const replies = [
        [
          use("find_tools", { query: "invoice" }),
          use("find_tools", { query: "发票" }),
          use("find_tools", { query: "refund a payment" }),
        ],
        [use("call_tool", { name: "lookupInvoice", arguments: { id: "7" } })],
        [use("call_tool", { name: "refund_payment", arguments: { id: "7" } }), "Refunded."],
      ];
      const h = await many(replies, { flow, onApproval: () => true });
      const { calls, rounds } = await h.run();
      const { requests } = h.provider;
      expect(requests[0].inputTokens).toBeLessThan(2000);
      expect(h.told(1).match(/lookupInvoice|refund_payment/g)).toEqual([
        "lookupInvoice",
        "lookupInvoice",
        "refund_payment",
      ]);
      expect([rounds, calls.slice(3).map(({ tool }) => tool), h.ran.length]).toEqual([
        3,
        ["lookupInvoice", "refund_payment"],
        2,
      ]);
      expect([extendsRequest(requests[0], requests[1]), extendsRequest(requests[1], requests[2])]).toEqual([
        true,
        true,
      ]);
    },
  );

  test.each([
    [{ name: "refund_payment", arguments: { id: "7" } }, "denied"],
    [{ name: "lookupInvoice", arguments: {} }, "invalid"],
    [{ name: "absent", arguments: {} }, "invalid"],
    [{ name: "call_tool", arguments: { name: "refund_payment", arguments: { id: "7" } } }, "invalid"],
  ])("are judged as themselves: %j is %s", async (args, outcome) => {
    const h = await many([[call("call_tool", args)], "Stopping."], {
      policy: { rules: [{ id: "no", tool: "refund_*", decision: "deny" }] },
    });
    expect([(await h.run()).outcomes, h.ran]).toEqual([[outcome], []]);
    expect(h.told(1).length).toBeLessThan(1500);
  });

  test("one that was found on demand parks and resumes after a restart", async () => {
    const h = await many([[call("call_tool", { name: "refund_payment", arguments: { id: "7" } }), "Refunded."]], {
      policy: { approvals: "park" },
    });
    const { session } = await h.run();
    const later = createRuntime(h.options);
    expect(await later.approvals.approve(session, "c1")).toMatchObject({ tool: "refund_payment", args: { id: "7" } });
    expect([(await finished(later.resume(session))).status, h.ran.length]).toEqual(["done", 1]);
  });

  test("keep their redactions", async () => {
    const rules = [{ id: "cards", tool: "lookupInvoice", redact: "card" }];
    const h = await many(
      [[call("call_tool", { name: "lookupInvoice", arguments: { id: "7", card: "4111-1111" } })], "Done."],
      { policy: { rules } },
    );
    const { session } = await h.run();
    expect(h.ran).toEqual([["lookupInvoice", { id: "7", card: "4111-1111" }]]);
    expect(JSON.stringify(await h.store.read({ tenant: "default", session }))).not.toContain("4111-1111");
  });
});

describe("versions", () => {
  const version = (number: string, more = {}) =>
    custom({ name: "price", version: number, execute: () => `price v${number}`, ...more });
  const replies = ({ text }) => (text.includes("price v") ? /price v\w+/.exec(text)[0] : [call("price")]);

  test("a session keeps the version it began with, a new one takes the highest, and the user hears when it is gone", async () => {
    const h = await harness(replies, { tools: [version("2")] });
    const { session } = await h.run();
    const both = createRuntime({ ...h.options, tools: [version("10"), version("2")] });
    expect([(await both.run("Go.", { session }).result).text, (await both.run("Go.").result).text]).toEqual([
      "price v2",
      "price v10",
    ]);
    const moved = await finished(createRuntime({ ...h.options, tools: [version("10")] }).run("Go.", { session }));
    expect(moved.events).toContainEqual({ type: "notice", kind: "tools", message: "No longer registered: price@2." });
  });

  test("resume names the missing version that a call is waiting for, and leaves the call waiting", async () => {
    const h = await harness(replies, { tools: [version("1", { risk: "write" })], policy: { approvals: "park" } });
    const { session } = await h.run();
    await h.runtime.approvals.approve(session, "c1");
    const { error } = await createRuntime({ ...h.options, tools: [version("2")] }).resume(session).result;
    expect(error).toMatchObject({ code: "tool-gone", message: expect.stringContaining("price@1") });
    expect((await h.runtime.resume(session).result).text).toBe("price v1");
  });
});

test("a source's tools join between rounds, and an unusable one is left out by name", async () => {
  const [first, second, broken] = [
    custom({ name: "first" }),
    custom({ name: "second" }),
    { name: "broken", description: "", inputSchema: { type: "array" }, execute() {} },
  ];
  const source = {
    list: async () => ({ tools: h.provider.requests.length > 0 ? [first, second] : [broken, first], problems: [] }),
    close: async () => {},
  };
  const h = await harness([[call("first")], [call("second")], "Done."], { tools: [source] });
  const { outcomes, events } = await h.run();
  expect(outcomes).toEqual(["ok", "ok"]);
  expect(events.filter(({ type }) => type === "notice")).toMatchObject([
    { message: expect.stringContaining("Tool broken") },
  ]);
});

test("a tool may stream any amount, of which both ends are kept", async () => {
  async function* flood() {
    yield "FIRST\n";
    const megabyte = Buffer.alloc(2 ** 20, "x");
    for (let count = 0; count < 600; count++) yield megabyte;
    yield "\nLAST";
  }
  const h = await harness([[call("flood")], "Done."], { tools: [custom({ name: "flood", execute: flood })] });
  await h.run();
  expect(h.told(1)).toMatch(/FIRST[\s\S]*omitted[\s\S]*LAST/);
  expect((await h.store.size("default")).storedBytes).toBeLessThan(10 * 2 ** 20);
});

test("images travel in prompts and in results, and one that is not an image is left out", async () => {
  const images = [
    { mediaType: "image/jpeg", data: png.toString("base64") },
    { mediaType: "image/png", data: "bm90IGFuIGltYWdl" },
  ];
  const tools = [custom({ name: "shoot", feedback: "predictable", execute: () => ({ output: "Taken.", images }) })];
  const h = await harness(["<act:shoot/>\n", [call("shoot")], "Done."], {
    tools,
    format: "anthropic",
    files: { "a.png": png },
  });
  await h.run("Look.", { attachments: [h.path("a.png")] });
  expect(h.provider.requests.map(({ raw }) => raw.split('"image/png"').length - 1)).toEqual([1, 2, 3]);
  expect(h.told(1)).toContain("1 image left out");
});

describe("a fallback model", () => {
  const down = { status: 503, headers: { "retry-after-ms": "1" } };

  test("takes over in another format when the first is down, and sees what was done", async () => {
    const other = await scripted({ replies: ["Done."] });
    const replies = (_request, index) =>
      index === 0 ? [{ reasoning: "SIGNED" }, append("a", "1\n"), call("list_dir")] : down;
    const h = await harness(replies, { format: "anthropic", fallback: [other.model("chat")] });
    const { status, events } = await h.run();
    expect([status, h.read("a"), other.requests[0].rejected]).toEqual(["done", "1\n", undefined]);
    expect(other.requests[0].raw).toContain("c1 append_file a: ok");
    expect(other.requests[0].raw).not.toContain("SIGNED");
    expect(events).toContainEqual(expect.objectContaining({ kind: "fallback" }));
  });

  test("is not used for a request that was simply refused", async () => {
    const other = await scripted({ replies: ["Done."] });
    const h = await harness([{ status: 401 }], { fallback: [other.model("chat")] });
    expect([(await h.run()).status, other.requests]).toEqual(["failed", []]);
  });
});

describe("a final answer with a schema", () => {
  const output = z.object({ total: z.number(), unit: z.string().default("kg") });

  test("goes back until it matches, and is then the result's output", async () => {
    const h = await harness([
      "It is 3.",
      '{"total":"3"}',
      `${"f() {} ".repeat(60)}Result for "a":\n\`\`\`json\n{"total":3}\n\`\`\``,
    ]);
    expect(await h.run("Weigh.", { output })).toMatchObject({
      status: "done",
      rounds: 3,
      output: { total: 3, unit: "kg" },
    });
    expect([h.told(0), h.told(2)]).toEqual([
      expect.stringContaining('"total"'),
      expect.stringMatching(/total: .*number/),
    ]);
  });

  test("fails the run if it never does", async () => {
    const h = await harness(() => '{"items":[1,,],"last":{"total":3}');
    expect(await h.run("Weigh.", { output })).toMatchObject({ status: "failed", rounds: 3, error: { code: "answer" } });
  });

  test("is all that the command line prints to a pipe", async () => {
    const h = await cliHarness(['Sure.\n{"total": 3}'], {
      files: { "schema.json": `\ufeff${JSON.stringify(z.toJSONSchema(output.pick({ total: true })))}` },
    });
    expect(await h.legato(["run", ...h.model, "--output-schema", "schema.json", "Weigh."])).toMatchObject({
      code: 0,
      stdout: '{"total":3}\n',
    });
  });
});
