import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Reply } from "../../src/testing/index.ts";
import { hear, providerCallsIn, scripted, seeded } from "./harness.ts";

/** Streams recorded from live providers by other projects. They are not ours to ship, so they are read in place. */
const folder = process.env.LEGATO_RECORDED_STREAMS;

const text = (pattern: RegExp) => ({ type: "text", text: expect.stringMatching(pattern) });
const reasoning = (pattern: RegExp, data: object) => ({
  type: "reasoning",
  text: expect.stringMatching(pattern),
  data,
});
const whole = (name: string, args: string) => ({ type: "call", id: expect.stringMatching(/./), name, arguments: args });
const opaque = (type: string, more = {}) => ({ type: "opaque", data: { type, ...more } });
const stop = (reason: string) => ({ type: "stop", reason });
const failure = (kind: string, pattern: RegExp) => ({ failure: { kind, message: expect.stringMatching(pattern) } });
const usage = (inputTokens: number, cachedTokens: number, outputTokens: number) => ({
  inputTokens,
  cachedTokens,
  outputTokens,
});
const SIGNED = { thoughtSignature: expect.stringMatching(/.{30}/) };
const FORMAT_OF = { "openai-chat": "chat", anthropic: "anthropic", "openai-responses": "responses", gemini: "gemini" };
const LOOKUPS = [whole("lookup_harbor_label", "{}"), whole("lookup_orchard_label", "{}")];

