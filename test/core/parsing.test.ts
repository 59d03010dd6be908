import { describe, expect, test } from "vitest";
import { append, edit, harness, untilHangUp, write } from "../support/harness.ts";

const formats = ["chat", "anthropic"] as const;

test("a closing tag inside a line is part of the body", async () => {
  const body = 'const end = "</act:write_file>";\nrun();\n';
  const h = await harness([`${write("a.ts", body)}Done.`]);
  expect(await h.run()).toMatchObject({ status: "done", rounds: 1 });
  expect(h.read("a.ts")).toBe(body);
});

describe("a closing tag alone on a line of the body", () => {
  const example = '<act:delete_file path="keep.txt"/>\n';
  const body = `Close it so:\n</act:write_file>\n${example}`;
  const marked = `<act:write_file path="doc.md" act:end="X7">\n${body}</act:write_file X7>\nDone.`;

  test("undoes the short write and the example behind it, and says so", async () => {
    let between: unknown;
    const h = await harness(
      (_request, index) => {
        if (index === 1) between = [h.list(), h.read("keep.txt")];
        const early = `${write("first.md", "1\n")}<act:write_file path="doc.md">\n${body}`;
        return index === 0 ? [early, { until: () => !h.has("keep.txt") }, "</act:write_file>\n", untilHangUp] : marked;
      },
      { files: { "keep.txt": "mine" } },
    );
    expect(await h.run()).toMatchObject({ status: "done", rounds: 2, text: "Done." });
    expect(between).toEqual([["first.md", "keep.txt"], "mine"]);
    expect(h.told(1)).toMatch(
      /body of c2 .* cut short[\s\S]*c1 write_file first.md: ok[\s\S]*c2 write_file doc.md: undone[\s\S]*c3 .*undone/,
    );
    expect(h.read("doc.md")).toBe(body);
  });

  test("blames the outer write when the example is a write too", async () => {
    const outer = `<act:write_file path="doc.md">\nintro\n</act:write_file>\n${write("example.txt", "x\n")}`;
    const h = await harness([
      [outer, { until: () => h.has("example.txt") }, "</act:write_file>\n", untilHangUp],
      "Sorry.",
    ]);
    await h.run();
    expect(h.told(1)).toContain("body of c1");
    expect(h.list()).toEqual([]);
  });

  test("never starts the example if the stray closer is already there", async () => {
    const h = await harness([write("doc.md", body), "Sorry."], {
      files: { "keep.txt": "mine" },
      provider: { chunkSize: 1000 },
    });
    expect((await h.run()).outcomes).toEqual(["skipped", "skipped"]);
    expect(h.list()).toEqual(["keep.txt"]);
  });
});

test("a wrong closer makes the call invalid, and nothing is written", async () => {
  const h = await harness([
    [`<act:write_file path="a.js">\nx()\n</file>\nNext file:\n${write("b.js", "y()\n")}`, untilHangUp],
    "Sorry.",
  ]);
  expect((await h.run()).outcomes).toEqual(["invalid"]);
  expect(h.list()).toEqual([]);
  expect(h.told(1)).toContain("If you forgot </act:write_file>");
});

test.each(["</write_file>\nI wrote it.", "</act:write_file> Done."])(
  "a body that ends in %j is not kept as a draft",
  async (ending) => {
    const h = await harness([`<act:write_file path="a.js">\nx()\n${ending}`, "Sorry."]);
    expect((await h.run()).outcomes).toEqual(["invalid"]);
    expect(h.told(1)).not.toContain("draft");
  },
);

