import { describe, expect, test } from "vitest";
import type { ScriptedProvider } from "../../src/testing/index.ts";
import { seal } from "../../src/testing/responses-frames.ts";
import { scripted } from "../providers/harness.ts";

async function post(provider: ScriptedProvider, path: string, body: object) {
  const response = await fetch(provider.url + path, {
    method: "POST",
    headers: { "anthropic-version": "2023-06-01" },
    body: JSON.stringify({ model: "m", stream: true, max_tokens: 99, ...body }),
  });
  return { status: response.status, text: await response.text() };
}

const user = (...content: object[]) => ({ role: "user", content });
const assistant = (...content: object[]) => ({ role: "assistant", content });
const text = (words: string, more = {}) => ({ type: "text", text: words, ...more });
const marked = text("x", { cache_control: { type: "ephemeral" } });
const hello = user(text("Hello"));

describe("as Anthropic", () => {
  const tools = [{ name: "write", input_schema: { type: "object" } }];
  const use = (id: string, name = "write") => ({ type: "tool_use", id, name, input: {} });
  const result = (tool_use_id: string) => ({ type: "tool_result", tool_use_id, content: "ok" });
  const send = (provider: ScriptedProvider, messages: object[], more = {}) =>
    post(provider, "/v1/messages", { tools, messages, ...more });

  test.each<[string, object[], RegExp, object?]>([
    ["a call with no result", [hello, assistant(use("a"), use("b")), user(result("a"))], /no tool_result.*: b/],
    ["a result with no call", [hello, assistant(text("Hi")), user(result("a"))], /has no tool_use/],
    ["a result twice", [hello, assistant(use("a")), user(result("a"), result("a"))], /has no tool_use/],
    ["text before a result", [hello, assistant(use("a")), user(text("Hi"), result("a"))], /must come first/],
    [
      "an id used in two rounds",
      [hello, assistant(use("a")), user(result("a")), assistant(use("a")), user(result("a"))],
      /unique/,
    ],
    ["an illegal id", [hello, assistant(use("a:0")), user(result("a:0"))], /tool_use\.id/],
    ["an empty message", [hello, assistant(), hello], /must not be empty/],
    ["a blank text block", [user(text("Hi"), text(" \n"))], /blank/],
    [
      "unsigned thinking",
      [hello, assistant({ type: "thinking", thinking: "Hm" }, text("Hi")), hello],
      /needs its signature/,
    ],
    ["five cache markers", [user(marked, marked, marked, marked)], /at most 4/, { system: [marked] }],
    ["a last message from the assistant", [hello, assistant(text("Hi"))], /end with a user/],
    ["a lone surrogate", [user(text("\ud83d"))], /surrogate/],
    ["an illegal name in the history", [hello, assistant(use("a", "a.b")), user(result("a"))], /tool_use\.name/],
    ["an illegal name in the tools", [hello], /tools\.0\.name/, { tools: [{ ...tools[0], name: "a b" }] }],
    [
      "tool blocks without tools",
      [hello, assistant(use("a")), user(result("a"))],
      /need the tools/,
      { tools: undefined },
    ],
    ["no output limit", [hello], /max_tokens/, { max_tokens: undefined }],
  ])("it refuses %s", async (_name, messages, message, more) => {
    const provider = await scripted(["Hi"]);
    const answer = await send(provider, messages, more);
    expect(answer.status).toBe(400);
    expect(JSON.parse(answer.text)).toMatchObject({
      type: "error",
      error: { type: "invalid_request_error", message: provider.requests[0]?.rejected },
    });
    expect(provider.requests[0]?.rejected).toMatch(message);
  });

  test("it takes signed thinking back only unaltered and after the same prefix, cache markers aside", async () => {
    const provider = await scripted(() => [{ reasoning: "Hm" }, "Hi"]);
    const signature = /"signature":"([^"]+)"/.exec((await send(provider, [user(marked)])).text)?.[1];
    const thinking = { type: "thinking", thinking: "Hm", signature };
    const rest = [assistant(thinking, text("Hi")), hello];
    const first = user(text("x"));
    await send(provider, [first, ...rest]);
    await send(provider, [first, assistant({ ...thinking, thinking: "Hmm" }, text("Hi")), hello]);
    await send(provider, [hello, ...rest]);
    await send(provider, [first, ...rest], { system: "New" });
    await send(provider, [first, ...rest], { tools: [] });
    await send(provider, [first, assistant(thinking), hello]);
    const changed = expect.stringContaining("have changed");
    expect(provider.requests.slice(1).map((request) => request.rejected)).toEqual([
      undefined,
      expect.stringContaining("cannot be modified"),
      changed,
      changed,
      changed,
      expect.stringContaining("final block"),
    ]);
  });

  test.each([
    [19, true],
    [20, false],
  ])("a lone marker %i blocks on finds the cache: %s", async (distance, found) => {
    const provider = await scripted(() => "Hi");
    await send(provider, [user(marked)]);
    await send(provider, [user(text("x")), assistant(...Array(distance - 1).fill(text("y"))), user(marked)]);
    expect(provider.requests[1]?.cachedTokens).toBe(found ? provider.requests[0]?.inputTokens : 0);
  });
});

