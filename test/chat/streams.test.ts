import { HttpAgent } from "@ag-ui/client";
import { EventSchemas } from "@ag-ui/core/schemas";
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import { expect, it } from "vitest";
import { readChatRequest, toAgUiEvents, toAgUiResponse, toUIMessageStreamResponse } from "../../src/chat/index.ts";
import { collect } from "../server/support.ts";
import { call, linesOf, listen, shop } from "./support.ts";

const principal = { user: "ada" };
const script = () => [
  [{ reasoning: "Hmm." }, "Looking.", call("find")],
  ["Shipped.", call("refund")],
];

async function chatWith(respond: (request: ReturnType<typeof readChatRequest>) => Promise<Response>) {
  const api = await listen(async (request) => respond(readChatRequest(await request.json())));
  return { api, chat: new Chat({ id: "chat-1", transport: new DefaultChatTransport({ api }) }) };
}

/** Starts a run on a library or a server, and gives its events. */
async function eventsOf(s, prompt: string) {
  if (s.library) return s.library.runtime.run(prompt, { session: "chat-1", principal });
  const ada = await s.server.clientOf("ada", ["member"]);
  return ada.events(await ada.start({ prompt, session: "chat-1" }));
}

it.each(["library", "server"] as const)("one call turns a %s's run into a stream for useChat", async (host) => {
  const s = await shop(host, script());
  const { chat } = await chatWith(async ({ message }) => toUIMessageStreamResponse(await eventsOf(s, message.text)));
  await chat.sendMessage({ text: "Refund 7." });
  // The server's events can bring a round's prose after its calls.
  const parts = linesOf(chat)[1].replace("assistant: ", "").split(" | ");
  expect(parts.filter((part) => part.startsWith("["))).toEqual(["[find ok]", "[refund waiting]"]);
  expect(parts.filter((part) => !part.startsWith("["))).toEqual(["Looking.", "Shipped."]);
  expect(chat.status).toBe("ready");
});

it.each(["library", "server"] as const)("one call turns a %s's run into AG-UI events", async (host) => {
  const s = await shop(host, script());
  const { api } = await chatWith(async ({ message, agUi }) => toAgUiResponse(await eventsOf(s, message.text), agUi));
  const agent = new HttpAgent({ url: api, initialMessages: [{ id: "m", role: "user", content: "Refund 7." }] });
  const { newMessages } = await agent.runAgent();
  expect(newMessages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ metadata }) => metadata.status))).toEqual([
    "ok",
    "waiting",
  ]);
  expect(newMessages.flatMap(({ role, content }) => (role === "assistant" && content) || [])).toEqual([
    "Looking.",
    "Shipped.",
  ]);
});

it("shows reasoning only if asked to", async () => {
  const s = await shop("library", [
    [{ reasoning: "Hmm." }, "Hello."],
    [{ reasoning: "Hmm." }, "Hello."],
  ]);
  const options = { threadId: "chat-1", runId: "r", reasoning: true };
  const events = (await collect(toAgUiEvents(await eventsOf(s, "Hi."), options))).map((event) =>
    EventSchemas.parse(event),
  );
  expect(events).toContainEqual(expect.objectContaining({ type: "REASONING_MESSAGE_CONTENT", delta: "Hmm." }));
  const { chat } = await chatWith(async () => toUIMessageStreamResponse(await eventsOf(s, "Hi."), options));
  await chat.sendMessage({ text: "Hi." });
  expect(chat.lastMessage.parts).toMatchObject([{ type: "reasoning", text: "Hmm." }, { type: "text" }]);
});

it("goes on with the same message when the application resumes a run that its user has approved", async () => {
  const s = await shop("library", [["One moment.", call("cancel")], "Cancelled."]);
  const { runtime } = s.library;
  const { chat } = await chatWith(async ({ session, message, answers: [answer] }) => {
    if (message) return toUIMessageStreamResponse(await eventsOf(s, message.text), { mayAnswer: () => true });
    await runtime.approvals.approve(session, answer.call, { question: answer.question, principal });
    const { messages } = await runtime.messages(session, { principal });
    return toUIMessageStreamResponse(runtime.resume(session, { principal }), { messages });
  });
  await chat.sendMessage({ text: "Cancel 7." });
  await chat.addToolApprovalResponse({ id: chat.lastMessage.parts[1].approval.id, approved: true });
  await chat.sendMessage();
  expect(linesOf(chat)).toEqual(["user: Cancel 7.", "assistant: One moment. | [cancel ok] | Cancelled."]);
  expect(chat.lastMessage.parts[1].input).toEqual({ order: 7 });
});

it("tells the application why a run could not start, and the reader only that it failed", async () => {
  const { library } = await shop("library", []);
  const errors = [];
  const run = library.runtime.run("Hi.", { attachments: [library.path("gone.txt")] });
  const body = await toUIMessageStreamResponse(run, { onError: (error) => errors.push(error.message) }).text();
  expect(body).toContain('{"type":"error","errorText":"The assistant could not finish its reply."}');
  expect([errors, body]).toEqual([[expect.stringContaining("gone.txt")], expect.not.stringContaining("gone.txt")]);
});
