import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import type { Message } from "../../src/core/model.ts";
import { extendsRequest, type Piece, type RecordedRequest } from "../../src/testing/index.ts";
import { bridged, SDK_FORMATS } from "./ai-sdk-models.ts";
import { ask, call, FORMATS, hear, IMAGE, round, scripted, seeded, user } from "./harness.ts";

const forever: Piece = { until: () => false };

/** The AI SDK writes other keys after the conversation, which changes no token of the prompt. */
function conversationLast(request: RecordedRequest): RecordedRequest {
  const { messages, ...rest } = request.body;
  const body = { ...rest, messages };
  return { ...request, body, raw: JSON.stringify(body) };
}

/** What the AI SDK's own providers do differently, so that the bridge cannot meet these. */
const BRIDGE_GAPS = {
  // This provider confirms a native call only when the response ends.
  chat: /message that grows|still streaming|(reset|Overloaded).*mid-call|slow reader|headers and fields/,
  anthropic: /slow reader|headers and fields/,
};

const ADAPTERS = [
  ...FORMATS.map((format) => ({ name: `the ${format} adapter`, format, bridge: false })),
  ...SDK_FORMATS.map((format) => ({ name: `the AI SDK bridge over ${format}`, format, bridge: true })),
];

describe.each(ADAPTERS)("$name", ({ format, bridge }) => {
  const modelOf = (provider, options?) =>
    bridge ? bridged(provider.url, format, options) : provider.model(format, options);
  const extendInTurn = (given: RecordedRequest[]) => {
    const requests = bridge ? given.map(conversationLast) : given;
    return requests.slice(1).map((later, at) => extendsRequest(requests[at], later));
  };
  beforeEach(({ task, skip }) => skip(bridge && BRIDGE_GAPS[format].test(task.name)));
  // Gemini sends a call only once it is whole, so an unfinished one is never seen.
  const streamsCalls = format !== "gemini";

  test("gives reasoning, text and calls in order, then usage and a stop", async () => {
    const provider = await scripted([
      [
        { reasoning: "Plan." },
        "Writing.",
        { call: "write", args: { path: "a" }, id: "one" },
        { call: "write", args: {}, id: "two" },
      ],
    ]);
    const heard = await hear(modelOf(provider));
    expect(heard.parts.filter(({ type }) => type !== "opaque")).toMatchObject([
      { type: "reasoning", text: "Plan." },
      { type: "text", text: "Writing." },
      call("one", "write", '{"path":"a"}'),
      call("two", "write", "{}"),
    ]);
    expect(heard.last).toMatchObject({ type: "stop", reason: "end" });
    const [request] = provider.requests;
    await request?.done;
    expect(heard.usage).toMatchObject({
      inputTokens: request?.inputTokens,
      cachedTokens: 0,
      outputTokens: request?.outputTokens,
    });
    expect(request?.hungUp).toBe(false);
  });

  test("any text and arguments survive any split of deltas and bytes", async () => {
    const nasty = fc.oneof(
      fc.constantFrom('"', "\\", "{", "}", "\r\n", "\n\n", "data: ", "汉字", "😀", "\ufeff"),
      fc.string({ unit: "binary", maxLength: 3 }),
    );
    const text = fc.array(nasty, { minLength: 1, maxLength: 12 }).map((parts) => `x${parts.join("")}`);
    const cases = fc.sample(fc.tuple(text, text, fc.integer({ min: 1, max: 9 })), { seed: 7, numRuns: 40 });
    const random = seeded(7);
    const provider = await scripted(
      cases.map(([prose, path, chunkSize]) => ({
        chunkSize,
        pieces: [prose, { call: "write", args: { path }, id: "c" }],
      })),
      { splitBytes: () => 1 + random(90) },
    );
    const model = modelOf(provider);
    for (const [prose, path] of cases) {
      expect((await hear(model)).parts).toMatchObject([
        { type: "text", text: prose },
        call("c", "write", JSON.stringify({ path })),
      ]);
    }
  });

  test("a call ends while the response is still streaming", async () => {
    let ended = false;
    const provider = await scripted([
      [
        { call: "write", args: { path: "a" } },
        { call: "write", args: '{"path":', unfinished: true },
        { until: () => ended },
        { moreArgs: '"b"}' },
      ],
    ]);
    const kinds: string[] = [];
    for await (const event of modelOf(provider).stream(ask(), new AbortController().signal)) {
      ended ||= event.type === "call.end";
      kinds.push(event.type);
    }
    expect(kinds.filter((kind) => kind === "call.end" || kind === "stop")).toEqual(["call.end", "call.end", "stop"]);
  });

  test.runIf(streamsCalls)(
    "a call with no arguments is whole after a clean finish, and not after the limit",
    async () => {
      const pieces = [{ call: "write", args: "", id: "c" }];
      const provider = await scripted([pieces, { pieces, stop: "length" }]);
      expect((await hear(modelOf(provider))).parts).toEqual([call("c", "write", "")]);
      expect(await hear(modelOf(provider))).toMatchObject({ parts: [], unfinished: [{ id: "c" }] });
    },
  );

  test("the output limit leaves a call unfinished and keeps the one before it", async () => {
    const provider = await scripted([
      [
        { call: "write", args: { path: "a" } },
        { call: "write", args: { path: "b".repeat(900) } },
      ],
    ]);
    const heard = await hear(modelOf(provider), ask(undefined, { maxOutputTokens: 50 }));
    expect(heard.parts).toMatchObject([{ arguments: '{"path":"a"}' }]);
    expect(heard.unfinished).toMatchObject(
      streamsCalls ? [{ arguments: expect.stringMatching(/^\{"path":"b+$/) }] : [],
    );
    expect(heard.last).toMatchObject({ type: "stop", reason: "length" });
    expect(heard.usage.outputTokens).toBe(50);
  });

  test.each<Piece>([{ hangUp: "close" }, { hangUp: "reset" }, { error: "Overloaded" }])(
    "%o mid-call is an interruption, and nothing is sent again",
    async (mishap) => {
      const provider = await scripted([
        [{ call: "write", args: { path: "a" } }, { call: "write", args: { path: "b" }, unfinished: true }, mishap],
        "never",
      ]);
      const heard = await hear(modelOf(provider));
      expect(heard.parts).toMatchObject([{ arguments: '{"path":"a"}' }]);
      expect(heard.unfinished).toMatchObject(streamsCalls ? [{ arguments: '{"path":"b"' }] : []);
      expect(heard.last).toMatchObject({ type: "failure", failure: { kind: "interrupted" } });
      expect(heard.usage.outputTokens).toBeUndefined();
      expect(provider.requests).toHaveLength(1);
    },
  );

  test("what arrived before a reset still reaches a slow reader", async () => {
    let text = "";
    const provider = await scripted([["one", { until: () => text === "one" }, " two", { hangUp: "reset" }]]);
    for await (const event of modelOf(provider).stream(ask(), new AbortController().signal)) {
      if (event.type === "text") text += event.text;
      if (text === "") continue;
      await provider.requests[0]?.done;
      // On loopback the reset has now arrived, and two turns of the event loop are sure to include a poll for it.
      await nextTurn().then(nextTurn);
    }
    expect(text).toBe("one two");
  });

  test("a refusal is a stop of its own", async () => {
    const provider = await scripted([{ pieces: ["I will"], stop: "refusal" }]);
    expect((await hear(modelOf(provider))).last).toMatchObject({ type: "stop", reason: "refusal" });
  });

  test("invents no usage", async () => {
    const provider = await scripted([{ pieces: ["Hi"], usage: false }]);
    expect((await hear(modelOf(provider))).usage).toEqual({});
  });

  test("aborting hangs up even while nobody reads, and ends the stream", async () => {
    const provider = await scripted([["Hi", forever]]);
    const controller = new AbortController();
    const stream = modelOf(provider).stream(ask(), controller.signal)[Symbol.asyncIterator]();
    await stream.next();
    controller.abort();
    await provider.requests[0]?.done;
    expect(provider.requests[0]?.hungUp).toBe(true);
    expect((await stream.next()).done).toBe(true);
  });

  test("aborting wakes a reader that waits on a silent provider, before or after the headers", async () => {
    const controllers = [new AbortController(), new AbortController()];
    const provider = await scripted((_, index) => {
      if (index > 0) return ["Hi", forever];
      controllers[0]?.abort();
      return new Promise(() => {});
    });
    for (const [index, controller] of controllers.entries()) {
      const types = [];
      for await (const { type } of modelOf(provider).stream(ask(), controller.signal)) {
        if (type !== "alive" && type !== "usage") types.push(type);
        // By the next turn of the event loop, this loop is waiting again.
        if (type === "text") setImmediate(() => controller.abort());
      }
      expect(types).toEqual(index === 0 ? [] : ["text"]);
      await provider.requests[index]?.done;
      expect(provider.requests[index]?.hungUp).toBe(true);
    }
  });

  test("an aborted signal sends nothing", async () => {
    const provider = await scripted(["Hi"]);
    expect((await hear(modelOf(provider), ask(), AbortSignal.abort())).events).toEqual([]);
    expect(provider.requests).toEqual([]);
  });

  test("leaving the loop hangs up", async () => {
    const provider = await scripted([["Hi", forever]]);
    for await (const event of modelOf(provider).stream(ask(), new AbortController().signal)) {
      if (event.type === "text") break;
    }
    await provider.requests[0]?.done;
    expect(provider.requests[0]?.hungUp).toBe(true);
  });

  test("a reader that stalls stalls the provider", async () => {
    const size = 40_000_000;
    const provider = await scripted(["x".repeat(size)], { chunkSize: 50_000 });
    for await (const _ of modelOf(provider).stream(ask(), new AbortController().signal)) {
      // The provider is in this process, and writes at every turn of the event loop unless it is held up.
      for (let idleTurns = 0; idleTurns < 100; ) {
        const before = provider.requests[0]?.bytesSent;
        await nextTurn();
        idleTurns = provider.requests[0]?.bytesSent === before ? idleTurns + 1 : 0;
      }
      break;
    }
    expect(provider.requests[0]?.bytesSent).toBeLessThan(size);
  });

  test("each request extends the last, with reasoning intact, and the cache survives a round of 30 calls", async () => {
    const calls = (count: number) =>
      Array.from({ length: count }, (_, at) => ({ call: "write", args: { path: `f${at}` } }));
    const provider = await scripted(
      [1, 30, 0, 2, 0].map((count) => [{ reasoning: `Make ${count}.` }, "On it.", ...calls(count)]),
    );
    const model = modelOf(provider);
    const messages = [user("Go")];
    const cached: unknown[] = [];
    for (let turn = 0; turn < 5; turn++) {
      const heard = await hear(model, ask(messages));
      expect(heard.failure).toBeUndefined();
      cached.push(heard.usage.cachedTokens);
      messages.push(...round(heard.parts, turn % 2 === 0 ? "More" : undefined));
    }
    expect(extendInTurn(provider.requests)).toEqual([true, true, true, true]);
    expect(cached).toEqual([0, ...provider.requests.slice(0, -1).map((request) => request.inputTokens)]);
    expect(provider.requests[4]?.raw).toContain("Make 30.");
  });

  test("a user message that grows still extends the request before", async () => {
    const provider = await scripted(["a", "b"]);
    const grown: Message = {
      role: "user",
      parts: [
        { type: "text", text: "Hello" },
        { type: "text", text: "Again" },
      ],
    };
    await hear(modelOf(provider));
    await hear(modelOf(provider), ask([grown]));
    expect(extendInTurn(provider.requests)).toEqual([true]);
  });

  test.runIf(streamsCalls)(
    "reasoning that was cut is not fit to send back, and finished reasoning alone is",
    async () => {
      const provider = await scripted([
        [{ reasoning: "Done." }, { call: "write", args: "{", unfinished: true }],
        [{ reasoning: "Half" }, { hangUp: "close" }],
      ]);
      const model = modelOf(provider);
      const first = await hear(model);
      expect(first.parts).toMatchObject([{ type: "reasoning", text: "Done." }]);
      const second = await hear(model, ask([user("Hello"), ...round(first.parts, "Go on")]));
      expect(provider.requests[1]?.rejected).toBeUndefined();
      // Responses refuses reasoning without the item that it led to.
      expect(provider.requests[1]?.raw.includes("Done.")).toBe(format !== "responses");
      expect(second.parts).toEqual([]);
    },
  );

  test("a history from anywhere is made acceptable, the same way each time", async () => {
    const provider = await scripted(() => "Fine");
    const odd = [
      call("", "write", ""),
      call("", "no such.tool/名", "{broken"),
      call("functions.write:0", "9", "[1]"),
      call("x".repeat(90), "y".repeat(90), "{}"),
    ];
    const messages = [user("Half a pair: \ud83d, and a written one: \\ud83d"), ...round(odd)];
    const silent: Message = {
      role: "user",
      parts: [{ type: "result", id: "", name: "write", text: "", isError: true }],
    };
    const longer: Message[] = [
      ...messages,
      ...round(odd),
      { role: "assistant", parts: [call("", "write", "{}")] },
      silent,
    ];
    for (const history of [messages, longer]) await hear(modelOf(provider), ask(history));
    expect(provider.requests.map((request) => request.rejected)).toEqual([undefined, undefined]);
    expect(extendInTurn(provider.requests)).toEqual([true]);
    const ids = [...(provider.requests[1]?.raw.matchAll(/"(?:call_)?id":"([^"]*)"/g) ?? [])].map((match) => match[1]);
    expect(new Set(ids).size).toBe(format === "gemini" ? 0 : 9);
    for (const id of ids) expect(id).toMatch(/^[\w-]{1,40}$/);
    expect(provider.requests[0]?.raw).toContain("Half a pair: \ufffd, and a written one: \\\\ud83d");
  });

  test("with no tools and no system prompt it declares neither, and tells earlier calls as text", async () => {
    const provider = await scripted(["Fine"]);
    await hear(modelOf(provider), {
      system: "",
      tools: [],
      messages: [user("Go"), ...round([call("c", "write", '{"path":"a"}')])],
    });
    const [request] = provider.requests;
    expect(request?.rejected).toBeUndefined();
    expect(request?.raw).not.toMatch(/"tools"|"system|"instructions"|tool_|function/);
    expect(request?.text).toContain("result 0");
  });

  test("sends the user's headers and fields, with the conversation last", async () => {
    const provider = await scripted(["Hi"]);
    await hear(modelOf(provider, { headers: { "X-Team": "blue" }, body: { thinking: { type: "enabled" } } }));
    const [request] = provider.requests;
    expect(request?.headers["x-team"]).toBe("blue");
    expect(request?.body.thinking).toEqual({ type: "enabled" });
    expect(Object.keys(request?.body ?? {}).at(-1)).toMatch(/^(messages|input|contents)$/);
  });

  test("images in prompts and results arrive in order, and stay in the prefix", async () => {
    const provider = await scripted(() => "Seen");
    const image = (data: string) => ({ ...IMAGE, data });
    const result = (id: string, images = []) => ({
      type: "result",
      id,
      name: "write",
      text: id,
      isError: false,
      images,
    });
    const messages = [
      { role: "user", parts: [{ type: "text", text: "Look" }, image("AAAA")] },
      { role: "assistant", parts: [call("a", "write", "{}"), call("b", "write", "{}")] },
      { role: "user", parts: [result("a", [image("BBBB"), image("CCCC")]), result("b"), image("DDDD")] },
    ];
    const longer = [...messages, ...round([{ type: "text", text: "Seen" }], "More")];
    for (const request of [ask(messages), ask(longer), ask(messages, { tools: [] })]) {
      expect((await hear(modelOf(provider), request)).failure).toBeUndefined();
      expect(provider.requests.at(-1)?.images).toEqual(
        ["AAAA", "BBBB", "CCCC", "DDDD"].map((data) => ({ mediaType: "image/png", data })),
      );
    }
    expect(extendInTurn(provider.requests.slice(0, 2))).toEqual([true]);
  });

  test("input and output that do not fit the window are an overflow, and use up no reply", async () => {
    const provider = await scripted(["Fits"], { contextWindow: 500 });
    const model = modelOf(provider);
    const overflow = { failure: { kind: "overflow" } };
    expect((await hear(model, ask([user("word ".repeat(600))], { maxOutputTokens: 20 }))).last).toMatchObject(overflow);
    expect((await hear(model, ask(undefined, { maxOutputTokens: 499 }))).last).toMatchObject(overflow);
    expect((await hear(model, ask(undefined, { maxOutputTokens: 400 }))).parts).toMatchObject([{ text: "Fits" }]);
  });

  test("a history from any other format is accepted once its private parts are gone", async () => {
    const provider = await scripted(() => [{ reasoning: "Hm." }, "On it.", { call: "write", args: { path: "a" } }]);
    const messages = [user("Go")];
    for (const other of FORMATS) {
      const { parts } = await hear(provider.model(other), ask(messages));
      const portable = parts
        .filter(({ type }) => type === "text" || type === "call")
        .map(({ data: _, ...part }) => part);
      messages.push(...round(portable));
    }
    expect((await hear(modelOf(provider), ask(messages))).failure).toBeUndefined();
    expect(provider.requests.flatMap((request) => request.rejected ?? [])).toEqual([]);
  });
});
