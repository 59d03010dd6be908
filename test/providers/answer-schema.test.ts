import { createAnthropic } from "@ai-sdk/anthropic";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { fromAiSdkModel } from "../../src/ai-sdk.ts";
import { createModel } from "../../src/index.ts";
import { serverHarness } from "../server/support.ts";
import { finished, harness, scripted, write } from "../support/harness.ts";

const GOOD = '{"total": 3, "kind": "sum"}';
const BAD = '{"total": -1, "kind": "WRONG"}';
const output = z.object({ total: z.number().int().min(0), kind: z.literal("sum") });
const SHAPE = {
  type: "object",
  properties: { total: { type: "integer" }, kind: { type: "string", enum: ["sum"] } },
  required: ["total", "kind"],
  additionalProperties: false,
};
const look = { name: "look", description: "Look.", inputSchema: { type: "object" }, risk: "read", execute: () => "3" };
const LOOK = { call: "look", args: {} };

const schemaIn = ({ body }) =>
  body.response_format?.json_schema.schema ??
  body.text?.format.schema ??
  body.output_config?.format?.schema ??
  body.generationConfig?.responseJsonSchema;

/** A run with one native tool, on a scripted vendor that stands for this model. */
async function runOn(id: string, replies, given = {}, { make = createModel, ...setup } = {}) {
  const provider = await scripted({ replies });
  const model = make(id, { baseUrl: provider.url, apiKey: "dummy", env: {} });
  const { runtime } = await harness([], { model, workspace: undefined, tools: [look], ...setup });
  const run = () => finished(runtime.run("Sum up.", { output, ...given }));
  const result = await run();
  const { requests } = provider;
  return { ...result, run, requests, schemas: requests.map(schemaIn), refused: requests.filter((one) => one.rejected) };
}

describe("a provider is asked to enforce the answer's schema", () => {
  it.each(["openai/gpt-5.5", "compatible/gpt-5.5", "anthropic/claude-sonnet-4-6", "google/gemini-3.5-flash"])(
    "from the first request on %s, which takes it beside tools",
    async (id) => {
      const result = await runOn(id, [[LOOK], GOOD]);
      expect(result).toMatchObject({ output: { total: 3 }, refused: [] });
      expect(result.schemas).toEqual([SHAPE, SHAPE]);
    },
  );

  it.each(["ollama/qwen3", "compatible/qwen3", "google/gemini-2.5-pro"])(
    "on %s only where it cannot keep the model from its tools",
    async (id) => {
      const result = await runOn(id, [[LOOK], BAD, GOOD]);
      expect(result).toMatchObject({ output: { total: 3 }, refused: [], schemas: [undefined, undefined, SHAPE] });
      expect((await runOn(id, [GOOD], {}, { tools: [] })).schemas).toEqual([SHAPE]);
    },
  );

  it("only for a correction while tools are taught as tags", async () => {
    const h = await harness([write("a.txt", "3\n") + BAD, GOOD], { format: "anthropic" });
    expect(await h.run("Sum up.", { output })).toMatchObject({ output: { total: 3 }, outcomes: ["ok"] });
    expect(h.provider.requests.map(schemaIn)).toEqual([undefined, SHAPE]);
  });

  it("through an AI SDK model", async () => {
    const make = (id, { baseUrl, apiKey }) => fromAiSdkModel(createAnthropic({ baseURL: `${baseUrl}/v1`, apiKey })(id));
    const result = await runOn("claude-sonnet-4-6", [[LOOK], { status: 400 }, GOOD], {}, { make });
    expect(result).toMatchObject({ output: { total: 3 }, refused: [], schemas: [SHAPE, SHAPE, undefined] });
  });

  it("but not for the rest of an answer that broke off, nor by a vendor that has no such thing", async () => {
    const split = await runOn("openai/gpt-5.5", [{ pieces: [GOOD.slice(0, 9)], stop: "length" }, GOOD.slice(9)]);
    expect(split).toMatchObject({ shown: GOOD, schemas: [SHAPE, undefined] });
    expect((await runOn("deepseek/deepseek-v4", [GOOD], {}, { tools: [] })).schemas).toEqual([undefined]);
  });

  it("beside the effort, and the user's own fields", async () => {
    const make = (id, options) => createModel(id, { ...options, body: { text: { verbosity: "low" } } });
    const [{ body }] = (await runOn("openai/gpt-5.5", [GOOD], {}, { make })).requests;
    expect(body.text).toMatchObject({ verbosity: "low", format: { strict: true } });
    const { requests } = await runOn("anthropic/claude-sonnet-4-6", [GOOD], {}, { reasoningEffort: "low" });
    expect(requests[0].body.output_config).toMatchObject({ effort: "low", format: { schema: SHAPE } });
  });
});

