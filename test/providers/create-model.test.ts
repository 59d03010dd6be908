import { expect, test } from "vitest";
import { createModel, type ModelOptions } from "../../src/providers/index.ts";
import { PRESETS } from "../../src/providers/presets.ts";
import { extendsRequest, type RecordedRequest } from "../../src/testing/index.ts";
import { ask, call, hear, round, scripted, serve, user } from "./harness.ts";

const baseUrl = "http://127.0.0.1:1";

test.each<[string, ModelOptions, string, RegExp]>([
  ["claude", {}, "usage", /not a model id\. Write provider\/model/],
  ["anthropic/", {}, "usage", /not a model id/],
  ["constructor/m", {}, "usage", /Unknown provider "constructor"\. Use one of anthropic, /],
  ["openai/gpt-5", {}, "missing-key", /Set OPENAI_API_KEY/],
  ["google/gemini", {}, "missing-key", /Set GEMINI_API_KEY/],
  ["ollama/m", { contextWindow: 0 }, "usage", /contextWindow is 0/],
  [
    "anthropic/m",
    { env: { ANTHROPIC_API_KEY: " ", LEGATO_API_KEY: "other" } },
    "missing-key",
    /Set ANTHROPIC_API_KEY\.$/,
  ],
  ["compatible/m", {}, "usage", /needs a base URL\. Pass --base-url/],
  ["compatible/m", { baseUrl: "localhost:8000" }, "usage", /not an http/],
  ["compatible/m", { baseUrl: "http://me:hidden@localhost" }, "usage", /holds a login/],
  ["kimi/m", { env: { MOONSHOT_API_KEY: "hidden\nkey" } }, "usage", /key in MOONSHOT_API_KEY holds a line break/],
  ["kimi/m", { apiKey: "hidden密" }, "usage", /key in the apiKey option/],
  ["ollama/m", { headers: { "x-a": "hidden\r\n" } }, "usage", /header "x-a"/],
  ["ollama/m", { body: { messages: [] } }, "usage", /"messages" is one that Legato sets/],
  ["ollama/m", { maxRetries: -1 }, "usage", /maxRetries is -1/],
  ["qwen/m", { apiKey: "k", env: { HTTPS_PROXY: "socks5://hidden" } }, "usage", /HTTPS_PROXY is not an HTTP/],
])("%s with %j is refused in one line that holds no secret", (id, options, code, message) => {
  const create = () => createModel(id, { env: {}, ...options });
  expect(create).toThrow(
    expect.objectContaining({ name: "LegatoError", code, message: expect.stringMatching(message) }),
  );
  expect(create).not.toThrow(/hidden|\n/);
});

test.each(PRESETS.map(({ name, keyVariables }) => ({ name, keyVariable: keyVariables[0] })))(
  "$name reads $keyVariable, and passes the model name through",
  async ({ name, keyVariable }) => {
    const provider = await scripted(["Hi"]);
    const model = createModel(`${name}/org/new:7b`, { baseUrl: provider.url, env: { [keyVariable]: "dummy\n" } });
    expect((await hear(model)).last?.type).toBe("stop");
    const [request] = provider.requests;
    expect(request?.model).toBe("org/new:7b");
    expect(
      request?.headers.authorization ?? request?.headers["x-api-key"] ?? request?.headers["x-goog-api-key"],
    ).toMatch(/^(Bearer )?dummy$/);
  },
);

test.each([
  ["compatible", "/v1/", "/v1/chat/completions"],
  ["compatible", "/v1/chat/completions", "/v1/chat/completions"],
  ["compatible", "/x?api-version=1", "/x/chat/completions?api-version=1"],
  ["anthropic", "", "/v1/messages"],
  ["anthropic", "/gateway/v1", "/gateway/v1/messages"],
])("%s/ with the base path %j posts to %s", async (name, base, path) => {
  const paths: unknown[] = [];
  const { url } = await serve((request, response) => response.writeHead(400).end(String(paths.push(request.url))));
  await hear(createModel(`${name}/m`, { baseUrl: url + base, apiKey: "dummy", env: {} }));
  expect(paths).toEqual([path]);
});

