import type { SessionUpdate } from "@agentclientprotocol/sdk";
import { expect, onTestFinished, test } from "vitest";
import { previewContent } from "../../src/acp/content.ts";
import { Editor } from "../../src/acp/editor.ts";
import { Folder, workspaceAt } from "../../src/acp/folder.ts";
import { SessionView } from "../../src/acp/view.ts";
import { type RunEvent, sqliteStore } from "../../src/index.ts";
import { temporaryFolder } from "../support/harness.ts";

function folderWith(files: Record<string, string> = {}) {
  const { root } = temporaryFolder(files);
  return new Folder(root, workspaceAt(root), {}, temporaryFolder().root);
}

async function updatesFor(events: RunEvent[]) {
  const updates: SessionUpdate[] = [];
  const client = { notify: async (_method: string, { update }) => void updates.push(update) };
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  const view = new SessionView(new Editor(client, "s", false), store, folderWith());
  for (const event of events) view.show(event);
  await view.flushed();
  return updates;
}

const received = (tool: string): RunEvent => ({
  type: "call.received",
  call: "c1",
  tool,
  args: {},
  origin: "model",
  arrival: "whole",
});
const within = (session: string, event: RunEvent): RunEvent => ({ type: "task.event", call: "c1", session, event });

test("the calls of sub-agents at any depth have ids of their own, and their words and lists are not shown", async () => {
  const todos = [{ text: "Look", status: "pending" as const }];
  const updates = await updatesFor([
    received("task"),
    within("s~c1", { type: "text", text: "To my parent." }),
    within("s~c1", received("task")),
    within("s~c1", within("s~c1~c1", received("grep"))),
    within("s~c1", { type: "call.settled", call: "c2", tool: "todo", outcome: "ok", target: "", summary: "", todos }),
  ]);
  expect(updates).toMatchObject(
    ["s/c1", "s~c1/c1", "s~c1~c1/c1"].map((toolCallId) => ({ sessionUpdate: "tool_call", toolCallId })),
  );
});

test("a running command's tail replaces the one before", async () => {
  const tails = ["one", "one\ntwo"];
  const events = tails.map((tail): RunEvent => ({ type: "call.output", call: "c1", tail }));
  expect((await updatesFor([received("run_command"), ...events])).slice(1)).toMatchObject(
    tails.map((tail) => ({ toolCallId: "s/c1", content: [{ content: { text: `\`\`\`\n${tail}\n\`\`\`` } }] })),
  );
});

test.each([
  ["no longer fits the file", "change a.txt (4 bytes)\n@@ -1,1 +1,1 @@\n-other\n+two"],
  ["was cut short", "change a.txt (4 bytes)\n@@ -1,1 +1,9 @@\n-one\n+two\n… 8 more lines"],
  ["changes a mode", "change a.txt (4 bytes)\nmode 644 → 755"],
])("a preview that %s is shown whole, as text", (_how, preview) => {
  const shown = previewContent(preview, folderWith({ "a.txt": "one\n" }));
  const lines = shown.flatMap((one) =>
    one.type === "content" && one.content.type === "text" ? one.content.text.split("\n") : [],
  );
  expect(lines.filter((line) => !line.startsWith("```"))).toEqual(preview.split("\n"));
});
