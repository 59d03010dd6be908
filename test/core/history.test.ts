import { countTokens } from "gpt-tokenizer";
import { describe, expect, test } from "vitest";
import { createRuntime, type RunEvent } from "../../src/index.ts";
import { extendsRequest } from "../../src/testing/index.ts";
import { edit, finished, harness, untilHangUp, write } from "../support/harness.ts";

const doomed = { call: "write_file", args: '{"path":"../x","content":"abc', unfinished: true };

describe.each(["chat", "anthropic"] as const)("over %s", (format) => {
  test.each(["inline", "native", "text", "classic"] as const)(
    "each request extends the one before it in %s, whatever happens",
    async (flow) => {
      const replies = [
        [{ reasoning: "First, look." }, "Looking.", { call: "list_dir", args: {} }],
        [{ reasoning: "Now write." }, doomed],
        [`${write("a", "x\n")}${edit("a", "absent", "y")}`, { call: "no such tool", args: {} }],
        [{ reasoning: "Half a thou" }, { waitMs: 20 }, { hangUp: "reset" }],
        { pieces: ["\n\n"], stop: "length" },
        [
          { call: "touch_file", args: { path: "b" }, id: "same" },
          { call: "read_file", args: { path: "none" } },
        ],
        "",
        "Touched.",
        [{ call: "touch_file", args: { path: "c" }, id: "same" }],
        "Done.",
      ];
      const h = await harness(replies, { format, flow, provider: { requireReasoningContent: false } });
      const { session } = await h.run();
      expect((await h.run("Again.", { session })).text).toBe("Done.");
      const { requests } = h.provider;
      expect(requests).toHaveLength(replies.length);
      expect(requests.slice(1).map((later, index) => extendsRequest(requests[index], later))).not.toContain(false);
    },
  );

  test("finished reasoning goes back unchanged, unfinished is left out, and a new model gets neither", async () => {
    const cancel = new AbortController();
    const events: RunEvent[] = [];
    const cancelOnceHeard = (word: string) =>
      events.some((event) => event.type === "reasoning" && event.text.includes(word)) && Boolean(cancel.abort());
    const h = await harness(
      [
        [{ reasoning: "FINISHED thought" }, doomed, untilHangUp],
        [{ reasoning: "UNFINISHED thought" }, { until: () => cancelOnceHeard("UNFINISHED") }],
        "Continued.",
        "Switched.",
      ],
      { format },
    );
    const { session, status } = await finished(h.runtime.run("Go.", { abortSignal: cancel.signal }), events);
    expect(status).toBe("cancelled");
    await h.run("Go on.", { session });
    expect(h.provider.requests[2].raw).toContain('"FINISHED thought');
    expect(h.provider.requests[2].raw).not.toContain("UNFINISHED");

    const other = createRuntime({ ...h.options, model: h.provider.model(format === "chat" ? "anthropic" : "chat") });
    expect((await finished(other.run("And on.", { session }))).text).toBe("Switched.");
    expect(h.provider.requests[3].raw).not.toContain("FINISHED");
  });

  test.each([
    ["English", "The harbour was quiet that morning, and nobody on the quay had seen the ferry leave.\n"],
    ["Chinese", "那天早晨港口很安静，码头上没有人看见渡船离开，只有几只海鸥还在桅杆旁边盘旋。\n"],
    [
      "code",
      "export function total(items) {\n  return items.reduce((sum, item) => sum + item.price * item.count, 0);\n}\n",
    ],
  ])("a cut round is charged as an estimate that holds for %s", async (_language, sentence) => {
    const text = sentence.repeat(100);
    const h = await harness([[text, '<act:write_file path="../x">\n', untilHangUp], "Stopping."], {
      format,
      provider: { countTokens },
    });
    const result = await h.run(text);
    const { usage } = result.events.find((event) => event.type === "round.ended");
    const [sent] = h.provider.requests;
    expect([usage.estimated, result.usage.estimated]).toEqual([true, true]);
    for (const ratio of [usage.inputTokens / sent.inputTokens, usage.outputTokens / sent.outputTokens]) {
      expect(ratio).toBeGreaterThan(0.8);
      expect(ratio).toBeLessThan(1.4);
    }
  });
});

test("a new epoch forgets that the model had a whole file", async () => {
  const h = await harness([
    `${write("a", "one\n")}Done.`,
    `${write("a", "two\n")}Done.`,
    write("a", "three\n"),
    "Stopping.",
  ]);
  const { session } = await h.run();
  expect((await h.run("Again.", { session })).outcomes).toEqual(["ok"]);
  const changed = createRuntime({ ...h.options, instructions: "Be brief." });
  expect((await finished(changed.run("Again.", { session }))).outcomes).toEqual(["failed"]);
});

test("a read counts only once its result has reached the model", async () => {
  const batch = [
    { call: "read_file", args: { path: "a" } },
    { call: "write_file", args: { path: "a", content: "new" } },
  ];
  const h = await harness([batch, '<act:redo call="c2"/>\nDone.'], { files: { a: "old" } });
  expect((await h.run()).outcomes).toEqual(["ok", "failed", "ok"]);
});

test("receipts for a great many calls stay short", async () => {
  const h = await harness([Array.from({ length: 500 }, (_, index) => write(`f${index}`, "x\n")).join(""), "Done."]);
  await h.run();
  expect(h.told(1)).toContain("c1 to c500 (500 calls): ok");
  expect(h.told(1).length).toBeLessThan(300);
});

test.each([
  ["inline", ["read_file", "list_dir", "glob", "grep", "run_command", "jobs", "fetch_url", "read_artifact"], true],
  ["text", [], true],
  ["native", expect.arrayContaining(["write_file", "read_file", "finish", "redo"]), false],
  ["classic", expect.not.arrayContaining(["finish"]), false],
] as const)("%s declares its tools in one form only, in under 1,500 tokens", async (flow, declared, teachesTags) => {
  const h = await harness(["Hi."], { flow });
  await h.run();
  const [{ tools, body }] = h.provider.requests;
  const system = body.messages[0].content;
  expect(tools).toEqual(declared);
  expect("tools" in body).toBe(flow !== "text");
  expect(system.includes("Silence means success")).toBe(teachesTags);
  expect(countTokens(system + JSON.stringify(body.tools ?? ""))).toBeLessThan(1500);
});