/** Unless a row says otherwise: no parts, nothing unfinished or run by the provider, and a clean stop. */
const EXPECTED: Record<string, object> = {
  "openai-chat/deepseek-empty-args-truncated.sse": {
    unfinished: [whole("file_report", "")],
    last: stop("length"),
    usage: usage(372, 256, 16),
  },
  "openai-chat/deepseek-reasoning-parallel.sse": {
    parts: [
      reasoning(/^The user/, { field: "reasoning_content" }),
      whole("get_weather", '{"city": "Tokyo"}'),
      whole("get_air_quality", '{"city": "Tokyo"}'),
    ],
    usage: usage(492, 384, 108),
  },
  "openai-chat/deepseek-second-call-truncated.sse": {
    parts: [whole("page_oncall", '{"team": "platform"}')],
    unfinished: [whole("file_report", '{"summary": ')],
    last: stop("length"),
  },
  "openai-chat/gateway-index-starts-at-1.sse": {
    parts: [text(/^Reading it\.$/), whole("read_file", '{"path": "a.txt"}')],
  },
  "openai-chat/glm-reasoning.sse": {
    parts: [reasoning(/Analyze/, { field: "reasoning_content" }), text(/^4$/)],
    usage: usage(13, 0, 564),
  },
  "openai-chat/glm-via-mistral-incremental.chunks.txt": {
    parts: [whole("webSearchTool", '{"query": "current Berlin weather"}')],
    usage: usage(171, 128, 14),
  },
  "openai-chat/groq-midstream-tool-error.sse": { last: failure("interrupted", /validation failed/) },
  "openai-chat/llamacpp-context-overflow.400.json": { last: failure("overflow", /2009 tokens/) },
  "openai-chat/llamacpp-parallel.sse": { parts: LOOKUPS, usage: usage(286, 0, 42) },
  "openai-chat/mistral-parallel.sse": {
    parts: [whole("alpha", '{"value": "red"}'), whole("beta", '{"value": "blue"}')],
    usage: usage(160, 128, 19),
  },
  "openai-chat/openai-parallel.sse": { parts: LOOKUPS, usage: usage(157, 0, 45) },
  "openai-chat/openrouter-midstream-error.sse": { last: stop("length"), usage: usage(43, 0, 10) },
  "openai-chat/openrouter-rate-limit.429.json": { last: failure("unavailable", /rate-limited upstream/) },
  "openai-chat/openrouter-reasoning-details.sse": {
    parts: [reasoning(/^$/, { details: [{ type: "reasoning.encrypted" }] }), text(/^I’m .*!$/s)],
    usage: usage(9, 0, 104),
  },
  "openai-chat/openrouter-truncated-says-tool_calls.sse": {
    unfinished: [{ name: "file_report" }],
    last: stop("length"),
  },
  "openai-chat/qwen-tool-call.chunks.txt": {
    parts: [whole("weather", '{"location": "San Francisco"}')],
    usage: usage(295, 0, 22),
  },
  "anthropic/parallel.sse": {
    parts: [text(/right now!$/), whole("lookup_harbor_label", ""), whole("lookup_orchard_label", "")],
    usage: usage(700, 0, 70),
  },
  "anthropic/redacted-thinking.sse": {
    parts: [opaque("redacted_thinking"), opaque("redacted_thinking"), text(/^I notice.*question\?$/s)],
  },
  "anthropic/refusal.chunks.txt": { last: { ...stop("refusal"), detail: expect.stringContaining("blocked") } },
  "anthropic/server-tool-cache.chunks.txt": {
    parts: [
      opaque("server_tool_use", { input: { command: expect.stringMatching(/^for n .*done$/) } }),
      opaque("bash_code_execution_tool_result"),
      opaque("server_tool_use"),
      opaque("bash_code_execution_tool_result"),
      text(/650/),
      opaque("container"),
    ],
    ran: [{ tool: "code_execution" }, { input: { command: expect.any(String) }, output: { stdout: "Sum: 650\n" } }],
    usage: { ...usage(6 + 3337 + 6289, 6289, 198), cacheWriteTokens: 3337 },
  },
  "anthropic/thinking.chunks.txt": {
    parts: [reasoning(/= 185$/, { signature: expect.stringMatching(/^EvQB/) }), text(/^925 ÷ 5 = 185$/)],
  },
  "anthropic/tool-no-args.chunks.txt": { parts: [text(/you\.$/), whole("updateIssueList", "")] },
  "anthropic/truncated-mid-call.sse": {
    parts: [text(/for you now\.$/)],
    unfinished: [{ name: "make_file" }],
    last: stop("length"),
    usage: usage(450, 0, 124),
  },
  "openai-responses/copilot-id-rotation.chunks.txt": {
    parts: [
      reasoning(/^\*\*Counting character occurrences\*\*$/, {}),
      opaque("message", { phase: "final_answer" }),
      text(/^There are/),
    ],
    usage: usage(19, 0, 105),
  },
  "openai-responses/error.chunks.txt": { last: failure("rejected", /exceeded your current quota.*Add credit/) },
  "openai-responses/lmstudio-tool-call.chunks.txt": {
    parts: [
      reasoning(/^The user is asking/, { content: [{ type: "reasoning_text" }] }),
      opaque("message"),
      text(/^I'll get .* for you\.$/),
      whole("weather", '{"location":"San Francisco"}'),
    ],
    usage: usage(182, 2, 61),
  },
  "openai-responses/orphan-reasoning.400.json": { last: failure("rejected", /required following item/) },
  "openai-responses/parallel.sse": { parts: LOOKUPS, usage: usage(160, 0, 49) },
  "openai-responses/reasoning-encrypted-multi.chunks.txt": [
    {
      parts: [
        // The item's first event holds other content, which is not final.
        reasoning(/^\*\*Calculating/, { encrypted_content: expect.stringMatching(/^gAAAAABpPDIV/) }),
        whole("calculator", '{"a":12,"b":7,"op":"add"}'),
      ],
      usage: usage(134, 0, 28),
    },
    { parts: [whole("calculator", '{"a":19,"b":3,"op":"multiply"}')] },
    { parts: [whole("calculator", '{"a":57,"b":10,"op":"multiply"}')] },
    { parts: [text(/^The final result is \*\*570\*\*\.$/)], usage: usage(299, 0, 12) },
  ],
  "openai-responses/truncated-mid-call.sse": {
    unfinished: [whole("add", '{"x":48151')],
    last: stop("length"),
    usage: usage(83, 0, 16),
  },
  "gemini/finish-before-last-chunk.sse": {
    parts: [
      text(/First run:\n$/),
      { data: { executableCode: {} } },
      { data: { codeExecutionResult: {} } },
      text(/^The first number is 42/),
      { data: { executableCode: {} } },
      { data: { codeExecutionResult: {} } },
      text(/^The second number is 142\.$/),
    ],
    ran: [
      { tool: "code_execution", input: { code: "print(6 * 7)\n" }, output: { output: "42\n" } },
      { tool: "code_execution", output: { output: "142\n" } },
    ],
    usage: usage(43 + 276, 0, 48 + 59),
  },
  "gemini/parallel.sse": { parts: LOOKUPS.map((call) => ({ ...call, id: "" })), usage: usage(170, 0, 26) },
  "gemini/signature-on-empty-text.chunks.txt": {
    parts: [text(/^There are.*y$/s), { type: "opaque", data: SIGNED }],
    usage: usage(9, 0, 23 + 302),
  },
  "gemini/tool-call-signature.chunks.txt": {
    parts: [{ name: "weather", arguments: '{"location":"San Francisco"}', data: SIGNED }],
    usage: usage(29, 0, 15 + 804),
  },
  "gemini/vertex-partial-args.chunks.txt": {
    parts: [
      { name: "getWeather", arguments: '{"location":"Boston"}', data: SIGNED },
      { name: "getWeather", arguments: '{"location":"San Francisco"}' },
    ],
    usage: usage(26, 0, 23 + 132),
  },
};

/** A file may hold several responses, one after another. */
function repliesIn(file: string): Extract<Reply, { status: number }>[] {
  const content = readFileSync(join(folder ?? "", file), "utf8");
  const status = /\.(\d{3})\.json$/.exec(file)?.[1];
  if (status) return [{ status: Number(status), body: content }];
  return content.split(/^(?=\{"type":"response\.created")/m).map((one) => ({
    status: 200,
    headers: { "content-type": "text/event-stream" },
    body: file.endsWith(".chunks.txt") ? one.replace(/^.+$/gm, "data: $&\n") : one,
  }));
}

describe.skipIf(!folder)("recorded streams (set LEGATO_RECORDED_STREAMS)", () => {
  test("every recording, in whatever folder, has an expectation", () => {
    const files = readdirSync(folder ?? "", { recursive: true, encoding: "utf8" }).filter(
      (file) => statSync(join(folder ?? "", file)).isFile() && !/^(licenses\/|SOURCES\.md$)/.test(file),
    );
    expect(files.sort()).toEqual(Object.keys(EXPECTED).sort());
  });

  test.each(Object.entries(EXPECTED))("%s gives the same events however it is split", async (file, rows) => {
    const random = seeded(file.length);
    const splits = [undefined, ...[30, 100, 400, 3000].map((most) => () => 1 + random(most))];
    const [replies, expectations] = [repliesIn(file), [rows].flat()];
    expect(replies).toHaveLength(expectations.length);
    const provider = await scripted(replies.flatMap((reply) => splits.map((splitBytes) => ({ ...reply, splitBytes }))));
    const model = provider.model(FORMAT_OF[file.split("/")[0]], { maxRetries: 0 });
    const next = async () => {
      const heard = await hear(model);
      return { ...heard, events: undefined, ran: providerCallsIn(heard) };
    };
    for (const expected of expectations) {
      const unsplit = await next();
      expect(unsplit).toMatchObject({ parts: [], unfinished: [], ran: [], last: stop("end"), ...expected });
      for (let turn = 1; turn < splits.length; turn++) expect(await next()).toEqual(unsplit);
    }
  });
});
