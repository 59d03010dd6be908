import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { edit, temporaryFolder, untilHangUp, write } from "../support/harness.ts";
import { command, connect, editing, neverAnswers } from "./support.ts";

const eventually = <Value>(look: () => Value) => expect.poll(look, { timeout: 20_000 });
const read = (path: string) => ({ call: "read_file", args: { path } });
const LINES = Array.from({ length: 30 }, (_, index) => `line ${index + 1}.\n`).join("");

test("a task streams its thoughts, text and calls, and an approval shows the reason and the diff", async () => {
  const replies = [
    [{ reasoning: "Look first." }, "Reading.\n", read("a.txt")],
    edit("a.txt", "line 20.", "twenty"),
    "Changed.",
  ];
  const { session, editor, path, ...folder } = await editing(replies, { files: { "a.txt": LINES } });
  expect(await session.prompt()).toBe("end_turn");

  const diff = { type: "diff", path: path("a.txt"), oldText: LINES, newText: LINES.replace("line 20.", "twenty") };
  expect(folder.read("a.txt")).toBe(diff.newText);
  expect(session.thought()).toBe("Look first.");
  expect(session.said()).toMatch(/^Reading\.\s*Changed\.$/);
  const calls = session.calls();
  expect(calls).toMatchObject([
    { title: "read_file a.txt", kind: "read", status: "completed", locations: [{ path: path("a.txt") }] },
    { title: "edit_file a.txt", kind: "edit", status: "completed", content: [diff] },
  ]);
  const reason = { content: { text: expect.stringContaining("mode:ask") } };
  expect(editor.questions).toMatchObject([{ toolCall: { toolCallId: calls[1].toolCallId, content: [diff, reason] } }]);
  expect(editor.questions[0].options.map(({ optionId, kind }) => `${optionId} ${kind}`)).toEqual([
    "once allow_once",
    "session allow_always",
    "always allow_always",
    "reject reject_once",
  ]);
  expect(editor.events().every(({ jsonrpc }) => jsonrpc === "2.0")).toBe(true);
});

test.each(["reject", "no-such-option"])("the answer %s refuses the call, and the model is told", async (option) => {
  const { session, has, told } = await editing([`${write("a.txt", "one\n")}Saved.`, "Left alone."], {
    answer: () => option,
  });
  expect(await session.prompt()).toBe("end_turn");
  expect(has("a.txt")).toBe(false);
  expect(told(1)).toContain("denied");
  expect(session.calls()).toMatchObject([{ status: "failed" }]);
  expect(session.said()).toBe("Left alone.");
});

test.each([
  ["once", 3],
  ["session", 2],
  ["always", 1],
])("after the answer %s, two appends in one session and one in the next ask %i times", async (option, asked) => {
  const append = '<act:append_file path="log.txt">\nx\n</act:append_file>\n';
  const { session, editor, read } = await editing([`${append}${append}Done.`, `${append}Done.`], {
    answer: () => option,
  });
  await session.prompt();
  await (await editor.open()).prompt();
  expect(read("log.txt")).toBe("x\nx\nx\n");
  expect(editor.questions).toHaveLength(asked);
});

test("a failed command shows its exit code and output, and its question shows all of it", async () => {
  const line = "echo '```' > out.txt\necho broken; exit 3";
  const { session, editor } = await editing([command(line), "It failed."], { flags: ["--sandbox", "none"] });
  await session.prompt();
  expect(editor.questions[0].toolCall.content?.[0]).toMatchObject({ content: { text: `\`\`\`\`\n${line}\n\`\`\`\`` } });
  const [call] = session.calls();
  expect(call).toMatchObject({ kind: "execute", status: "failed" });
  expect(JSON.stringify(call.content)).toMatch(/exit code 3.*broken/);
});