describe("quoted calls", () => {
  const call = write("no.txt", "x\n");
  const quotings = {
    "a backtick fence": `\`\`\`\n${call}\`\`\`\n`,
    "a tilde fence": `~~~xml\n${call}~~~\n`,
    "nested fences": `\`\`\`\`\n\`\`\`\n${call}\`\`\`\n${call}\`\`\`\`\n`,
    "a blockquote": call.replace(/^(?=.)/gm, "> "),
    "an indent": call.replace(/^(?=.)/gm, "    "),
  };

  test.each(Object.entries(quotings))(
    "one in %s does not run, a real one after it does, and the model is told",
    async (_name, quoted) => {
      const h = await harness([`${quoted}${write("yes.txt", "y\n")}Done.`, "That was an example."]);
      expect(await h.run()).toMatchObject({ status: "done", rounds: 2, outcomes: ["ok"] });
      expect(h.list()).toEqual(["yes.txt"]);
      expect(h.told(1)).toContain('<act:write_file path="no.txt"> did not run');
    },
  );

  test("one in inline code is only prose", async () => {
    const reply = 'Write `<act:write_file path="no.txt">x</act:write_file>` to save.';
    const h = await harness([reply]);
    expect(await h.run()).toMatchObject({ rounds: 1, text: reply, calls: [] });
  });

  test("the user's text and tool results are never scanned", async () => {
    const h = await harness([[{ call: "read_file", args: { path: "notes.md" } }], "Read."], {
      files: { "notes.md": call },
    });
    expect((await h.run(call)).outcomes).toEqual(["ok"]);
    expect(h.list()).toEqual(["notes.md"]);
  });

  test("a different near miss is told too", async () => {
    const h = await harness([
      quotings["a backtick fence"],
      `  ${write("b.txt", "x\n")}I wrote b!`,
      "Those were examples.",
    ]);
    expect((await h.run()).rounds).toBe(3);
  });

  test.each(['<act:delete_file path="a.txt"/>', '<act:move_file source="a.txt" destination="b.txt"/>'])(
    "%s behind a near miss is skipped",
    async (removal) => {
      const h = await harness(
        [`  <act:copy_file source="a.txt" destination="c.txt"/>\n${removal}\nDone.`, "It was an example."],
        {
          files: { "a.txt": "a" },
        },
      );
      expect((await h.run()).outcomes).toEqual(["skipped"]);
      expect(h.list()).toEqual(["a.txt"]);
    },
  );
});

describe("calls in reasoning", () => {
  const call = append("log.txt", "one\n");
  const channels = {
    "a reasoning channel": { reasoning: `Plan:\n${call}` },
    "<think>": `<think>\nPlan:\n${call}</think>\n`,
  };

  describe.each(Object.entries(channels))("in %s", (_name, thought) => {
    test.each([false, true])("one repeated in the answer runs once (reasoningCalls: %s)", async (reasoningCalls) => {
      const h = await harness([[thought, `${call}Done.`]], { reasoningCalls });
      expect(await h.run()).toMatchObject({ status: "done", rounds: 1, shown: "Done." });
      expect(h.read("log.txt")).toBe("one\n");
    });

    test("one only there does not run, and the model is corrected", async () => {
      const h = await harness([
        [thought, "Done."],
        [thought, "That was an example."],
      ]);
      expect(await h.run()).toMatchObject({ rounds: 2, calls: [] });
      expect(h.told(1)).toContain("it was in your reasoning");
      expect(h.list()).toEqual([]);
    });
  });

  test("with reasoningCalls, the prompt teaches them and receipts restate them", async () => {
    const h = await harness([[{ reasoning: `${call}${edit("none.txt", "a", "b")}` }, untilHangUp], "Stopping."], {
      reasoningCalls: true,
    });
    await h.run();
    expect(h.provider.requests[0].raw).toContain("Tags in your reasoning run too");
    expect(h.told(1)).toMatch(/c2 edit_file none.txt: failed[\s\S]*c1 append_file log.txt: ok/);
  });

  test("an orphan </think> cuts and reports what ran, and is expected from then on", async () => {
    const h = await harness([
      [call, { until: () => h.has("log.txt") }, "</think>\n", untilHangUp],
      `${write("draft.txt", "x\n")}</think>\n${write("real.txt", "y\n")}Done.`,
    ]);
    expect(await h.run()).toMatchObject({ status: "done", text: "Done." });
    expect(h.told(1)).toMatch(/<\/think> without opening[\s\S]*c1 append_file log.txt: ok/);
    expect(h.list()).toEqual(["log.txt", "real.txt"]);
  });
});

test("chunk boundaries change no call, file or visible text", async () => {
  const reply = `If a < b 汉字\n${write("汉.txt", "🙂 <b>\n")}so\n${append("汉.txt", "end")}Bye 🙂 <ac`;
  const pacings = [
    { chunkSize: 1, splitBytes: 1 },
    ...[2, 3, 5, 7, 11, 500].map((size) => ({ chunkSize: size, splitBytes: size * 9 })),
  ];
  for (const provider of pacings) {
    const h = await harness([reply], { provider });
    expect(await h.run()).toMatchObject({ outcomes: ["ok", "ok"], shown: "If a < b 汉字\nso\nBye 🙂 <ac" });
    expect(h.read("汉.txt")).toBe("🙂 <b>\nend");
  }
});

