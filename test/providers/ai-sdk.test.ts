import { createAnthropic } from "@ai-sdk/anthropic";
import { describe, expect, test } from "vitest";
import { fromAiSdkModel } from "../../src/ai-sdk.ts";
import { harness, untilHangUp, write } from "../support/harness.ts";
import { bridged, SDK_FORMATS } from "./ai-sdk-models.ts";
import { ask, call, hear, instantClock, round, scripted, serve, sse, user } from "./harness.ts";

/** The real runtime on a bridged model, whose provider follows `replies`. */
async function runtimeOn(format, replies, setup = {}) {
  const provider = await scripted(replies);
  const world = await harness([], { model: bridged(provider.url, format), ...setup });
  async function run() {
    const result = await world.run();
    await Promise.all(provider.requests.map((request) => request.done));
    expect(provider.requests.flatMap((request) => request.rejected ?? [])).toEqual([]);
    return result;
  }
  return { ...world, run, requests: provider.requests };
}

/** A model that streams these parts, for what no installed provider sends. */
function playing(parts: object[], specificationVersion = "v4") {
  const asked = [];
  const doStream = async (options) => {
    asked.push(options);
    return { stream: ReadableStream.from(parts) };
  };
  return { asked, specificationVersion, provider: "played", modelId: "one", doStream };
}
const finish = (unified = "stop", raw?: string) => ({ type: "finish", finishReason: { unified, raw } });
const IMAGE = { type: "image", mediaType: "image/png", data: "iVBORw0KGgo=" };

