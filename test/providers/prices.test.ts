import { expect, test } from "vitest";
import { costOf } from "../../src/core/price.ts";
import { knownPrice } from "../../src/providers/prices.ts";

function cost(model: string, inputTokens: number, cachedTokens = 0, cacheWriteTokens = 0) {
  const price = knownPrice(model);
  return price && costOf({ inputTokens, cachedTokens, cacheWriteTokens, outputTokens: 1000 }, price);
}

test("cache reads and writes have their own rates", () => {
  expect(cost("anthropic/claude-sonnet-4-6", 100_000, 80_000, 10_000)).toBeCloseTo(0.03 + 0.024 + 0.0375 + 0.015, 9);
});

test("a long request is charged at the higher tier throughout", () => {
  expect(cost("openai/gpt-6.1-sol", 272_000)).toBeCloseTo(0.544 + 0.01, 9);
  expect(cost("openai/gpt-6.1-sol", 300_000, 100_000)).toBeCloseTo(0.8 + 0.02 + 0.015, 9);
});

test("a model with no cache discount is not given a free cache", () => {
  expect(cost("openai/gpt-5.5-pro", 10_000, 10_000)).toBe(cost("openai/gpt-5.5-pro", 10_000));
});

test.each([
  ["anthropic/claude-haiku-4-5-20251001", "anthropic/claude-haiku-4-5"],
  ["openai/gpt-5-mini-2025-08-07", "openai/gpt-5-mini"],
  ["openrouter/anthropic/claude-opus-5.5", "anthropic/claude-opus-5-5"],
])("%s costs what %s does", (name, model) => {
  expect(knownPrice(model)?.input).toBeGreaterThan(0);
  expect(knownPrice(name)).toEqual(knownPrice(model));
});

test.each([
  "anthropic/claude-opus-5-9",
  "openai/gpt-6-sol-mini",
  "openai/gpt-5.1-pro",
  "openai/gpt-4o-2024-05-13",
  "openai/claude-sonnet-4-6",
  "openai/constructor",
  "google/gemini-flash-latest",
  "openrouter/anthropic/claude-opus-5.5:online",
  "compatible/claude-sonnet-4-6",
  "compatible/ollama/llama3",
  "ollama/gpt-oss:120b-cloud",
  "gpt-5",
])("%s is unpriced", (name) => {
  expect(knownPrice(name)).toBeUndefined();
});

test("a local model is free", () => {
  expect(cost("ollama/qwen3:8b", 1_000_000)).toBe(0);
});

test("an announced price applies from its day", () => {
  const at = (time: string) => knownPrice("google/gemini-3.8-flash", Date.parse(time))?.input;
  expect([at("2026-12-31T23:59:59Z"), at("2027-01-01T00:00:00Z")]).toEqual([0.75, 1.5]);
});
