import { expect, onTestFinished, test } from "vitest";
import { defaultStore } from "../../src/runtime/sessions.ts";
import { cliHarness } from "../support/cli.ts";
import { harness as libraryHarness, temporaryFolder, write } from "../support/harness.ts";
import { connect, editing } from "./support.ts";

test("a session from the command line is listed, replayed in order, and continued with its model", async () => {
  const first = `Before.\n${write("a.txt", "one\n")}<act:todo>\n[x] Write\n</act:todo>\nAfter.`;
  const harness = await cliHarness([first, "It says one."]);
  const { session: sessionId } = (await harness.run([], "Write a.txt.")).last();
  const { agent, thread } = await connect(harness, { flags: [] });
  const cwd = harness.root;

  const listed = { sessionId, cwd, title: "Write a.txt.", updatedAt: expect.any(String) };
  expect(await agent.request("session/list", { cwd })).toEqual({ sessions: [listed] });
  expect(await agent.request("session/list", {})).toEqual({ sessions: [listed] });
  expect(await agent.request("session/list", { cwd: temporaryFolder().root })).toEqual({ sessions: [] });

  const loaded = await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
  expect(loaded.modes?.currentModeId).toBe("ask");
  const session = thread(sessionId);
  expect(session.updates()).toMatchObject([
    { sessionUpdate: "user_message_chunk", content: { text: "Write a.txt." } },
    { sessionUpdate: "agent_message_chunk", content: { text: expect.stringMatching(/^Before\.\s*$/) } },
    { sessionUpdate: "tool_call", kind: "edit" },
    { sessionUpdate: "tool_call_update", status: "completed", content: [{ type: "diff", newText: "one\n" }] },
    { sessionUpdate: "plan", entries: [{ content: "Write" }] },
    { sessionUpdate: "agent_message_chunk", content: { text: expect.stringMatching(/^\s*After\.$/) } },
  ]);
  expect(await session.prompt("What does it say?")).toBe("end_turn");
  expect(harness.provider.requests[1].raw).toContain("Write a.txt.");
});

test("each replayed call shows its own diff, even if a later one writes a file that is named like it", async () => {
  const { session, ...harness } = await editing([`${write("a.txt", "one\n")}${write("c1", "two\n")}Done.`]);
  await session.prompt();
  const later = await connect(harness);
  await later.agent.request("session/load", { sessionId: session.sessionId, cwd: harness.root, mcpServers: [] });
  const diffs = ["one\n", "two\n"].map((newText) => ({ content: [{ type: "diff", newText }] }));
  expect(session.calls()).toMatchObject(diffs);
  expect(later.thread(session.sessionId).calls()).toMatchObject(diffs);
});

test("a replay leaves out the prose that was withheld after a failed call", async () => {
  const replies = [`${write("a.txt", "one\n")}I have saved it.`, "It was refused."];
  const { session, editor, ...harness } = await editing(replies, { answer: () => "reject" });
  await session.prompt();
  const later = await connect(harness);
  await later.agent.request("session/load", { sessionId: session.sessionId, cwd: harness.root, mcpServers: [] });
  expect(later.thread(session.sessionId).said()).toBe("It was refused.");
  expect(later.thread(session.sessionId).calls()).toMatchObject([{ status: "failed" }]);
});

test("a closed session takes no prompt until it is resumed, in its own folder, with no replay", async () => {
  const { session, editor, root } = await editing(["One.", "Two."]);
  const { sessionId } = session;
  await session.prompt();
  await editor.agent.request("session/close", { sessionId });
  await expect(session.prompt()).rejects.toMatchObject({ code: -32002 });
  const elsewhere = editor.agent.request("session/resume", { sessionId, cwd: temporaryFolder().root });
  await expect(elsewhere).rejects.toMatchObject({ code: -32602, message: expect.stringContaining(root) });
  await editor.agent.request("session/resume", { sessionId, cwd: root });
  await session.prompt();
  expect(session.said()).toBe("One.Two.");
});

test("a long list comes in pages, without the sessions that have no prompt", async () => {
  const harness = await cliHarness();
  const env = { PATH: process.env.PATH, LEGATO_HOME: harness.home.root };
  const store = defaultStore(env);
  onTestFinished(() => store.close());
  const { run, runtime } = await libraryHarness(() => "Done.", { store, env });
  const ids = Array.from({ length: 53 }, (_, index) => `s${index}`);
  await runtime.session("outside").call("list_dir", {});
  for (const session of ids) await run("Hello.", { session });

  const { agent } = await connect(harness);
  const first = await agent.request("session/list", {});
  const second = await agent.request("session/list", { cursor: first.nextCursor });
  expect([first.sessions.length, second.nextCursor]).toEqual([50, undefined]);
  expect([...first.sessions, ...second.sessions].map(({ sessionId }) => sessionId).sort()).toEqual(ids.sort());
});
