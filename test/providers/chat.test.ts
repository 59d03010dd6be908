import { describe, expect, test } from "vitest";
import { ask, call, hear, round, scripted, sse, user } from "./harness.ts";

const delta = (fields: object) => ({ choices: [{ index: 0, delta: fields }] });
const finish = (finish_reason: string, more = {}) => ({ choices: [{ index: 0, delta: {}, finish_reason, ...more }] });
const part = (index: number | undefined, id: string | undefined, name: string | undefined, text: unknown, more = {}) =>
  delta({ tool_calls: [{ index, id, function: { name, arguments: text }, ...more }] });
const _ = undefined;

async function decode(...events: (object | string)[]) {
  const provider = await scripted([sse(...events, "[DONE]"), "Fine"]);
  const heard = await hear(provider.model());
  /** The assistant message as the next request sends it back. */
  const replay = async () => {
    await hear(provider.model(), ask([user("Go"), ...round(heard.parts, "More")]));
    return (provider.requests[1]?.body.messages as object[] | undefined)?.[2];
  };
  return { ...heard, replay };
}

const A = call("a", "one", '{"x":1}');
const B = call("b", "two", '{"y":2}');

describe("irregular call fragments", () => {
  test.each<[string, object[], object[]]>([
    [
      "two calls at index 0",
      [part(0, "a", "one", '{"x":1}'), part(0, "b", "two", '{"y"'), part(0, _, _, ":2}")],
      [A, B],
    ],
    [
      "no index",
      [part(_, "a", "one", '{"x"'), part(_, _, _, ":1}"), part(_, "b", "two", ""), part(_, _, _, '{"y":2}')],
      [A, B],
    ],
    [
      "no index, and a first call without arguments",
      [part(_, "a", "one", ""), part(_, "b", "two", ""), part(_, _, _, '{"y":2}')],
      [call("a", "one", ""), B],
    ],
    ["empty id and name after the first", [part(0, "a", "one", '{"x"'), part(0, "", "", ":1}")], [A]],
    [
      "id and name on every fragment",
      [part(0, "a", "one", '{"x"'), part(0, "a", "one", ":1}"), part(0, "a", "one", "")],
      [A],
    ],
    ["the name again after the end", [part(0, "a", "one", '{"x":1}'), part(0, _, "one", "")], [A]],
    ["arguments before the name", [part(0, "a", _, '{"x":1}'), part(0, _, "one", "")], [A]],
    ["arguments before the name and id", [part(0, _, _, '{"x"'), part(0, "a", "one", ":1}")], [A]],
    [
      "one call going on under a second index",
      [part(0, "a", "one", '{"x"'), part(1, "a", _, ":"), part(1, _, _, "1}")],
      [A],
    ],
    [
      "one call repeated under a second index",
      [part(0, "a", "one", '{"x":1}'), part(1, "a", "one", '{"x"'), part(1, _, _, ":1}")],
      [A],
    ],
    [
      "one id for different calls",
      [part(0, "a", "one", '{"x":1}'), part(1, "a", "one", '{"x":2}'), part(2, "a", "two", "{}")],
      [A, call("a", "one", '{"x":2}'), call("a", "two", "{}")],
    ],
    [
      "no ids, and the same call meant twice",
      [part(0, _, "one", "{}"), part(0, _, "one", "{}")],
      [call("", "one", "{}"), call("", "one", "{}")],
    ],
    [
      "interleaving",
      [part(0, "a", "one", '{"x"'), part(1, "b", "two", '{"y"'), part(1, _, _, ":2}"), part(0, _, _, ":1}")],
      [A, B],
    ],
    [
      "both announced, and the second written first",
      [part(0, "a", "one", ""), part(1, "b", "two", ""), part(1, _, _, '{"y":2}'), part(0, _, _, '{"x":1}')],
      [A, B],
    ],
    [
      "text in the middle of a call",
      [part(0, "a", "one", '{"x"'), delta({ content: "Hm" }), part(0, _, _, ":1}")],
      [A, { type: "text", text: "Hm" }],
    ],
    ["arguments as an object", [part(0, "a", "one", { x: 1 })], [A]],
    [
      "blanks after the end",
      [part(0, "a", "one", '{"x":1}'), part(1, "b", "two", '{"y":2}'), part(0, _, _, " \n")],
      [A, B],
    ],
    [
      "a finish reason before the last fragment",
      [part(0, "a", "one", '{"x"'), finish("tool_calls"), part(0, _, _, ":1}")],
      [A],
    ],
    [
      "braces and quotes in strings",
      [part(0, "a", "one", '{"x":"}\\'), part(1, "b", "two", '{"y":2}'), part(0, _, _, '"}"}')],
      [call("a", "one", '{"x":"}\\"}"}'), B],
    ],
    [
      "a second object in the same call, left for the parser to refuse",
      [part(0, "a", "one", "{}"), part(0, _, _, '{"x":1}')],
      [call("a", "one", '{}{"x":1}')],
    ],
    ["arguments that are no object, likewise", [part(0, "a", "one", "oops")], [call("a", "one", "oops")]],
  ])("%s", async (_name, events, parts) => {
    const heard = await decode(...events, finish("tool_calls"));
    expect(heard.parts).toEqual(parts);
    expect(heard).toMatchObject({ unfinished: [], last: { type: "stop", reason: "end" } });
  });

  test.each<[string, object[], RegExp]>([
    [
      "a fragment that either of two calls could own",
      [part(0, "a", "one", '{"x"'), part(1, "b", "two", '{"y"'), part(_, _, _, ":1}")],
      /no clear call/,
    ],
    ["arguments that never get a name", [part(0, _, _, '{"x":1}')], /no clear call/],
    ["a second name in an open call", [part(0, "a", "on", ""), part(0, _, "e", "{}")], /no clear call/],
    [
      "more arguments for an ended call",
      [part(0, "a", "one", "{}"), part(1, "b", "two", "{"), part(0, _, _, '{"x":1}')],
      /had ended/,
    ],
  ])("%s is a failure", async (_name, events, message) => {
    const heard = await decode(...events, finish("tool_calls"));
    expect(heard.last).toMatchObject({ failure: { kind: "interrupted", message: expect.stringMatching(message) } });
  });
});

