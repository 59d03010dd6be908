import { dynamicTool, jsonSchema, tool, zodSchema } from "ai";
import { expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { fromAiSdkTools } from "../../src/ai-sdk.ts";
import { toTool } from "../../src/tools/define-tool.ts";
import { harness } from "../support/harness.ts";

const city = z.object({ city: z.string() });
const plain = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const execute = async ({ city }) => ({ output: `Sun in ${city}` });
const asked = (args: object) => [{ call: "weather", args }];

test.each([
  ["zod", tool({ inputSchema: city, execute })],
  ["zodSchema() around zod 3", tool({ inputSchema: zodSchema(z3.object({ city: z3.string() })), execute })],
  ["jsonSchema()", tool({ inputSchema: jsonSchema(plain), execute })],
  ["a lazy schema", tool({ inputSchema: () => zodSchema(city), execute })],
  ["dynamicTool()", dynamicTool({ inputSchema: jsonSchema(() => plain), execute })],
])("a tool with %s is declared, validated and run", async (_name, weather) => {
  const tools = fromAiSdkTools({ weather }, { weather: { risk: "read" } });
  const { run, told, provider } = await harness([asked({ city: 7 }), asked({ city: "Oslo" }), "Done."], { tools });
  expect((await run()).outcomes).toEqual(["invalid", "ok"]);
  expect(provider.requests[0].raw).toContain('"city":{"type":"string"}');
  expect(told(1)).toMatch(/city.*string/);
  expect(told(2)).toContain('{"output":"Sun in Oslo"}');
});

test("overrides make a tool predictable, with a body, and it gets the run's context", async () => {
  const saved = [];
  const note = tool({
    inputSchema: z.object({ text: z.string() }),
    execute: async ({ text }, { toolCallId, experimental_context }) =>
      saved.push([text, toolCallId, experimental_context]),
  });
  const tools = fromAiSdkTools({ note }, { note: { risk: "write", feedback: "predictable", body: ["text"] } });
  const { run, provider } = await harness(["<act:note>\nMilk\n</act:note>\nNoted."], {
    tools,
    policy: { rules: [{ id: "notes", tool: "note", decision: "allow" }] },
  });
  await run("Note it.", { context: "shop" });
  expect(saved).toEqual([["Milk\n", "c1", "shop"]]);
  expect(provider.requests).toHaveLength(1);
});

test.each([
  ["true", true, ["Oslo", "Rome"]],
  ["a predicate", async ({ city }, { experimental_context }) => city === experimental_context, ["Rome"]],
])("needsApproval as %s asks, even under an allow rule", async (_name, needsApproval, expected) => {
  const questions = [];
  const tools = fromAiSdkTools({ weather: tool({ inputSchema: city, needsApproval, execute }) });
  const { run } = await harness([asked({ city: "Oslo" }), asked({ city: "Rome" }), "Done."], {
    tools,
    policy: { rules: [{ id: "weather", tool: "weather", decision: "allow" }] },
    onApproval: (question) => questions.push(question) > 0,
  });
  expect((await run("Look.", { context: "Rome" })).outcomes).toEqual(["ok", "ok"]);
  expect(questions).toMatchObject(expected.map((name) => ({ args: { city: name }, rule: "tool:needsApproval" })));
});

test("a predicate that throws fails its call", async () => {
  const weather = tool({ inputSchema: city, needsApproval: () => Promise.reject(new Error("No list.")), execute });
  const tools = fromAiSdkTools({ weather }, { weather: { risk: "read" } });
  expect((await (await harness([asked({ city: "Oslo" }), "Done."], { tools })).run()).outcomes).toEqual(["failed"]);
});

test("a streaming tool reports progress, and toModelOutput shapes its last value", async () => {
  const weather = tool({
    inputSchema: city,
    async *execute() {
      yield "looking";
      yield "sun";
    },
    toModelOutput: ({ input, output }) => ({
      type: "content",
      value: [
        { type: "text", text: `${output} in ${input.city}` },
        { type: "image-data", mediaType: "image/png", data: "iVBORw0KGgo=" },
      ],
    }),
  });
  const progress = [];
  const context = { signal: new AbortController().signal, progress: (line) => progress.push(line) };
  expect(await toTool(fromAiSdkTools({ weather })[0]).execute({ city: "Oslo" }, context)).toMatchObject({
    output: "sun in Oslo",
    images: [{ mediaType: "image/png", data: "iVBORw0KGgo=" }],
  });
  expect(progress).toEqual(["looking", "sun"]);
});

test("a tool that cannot be used is refused by name", () => {
  const good = tool({ inputSchema: city, execute });
  expect(() => fromAiSdkTools({ ask: tool({ inputSchema: city }) })).toThrow("Tool ask: it has no execute function");
  expect(() => fromAiSdkTools({ good }, { god: {} })).toThrow("Tool god: it has overrides but is not in the set");
  expect(() => fromAiSdkTools(good)).toThrow("takes tools by name");
  const late = tool({ inputSchema: jsonSchema(Promise.resolve(plain)), execute });
  expect(() => fromAiSdkTools({ late })).toThrow("Tool late: its JSON Schema is a promise");
});
