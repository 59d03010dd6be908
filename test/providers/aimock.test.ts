import { LLMock } from "@copilotkit/aimock";
import { expect, onTestFinished, test } from "vitest";
import { createModel } from "../../src/providers/index.ts";
import { harness, write } from "../support/harness.ts";

test.each([
  ["compatible/gpt-4o", "/v1"],
  ["anthropic/claude-sonnet-4-6", ""],
  ["openai/gpt-5.2", "/v1"],
  ["google/gemini-2.5-flash", "/v1beta"],
])("%s reads, writes and answers against a mock that others wrote", async (id, path) => {
  // It records and proxies only when given `record`, so every request ends here.
  const mock = new LLMock({ host: "127.0.0.1", port: 0, strict: true, metrics: false, chunkSize: 7 });
  const hasResult = ({ messages }) =>
    messages.some(({ role, content }) => role === "tool" && /ferry at six/.test(content));
  mock.on({ predicate: hasResult }, { content: `${write("copy.txt", "six o'clock\n")}Copied.` });
  mock.onMessage("Copy the time", {
    content: "Reading.",
    toolCalls: [{ name: "read_file", arguments: '{"path":"note.txt"}' }],
  });
  await mock.start();
  onTestFinished(() => mock.stop());

  const model = createModel(id, { baseUrl: mock.url + path, apiKey: "dummy-key", env: {}, maxRetries: 0 });
  const h = await harness([], { model, files: { "note.txt": "ferry at six\n" } });
  const result = await h.run("Copy the time.");
  expect(result).toMatchObject({ status: "done", text: "Copied.", rounds: 2, outcomes: ["ok", "ok"] });
  expect(result.shown).toContain("Reading.");
  expect(h.read("copy.txt")).toBe("six o'clock\n");
  expect(mock.getRequests()).toHaveLength(2);
});