describe("the end of a response", () => {
  test("closed arguments alone do not make a call whole, even with the closing marker", async () => {
    const heard = await decode(part(0, "a", "one", '{"x":1}'));
    expect(heard).toMatchObject({ parts: [], unfinished: [A], last: { failure: { kind: "interrupted" } } });
  });

  test("a limit that only a later, native reason reveals keeps empty arguments from running", async () => {
    const heard = await decode(
      part(0, "a", "one", ""),
      finish("tool_calls"),
      finish("tool_calls", { native_finish_reason: "MAX_TOKENS" }),
    );
    expect(heard).toMatchObject({ parts: [], last: { reason: "length", raw: "MAX_TOKENS" } });
  });

  test("arguments that never closed are unfinished even after a clean finish", async () => {
    const heard = await decode(part(0, "a", "one", '{"x"'), part(1, "b", "two", '{"y":2}'), finish("stop"));
    expect(heard).toMatchObject({ parts: [B], unfinished: [{ id: "a" }], last: { reason: "end" } });
  });

  test("a filtered response does not complete its last call", async () => {
    expect(await decode(part(0, "a", "one", "{}"), finish("content_filter"))).toMatchObject({
      parts: [],
      last: { reason: "refusal" },
    });
  });

  test("a refusal carries the model's words", async () => {
    expect((await decode(delta({ refusal: "No." }), finish("stop"))).last).toMatchObject({
      reason: "refusal",
      detail: "No.",
    });
  });

  test("a finish that blames the server is an interruption", async () => {
    const heard = await decode(delta({ content: "Hi" }), finish("insufficient_system_resource"));
    expect(heard.last).toMatchObject({ failure: { kind: "interrupted" } });
  });

  test("an unreadable event is not skipped", async () => {
    const heard = await decode(delta({ content: "a" }), "{oops", delta({ content: "c" }), finish("stop"));
    expect(heard).toMatchObject({ parts: [{ text: "a" }], last: { failure: { kind: "interrupted" } } });
  });

  test("output tokens are given only when final, wherever the usage sits", async () => {
    const running = { ...delta({ content: "a" }), usage: { prompt_tokens: 9, completion_tokens: 1 } };
    expect((await decode(running)).usage).toEqual({ inputTokens: 9, cachedTokens: 0 });
    const final = finish("stop", { usage: { prompt_tokens: 9, completion_tokens: 4, cached_tokens: 6 } });
    expect((await decode(running, final)).usage).toEqual({ inputTokens: 9, cachedTokens: 6, outputTokens: 4 });
  });
});

