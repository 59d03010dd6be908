import { expect, test } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { write } from "../support/harness.ts";
import { byAgent, task } from "../tasks/support.ts";
import { connect, editing } from "./support.ts";

const todo = (list: string) => `<act:todo>\n${list}\n</act:todo>\n`;

test("the to-do list is the editor's plan, and no tool call", async () => {
  const { session } = await editing([`${todo("[x] Read\n[>] Write\n[ ] Test")}Under way.`]);
  await session.prompt();
  expect(session.updates().filter(({ sessionUpdate }) => sessionUpdate === "plan")).toMatchObject([
    {
      entries: [
        { content: "Read", status: "completed" },
        { content: "Write", status: "in_progress" },
        { content: "Test", status: "pending" },
      ],
    },
  ]);
  expect(session.calls()).toEqual([]);
});

test("a sub-agent's question reaches the editor, and its session is not listed", async () => {
  const replies = byAgent({ root: [[task("ALPHA", true)], "Done."], ALPHA: [`${write("a.txt", "one\n")}Wrote it.`] });
  const { session, editor, has } = await editing(replies, { answer: () => "once" });
  expect([await session.prompt(), has("a.txt"), session.said()]).toEqual(["end_turn", true, "Done."]);
  expect(editor.questions).toMatchObject([{ toolCall: { kind: "edit" } }]);
  expect(session.calls().map(({ status }) => status)).toEqual(["completed", "completed"]);
  expect((await editor.agent.request("session/list", {})).sessions).toHaveLength(1);
});

test("a session that starts read-only refuses a write, and makes it once the mode is edit", async () => {
  const replies = [write("a.txt", "one\n"), "I cannot.", `${write("a.txt", "one\n")}Done.`];
  const { session, editor, has } = await editing(replies, { flags: ["--mode", "read-only"] });
  expect(session.modes?.currentModeId).toBe("read-only");
  expect(session.modes?.availableModes.map(({ id }) => id)).toEqual(["plan", "read-only", "ask", "edit", "auto"]);
  await session.prompt();
  expect(has("a.txt")).toBe(false);
  await session.setMode("edit");
  await session.prompt("Try again.");
  expect(has("a.txt")).toBe(true);
  expect(editor.questions).toEqual([]);
});

test("an accepted plan is carried out in the same turn, in the mode that was chosen", async () => {
  const replies = [write("early.txt", "x\n"), "1. Write a.txt.", `${write("a.txt", "one\n")}Done.`];
  const { session, editor, list, told } = await editing(replies, { answer: () => "edit" });
  await session.setMode("plan");
  expect(await session.prompt()).toBe("end_turn");
  expect(told(0)).toContain("Mode: plan");
  expect(list()).toEqual(["a.txt"]);
  expect(editor.questions).toMatchObject([{ toolCall: { kind: "switch_mode" } }]);
  expect(session.updates()).toContainEqual({ sessionUpdate: "current_mode_update", currentModeId: "edit" });
  expect(session.calls().map(({ kind, status }) => `${kind} ${status}`)).toEqual([
    "edit failed",
    "switch_mode completed",
    "edit completed",
  ]);
});

test.each([
  ["plan", "end_turn"],
  ["cancelled", "cancelled"],
])("the answer %s to a plan leaves the session planning", async (option, stopReason) => {
  const { session, editor, provider } = await editing(["1. One way.", "1. Another way."], { answer: () => option });
  await session.setMode("plan");
  expect(await session.prompt()).toBe(stopReason);
  expect(provider.requests).toHaveLength(1);
  await session.prompt("Find another way.");
  expect(editor.questions.map(({ toolCall }) => toolCall.kind)).toEqual(["switch_mode", "switch_mode"]);
});

test("a mode above the organisation's limit is neither offered nor taken", async () => {
  const harness = await cliHarness(["1. Write."]);
  harness.home.put("organisation.yaml", "mode: ask\n");
  const env = { LEGATO_ORG_POLICY: harness.home.path("organisation.yaml") };
  const editor = await connect(harness, { env, answer: () => "auto" });
  const session = await editor.open();
  expect(session.modes?.availableModes.map(({ id }) => id)).toEqual(["plan", "read-only", "ask"]);
  await expect(session.setMode("auto")).rejects.toMatchObject({ code: -32602 });
  await session.setMode("plan");
  await session.prompt();
  expect(editor.questions[0].options.map(({ optionId }) => optionId)).toEqual(["ask", "plan"]);
  expect(harness.provider.requests).toHaveLength(1);
});

test("a project loosens nothing until it is trusted, and the editor is told so", async () => {
  const capabilities = { session: { notices: {} } };
  const { session, editor, legato } = await editing(["Hello."], {
    files: { "legato.yaml": "mode: auto\n" },
    capabilities,
  });
  expect(session.modes?.currentModeId).toBe("ask");
  await session.prompt();
  expect(session.updates()[0]).toMatchObject({
    sessionUpdate: "notice",
    title: expect.stringContaining("legato trust"),
  });
  expect((await legato(["trust"])).code).toBe(0);
  expect((await editor.open()).modes?.currentModeId).toBe("auto");
});
