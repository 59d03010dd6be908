import { describe, expect, test } from "vitest";
import { recorder } from "../replay/support.ts";
import { harness, untilHangUp, write } from "../support/harness.ts";

const files = { "a.txt": "alpha\n" };
const args = '{"path": "a.txt"}';
const json = `{"name": "read_file", "arguments": ${args}}`;
const invoke = '<invoke name="read_file">\n<parameter name="path">a.txt</parameter>\n</invoke>';
const read = [{ call: "read_file", args: { path: "a.txt" } }];

const markups = {
  Hermes: `<tool_call>${json}</tool_call>`,
  "Qwen, after a sentence": `I will read it. <tool_call>\n${json}\n</tool_call>`,
  "Qwen, left open": '<tool_call>\n{"name": "read_file", "argu',
  "Qwen, with a tool that does not exist": '<tool_call>{"name": "bash", "arguments": {"cmd": "ls"}}</tool_call>',
  "an opener alone": "Let me look.\n<tool_call>",
  SmolLM2: `<tool_call>[${json}]</tool_call>`,
  "Qwen-Coder": "<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>",
  Llama: `<|python_tag|>{"name": "read_file", "parameters": ${args}}`,
  "Llama, bare": `{"type": "function", "name": "read_file", "parameters": ${args}}`,
  "Llama 4": '[read_file(path="a.txt")]',
  Mistral: `[TOOL_CALLS]read_file[ARGS]${args}`,
  "Mistral, as a list": `[TOOL_CALLS] [${json}]`,
  DeepSeek: `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read_file\n\`\`\`json\n${args}\n\`\`\`<｜tool▁call▁end｜>`,
  "DeepSeek's DSML": '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read_file">\n</｜DSML｜invoke>',
  GLM: "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a.txt</arg_value>\n</tool_call>",
  Kimi: `<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>${args}`,
  MiniMax: `<minimax:tool_call>\n${invoke}\n</minimax:tool_call>`,
  "gpt-oss": `<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>${args}<|call|>`,
  Gemma: '<|tool_call>call:read_file{path:<|"|>a.txt<|"|>}<tool_call|>',
  "Gemma, in a fence": '```tool_code\nprint(read_file(path="a.txt"))\n```',
  Claude: `<function_calls>\n${invoke}\n</function_calls>`,
  Command: `<|START_ACTION|>[{"tool_name": "read_file", "parameters": ${args}}]<|END_ACTION|>`,
  Nemotron: `<TOOLCALL>[${json}]</TOOLCALL>`,
  ReAct: `Action: read_file\nAction Input: ${args}`,
  "fenced JSON": `Reading it:\n\`\`\`json\n${json}\n\`\`\``,
  "Legato's own account of an earlier call": `[Called read_file with ${args}]`,
  "a signature": 'read_file("a.txt")',
  "a signature as inline code, and nothing else": '`read_file(path="a.txt")`',
  "a signature in a fence": '```python\nread_file("a.txt")\n```',
  "JSON with the tool as its key": `{"read_file": ${args}}`,
  "GLM, with no arguments": "<tool_call>list_dir</tool_call>",
  "an empty pair of tags": "<tool_call></tool_call>",
  "a mangled tag": '<act>read_file path="a.txt"</act>',
};

