import { expect, test } from "vitest";
import type { AssistantPart } from "../../src/core/model.ts";
import { ask, call, hear, round, scripted, sse, user } from "./harness.ts";

const start = (index: number, content_block: object) => ({ type: "content_block_start", index, content_block });
const use = (index: number, id: string, input = {}) => start(index, { type: "tool_use", id, name: "write", input });
const json = (index: number, partial_json: string) => ({
  type: "content_block_delta",
  index,
  delta: { type: "input_json_delta", partial_json },
});
const stop = (index: number) => ({ type: "content_block_stop", index });
const finish = (stop_reason: string) => [{ type: "message_delta", delta: { stop_reason } }, { type: "message_stop" }];

async function decode(...events: object[]) {
  const provider = await scripted([sse({ type: "message_start", message: { content: [] } }, ...events)]);
  return hear(provider.model("anthropic"));
}

async function sendBack(parts: AssistantPart[]) {
  const provider = await scripted(["Fine"]);
  await hear(provider.model("anthropic"), ask([user("Go"), ...round(parts, "More")]));
  const [request] = provider.requests;
  expect(request?.rejected).toBeUndefined();
  const messages = request?.body.messages as { content: object[] }[];
  return { blocks: messages[1]?.content, text: request?.text };
}

test("asks for unbuffered arguments, and uses three cache breakpoints however long the history", async () => {
  const provider = await scripted(["Fine"]);
  const rounds = Array.from({ length: 6 }, (_, at) => round([call(`c${at}`, "write", "{}")]));
  await hear(provider.model("anthropic"), ask([user("Go"), ...rounds.flat()]));
  const [request] = provider.requests;
  expect(request?.body.tools).toMatchObject([{ eager_input_streaming: true }]);
  expect(request?.raw.match(/cache_control/g)).toHaveLength(3);
  expect(request?.headers["x-api-key"]).toBe("scripted-key");
});

test("a block that stops because of the limit is not a whole call", async () => {
  const heard = await decode(use(0, "a"), json(0, '{"path":"x'), stop(0), ...finish("max_tokens"));
  expect(heard).toMatchObject({ parts: [], unfinished: [{ id: "a" }], last: { reason: "length" } });
});

test("malformed arguments that the model finished are passed on, for the parser to refuse", async () => {
  const heard = await decode(use(0, "a"), json(0, '{"path":"x'), stop(0), ...finish("tool_use"));
  expect(heard.parts).toEqual([call("a", "write", '{"path":"x')]);
});

test("interleaved blocks, and input that comes with the start, give whole calls in order", async () => {
  const heard = await decode(
    use(0, "a"),
    json(0, '{"x"'),
    use(1, "b", { y: 2 }),
    stop(1),
    json(0, ":1}"),
    stop(0),
    ...finish("tool_use"),
  );
  expect(heard.parts).toEqual([call("a", "write", '{"x":1}'), call("b", "write", '{"y":2}')]);
});

test("content for a block that has stopped is a failure", async () => {
  const heard = await decode(use(0, "a"), json(0, "{}"), stop(0), json(0, "x"), ...finish("tool_use"));
  expect(heard.last).toMatchObject({ failure: { kind: "interrupted" } });
});

test.each([
  ["pause_turn", "paused"],
  ["model_context_window_exceeded", "length"],
])("%s stops as %s", async (raw, reason) => {
  expect((await decode(...finish(raw))).last).toEqual({ type: "stop", reason, raw });
});

test("the provider's own tool is opaque, and goes back only together with its result", async () => {
  const search = { type: "server_tool_use", id: "s", name: "web_search", input: {} };
  const found = { type: "web_search_tool_result", tool_use_id: "s", content: [] };
  const { parts } = await decode(
    start(0, search),
    json(0, '{"q":1}'),
    stop(0),
    start(1, found),
    stop(1),
    ...finish("end_turn"),
  );
  expect((await sendBack(parts)).blocks).toEqual([{ ...search, input: { q: 1 } }, found]);
  expect((await sendBack(parts.slice(0, 1))).blocks).toEqual([{ type: "text", text: "…" }]);
});

test("redacted thinking goes back unchanged, and unsigned reasoning does not go back", async () => {
  const redacted = { type: "redacted_thinking", data: "zzz" };
  const text = { type: "text", text: "Hi" } as const;
  const { blocks } = await sendBack([{ type: "opaque", data: redacted }, { type: "reasoning", text: "Hm" }, text]);
  expect(blocks).toEqual([redacted, text]);
});

test("before a fallback, reasoning is dropped and calls that ran are told as text", async () => {
  const fallback = { type: "fallback", to: { model: "other" } };
  const { blocks, text } = await sendBack([
    { type: "reasoning", text: "Hm", data: { signature: "of another model" } },
    call("old", "write", '{"path":"a"}'),
    { type: "opaque", data: fallback },
    call("new", "write", "{}"),
  ]);
  expect(blocks).toMatchObject([
    { type: "text", text: expect.stringContaining('{"path":"a"}') },
    fallback,
    { type: "tool_use", id: "new" },
  ]);
  expect(text).toBe("result 1\n\n[Result of write]\nresult 0\n\nMore");
});