test("diffs cover new, deleted and CRLF files, and mask secrets", async () => {
  const files = { "old.txt": "gone\n", "dos.txt": "key sk-test-0123456789abcdef\r\ntwo\r\n" };
  const replies = [
    `${write("new.txt", "new\n")}<act:delete_file path="old.txt" />\n${edit("dos.txt", "two", "2")}Done.`,
  ];
  const { session, editor, path } = await editing(replies, { files, env: { MY_API_KEY: "sk-test-0123456789abcdef" } });
  await session.prompt();
  const diffs = [
    { path: path("new.txt"), oldText: null, newText: "new\n" },
    { path: path("old.txt"), oldText: "gone\n", newText: "" },
    {
      path: path("dos.txt"),
      oldText: expect.stringMatching(/^key .*\ntwo\n$/),
      newText: expect.stringMatching(/\n2\n$/),
    },
  ];
  for (const calls of [session.calls(), editor.questions.map(({ toolCall }) => toolCall)])
    expect(calls.flatMap(({ content }) => content?.filter(({ type }) => type === "diff"))).toMatchObject(diffs);
  expect(editor.output.stdout).not.toContain("0123456789abcdef");
});

test("a change to a hidden file shows none of what the file held", async () => {
  const replies = ['<act:append_file path=".env">\nDEBUG=1\n</act:append_file>\nDone.', "Done."];
  const { session, editor, read } = await editing(replies, { files: { ".env": "PLACE=under-the-mat\n" } });
  await session.prompt();
  expect(read(".env")).toContain("DEBUG=1");
  expect(JSON.stringify(editor.questions[0].toolCall.content)).toContain("+DEBUG=1");
  expect(editor.output.stdout).not.toContain("under-the-mat");
});

test("a cancel in the middle of a call writes nothing, and the session goes on", async () => {
  const replies = [['Starting.\n<act:write_file path="a.txt">\nhalf', untilHangUp], "Still here."];
  const { session, has } = await editing(replies, { flags: ["--mode", "edit"] });
  const turn = session.prompt();
  await eventually(session.calls).toHaveLength(1);
  await expect(session.prompt("Another.")).rejects.toMatchObject({ code: -32600 });
  await session.cancel();
  expect(await turn).toBe("cancelled");
  expect(has("a.txt")).toBe(false);
  expect(session.calls()).toMatchObject([{ status: "failed" }]);
  expect(await session.prompt("Are you there?")).toBe("end_turn");
  expect(session.said()).toContain("Still here.");
});

test("a cancel that follows its prompt at once is not lost", async () => {
  const { session } = await editing([[untilHangUp]]);
  const [stopReason] = await Promise.all([session.prompt(), session.cancel()]);
  expect(stopReason).toBe("cancelled");
});

test("a cancel withdraws an open question, even if the editor never answers it", async () => {
  let withdrawn: AbortSignal | undefined;
  const answer = (_question: unknown, signal: AbortSignal) => {
    withdrawn = signal;
    return neverAnswers();
  };
  const { session, editor, has } = await editing([write("a.txt", "one\n")], { answer });
  const turn = session.prompt();
  await eventually(() => editor.questions).toHaveLength(1);
  await session.cancel();
  expect(await turn).toBe("cancelled");
  expect(withdrawn?.aborted).toBe(true);
  expect(has("a.txt")).toBe(false);
  expect(session.calls()).toMatchObject([{ status: "failed" }]);
});

test("a question that the editor calls cancelled ends the turn", async () => {
  const { session, has } = await editing([write("a.txt", "one\n")], { answer: () => "cancelled" });
  expect(await session.prompt()).toBe("cancelled");
  expect(has("a.txt")).toBe(false);
});