describe("reasoning", () => {
  const detail = (fields: object) => ({ type: "reasoning.text", format: "anthropic-claude-v1", index: 0, ...fields });
  const thought = (text: string) => delta({ reasoning: text, reasoning_details: [detail({ text })] });

  test.each(["reasoning_content", "reasoning"])("in %s goes back in that field", async (field) => {
    const heard = await decode(delta({ [field]: "Hm." }), delta({ content: "Hi" }), finish("stop"));
    expect(await heard.replay()).toEqual({ role: "assistant", content: "Hi", [field]: "Hm." });
  });

  test("in two fields at once is heard once", async () => {
    const heard = await decode(delta({ reasoning: "Hm.", reasoning_content: "Hm." }), finish("stop"));
    expect(heard.parts).toMatchObject([{ type: "reasoning", text: "Hm." }]);
  });

  test("in typed content blocks is not taken for the answer", async () => {
    const content = [
      { type: "thinking", thinking: [{ type: "text", text: "Hm." }] },
      { type: "text", text: "Hi" },
    ];
    expect((await decode(delta({ content }), finish("stop"))).parts).toMatchObject([
      { type: "reasoning", text: "Hm." },
      { text: "Hi" },
    ]);
  });

  test("that the limit cut has no end", async () => {
    expect((await decode(delta({ reasoning_content: "Hm" }), finish("length"))).parts).toEqual([]);
  });

  test("details go back as one block, even when the signature comes in the middle of the answer", async () => {
    const signature = delta({ reasoning_details: [detail({ signature: "sig" })] });
    const heard = await decode(
      thought("A"),
      thought("B"),
      delta({ content: "H" }),
      signature,
      delta({ content: "i" }),
      finish("stop"),
    );
    expect(heard.parts).toMatchObject([{ text: "AB" }, { text: "Hi" }, { text: "" }]);
    expect(await heard.replay()).toEqual({
      role: "assistant",
      content: "Hi",
      reasoning_details: [detail({ text: "AB", signature: "sig" })],
    });
  });

  test("Claude's details do not go back without their signature", async () => {
    const heard = await decode(thought("A"), delta({ content: "Hi" }));
    expect(await heard.replay()).toEqual({ role: "assistant", content: "Hi" });
  });

  test("details that arrive inside a call do not break it, and its id stays as they know it", async () => {
    const id = `tool_one_${"x".repeat(40)}`;
    const sealed = { type: "reasoning.encrypted", id, data: "zzz" };
    const heard = await decode(
      part(0, id, "one", '{"x"'),
      delta({ reasoning_details: [sealed] }),
      part(0, _, _, ":1}"),
      finish("stop"),
    );
    expect(await heard.replay()).toMatchObject({
      reasoning_details: [sealed],
      tool_calls: [{ id, function: { arguments: '{"x":1}' } }],
    });
  });

  test("a signature on a call goes back on that call", async () => {
    const extra_content = { google: { thought_signature: "sig" } };
    const heard = await decode(part(_, "a", "one", "{}", { extra_content }), finish("stop"));
    expect(await heard.replay()).toMatchObject({ tool_calls: [{ id: "a", extra_content }] });
  });
});
