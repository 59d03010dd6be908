import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.ts";
import { harness } from "../support/harness.ts";
import { ROUTES } from "./ai-sdk-models.ts";
import { ask, hear, scripted } from "./harness.ts";

const area = defineTool({
  name: "area",
  description: "Measures a shape.",
  inputSchema: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("circle"), radius: z.number() }),
    z.object({ kind: z.literal("square"), side: z.number(), unit: z.string().optional() }),
  ]),
  risk: "read",
  execute: async (shape) => `a ${shape.kind}`,
});

test.each(ROUTES)("a union can be declared to %s, and calls are still held to it", async (_, modelOf) => {
  const calls = [{ side: 2 }, { radius: 2 }].map((size) => [{ call: "area", args: { kind: "circle", ...size } }]);
  const provider = await scripted([...calls, "Done."]);
  const run = await (await harness([], { model: modelOf(provider), tools: [area] })).run();
  expect([run.status, run.outcomes]).toEqual(["done", ["invalid", "ok"]]);
  expect(provider.requests[0].raw).toContain(String.raw`{kind: \"circle\", radius} | {kind: \"square\", side, unit?}`);
});

const [text, count] = [{ type: "string" }, { type: "number" }];
const having = (properties: object) => ({ properties, required: Object.keys(properties) });
const $defs = { a: having({ a: text }), loop: { anyOf: [{ $ref: "#/$defs/loop" }, { $ref: "#/$defs/a" }] } };

test.each([
  [
    { oneOf: [having({ kind: { const: "x" }, size: text }), having({ kind: { const: "y" }, size: count, b: text })] },
    {
      properties: { kind: { ...text, enum: ["x", "y"] }, size: { anyOf: [text, count] }, b: text },
      required: ["kind", "size"],
    },
  ],
  [
    { allOf: [{ $ref: "#/$defs/a" }, having({ b: count })], $defs },
    { ...having({ a: text, b: count }), $defs },
  ],
  [
    { properties: { a: text, b: text }, anyOf: [{ required: ["a"] }, { required: ["b"] }], not: { required: ["c"] } },
    { properties: { a: text, b: text }, required: [] },
  ],
  [
    { $ref: "#/$defs/loop", $defs },
    { properties: { a: text }, required: [], $defs },
  ],
])("%j is declared as one object", async (inputSchema, sent) => {
  const provider = await scripted(["Hi"]);
  await hear(provider.model("anthropic"), ask(undefined, { tools: [{ name: "t", description: "T.", inputSchema }] }));
  expect(provider.requests[0].body.tools[0].input_schema).toEqual({ type: "object", ...sent });
});