describe("a schema that strict modes refuse", () => {
  const variants = z.discriminatedUnion("is", [z.object({ is: z.literal("a") }), z.object({ is: z.literal("b") })]);
  it.each([
    ["a union and bounds", z.object({ x: z.array(variants).max(3) }), { x: [{ is: "a" }] }, true, true],
    ["an optional key", z.object({ x: z.string().optional() }), {}, false, true],
    ["a map", z.object({ x: z.record(z.string(), z.number()) }), { x: { a: 1 } }, false, false],
    ["any value", z.object({ x: z.unknown() }), { x: [1] }, false, false],
    ["a tuple", z.object({ x: z.tuple([z.string(), z.number()]) }), { x: ["a", 1] }, false, false],
  ])("with %s is sent only as far as each takes it", async (_what, output, answer, isStrict, isClosed) => {
    const openAi = await runOn("openai/gpt-5.5", [JSON.stringify(answer)], { output });
    const claude = await runOn("anthropic/claude-sonnet-4-6", [JSON.stringify(answer)], { output });
    for (const result of [openAi, claude]) expect(result).toMatchObject({ output: answer, refused: [] });
    expect([openAi.requests[0].body.text.format.strict, claude.schemas[0] !== undefined]).toEqual([isStrict, isClosed]);
  });

  it("costs one refused request, and is then left out", async () => {
    const tree = { type: "object", properties: { kids: { type: "array", items: { $ref: "#" } } }, required: ["kids"] };
    const result = await runOn("anthropic/claude-sonnet-4-6", () => '{"kids": []}', { output: tree });
    expect([result.status, (await result.run()).status]).toEqual(["done", "done"]);
    expect(result.requests.map(({ rejected }) => rejected)).toEqual([
      expect.stringMatching(/recursive/),
      undefined,
      undefined,
    ]);
  });
});

describe("a rejected attempt is never text", () => {
  const replies = () => [["Let me look.\n", LOOK], "WRONG, it is three.", BAD, `Here: ${GOOD}`];
  const SHOWN = `Let me look.\nHere: ${GOOD}`;

  it("in a run's events or its transcript, though the provider let it through", async () => {
    const h = await harness(replies(), { format: "responses", workspace: undefined, tools: [look] });
    const { shown, session } = await h.run("Sum up.", { output });
    expect(shown).toBe(SHOWN);
    const [, reply] = (await h.runtime.messages(session)).messages;
    expect(reply).toMatchObject({ parts: [{ text: "Let me look." }, { tool: "look" }, { text: `Here: ${GOOD}` }] });
    expect(reply.output).toEqual({ total: 3, kind: "sum" });
  });

  it.each([
    ["ahead of a tag", [`${BAD}\n${write("a.txt", "3\n")}Done.`, GOOD], GOOD],
    ["as the message of finish", [[{ call: "finish", args: { message: BAD } }], GOOD], GOOD],
    ["when every attempt fails", [BAD, BAD, BAD], ""],
  ])("%s", async (how, replies, shown) => {
    const result = await (await harness(replies, how.includes("finish") ? { flow: "native" } : {})).run("Go.", {
      output,
    });
    expect(result).toMatchObject({ shown, text: shown });
  });

  it("in the server's events, live or read back", async () => {
    const script = [`Writing.\n${write("a.txt", "3\n")}WRONG`, BAD, GOOD];
    const { admin } = await serverHarness(script, { provider: { chunkSize: 4, delayMs: 5 } });
    const live = await admin.run({ output: SHAPE });
    let stored = "";
    for await (const event of admin.events(live.session)) if (event.type === "text") stored += event.text;
    for (const text of [live.text, stored]) expect(text.replace("\n", "")).toBe(`Writing.${GOOD}`);
  });
});