describe.each(SDK_FORMATS)("an AI SDK %s model", (format) => {
  test("writes ten chapters in one request", async () => {
    const chapters = Array.from({ length: 10 }, (_, at) => write(`${at + 1}.md`, `Chapter ${at + 1}\n`));
    const world = await runtimeOn(format, [[...chapters, "Done."]]);
    expect((await world.run()).outcomes).toEqual(Array(10).fill("ok"));
    expect(world.read("10.md")).toBe("Chapter 10\n");
    expect(world.requests).toHaveLength(1);
  });

  test("a failure closes the socket, and the next request repairs it", async () => {
    const replies = [
      [write("a.md", "A\n"), '<act:write_file path="../b.md">\nB', untilHangUp],
      [write("b.md", "B\n"), "Done."],
    ];
    const world = await runtimeOn(format, replies);
    await world.run();
    expect(world.requests.map((request) => request.hungUp)).toEqual([true, false]);
    expect(world.requests[1].text).toContain("../b.md");
    expect([world.read("a.md"), world.read("b.md")]).toEqual(["A\n", "B\n"]);
  });

  test("reasoning goes back signed in later rounds, which read the cache", async () => {
    const look = (reasoning: string) => [{ reasoning }, { call: "read_file", args: { path: "a.md" } }];
    const world = await runtimeOn(format, [look("First."), look("Second."), "Done."], { files: { "a.md": "A" } });
    expect((await world.run()).outcomes).toEqual(["ok", "ok"]);
    const [first, second, third] = world.requests;
    expect(third.raw).toMatch(/First\..*Second\./);
    expect(third.raw.match(/"signature"/g) ?? []).toHaveLength(format === "anthropic" ? 2 : 0);
    expect([second.cachedTokens, third.cachedTokens]).toEqual([first.inputTokens, second.inputTokens]);
  });

  test.each([
    ["the output limit", { stop: "length" }, []],
    ["a finish that claims to be clean", { stop: "end" }, []],
    ["a closed connection", {}, [{ hangUp: "close" }]],
    ["a reset", {}, [{ waitMs: 20 }, { hangUp: "reset" }]],
  ])("a call truncated by %s is left unfinished", async (_name, ending, after) => {
    const pieces = [{ call: "write", args: { path: "a" }, unfinished: true }, ...after];
    const provider = await scripted([{ pieces, ...ending }]);
    const heard = await hear(bridged(provider.url, format));
    expect(heard).toMatchObject({ parts: [], unfinished: [{ arguments: '{"path":"a"' }] });
    expect(heard.last.failure?.kind).toBe(after.length > 0 ? "interrupted" : undefined);
    expect(provider.requests).toHaveLength(1);
  });

  test("a truncated call never runs, and the whole one before it does", async () => {
    const writing = (path: string) => ({ call: "write_file", args: { path, content: "text" } });
    const replies = [[writing("a.md"), { ...writing("b.md"), unfinished: true }], "Stopping."];
    const world = await runtimeOn(format, replies, { flow: "native" });
    expect((await world.run()).outcomes).toEqual(["ok", "incomplete"]);
    expect(world.list()).toEqual(["a.md"]);
  });

  test("a call with no arguments is whole after a clean finish, and not after the limit", async () => {
    const pieces = [{ call: "write", args: "", id: "c" }];
    const { url } = await scripted([pieces, { pieces, stop: "length" }]);
    expect((await hear(bridged(url, format))).parts).toEqual([call("c", "write", "")]);
    expect(await hear(bridged(url, format))).toMatchObject({ parts: [], last: { reason: "length" } });
  });

  test("usage counts cached tokens within the input", async () => {
    const provider = await scripted(["One", "Two"]);
    await hear(bridged(provider.url, format));
    const { usage } = await hear(
      bridged(provider.url, format),
      ask([user("Hello"), ...round([{ type: "text", text: "One" }], "More")]),
    );
    await provider.requests[1].done;
    const { inputTokens, cachedTokens, outputTokens } = provider.requests[1];
    expect(cachedTokens).toBeGreaterThan(0);
    expect(usage).toMatchObject({ inputTokens, cachedTokens, outputTokens });
  });

  test("images in a prompt and in a result are sent as images", async () => {
    const provider = await scripted(["Seen."]);
    const [asking, answer] = round([call("c", "write", "{}")]);
    answer.parts[0].images = [IMAGE];
    await hear(bridged(provider.url, format), ask([{ role: "user", parts: [IMAGE] }, asking, answer]));
    const [{ raw, rejected }] = provider.requests;
    expect(rejected).toBeUndefined();
    expect(raw.match(/"type":"image(_url)?"/g)).toHaveLength(2);
  });

  test("it waits as Retry-After asks, and gives up on an outage", async () => {
    const clock = instantClock();
    const busy = { status: 429, headers: { "retry-after": "7" } };
    const provider = await scripted([busy, "Hi", { status: 503 }, { status: 503 }]);
    const model = bridged(provider.url, format, { clock, maxRetries: 1 });
    const { events, last } = await hear(model);
    expect([events[0], last]).toMatchObject([{ type: "retry", waitMs: 7000 }, { type: "stop" }]);
    expect(clock.waits[0]).toBe(7000);
    expect((await hear(model)).last).toMatchObject({ failure: { kind: "unavailable" } });
    expect(provider.requests).toHaveLength(4);
  });

  test.each([
    [400, "prompt is too long: 9 tokens > 8 maximum", {}, "overflow", /too long.*Shorten/],
    [401, "Wrong key scripted-key", {}, "rejected", /answered 401\. Check the provider's key/],
    [403, "No access\u001b[2J for sk-abcdefgh1234", {}, "rejected", /No access \[2J for \[key\]/],
    [429, "insufficient_quota", {}, "rejected", /Add credit/],
    [429, "Slow down", { "retry-after": "3600" }, "unavailable", /60 min, over the limit/],
  ])("a %i that says %j is not tried again", async (status, message, headers, kind, said) => {
    const provider = await scripted([{ status, headers, body: { type: "error", error: { type: "error", message } } }]);
    const { events } = await hear(bridged(provider.url, format));
    expect(events).toEqual([{ type: "failure", failure: { kind, message: expect.stringMatching(said) } }]);
  });

  test("a server that drops every connection is an outage", async () => {
    const { url } = await serve((request) => request.socket.destroy());
    const { events } = await hear(bridged(url, format, { clock: instantClock() }));
    expect(events).toMatchObject([{ type: "retry" }, { failure: { kind: "unavailable" } }]);
  });

  test("aborting hangs up while nobody reads, and ends the stream", async () => {
    const provider = await scripted([["Hi", untilHangUp]]);
    const controller = new AbortController();
    const stream = bridged(provider.url, format).stream(ask(), controller.signal)[Symbol.asyncIterator]();
    await stream.next();
    controller.abort();
    await provider.requests[0].done;
    expect(provider.requests[0].hungUp).toBe(true);
    expect((await stream.next()).done).toBe(true);
  });
});

test("a provider's own tool is declared only on request, is reported, and goes back with its result", async () => {
  const block = (index: number, content_block: object) => ({ type: "content_block_start", index, content_block });
  const found = { type: "web_search_result", url: "https://example.com", title: "T", encrypted_content: "sealed" };
  const searching = sse(
    { type: "message_start", message: { usage: { input_tokens: 1 } } },
    block(0, { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: {} }),
    { type: "content_block_delta", index: 0, delta: { type: "input_json_delta", partial_json: '{"query":"q"}' } },
    { type: "content_block_stop", index: 0 },
    block(1, { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [found] }),
    { type: "content_block_stop", index: 1 },
    { type: "message_delta", delta: { stop_reason: "pause_turn" }, usage: { output_tokens: 1 } },
    { type: "message_stop" },
  );
  const provider = await scripted(["Plain.", searching, "Done."]);
  const web_search = createAnthropic({ apiKey: "unused", baseURL: provider.url }).tools.webSearch_20250305();
  const model = bridged(provider.url, "anthropic", { providerTools: { web_search } });
  const enabled = { providerTools: [{ kind: "web_search" }] };
  await hear(model);
  const heard = await hear(model, ask(undefined, enabled));
  await hear(model, ask([user("Hello"), ...round(heard.parts, "Go on")], enabled));
  expect(model.providerTools).toEqual(["web_search"]);
  expect(provider.requests.map(({ raw }) => raw.includes("web_search_20250305"))).toEqual([false, true, true]);
  expect(heard.events.filter(({ type }) => type !== "alive" && type !== "usage")).toMatchObject([
    { type: "provider.call", tool: "web_search", input: { query: "q" }, output: [{ url: found.url }] },
    { type: "opaque" },
    { type: "stop", reason: "paused" },
  ]);
  expect(provider.requests[2].raw).toMatch(/server_tool_use.*web_search_tool_result.*sealed/);
});

test("interleaved calls come out one after another, and metadata on text and calls goes back", async () => {
  const signed = (thoughtSignature: string) => ({ google: { thoughtSignature } });
  const sdk = playing([
    { type: "text-start", id: "t", providerMetadata: signed("text") },
    { type: "text-delta", id: "t", delta: "Hi" },
    { type: "text-end", id: "t" },
    ...["a", "b"].map((id) => ({ type: "tool-input-start", id, toolName: "write" })),
    ...['{"path":', '"x"}'].flatMap((delta) => ["a", "b"].map((id) => ({ type: "tool-input-delta", id, delta }))),
    ...["b", "a", "c"].map((id) => ({
      ...{ type: "tool-call", toolCallId: id, toolName: "write", input: '{"path":"x"}' },
      providerMetadata: signed(id),
    })),
    finish("tool-calls"),
  ]);
  const heard = await hear(fromAiSdkModel(sdk));
  await hear(fromAiSdkModel(sdk), ask([user("Go"), ...round(heard.parts)]));
  expect(sdk.asked[1].prompt[2].content).toMatchObject([
    { type: "text", text: "Hi", providerOptions: signed("text") },
    ...["a", "b", "c"].map((id) => ({ toolCallId: id, input: { path: "x" }, providerOptions: signed(id) })),
  ]);
});

test("each specification gets images and effort in its own form", async () => {
  const request = ask([{ role: "user", parts: [IMAGE] }], { system: "", reasoningEffort: "low" });
  const [v3, v4] = [playing([finish()], "v3"), playing([finish()], "v4")];
  await hear(fromAiSdkModel(v3, { providerOptions: (asked) => ({ openai: asked }) }), request);
  await hear(fromAiSdkModel(v4), request);
  expect(v3.asked[0]).toMatchObject({
    prompt: [{ content: [{ data: IMAGE.data }] }],
    providerOptions: { openai: { reasoningEffort: "low" } },
  });
  expect(v4.asked[0]).toMatchObject({
    prompt: [{ content: [{ data: { type: "data", data: IMAGE.data } }] }],
    reasoning: "low",
  });
});

test.each([
  [[finish("content-filter")], { reason: "refusal" }],
  [[finish("other", "something_new")], { failure: { kind: "rejected" } }],
  [[finish("interrupted")], { failure: { kind: "interrupted" } }],
  [[finish("other")], { failure: { kind: "interrupted" } }],
  [[finish("error", "MALFORMED_FUNCTION_CALL")], { failure: { kind: "interrupted" } }],
  [[{ type: "error", error: { code: "context_length_exceeded" } }], { failure: { kind: "overflow" } }],
  [[{ type: "finish" }], { failure: { kind: "interrupted" } }],
  [[], { failure: { kind: "interrupted" } }],
])("a stream of %j ends in %j", async (parts, last) => {
  expect((await hear(fromAiSdkModel(playing(parts)))).last).toMatchObject(last);
});

test("a model that throws is a failure, and one that ignores its signal is still left", async () => {
  const using = (doStream) => fromAiSdkModel({ ...playing([]), doStream });
  const throwing = using(() => {
    throw new Error("The API key is missing.");
  });
  expect((await hear(throwing)).last).toMatchObject({
    failure: { kind: "rejected", message: expect.stringContaining("key is missing") },
  });
  for (const doStream of [() => new Promise(() => {}), async () => ({ stream: new ReadableStream() })]) {
    expect((await hear(using(doStream), ask(), AbortSignal.timeout(10))).events).toEqual([]);
  }
});

test("what is not a usable model or option is refused at once", () => {
  expect(() => fromAiSdkModel("openai/gpt-5")).toThrow("not a language model");
  expect(() => fromAiSdkModel(playing([], "v2"))).toThrow("AI SDK 6 or 7");
  expect(() => fromAiSdkModel(playing([]), { contextWindow: 0 })).toThrow("contextWindow must be");
});