describe("as a Chat server", () => {
  const tools = [{ type: "function", function: { name: "write" } }];
  const calls = (ids: string[], name = "write", args = "{}") => ({
    role: "assistant",
    content: null,
    tool_calls: ids.map((id) => ({ id, type: "function", function: { name, arguments: args } })),
  });
  const result = (tool_call_id: string) => ({ role: "tool", tool_call_id, content: "ok" });

  test.each<[string, object[], RegExp]>([
    ["a call with no result", [hello, calls(["a", "b"]), result("a")], /missing: b/],
    ["a result with no call", [hello, result("a")], /must answer/],
    ["text before a result", [hello, calls(["a"]), hello, result("a")], /at once/],
    ["one id for two calls", [hello, calls(["a", "a"]), result("a"), result("a")], /unique/],
    ["an empty message", [hello, { role: "assistant", content: "" }, hello], /must not be empty/],
    ["blank text", [{ role: "user", content: " " }], /blank/],
    ["a last message from the assistant", [hello, assistant(text("Hi"))], /end with a user/],
    ["a lone surrogate", [user(text("\udc00"))], /surrogate/],
    ["an illegal tool name", [hello, calls(["a"], "a.b"), result("a")], /function\.name/],
    ["malformed arguments", [hello, calls(["a"], "write", "{"), result("a")], /JSON object/],
    ["five cache markers", [user(marked, marked, marked, marked, marked)], /at most 4/],
  ])("it refuses %s", async (_name, messages, message) => {
    const answer = await post(await scripted(["Hi"]), "/chat/completions", { tools, messages });
    expect(answer.status).toBe(400);
    expect(JSON.parse(answer.text).error).toMatchObject({
      type: "invalid_request_error",
      message: expect.stringMatching(message),
    });
  });

  test("it can demand reasoning back, as DeepSeek does when there are tools", async () => {
    const provider = await scripted(() => "Hi", { requireReasoningContent: true });
    const status = async (more: object, declared?: object[]) =>
      (
        await post(provider, "/v1/chat/completions", {
          tools: declared,
          messages: [hello, { ...assistant(text("Hi")), ...more }, hello],
        })
      ).status;
    expect([await status({}, tools), await status({ reasoning_content: "" }, tools), await status({})]).toEqual([
      400, 200, 200,
    ]);
  });
});

