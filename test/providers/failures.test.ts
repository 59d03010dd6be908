import { describe, expect, test } from "vitest";
import { createModel } from "../../src/providers/index.ts";
import type { Reply } from "../../src/testing/index.ts";
import { ask, call, FORMATS, hear, instantClock, scripted, serve, sse } from "./harness.ts";

const refusal = (status: number, message: string, more = {}): Reply => ({
  status,
  body: { error: { message, ...more } },
});

describe.each(FORMATS)("with the %s format", (format) => {
  async function attempt(replies: Reply[], maxRetries?: number) {
    const provider = await scripted(replies);
    const clock = instantClock(Date.parse("2030-01-01T00:00:00Z"));
    const heard = await hear(provider.model(format, { clock, maxRetries }));
    return { ...heard, waits: clock.waits, requests: provider.requests };
  }

  test.each([408, 409, 429, 500, 503, 529])("%i is retried with the same bytes", async (status) => {
    const { events, last, requests } = await attempt([{ status }, "Hi"]);
    expect(events[0]).toMatchObject({ type: "retry", reason: expect.stringContaining(`${status}`) });
    expect(last?.type).toBe("stop");
    expect(requests[1]?.raw).toBe(requests[0]?.raw);
  });

  test.each<[Record<string, string>, number]>([
    [{ "retry-after": "7" }, 7000],
    [{ "retry-after": "0" }, 0],
    [{ "retry-after": "Tue, 01 Jan 2030 00:00:09 GMT" }, 9000],
    [{ "retry-after": "7", "retry-after-ms": "250" }, 250],
  ])("%o sets the wait", async (headers, waitMs) => {
    const { waits, events } = await attempt([{ status: 429, headers }, "Hi"]);
    expect(waits).toEqual([waitMs]);
    expect(events[0]).toMatchObject({ type: "retry", waitMs });
  });

  test("waits grow, and retries come to an end", async () => {
    const { waits, last, requests } = await attempt(
      Array(9).fill({ status: 503, headers: { "retry-after": "soon" } }),
      3,
    );
    expect(requests).toHaveLength(4);
    expect(waits.map((waitMs) => Math.ceil(Math.log2(waitMs / 500)) + 0)).toEqual([0, 1, 2]);
    expect(last).toMatchObject({ failure: { kind: "unavailable" } });
  });

  test("a very long wait is reported and not sat out", async () => {
    const { waits, failure } = await attempt([{ status: 429, headers: { "retry-after": "3600" } }, "Hi"]);
    expect(waits).toEqual([]);
    expect(failure).toMatch(/wait of 60 min, over the limit of 60 s/);
  });

  test("x-should-retry overrides the status", async () => {
    expect((await attempt([{ status: 400, headers: { "x-should-retry": "true" } }, "Hi"])).last?.type).toBe("stop");
    expect((await attempt([{ status: 500, headers: { "x-should-retry": "false" } }, "Hi"])).requests).toHaveLength(1);
  });

  test("aborting ends a wait", async () => {
    const provider = await scripted([{ status: 429, headers: { "retry-after": "59" } }, "Hi"]);
    const controller = new AbortController();
    const clock = {
      now: () => 0,
      after: () => {
        setImmediate(() => controller.abort());
        return () => {};
      },
    };
    expect((await hear(provider.model(format, { clock }), ask(), controller.signal)).last?.type).toBe("retry");
    expect(provider.requests).toHaveLength(1);
  });

  test.each<[string, Reply, string, RegExp]>([
    ["no credit", refusal(429, "Quota used", { code: "insufficient_quota" }), "rejected", /Add credit/],
    ["a wrong key", { status: 401 }, "rejected", /401.*Check the key in the apiKey option/],
    ["an unknown model", { status: 404 }, "rejected", /model name "scripted" and the base URL/],
    ["a long prompt", refusal(400, "prompt is too long: 9 tokens > 5 maximum"), "overflow", /Shorten/],
    ["a long prompt, by its code", refusal(400, "No", { code: "context_length_exceeded" }), "overflow", /Shorten/],
    ["a large request", { status: 413, body: "<html><title>Too large</title>" }, "overflow", /413: Too large\./],
    [
      "a web page",
      { status: 200, body: "<!doctype html>", headers: { "content-type": "text/html" } },
      "rejected",
      /text\/html.*Check the base URL/,
    ],
    ["other JSON", { status: 200, body: { hello: 1 } }, "rejected", /not a model's response/],
    ["plain text", { status: 200, body: "It works" }, "rejected", /not a model's response/],
    [
      "an error with status 200",
      { status: 200, body: { error: { code: 401, message: "Who?" } } },
      "rejected",
      /Who\?.*key/,
    ],
    [
      "an overflow inside the stream",
      sse({ error: { message: "over the maximum context length" } }),
      "overflow",
      /Shorten/,
    ],
    ["an empty stream", sse(), "interrupted", /ended before it had finished/],
  ])("%s fails at once, with the remedy", async (_name, reply, kind, message) => {
    const { last, requests } = await attempt([reply, "Hi"]);
    expect(last).toMatchObject({ failure: { kind, message: expect.stringMatching(message) } });
    expect(requests).toHaveLength(1);
  });

  test("a message holds no key, line break or terminal control, and is short", async () => {
    const { failure } = await attempt([refusal(401, `Bad scripted-key\n\u001b[2J\u009b\u202e${"x".repeat(9000)}`)]);
    expect(failure).toMatch(/^[ -~…]{1,450}$/);
    expect(failure).toContain("Bad [key]");
  });

  test("a redirect is not followed", async () => {
    const elsewhere = await scripted(["Hi"]);
    const { failure } = await attempt([
      { status: 307, headers: { location: `${elsewhere.url}/chat/completions?token=hidden` } },
    ]);
    expect(failure).toContain(`redirects (307) to ${elsewhere.url}/chat/completions, and`);
    expect(elsewhere.requests).toEqual([]);
  });
});

test("a 401 names the variable that the key came from, or should", async () => {
  const { url } = await scripted(() => ({ status: 401 }));
  const fail = async (id: string, env = {}) => (await hear(createModel(id, { baseUrl: url, env }))).failure;
  expect(await fail("deepseek/m", { DEEPSEEK_API_KEY: "dummy" })).toContain("Check the key in DEEPSEEK_API_KEY");
  expect(await fail("compatible/m")).toContain("Set LEGATO_API_KEY");
});

test("a refused connection gets one short second try", async () => {
  const { url, server } = await serve(() => {});
  await new Promise((resolve) => server.close(resolve));
  const clock = instantClock();
  const { last } = await hear(createModel("compatible/m", { baseUrl: `${url}/v1?key=hidden`, env: {}, clock }));
  const message = `Cannot reach ${url}/v1/chat/completions: the connection was refused. Check the base URL and the network, and that the server is running.`;
  expect(last).toEqual({ type: "failure", failure: { kind: "unavailable", message } });
  expect(clock.waits).toHaveLength(1);
});

test("https to a plain server says so", async () => {
  const { url } = await serve(() => {});
  const { failure } = await hear(createModel("compatible/m", { baseUrl: url.replace("http", "https"), env: {} }));
  expect(failure).toMatch(/another protocol\. Check the base URL's scheme/);
});

describe("a server that answers without streaming", () => {
  test("is understood in Chat", async () => {
    const tool_calls = ["a", "b"].map((id) => ({ id, function: { name: "write", arguments: "{}" } }));
    const body = {
      choices: [{ message: { content: "Hi", tool_calls }, finish_reason: "tool_calls" }],
      usage: { prompt_tokens: 3, completion_tokens: 2 },
    };
    const heard = await hear((await scripted([{ status: 200, body, splitBytes: 9 }])).model());
    expect(heard).toMatchObject({
      parts: [{ text: "Hi" }, { id: "a" }, { id: "b" }],
      usage: { outputTokens: 2 },
      last: { reason: "end" },
    });
  });

  test("is understood in Messages, where a call that the limit cut looks whole", async () => {
    const content = ["a", "b"].map((id) => ({ type: "tool_use", id, name: "write", input: { path: id } }));
    const heard = await hear(
      (await scripted([{ status: 200, body: { content, stop_reason: "max_tokens" } }])).model("anthropic"),
    );
    expect(heard).toMatchObject({
      parts: [call("a", "write", '{"path":"a"}')],
      unfinished: [{ id: "b" }],
      last: { reason: "length" },
    });
  });
});

describe("a complaint about the request's form", () => {
  async function amended(id: string, complaint: string, maxOutputTokens?: number) {
    const provider = await scripted([refusal(400, complaint), "Hi", "Hi"]);
    const model = createModel(id, { baseUrl: provider.url, apiKey: "dummy", env: {} });
    expect((await hear(model, ask(undefined, { maxOutputTokens }))).last?.type).toBe("stop");
    await hear(model, ask(undefined, { maxOutputTokens }));
    return provider.requests.map((request) => request.body);
  }

  test.each([
    [
      "anthropic/claude-next",
      "max_tokens: 128000 > 9000, which is the maximum allowed number of output tokens",
      [128_000, 9000, 9000],
    ],
    ["deepseek/m", "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", [393_216, 8192, 8192]],
    [
      "anthropic/claude-next",
      "input length and `max_tokens` exceed context limit: 190000 + 128000 > 200000",
      [128_000, 10_000, 128_000],
    ],
    [
      "deepseek/m",
      "This model's maximum context length is 500000 tokens. However, you requested 593216 tokens (200000 in the messages, 393216 in the completion).",
      [393_216, 300_000, 393_216],
    ],
  ])("lowers the limit of %s: %s", async (id, complaint, limits) => {
    expect((await amended(id, complaint)).map((body) => body.max_tokens)).toEqual(limits);
  });

  test.each([
    ["compatible/m", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", '"max_tokens"'],
    ["compatible/m", "Unrecognized request argument: stream_options", "stream_options"],
    ["anthropic/m", "tools.0.eager_input_streaming: Extra inputs are not permitted", "eager_input_streaming"],
  ])("is met once and remembered by %s: %s", async (id, complaint, field) => {
    expect((await amended(id, complaint, 99)).map((body) => JSON.stringify(body).includes(field))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("that comes again is a failure", async () => {
    const provider = await scripted(() => refusal(400, "stream_options is wrong"));
    expect((await hear(provider.model())).last).toMatchObject({ failure: { kind: "rejected" } });
    expect(provider.requests).toHaveLength(2);
  });
});
