import { expect, test } from "vitest";
import { createModel } from "../../src/providers/index.ts";
import { ask, hear, scripted } from "./harness.ts";

const adaptive = (effort: string) => ({ thinking: { type: "adaptive" }, output_config: { effort } });
const gemini = (thinkingConfig: object) => ({ generationConfig: { thinkingConfig } });
const SWITCHES = /effort|thinking(Level|Budget|"|_)/;

async function send(id: string, settings = {}, options = {}) {
  const provider = await scripted(["Hi"]);
  const model = createModel(id, { baseUrl: provider.url, apiKey: "dummy", env: {}, ...options });
  expect((await hear(model, ask(undefined, settings))).failure).toBeUndefined();
  return provider.requests[0];
}

test.each([
  ["anthropic/claude-sonnet-4-6", "max", adaptive("max")],
  ["anthropic/claude-sonnet-4-6", "none", { thinking: { type: "disabled" } }],
  ["anthropic/claude-opus-5-5", "none", adaptive("low")],
  ["anthropic/claude-haiku-4-5", "medium", { thinking: { type: "enabled", budget_tokens: 8192 } }],
  ["openai/gpt-5", "none", { reasoning: { effort: "minimal" } }],
  ["openai/gpt-5.1", "max", { reasoning: { effort: "high" } }],
  ["openai/gpt-5.2", "max", { reasoning: { effort: "xhigh" } }],
  ["openai/gpt-6-sol", "none", { reasoning: { effort: "none" } }],
  ["openai/o3", "none", { reasoning: { effort: "low" } }],
  ["google/gemini-2.5-flash", "none", gemini({ thinkingBudget: 0 })],
  ["google/gemini-2.5-pro", "none", gemini({ thinkingBudget: 128 })],
  ["google/gemini-3.5-flash", "none", gemini({ thinkingLevel: "MINIMAL" })],
  ["google/gemini-3.1-pro-preview", "max", gemini({ thinkingLevel: "HIGH" })],
  ["deepseek/deepseek-flash", "medium", { thinking: { type: "enabled" }, reasoning_effort: "high" }],
  ["glm/glm-4.7", "none", { thinking: { type: "disabled" } }],
  ["glm/glm-5.3", "none", { thinking: { type: "enabled" }, reasoning_effort: "low" }],
  ["kimi/kimi-k3", "max", { reasoning_effort: "max" }],
  ["qwen/qwen-plus", "low", { enable_thinking: true, thinking_budget: 2048 }],
  ["openrouter/openai/o3", "high", { reasoning: { effort: "high" } }],
  ["compatible/mine", "max", { reasoning_effort: "high" }],
])("%s is asked for effort %s in its own terms, and otherwise for none", async (id, reasoningEffort, fields) => {
  expect((await send(id, { reasoningEffort })).body).toMatchObject(fields);
  const forNotes = JSON.stringify({ thinking: { type: "adaptive", display: "updates" } }).slice(1, -1);
  expect((await send(id)).raw.replace(forNotes, "")).not.toMatch(SWITCHES);
});

test.each(["openai/gpt-4o", "google/gemini-2.0-flash", "anthropic/claude-3-5-haiku"])(
  "%s does not reason, and is not asked to",
  async (id) => {
    expect((await send(id, { reasoningEffort: "high" })).raw).not.toMatch(/reasoning|thinking/);
  },
);

test("a thinking budget shrinks to fit the output limit", async () => {
  const within = async (maxOutputTokens) =>
    (await send("anthropic/claude-haiku-4-5", { reasoningEffort: "max", maxOutputTokens })).body.thinking;
  expect(await within(4000)).toEqual({ type: "enabled", budget_tokens: 2000 });
  expect(await within(1000)).toBeUndefined();
});

test("the user's own generationConfig joins Legato's, and cannot lift the limit", async () => {
  const body = { generationConfig: { temperature: 0, maxOutputTokens: 9999 } };
  const request = await send("google/gemini-3.5-flash", { maxOutputTokens: 50 }, { body });
  expect(request.body.generationConfig).toEqual({
    thinkingConfig: { includeThoughts: true },
    temperature: 0,
    maxOutputTokens: 50,
  });
});

test.each([
  ["anthropic/claude-haiku-4-5-20251001", {}, 200_000, 64_000],
  ["anthropic/claude-sonnet-4-6", {}, 1_000_000, 128_000],
  ["anthropic/claude-sonnet-4-6", { contextWindow: 9000, maxOutputTokens: 500 }, 9000, 500],
  ["openrouter/anthropic/claude-opus-4.6", {}, 1_000_000, undefined],
  ["google/gemini-2.5-pro", {}, 1_048_576, undefined],
  ["openai/next-year", {}, undefined, undefined],
  ["ollama/glm-4.7", {}, undefined, undefined],
])("%s with %j has a window of %s and asks for %s", (id, options, contextWindow, defaultOutputTokens) => {
  expect(createModel(id, { apiKey: "dummy", env: {}, ...options })).toMatchObject({
    contextWindow,
    defaultOutputTokens,
  });
});
