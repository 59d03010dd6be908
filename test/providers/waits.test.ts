import { describe, expect, test } from "vitest";
import { createModel } from "../../src/index.ts";
import { harness } from "../support/harness.ts";
import { bridged } from "./ai-sdk-models.ts";
import { hear, instantClock, scripted, sse } from "./harness.ts";

const quota = (message: string) => ({
  status: 429,
  body: { error: { type: "insufficient_quota", code: "insufficient_quota", message } },
});
const EXCEEDED = quota("You exceeded your current quota, please check your plan and billing details.");
const at = (id: string) => (baseUrl: string, clock) => createModel(id, { baseUrl, apiKey: "dummy", env: {}, clock });

describe("insufficient_quota", () => {
  test.each([
    ["qwen/", at("qwen/qwq-plus")],
    ["compatible/", at("compatible/qwen3.8-max")],
    ["the AI SDK", (url, clock) => bridged(url, "chat", { clock }, "qwen3.8-max")],
  ])("from Qwen through %s is waited out for over a minute", async (_, modelAt) => {
    const [provider, clock] = [await scripted([EXCEEDED, EXCEEDED, EXCEEDED, EXCEEDED, "Hi"]), instantClock()];
    expect((await hear(modelAt(provider.url, clock))).parts).toEqual([{ type: "text", text: "Hi" }]);
    expect(clock.waits.slice(0, 4)).toEqual([1000, 4000, 16_000, 60_000]);
  });

  test.each([
    ["openai/gpt-6.1-sol", EXCEEDED],
    ["qwen/qwen3.8-max", quota("Free allocated quota exceeded.")],
  ])("from %s, when the account is empty, is not", async (id, reply) => {
    const provider = await scripted([reply]);
    expect((await hear(at(id)(provider.url, instantClock()))).failure).toContain("Add credit");
    expect(provider.requests).toHaveLength(1);
  });
});

describe("an error inside a 200", () => {
  const limited = (wait: string) => ({
    error: `Rate limit reached. Please try again in ${wait}.`,
    code: "rate_limit_exceeded",
  });

  test.each([
    ["11.054s", 11_054],
    ["20ms", 20],
    ["1m0s", 60_000],
    ["500 milliseconds", 500],
    ["2 seconds", 2000],
    ["1 minute", 60_000],
  ])("that asks for %s is retried after that", async (wait, waitMs) => {
    const [provider, clock] = [await scripted([[limited(wait)], "Hi"]), instantClock()];
    expect((await hear(provider.model("responses", { clock }))).last).toMatchObject({ reason: "end" });
    expect(clock.waits).toEqual([waitMs]);
  });

  test("is waited for through the AI SDK too", async () => {
    const error = { message: limited("7s").error, code: "rate_limit_exceeded" };
    const [provider, clock] = [await scripted([sse({ error }), "Hi"]), instantClock()];
    expect((await hear(bridged(provider.url, "chat", { clock }))).last).toMatchObject({ reason: "end" });
    expect(clock.waits[0]).toBe(7000);
  });

  test("after output is waited for, and then left to the run, since a call may have run", async () => {
    const [provider, clock] = [await scripted([["Half", limited("3s")]]), instantClock()];
    expect((await hear(provider.model("responses", { clock }))).last).toMatchObject({
      failure: { kind: "interrupted" },
    });
    expect([clock.waits, provider.requests.length]).toEqual([[3000], 1]);
  });

  test.each([
    ["2h5m", 1],
    ["1s", 5],
  ])("that keeps asking for %s ends as unavailable after %i requests", async (wait, requests) => {
    const provider = await scripted(() => [limited(wait)]);
    const { last } = await hear(provider.model("responses", { clock: instantClock() }));
    expect(last).toMatchObject({ failure: { kind: "unavailable" } });
    expect(provider.requests).toHaveLength(requests);
  });

  test.each(["invalid_prompt", "bio_policy", "data_residency_mismatch"])("%s is not retried", async (code) => {
    const h = await harness(() => [{ error: "No.", code }], { format: "responses" });
    expect(await h.run()).toMatchObject({ status: "failed", error: { code: "rejected" } });
    expect(h.provider.requests).toHaveLength(1);
  });
});
