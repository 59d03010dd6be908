import { expect, test } from "vitest";
import { createModel } from "../../src/index.ts";
import { recorder } from "../replay/support.ts";
import { harness } from "../support/harness.ts";
import { ask, hear, scripted, user } from "./harness.ts";

const ollama = (url: string, options = {}) => createModel("ollama/mine", { baseUrl: `${url}/v1`, env: {}, ...options });
const words = (count: number) => "word ".repeat(count);

test("the window is asked for, the user is told that it is small, and no request passes it", async () => {
  const read = (index: number) => [{ call: "read_file", args: { path: `${index}.md` } }];
  const provider = await scripted(
    ({ tools }, index) => (tools.length === 0 ? "Files were read." : index < 4 ? read(index) : "Done."),
    { ollamaWindow: 4096 },
  );
  const files = Object.fromEntries([0, 1, 2, 3].map((index) => [`${index}.md`, `${words(20)}\n`.repeat(60)]));
  const h = await recorder([], { model: ollama(provider.url), files });
  const run = await h.run();
  expect(run.status).toBe("done");
  expect(run.events).toContainEqual(
    expect.objectContaining({ message: expect.stringMatching(/4,096.*OLLAMA_CONTEXT_LENGTH/) }),
  );
  expect(run.events.map(({ type }) => type)).toContain("context.compacted");
  expect(Math.max(...provider.requests.map(({ inputTokens }) => inputTokens))).toBeLessThanOrEqual(4096);
  await h.expectToReplay(run.session);
});

test.each([{}, { contextWindow: 100_000 }])(
  "with the limits %j, a prompt that would be cut is not sent",
  async (limits) => {
    const provider = await scripted(["Done."], { ollamaWindow: 4096 });
    const run = await (await harness([], { model: ollama(provider.url), limits })).run(words(6000));
    expect(run).toMatchObject({ status: "failed", error: { code: "contextWindow" } });
    expect(provider.requests).toEqual([]);
  },
);

test("a cut that the estimate did not foresee is an overflow, and no answer", async () => {
  const provider = await scripted(["Done."], { ollamaWindow: 4096, countTokens: (text) => text.length });
  const { last } = await hear(ollama(provider.url), ask([user(words(3000))]));
  expect(last).toMatchObject({ failure: { kind: "overflow", message: expect.stringContaining("read only 2,050") } });
});

test("a server that does not tell its window is still used", async () => {
  const model = ollama((await scripted(["Hi"])).url);
  await model.refreshContextWindow?.(new AbortController().signal);
  expect(model.contextWindow).toBeUndefined();
  expect((await hear(model, ask([user(words(6000))]))).last).toMatchObject({ reason: "end" });
});