describe("a call in the model's own markup", () => {
  test.each(Object.entries(markups))("%s is corrected", async (_family, markup) => {
    const h = await harness([markup, read, "It says alpha."], { files });
    expect(await h.run()).toMatchObject({ status: "done", rounds: 3, outcomes: ["ok"], text: "It says alpha." });
    expect(h.told(1)).toContain("did not run");
  });

  test.each(["inline", "native", "text", "classic"] as const)("fails the run in %s if it persists", async (flow) => {
    const h = await recorder(() => markups.Hermes, { flow });
    const { status, rounds, error, session } = await h.run();
    expect([status, rounds]).toEqual(["stuck", 5]);
    expect(error?.message).toContain("a form that does not run");
    expect(h.told(1)).toContain(flow === "text" ? '<act:read_file path="…"/>' : "a function call");
    await h.expectToReplay(session);
  });

  test("keeps a delete behind it from running", async () => {
    const copy = '<tool_call>{"name": "copy_file", "arguments": {"source": "a.txt", "destination": "b"}}</tool_call>';
    const h = await harness([`${copy}\n<act:delete_file path="a.txt"/>\nMoved.`, "That was an example."], { files });
    expect((await h.run()).outcomes).toEqual(["skipped"]);
    expect(h.list()).toEqual(["a.txt"]);
  });

  test("is only text in a file's body", async () => {
    const h = await harness([`${write("calls.md", `${markups.Hermes}\n`)}Written.`]);
    expect(await h.run()).toMatchObject({ status: "done", rounds: 1 });
    expect(h.read("calls.md")).toBe(`${markups.Hermes}\n`);
  });

  test.each([
    "Qwen wraps each call in <tool_call> tags, and Mistral starts with [TOOL_CALLS] instead.",
    "The parser looks for <tool_call>.",
    `It writes \`<tool_call>${json}</tool_call>\` when it wants a file.`,
    'Like this:\n```\n<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>\n```',
    '```json\n{"name": "glob", "version": "11.0.0"}\n```',
    '{"name": "read_file", "parameters": {"type": "object", "properties": {"path": {"type": "string"}}}}',
    '```python\nglob("*.py")\n```',
    "Qwen wraps calls in <tool_call> and </tool_call> tags.",
    'The parser splits on "<tool_call>" and reads JSON.',
    "It strips <tool_call></tool_call> from the text.",
    "I added it:\n\n    <ToolCallCard call={call} />\n    <Footer />",
    '```xml title="reply.xml"\n<tool_call>{"name": "get_weather", "arguments": {}}</tool_call>\n```',
    "```c#\nvar open = tags.Find(<tool_call>[0]);\n```",
    '```python\nfrom store import write_file\n\nwrite_file("out.txt", "hi")\n```',
    '```python\ndef test_listing():\n    run_command("ls")\n```',
    "<tool_response> is the tag that Qwen uses for results.",
    "I used read_file (twice) and grep: nothing matched.",
  ])("is not seen in the answer %j", async (answer) => {
    expect(await (await harness([answer])).run()).toMatchObject({ status: "done", rounds: 1, text: answer });
  });

  test("is corrected in the reasoning behind a claim, where merely weighing a call is not", async () => {
    const h = await recorder(
      [[{ reasoning: markups.Hermes }, "I have read it."], read, [{ reasoning: json }, "Alpha."]],
      { files },
    );
    const result = await h.run();
    expect(result).toMatchObject({ status: "done", rounds: 3, text: "Alpha." });
    expect(h.told(1)).toContain("Your call of read_file did not run");
    await h.expectToReplay(result.session);
  });

  test.each([
    [{ action: "read_file", path: "a.txt" }, {}],
    [{ steps: [{ tool: "read_file", arguments: { path: "a.txt" } }] }, {}],
    [{ tool: "read_file", args: { path: "a.txt" } }, { args: { type: "object" } }],
    [{ bug: "It splits on <tool_call>{" }, {}],
  ])("is not seen in the structured answer %j", async (output, properties) => {
    const h = await recorder([`\`\`\`json\n${JSON.stringify(output)}\n\`\`\``]);
    const result = await h.run("Plan.", { output: { type: "object", properties } });
    expect(result).toMatchObject({ status: "done", rounds: 1, output });
    await h.expectToReplay(result.session);
  });

  test.each([json, `read_file ${args}`, `<tool_call>{"name": "list_dir"}</tool_call>`])(
    "%s is not taken for a structured answer",
    async (call) => {
      const h = await harness([call, read, '{"says": "alpha"}'], { files });
      expect((await h.run("Read.", { output: { type: "object" } })).output).toEqual({ says: "alpha" });
    },
  );

  test("means nothing where no tool is offered", async () => {
    const h = await harness([markups.Hermes], { workspace: undefined });
    expect(await h.run()).toMatchObject({ status: "done", rounds: 1 });
  });
});

describe("after a call that did not run", () => {
  const fenced = `\`\`\`\n${write("b.txt", "x\n")}\`\`\`\n`;

  test.each([
    ["a claim that it is done", "I have written b.txt."],
    ["the same mistake", fenced],
    ["the same mistake, offered as an example to follow", `Here is an example of how to do it:\n${fenced}`],
    ["finish", [{ call: "finish", args: { message: "Written." } }]],
  ])("%s does not end the run as done", async (_name, reply) => {
    const h = await harness([fenced, ...Array(8).fill(reply)], { flow: "native" });
    expect((await h.run()).status).toBe("stuck");
    expect(h.told(2)).toMatch(/did not run/);
  });

  test("a model that only repeats its receipt has not disowned the call", async () => {
    const h = await harness(({ text }) => (text.includes("receipts") ? text.replace(/<.*?>/, "") : fenced));
    expect((await h.run()).status).toBe("stuck");
  });

  test("the call can still be made after a claim", async () => {
    const h = await harness([fenced, "Done.", `${write("b.txt", "x\n")}Now it is.`]);
    expect(await h.run()).toMatchObject({ status: "done", rounds: 3, outcomes: ["ok"] });
    expect(h.told(2)).toContain("has still not been made");
  });

  test.each([
    ["prose", "That was an example."],
    ["finish", [{ call: "finish", args: { message: "That was an example." } }]],
  ])("an answer that %s calls an example is still the run's answer", async (_name, reply) => {
    const answer = `A request looks like this:\n\`\`\`json\n${json}\n\`\`\``;
    const h = await recorder([answer, reply], { flow: "native" });
    const { text, events, session } = await h.run();
    expect(text).toBe(`${answer}\n\nThat was an example.`);
    expect(events.flatMap((event) => (event.type === "text" ? event.text : [])).join("")).toMatch(
      /looks like.*example/s,
    );
    await h.expectToReplay(session);
  });

  test("a model that says it was an example may show it again", async () => {
    const h = await harness([fenced, `That was an example. A tag looks like this:\n${fenced}`]);
    expect(await h.run()).toMatchObject({ status: "done", rounds: 2, calls: [] });
  });
});