describe.each(formats)("native arguments over %s", (format) => {
  const finish = { call: "finish", args: { message: "Done." } };

  test("a path counts only once its quote has closed", async () => {
    // A file named "li" would doom a write beneath it, and would conflict with a write to it.
    const pieces = [
      { call: "write_file", args: '{"path":"li', unfinished: true },
      { until: () => h.saw("call.opened") },
      { moreArgs: 'b/util.ts","content":"x"}' },
    ];
    const h = await harness([[...pieces, { call: "write_file", args: '{"content":"y","path":"b.ts"}' }, finish]], {
      format,
      files: { "li/keep": "" },
    });
    expect((await h.run()).outcomes).toEqual(["ok", "ok", "ok"]);
    expect([h.read("lib/util.ts"), h.read("b.ts")]).toEqual(["x", "y"]);
  });

  test.each([
    ['{"path":"a","content":"x","path":"b"}', "same key twice"],
    ['{"path":"a","content":"x","p\\u0061th":"b"}', "same key twice"],
    ['{"path":"a","content":"x",}', "not valid JSON"],
    [`{"path":"a","content":${"[".repeat(5000)}${"]".repeat(5000)}}`, "nest more than"],
  ])("malformed arguments are refused (%#)", async (args, cause) => {
    const h = await harness([[{ call: "write_file", args }, finish], "Sorry."], { format });
    expect((await h.run()).outcomes[0]).toBe("invalid");
    expect(h.told(1)).toContain(cause);
    expect(h.list()).toEqual([]);
  });
});

describe.each(formats)("a cut-off call over %s", (format) => {
  const files = { "app.ts": "original\n".repeat(400) };
  const half = "new line\n".repeat(90);
  const beginnings = {
    inline: [write("first.txt", "1\n"), `<act:write_file path="app.ts" overwrite="true">\n${half}`],
    native: [
      { call: "write_file", args: { path: "first.txt", content: "1\n" } },
      {
        call: "write_file",
        args: `{"path":"app.ts","overwrite":true,"content":${JSON.stringify(half).slice(0, -1)}`,
        unfinished: true,
      },
    ],
  };

  describe.each(Object.entries(beginnings))("%s", (_form, pieces) => {
    test.each([
      [{ pieces, stop: "length" }, "output limit"],
      [[...pieces, { hangUp: "close" }], "connection dropped"],
      [[...pieces, { hangUp: "reset" }], "connection dropped"],
    ])("leaves the original, and gives the cause (%#)", async (reply, cause) => {
      const h = await harness([reply, "Stopping."], { format, files });
      expect((await h.run()).outcomes).toEqual(["ok", "incomplete"]);
      expect(h.read("app.ts")).toBe(files["app.ts"]);
      expect(h.told(1)).toContain(cause);
      expect(h.told(1)).toContain("c1 write_file first.txt: ok");
    });

    test("leaves the original on cancel", async () => {
      const cancel = new AbortController();
      const h = await harness(
        [[...pieces, { until: () => h.saw("call.opened", "c2") && h.has("first.txt") && Boolean(cancel.abort()) }]],
        { format, files },
      );
      expect(await h.run("Go.", { abortSignal: cancel.signal })).toMatchObject({
        status: "cancelled",
        outcomes: ["ok", "incomplete"],
      });
      expect(h.read("app.ts")).toBe(files["app.ts"]);
    });
  });

  test("cut-off JSON is never completed and run", async () => {
    const call = { call: "run_command", args: { command: "touch ran" }, unfinished: true };
    const h = await harness([[call], "Stopping."], { format, policy: { mode: "auto", sandbox: "none" } });
    expect((await h.run()).outcomes).toEqual(["incomplete"]);
    expect(h.list()).toEqual([]);
  });
});

