import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Reply } from "../../src/testing/index.ts";
import { hear, scripted, seeded } from "./harness.ts";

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
const LOOKUPS = [whole("lookup_harbor_label", "{}"), whole("lookup_orchard_label", "{}")];

/** Unless a row says otherwise: no parts, nothing unfinished, and a clean stop. */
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
    ],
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
};

function replyFrom(file: string): Extract<Reply, { status: number }> {
  const content = readFileSync(join(folder ?? "", file), "utf8");
  const status = /\.(\d{3})\.json$/.exec(file)?.[1];
  if (status) return { status: Number(status), body: content };
  const body = file.endsWith(".chunks.txt") ? content.replace(/^.+$/gm, "data: $&\n") : content;
  return { status: 200, headers: { "content-type": "text/event-stream" }, body };
}

describe.skipIf(!folder)("recorded streams (set LEGATO_RECORDED_STREAMS)", () => {
  test("every recording has an expectation", () => {
    const files = ["openai-chat", "anthropic"].flatMap((name) =>
      readdirSync(join(folder ?? "", name)).map((file) => `${name}/${file}`),
    );
    expect(files.sort()).toEqual(Object.keys(EXPECTED).sort());
  });

  test.each(Object.entries(EXPECTED))("%s gives the same events however it is split", async (file, expected) => {
    const random = seeded(file.length);
    const splits = [undefined, ...[30, 100, 400, 3000].map((most) => () => 1 + random(most))];
    const provider = await scripted(splits.map((splitBytes) => ({ ...replyFrom(file), splitBytes })));
    const model = provider.model(file.startsWith("anthropic") ? "anthropic" : "chat", { maxRetries: 0 });
    const { events: _, ...unsplit } = await hear(model);
    expect(unsplit).toMatchObject({ parts: [], unfinished: [], last: stop("end"), ...expected });
    for (let turn = 1; turn < splits.length; turn++) {
      expect(await hear(model)).toEqual({ ...unsplit, events: expect.any(Array) });
    }
  });
});