const HISTORY = [user("Go"), ...round([call("functions.write:0", "write", "{}")])];

async function sent(id: string, request = ask(HISTORY)): Promise<RecordedRequest> {
  const provider = await scripted(["Hi"]);
  expect(
    (await hear(createModel(id, { baseUrl: provider.url, apiKey: "dummy", env: {} }), request)).failure,
  ).toBeUndefined();
  return provider.requests[0] as RecordedRequest;
}

test("DeepSeek gets its reasoning field even when empty, and another server as soon as it asks", async () => {
  const provider = await scripted(() => "Hi", { requireReasoningContent: true });
  for (const id of ["deepseek/m", "compatible/m"]) {
    await hear(createModel(id, { baseUrl: provider.url, apiKey: "dummy", env: {} }), ask(HISTORY));
  }
  expect(provider.requests.map((request) => request.rejected !== undefined)).toEqual([false, true, false]);
});

test("a plain server gets no key, no limit and nothing unusual", async () => {
  const provider = await scripted(["Hi"]);
  await hear(createModel("compatible/m", { baseUrl: provider.url, env: {} }), ask(HISTORY));
  const [request] = provider.requests;
  expect(request?.headers.authorization).toBeUndefined();
  expect(Object.keys(request?.body ?? {})).toEqual(["model", "stream", "stream_options", "tools", "messages"]);
  expect(request?.raw).not.toMatch(/reasoning|cache_control/);
});

test("GLM streams arguments where the model can and there are tools", async () => {
  expect((await sent("glm/glm-5")).body.tool_stream).toBe(true);
  expect((await sent("glm/glm-4.5-air")).body.tool_stream).toBeUndefined();
  expect((await sent("glm/glm-5", ask(undefined, { tools: [] }))).body.tool_stream).toBeUndefined();
});

test("Kimi keeps its own ids, and has its own name for the limit", async () => {
  const { raw, body } = await sent("kimi/kimi-k3", ask(HISTORY, { maxOutputTokens: 99 }));
  expect(raw).toContain('"tool_call_id":"functions.write:0"');
  expect(body.max_completion_tokens).toBe(99);
});

test("OpenRouter gets cache markers for Claude alone, and they are all that moves", async () => {
  const longer = [...HISTORY, ...round([call("b", "write", "{}")], "More")];
  const earlier = await sent("openrouter/anthropic/claude-sonnet-4.6");
  const later = await sent("openrouter/anthropic/claude-sonnet-4.6", ask(longer));
  expect(later.raw.match(/cache_control/g)).toHaveLength(3);
  expect(extendsRequest(earlier, later)).toBe(true);
  expect((await sent("openrouter/z-ai/glm-5")).raw).not.toContain("cache_control");
});

test.each([
  ["claude-opus-4-1-20250805", 32_000],
  ["claude-opus-4-20250514", 32_000],
  ["claude-sonnet-4-20250514", 64_000],
  ["claude-haiku-4-5", 64_000],
  ["claude-sonnet-4-6", 128_000],
  ["claude-opus-5-5", 128_000],
])("%s is allowed %i output tokens", async (model, limit) => {
  expect((await sent(`anthropic/${model}`)).body.max_tokens).toBe(limit);
});

test.each<[string, ModelOptions, boolean, boolean]>([
  ["compatible/DeepSeek-R1-Distill-Qwen-7B", {}, true, false],
  ["compatible/DeepSeek-R1", { startsInReasoning: false }, false, false],
  ["openrouter/deepseek/deepseek-r1", {}, false, false],
  ["ollama/gpt-oss:20b", {}, false, false],
  ["openrouter/openai/o3", {}, false, true],
  ["compatible/gemini-3-pro", {}, false, true],
  ["anthropic/claude-x", {}, false, true],
  ["anthropic/glm-5", {}, false, false],
])("%s with %j starts in reasoning: %s; summarises it: %s", (id, options, startsInReasoning, summarisesReasoning) => {
  expect(createModel(id, { baseUrl, apiKey: "dummy", env: {}, ...options })).toMatchObject({
    id,
    startsInReasoning,
    summarisesReasoning,
  });
});