describe("as Anthropic, with its own tools", () => {
  const tools = [
    { type: "code_execution_20260120", name: "code_execution" },
    { name: "write", input_schema: { type: "object" } },
  ];
  const code = { type: "server_tool_use", id: "s", name: "code_execution", input: {} };
  const use = { type: "tool_use", id: "a", name: "write", input: {}, caller: { tool_id: "s" } };
  const result = { type: "tool_result", tool_use_id: "a", content: "ok" };

  test.each<[string, object[], RegExp, object?]>([
    ["its own call with no result", [hello, assistant(code), hello], /without its result/],
    ["text for waiting code", [hello, assistant(code, use), user(result, text("Hi"))], /only tool_result/],
    ["waiting code with no container", [hello, assistant(code, use), user(result)], /container: is required/],
    ["an MCP server with no beta header", [hello], /beta header/, { mcp_servers: [{ name: "m" }] }],
    ["a thinking budget over the limit", [hello], /budget_tokens/, { thinking: { budget_tokens: 2000 } }],
  ])("refuses %s", async (_name, messages, message, more) => {
    const answer = await post(await scripted(["Hi"]), "/v1/messages", { tools, messages, ...more });
    expect(answer).toEqual({ status: 400, text: expect.stringMatching(message) });
  });
});

describe("as OpenAI Responses", () => {
  const hi = { role: "user", content: "Hi" };
  const said = { role: "assistant", content: "Hm" };
  const fn = { type: "function_call", call_id: "a", name: "write", arguments: "{}" };
  const output = { type: "function_call_output", call_id: "a", output: "ok" };
  const reasoning = { type: "reasoning", id: "rs_1_0", summary: [], encrypted_content: seal("rs_1_0") };

  test.each<[string, object[], RegExp]>([
    ["a call with no output", [hi, fn, hi], /No tool output found/],
    ["an output with no call", [hi, output], /No tool call found/],
    ["an orphan reasoning item", [hi, reasoning, said, hi], /without its required following item/],
    ["an item without its reasoning", [hi, { ...fn, id: "fc_1_1_reasoned" }, output], /required 'reasoning' item/],
    ["reasoning that was never stored", [hi, { ...reasoning, encrypted_content: null }, hi], /not persisted/],
    ["altered reasoning", [hi, { ...reasoning, encrypted_content: "x" }, hi], /could not be verified/],
    ["reasoning with no summary", [hi, { ...reasoning, summary: undefined }, hi], /summary/],
    ["another format's text part", [hello], /expected 'input_text'/],
    ["a last message from the assistant", [hi, said], /must end with/],
  ])("refuses %s", async (_name, input, message) => {
    expect(await post(await scripted(["Hi"]), "/responses", { input })).toEqual({
      status: 400,
      text: expect.stringMatching(message),
    });
  });
});

describe("as Gemini", () => {
  const turn = (role: string, ...parts: object[]) => ({ role, parts });
  const hi = turn("user", { text: "Hi" });
  const fn = { functionCall: { name: "write", args: {} } };
  const skipped = { ...fn, thoughtSignature: "skip_thought_signature_validator" };
  const answer = { functionResponse: { name: "write", response: { output: "ok" } } };
  const declared = (more = {}) => ({ functionDeclarations: [{ name: "write", ...more }] });

  test.each<[string, object[], RegExp, object[]?]>([
    ["a missing signature", [hi, turn("model", fn), turn("user", answer)], /missing a thought_signature/],
    ["a wrong signature", [hi, turn("model", { ...fn, thoughtSignature: "x" }), turn("user", answer)], /Corrupted/],
    ["too few responses", [hi, turn("model", skipped, fn), turn("user", answer)], /number of function response/],
    ["a response with no call", [turn("user", answer)], /number of function response/],
    ["text after a response", [hi, turn("model", skipped), turn("user", answer, { text: "Hi" })], /Nothing may follow/],
    ["a last turn from the model", [hi, turn("model", { text: "Hm" })], /ending with a model turn/],
    [
      "JSON Schema as parameters",
      [hi],
      /additionalProperties/,
      [declared({ parameters: { additionalProperties: false } })],
    ],
    ["its tools beside ours, unannounced", [hi], /include_server_side/, [{ googleSearch: {} }, declared()]],
  ])("refuses %s", async (_name, contents, message, tools) => {
    const body = { model: undefined, stream: undefined, max_tokens: undefined, contents, tools };
    const refusal = await post(await scripted(["Hi"]), "/models/m:streamGenerateContent?alt=sse", body);
    expect(refusal).toEqual({ status: 400, text: expect.stringMatching(message) });
  });
});
