import { Readable } from "node:stream";
import { describe, expect, it } from "vitest";
import type { Model, ModelEvent } from "../../src/core/model.ts";
import { createModel } from "../../src/index.ts";
import { hear, serve } from "../providers/harness.ts";
import { harness } from "../support/harness.ts";

const MB = 1024 * 1024;
const WORDS = "Round and round. ".repeat(4000);

/** Runs against a model that begins with `opening`, and then sends `repeated` for ever. */
async function endless(opening: ModelEvent[], repeated: ModelEvent | (() => Promise<ModelEvent>), limits = {}) {
  let requests = 0;
  const model: Model = {
    id: "test/endless",
    async *stream() {
      requests++;
      yield* opening;
      for (;;) yield typeof repeated === "function" ? await repeated() : repeated;
    },
  };
  const { runtime, store, list } = await harness([], { model, limits });
  const { status, error } = await runtime.run("Go.").result;
  expect([status, requests, list()]).toEqual(["failed", 1, []]);
  return { ...error, storedBytes: (await store.size("default")).storedBytes };
}

describe("a response that never ends", () => {
  it("is stopped by default, with no more stored than twice its bound", async () => {
    const { message, storedBytes } = await endless([], { type: "text", text: WORDS });
    expect(message).toBe("The response went past 8388608 characters (maxResponseChars).");
    expect(storedBytes).toBeLessThan(17 * MB);
  });

  it.each<[string, ModelEvent[], ModelEvent]>([
    ["reasoning", [], { type: "reasoning", text: WORDS }],
    ["a tag's body", [{ type: "text", text: '<act:write_file path="a">\n' }], { type: "text", text: WORDS }],
    [
      "a native call's arguments",
      [
        { type: "call.start", id: "1", name: "write_file" },
        { type: "call.delta", text: '{"path":"a","content":"' },
      ],
      { type: "call.delta", text: WORDS },
    ],
    ["one enormous piece", [], { type: "text", text: WORDS.repeat(500) }],
  ])("is stopped in proportion to the stated output limit, in %s", async (_kind, opening, repeated) => {
    const { code, storedBytes } = await endless(opening, repeated, { maxOutputTokens: 4000 });
    expect(code).toBe("maxResponseChars");
    expect(storedBytes).toBeLessThan(4.5 * MB);
  });

  it.each<[string, ModelEvent, string]>([
    ["opaque blocks", { type: "opaque", data: { blob: "x".repeat(17 * MB) } }, "33,554,432 bytes of data"],
    ["empty events", { type: "alive" }, "1,048,576 empty events"],
    ["a provider's own calls", { type: "provider.call", tool: "search", input: {} }, "50 calls"],
  ])("is stopped in %s", async (_kind, repeated, bound) => {
    expect((await endless([], repeated, { maxCallsPerRound: 50 })).message).toContain(bound);
  });

  it("is stopped in tiny pieces long before their characters reach the bound", async () => {
    const opening: ModelEvent[] = [{ type: "call.start", id: "1", name: "write_file" }];
    expect((await endless(opening, { type: "call.delta", text: " " })).message).toContain("1,048,576 events");
  });

  it("is stopped if it only ever pings", async () => {
    const ping = () => new Promise<ModelEvent>((resolve) => setImmediate(resolve, { type: "alive" }));
    expect((await endless([], ping, { idleTimeoutMs: 20, maxReconnects: 0 })).code).toBe("idleTimeoutMs");
  });

  const call = (index: number, more: object) =>
    `data: ${JSON.stringify({ choices: [{ delta: { tool_calls: [{ index, ...more }] } }] })}\n\n`;
  const opens = (index: number) => call(index, { id: `c${index}`, function: { name: "write", arguments: '{"a":"' } });
  it.each([
    ["one line", "data: ", WORDS],
    ["a call that waits behind an unfinished one", opens(0) + opens(1), call(1, { function: { arguments: WORDS } })],
  ])("is stopped by the adapter, and not asked for again, in %s", async (_kind, opening, repeated) => {
    let requests = 0;
    function* body() {
      yield opening;
      for (;;) yield repeated;
    }
    const { url } = await serve((_request, response) => {
      requests++;
      Readable.from(body()).pipe(response.writeHead(200, { "content-type": "text/event-stream" }));
    });
    const { failure } = await hear(createModel("compatible/m", { baseUrl: url, env: {} }));
    expect([failure, requests]).toEqual([expect.stringContaining("more than 64 MB with no output"), 1]);
  });
});
