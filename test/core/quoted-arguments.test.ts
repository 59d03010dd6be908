import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.ts";
import { recorder } from "../replay/support.ts";
import { harness } from "../support/harness.ts";

/** What a tool with this schema receives, and what policy was shown, for a native call. */
async function received(
  inputSchema,
  args: object,
  setup = {},
  wrap = (given: object) => ({ call: "probe", args: given }),
) {
  const seen: { input?: unknown; judged?: unknown } = {};
  const execute = (input: unknown) => Object.assign(seen, { input }) && "ok";
  const authorize = (call) => void Object.assign(seen, { judged: call.args });
  const probe = defineTool({ name: "probe", description: "Probes.", risk: "read", inputSchema, execute });
  const h = await harness([[wrap(args)], "Done."], { tools: [probe], policy: { authorize }, ...setup });
  await h.run();
  return { ...seen, told: h.told(1) };
}

test("a number in quotes costs no round, and history keeps what the model wrote", async () => {
  const call = { call: "read_file", args: { path: "a", offset: "2", limit: "1" } };
  const h = await recorder([[call], "Two."], { files: { a: "one\ntwo\nthree\n" } });
  const { outcomes, session } = await h.run();
  expect(outcomes).toEqual(["ok"]);
  expect(h.told(1)).toMatch(/>\n2\|two\n\[Lines 2 to 2/);
  expect(JSON.stringify(h.provider.requests[1].body)).toContain('\\"offset\\":\\"2\\"');
  await h.expectToReplay(session);
});

const line = z.object({ sku: z.string(), count: z.number().int(), gift: z.boolean().optional() });
const tree = z.object({
  size: z.number(),
  get children() {
    return z.array(tree);
  },
});
const step = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("wait"), value: z.number() }),
  z.object({ kind: z.literal("type"), value: z.string() }),
]);

test.each([
  ["a boolean", z.boolean(), "true", true],
  ["a fraction", z.number(), "-1.5", -1.5],
  ["null", z.number().nullable(), "null", null],
  ["one of some numbers", z.literal([1, 2]), "2", 2],
  ["an array", z.array(z.number()), '[1, "2"]', [1, 2]],
  ["a tuple", z.tuple([z.string(), z.number()]), ["1", "2"], ["1", 2]],
  ["a record", z.record(z.string(), z.number()), { a: "1" }, { a: 1 }],
  [
    "objects in an array",
    z.array(line),
    ['{"sku":"7","count":"2","gift":"false"}'],
    [{ sku: "7", count: 2, gift: false }],
  ],
  [
    "a schema that refers to itself",
    tree,
    { size: "1", children: '[{"size":"2","children":"[]"}]' },
    { size: 1, children: [{ size: 2, children: [] }] },
  ],
  [
    "a union's own member",
    z.array(step),
    [
      { kind: "wait", value: "5" },
      { kind: "type", value: "5" },
    ],
    [
      { kind: "wait", value: 5 },
      { kind: "type", value: "5" },
    ],
  ],
  ["text, which stays text", z.string(), '{"a": 1}', '{"a": 1}'],
  ["text where a number would do too", z.union([z.string(), z.number()]), "2", "2"],
  ["anything", z.unknown(), "[2]", "[2]"],
])("policy and the tool get the same value for %s", async (_name, schema, given, value) => {
  expect(await received(z.object({ value: schema }), { value: given })).toMatchObject({
    input: { value },
    judged: { value },
  });
});

test.each(["", "two", "2.5", "0x10", "1e999", "true"])("%j is still no integer", async (value) => {
  const { input, told } = await received(z.object({ value: z.number().int() }), { value });
  expect(input).toBeUndefined();
  expect(told).toContain("invalid");
});

test("a deferred tool's arguments are converted through call_tool", async () => {
  const wrap = (args: object) => ({ call: "call_tool", args: { name: "probe", arguments: JSON.stringify(args) } });
  const { input } = await received(line, { sku: "7", count: "2" }, { limits: { maxToolTokens: 1 } }, wrap);
  expect(input).toEqual({ sku: "7", count: 2 });
});

test("a redacted field inside quoted JSON is not stored", async () => {
  const inputSchema = z.object({ card: z.object({ number: z.string() }) });
  const pay = defineTool({ name: "pay", description: "Pays.", risk: "read", inputSchema, execute: () => "Paid." });
  const policy = { rules: [{ id: "cards", tool: "pay", redact: "card.number" }] };
  const call = { call: "pay", args: { card: '{"number":"4111-2222"}' } };
  const h = await harness([[call], "Done."], { tools: [pay], policy });
  const { outcomes, session } = await h.run();
  expect(outcomes).toEqual(["ok"]);
  expect(JSON.stringify(await h.store.read({ tenant: "default", session }))).not.toContain("4111-2222");
});