test.each(["stdin", "SIGTERM"])("when the editor ends it by %s, every run is stored as cancelled", async (how) => {
  const replies = [["Working on it.\n", untilHangUp], write("a.txt", "one\n")];
  const { session, editor, legato, has } = await editing(replies, { answer: neverAnswers });
  session.prompt().catch(() => {});
  await eventually(session.said).toContain("Working");
  (await editor.open()).prompt().catch(() => {});
  await eventually(() => editor.questions).toHaveLength(1);
  if (how === "stdin") editor.child.stdin.end();
  else editor.child.kill("SIGTERM");
  expect(await editor.exited).toMatchObject({ code: 0, stderr: "" });
  expect((await legato(["sessions", "--json"])).stdout.match(/"status":"cancelled"/g)).toHaveLength(2);
  expect(has("a.txt")).toBe(false);
});

test("sessions in two folders work at once, each with its own questions", async () => {
  const other = temporaryFolder();
  const harness = await cliHarness(
    ({ text }) => `${write(text.includes("First") ? "first.txt" : "second.txt", "x\n")}Done.`,
  );
  const editor = await connect(harness, {
    answer: async () => {
      await eventually(() => editor.questions).toHaveLength(2);
      return "once";
    },
  });
  const [first, second] = [await editor.open(), await editor.open(other.root)];
  expect(await Promise.all([first.prompt("First."), second.prompt("Second.")])).toEqual(["end_turn", "end_turn"]);
  expect([harness.list(), other.list()]).toEqual([["first.txt"], ["second.txt"]]);
  expect(Object.fromEntries(editor.questions.map(({ sessionId, toolCall }) => [sessionId, toolCall.title]))).toEqual({
    [first.sessionId]: "write_file first.txt",
    [second.sessionId]: "write_file second.txt",
  });
});

test.each([
  ["max_turn_requests", ["--max-rounds", "1"], [read("a.txt")]],
  ["max_tokens", ["--max-tokens", "1"], [read("a.txt")]],
  ["refusal", [], { pieces: ["No."], stop: "refusal" as const }],
])("a run can stop with %s, and says why", async (stopReason, flags, reply) => {
  const { session } = await editing([reply], { flags, files: { "a.txt": "one\n" } });
  expect(await session.prompt()).toBe(stopReason);
  expect(session.said()).toMatch(/^> \S/m);
});

test("a provider's failure is an error with the cause, and the session goes on", async () => {
  const { session } = await editing([{ status: 401, body: { error: { message: "Not today." } } }, "Now."]);
  await expect(session.prompt()).rejects.toMatchObject({ code: -32603, message: expect.stringContaining("Not today") });
  expect(await session.prompt()).toBe("end_turn");
});

test("with --approvals park the editor is not asked, and is told how to answer", async () => {
  const { session, editor } = await editing([write("a.txt", "one\n"), "Waiting."], { flags: ["--approvals", "park"] });
  expect(await session.prompt()).toBe("end_turn");
  expect(editor.questions).toEqual([]);
  expect(session.calls()).toMatchObject([{ status: "pending" }]);
  expect(session.said()).toContain(`legato resume ${session.sessionId}`);
});

describeBubblewrap("in the sandbox", () => {
  test("a command shows what it changed as a diff, and `legato rollback` undoes it", async () => {
    const replies = [command("sed -i s/one/two/ a.txt"), "Done."];
    const { session, path, legato, ...folder } = await editing(replies, {
      files: { "a.txt": "one\n" },
      flags: ["--mode", "auto"],
    });
    await session.prompt();
    expect(session.calls()[0].content).toContainEqual({
      type: "diff",
      path: path("a.txt"),
      oldText: "one\n",
      newText: "two\n",
    });
    expect((await legato(["rollback", session.sessionId])).code).toBe(0);
    expect(folder.read("a.txt")).toBe("one\n");
  });
});

test("a command's prefix can be allowed for the session", async () => {
  const replies = [command("sh t.sh a"), command("sh t.sh b"), "Done."];
  const h = await cliHarness(replies, { files: { "t.sh": "touch $1" } });
  const editor = await connect(h, { flags: [...h.model, "--sandbox", "none"], answer: () => "prefix-1" });
  await (await editor.open()).prompt();
  expect([editor.questions.length, h.has("a"), h.has("b")]).toEqual([1, true, true]);
});