describe.each([
  ["an empty reply", ""],
  ["a blank reply", " \n"],
  ["a reply that only repeats history's stand-in for a cut response", "[interrupted]"],
  ["a reply that is only reasoning", [{ reasoning: "I should write the file." }]],
  ["a reply that is only a think block", "<think>\nI should write the file.\n</think>\n"],
])("%s", (_name, empty) => {
  test("is corrected, before any work and after it", async () => {
    const h = await recorder([empty, write("b.txt", "x\n"), empty, "Written."]);
    const result = await h.run();
    expect(result).toMatchObject({ status: "done", rounds: 4, text: "Written." });
    for (const request of [1, 3]) expect(h.told(request)).toContain("no answer and no call");
    await h.expectToReplay(result.session);
  });

  test("fails the run if it persists", async () => {
    const { status, rounds, error } = await (await harness(() => empty)).run();
    expect([status, rounds]).toEqual(["stuck", 5]);
    expect(error?.message).toContain("empty, or held only reasoning");
  });
});

test("a result that the model made up is no answer", async () => {
  const madeUp = "<tool_response>c1 read_file a.txt</tool_response>";
  const h = await harness([madeUp, read, "It says alpha."], { files });
  expect(await h.run()).toMatchObject({ status: "done", rounds: 3, text: "It says alpha." });
  expect(h.told(1)).toContain("Results come only from Legato");
  expect((await (await harness(() => madeUp)).run()).error?.message).toContain("wrote a tool's result itself");
});

test("a model that stops after a tag is told that it may end", async () => {
  const h = await harness([write("b.txt", "x\n"), "Written."]);
  await h.run();
  expect(h.told(1)).toMatch(/b\.txt: ok\n.*if the task is complete/);
});

test("a body that is wrapped in a tag of its own name is not saved", async () => {
  const holdsOne = "<feed><content>x</content></feed>\n";
  const h = await harness([write("b.txt", "<content>x</content>\n"), `${write("c.xml", holdsOne)}Done.`]);
  expect([(await h.run()).outcomes, h.list()]).toEqual([["invalid", "ok"], ["c.xml"]]);
  expect(h.told(1)).toContain("wrapped in <content>");
});

test("a model that copies the form in its receipt does not make a file of it", async () => {
  const copy = ({ text }) => /<act:write_file path="…">.*/s.exec(text)?.[0] ?? '<act>write_file path="b.txt"';
  const h = await harness(copy, { limits: { maxRounds: 2 } });
  expect([(await h.run()).outcomes, h.list()]).toEqual([["invalid"], []]);
});

describe("a body that was stopped", () => {
  test("by a conflict is to be written again, since continuing it would meet the same conflict", async () => {
    const again = `${write("a.txt", "new\n", ' overwrite="true"')}Done.`;
    const h = await harness([['<act:write_file path="a.txt">\nne', untilHangUp], again], { files });
    expect((await h.run()).outcomes).toEqual(["failed", "ok"]);
    expect(h.told(1)).toMatch(/Conflict.*\n.*write the whole call again/);
    expect(h.told(1)).not.toContain("continue_call");
  });

  test("by a conflict after much had come can be continued with other arguments", async () => {
    const long = "line\n".repeat(500);
    const rest = '<act:continue_call call="c1" overwrite="true">\nend\n</act:continue_call>\nDone.';
    const first = { pieces: [`<act:write_file path="a.txt">\n${long}`, untilHangUp], chunkSize: 10_000 };
    const h = await harness([first, rest], { files });
    await h.run();
    expect(h.told(1)).toContain("As it stands it would be refused again");
    expect(h.read("a.txt")).toBe(`${long}end\n`);
  });

  const closer = "</act:write_file>";
  const stops = [
    ...Array.from(closer, (_, index) => [closer.slice(0, index + 1), "length"] as const),
    ["</", "end"] as const,
  ];
  test.each(stops)("at %j (%s) keeps none of its closing tag", async (part, stop) => {
    const first = { pieces: [`<act:write_file path="b.txt">\nx\n${part}`], stop };
    const h = await harness([first, '<act:continue_call call="c1">\n</act:continue_call>\nDone.']);
    await h.run();
    expect(h.read("b.txt")).toBe("x\n");
  });
});
