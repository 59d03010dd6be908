import { expect, test } from "vitest";
import { createModel, createRuntime } from "../../src/index.ts";
import { recorder } from "../replay/support.ts";
import { cliHarness } from "../support/cli.ts";
import { finished, harness, scripted } from "../support/harness.ts";
import { NOTE, obedient } from "../support/obedient.ts";
import { bridged } from "./ai-sdk-models.ts";
import { hear } from "./harness.ts";

const at = (url: string, id: string, options = {}) =>
  createModel(id, { baseUrl: url, apiKey: "dummy", env: {}, ...options });
const files = { "seed.md": "the seed" };

test.each([
  ["anthropic", (url) => at(url, "anthropic/claude-sonnet-5-5")],
  ["OpenRouter", (url) => at(url, "openrouter/anthropic/claude-opus-5.5")],
  ["the AI SDK", (url) => bridged(url, "anthropic", { maxOutputTokens: 1000 }, "claude-fable-5-1")],
])("through %s, a model that hides text between calls loses no call, and its note is shown", async (_, modelAt) => {
  const provider = await scripted({ replies: obedient });
  const h = await recorder([], { model: modelAt(provider.url), files });
  const run = await h.run();
  expect(run).toMatchObject({ status: "done", text: "I wrote a.md" });
  expect(h.read("a.md")).toBe("A\n");
  expect(run.events.filter(({ type }) => type === "note" || type === "notice")).toEqual([{ type: "note", text: NOTE }]);
  await h.expectToReplay(run.session);
});

test("the scripted Claude does lose a tag, if Legato is told that it does not", async () => {
  const provider = await scripted({ replies: obedient });
  const h = await harness([], {
    model: at(provider.url, "anthropic/claude-sonnet-5-5", { hidesInterimText: false }),
    files,
  });
  expect((await h.run()).text).toBe("I wrote a.md");
  expect(h.has("a.md")).toBe(false);
});

test.each([
  ["anthropic/claude-opus-5-6", true],
  ["anthropic/claude-sonnet-6", true],
  ["anthropic/claude-sonnet-5-10-20270301", true],
  ["anthropic/claude-mythos-5-1", true],
  ["anthropic/claude-fable-5", true],
  ["compatible/us.anthropic.claude-sonnet-5-5-v1:0", true],
  ["compatible/publishers/anthropic/models/claude-opus-5-5@20261001", true],
  ["openrouter/anthropic/claude-5.5-sonnet:thinking", true],
  ["openrouter/~anthropic/claude-sonnet-latest", true],
  ["anthropic/claude-sonnet-5", false],
  ["anthropic/claude-opus-5-20260601", false],
  ["anthropic/claude-haiku-5-5", false],
  ["compatible/anthropic.claude-sonnet-4-6-v1:0", false],
  ["anthropic/claude-3-7-sonnet-latest", false],
  ["deepseek/deepseek-flash", false],
])("%s hides text between calls: %s", (id, hides) => {
  expect(at("http://127.0.0.1:1", id).hidesInterimText).toBe(hides);
});

test.each([
  [{ flow: "inline" }, true],
  [{ flow: "text", policy: { mode: "edit", providerTools: [{ kind: "web_search" }] } }, true],
  [{ flow: "text" }, false],
])("%j gives way to the native flow, with a notice: %s", async (options, givesWay) => {
  const provider = await scripted({ replies: ["Hello."] });
  const h = await harness([], { model: at(provider.url, "anthropic/claude-sonnet-5-5"), ...options });
  const { events } = await h.run();
  expect(provider.requests[0].tools.includes("write_file")).toBe(givesWay);
  expect(events.some((event) => event.type === "notice" && /would lose calls/.test(event.message))).toBe(givesWay);
});

test("a fallback that hides text loses no call when it takes over", async () => {
  const [down, up] = [await scripted({ replies: [{ status: 503 }] }), await scripted({ replies: obedient })];
  const model = down.model("chat", { maxRetries: 0 });
  const h = await harness([], { model, fallback: [at(up.url, "anthropic/claude-opus-5-5")], files });
  expect((await h.run()).status).toBe("done");
  expect(h.read("a.md")).toBe("A\n");
});

test("a session that began with tags loses no call when it is resumed with such a model", async () => {
  const h = await harness((request, index) => (index === 0 ? { status: 401 } : obedient(request)), { files });
  const { session } = await h.run();
  const runtime = createRuntime({ ...h.options, model: at(h.provider.url, "anthropic/claude-sonnet-5-5") });
  expect((await finished(runtime.resume(session))).status).toBe("done");
  await runtime.close();
  expect(h.provider.requests.map(({ tools }) => tools.includes("write_file"))).toEqual([false, true, true]);
  expect(h.read("a.md")).toBe("A\n");
});

test("the command writes the file and prints the note, apart from the answer", async () => {
  const h = await cliHarness(obedient, { files });
  const model = ["-m", "anthropic/claude-sonnet-5-5", "--base-url", h.provider.url];
  const { code, stdout, stderr } = await h.legato(["run", ...model, "--mode", "edit", "Write a.md"]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: "I wrote a.md\n" });
  expect(stderr).toContain(NOTE);
  expect(h.read("a.md")).toBe("A\n");
});

test.each(["thinking.adaptive.display: Input should be 'omitted'", "invalid beta flag"])(
  "a gateway that refuses progress notes with %j is asked without them",
  async (message) => {
    const refusal = { status: 400, body: { error: { message } } };
    const provider = await scripted({ replies: [refusal, "Hi"] });
    expect((await hear(at(provider.url, "anthropic/claude-sonnet-5-5"))).failure).toBeUndefined();
    expect(provider.requests.map(({ body }) => body.thinking)).toEqual([
      { type: "adaptive", display: "updates" },
      undefined,
    ]);
  },
);

test("the user's own setting for thinking stands", async () => {
  const provider = await scripted({ replies: ["Hi"] });
  const thinking = { type: "between_tools" };
  await hear(at(provider.url, "anthropic/claude-sonnet-5-5", { body: { thinking } }));
  expect(provider.requests[0].body.thinking).toEqual(thinking);
});