describe("a file larger than one reply", () => {
  const lines = (from: number, to: number) =>
    Array.from({ length: to - from + 1 }, (_, index) => `line ${from + index}\n`).join("");
  const cutOff = (...pieces) => ({ pieces, stop: "length" });
  const first = cutOff(`<act:write_file path="doc.md">\n${lines(1, 1000)}`);

  test("is continued with no repeats, though the model repeats a line and restarts the tag", async () => {
    const h = await harness([
      first,
      cutOff(`<act:continue_call call="c1">\n${lines(1000, 2000)}line 20`),
      `${write("doc.md", lines(2000, 3000))}Done.`,
      "Done.",
    ]);
    expect((await h.run()).outcomes).toEqual(["incomplete", "incomplete", "ok"]);
    expect(h.told(1)).toContain(
      'line 1000\n\n[end of draft] Send only the rest, from the very next character, with continue_call call="c1"',
    );
    expect(h.read("doc.md")).toBe(lines(1, 3000));
  });

  test("a restarted tag that holds only a later part is pointed out", async () => {
    const h = await harness([first, `${write("doc.md", lines(1001, 1100))}Done.`, "Oh."]);
    expect((await h.run()).rounds).toBe(3);
    expect(h.told(2)).toContain("does not begin as the draft of c1 did");
  });

  test("text that repeats by nature is not taken for an overlap", async () => {
    const row = "0,0,0,same row\n";
    const h = await harness([
      cutOff(`<act:write_file path="a.csv">\n${row.repeat(5)}`),
      `<act:continue_call call="c1">\n${row.repeat(7)}</act:continue_call>\nDone.`,
    ]);
    await h.run();
    expect(h.read("a.csv")).toBe(row.repeat(12));
  });

  test("a native call is continued from the middle of an escape", async () => {
    const h = await harness([
      [{ call: "write_file", args: '{"path":"a.txt","content":"one\\ntwo \\ud83d\\ude', unfinished: true }],
      [
        { call: "continue_call", args: { call: "c1", content: "🙂\n" } },
        { call: "finish", args: {} },
      ],
    ]);
    expect((await h.run()).rounds).toBe(2);
    expect(h.read("a.txt")).toBe("one\ntwo 🙂\n");
  });

  test("retries that add nothing stop", async () => {
    const h = await harness((_request, index) => (index === 0 ? first : cutOff('<act:continue_call call="c1">\n')));
    expect(await h.run()).toMatchObject({ status: "stuck", rounds: 6 });
    expect(h.list()).toEqual([]);
  });
});

test("a silent provider is shown, abandoned after bounded retries, and its late data changes nothing", async () => {
  const late = [
    { call: "write_file", args: "", unfinished: true },
    untilHangUp,
    { moreArgs: '{"path":"a","content":"x"}' },
  ];
  const h = await harness(() => late, { limits: { idleTimeoutMs: 300, maxReconnects: 1 } });
  const result = await h.run();
  expect(result).toMatchObject({ status: "failed", rounds: 2, error: { code: "idleTimeoutMs" } });
  expect(result.events).toContainEqual(expect.objectContaining({ type: "notice", kind: "waiting" }));
  await Promise.all(h.provider.requests.map((request) => request.done));
  expect(h.list()).toEqual([]);
});

describe("a big body in tiny chunks", () => {
  const body = "0123456789abcde\n".repeat(131_072);

  test("arrives whole, with few progress events", async () => {
    const h = await harness([`${write("big.txt", body)}Done.`], { provider: { chunkSize: 8 } });
    const { events } = await h.run();
    expect(h.read("big.txt") === body).toBe(true);
    expect(events.length).toBeLessThan(1000);
  });

  test("can be cancelled in the middle", async () => {
    const cancel = new AbortController();
    const h = await harness([write("big.txt", body)], { provider: { chunkSize: 8 } });
    const run = h.runtime.run("Go.", { abortSignal: cancel.signal });
    for await (const event of run) if (event.type === "call.opened") cancel.abort();
    await h.provider.requests[0].done;
    expect((await run.result).status).toBe("cancelled");
    expect(h.provider.requests[0].sentText.length).toBeLessThan(body.length / 2);
  });
});

test.each([
  ["inline", [write("a.txt", "x".repeat(5000)), untilHangUp]],
  ["native", [{ call: "write_file", args: { path: "a.txt", content: "x".repeat(5000) } }, untilHangUp]],
])("an oversized %s body is invalid and is explained", async (_form, reply) => {
  const h = await harness([reply, "Sorry."], { limits: { maxBodyBytes: 1000 } });
  expect((await h.run()).outcomes).toEqual(["invalid"]);
  expect(h.told(1)).toContain("over the limit of 1000 bytes");
  expect(h.list()).toEqual([]);
});
