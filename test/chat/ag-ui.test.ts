import { MessageSchema } from "@ag-ui/core/schemas";
import { afterEach, describe, expect, it, vi } from "vitest";
import { eventually, gate } from "../server/support.ts";
import { call, shop } from "./support.ts";

/** The client warns of whatever it has to drop or mend. */
const warn = vi.spyOn(console, "warn");
afterEach(() => expect(warn.mock.calls.splice(0)).toEqual([]));

const say = (agent, id: string, content: string) => {
  agent.addMessage({ id, role: "user", content });
  return agent.runAgent();
};
const linesOf = ({ messages }) =>
  messages.map(({ role, content, toolCalls: [one] = [] }) =>
    one ? `[${one.function.name} ${one.metadata.status}]` : `${role}: ${content}`,
  );

async function expectReloadToMatch(s, agent) {
  const { messages } = await s.page("ada", "chat-1", "?format=ag-ui");
  expect(agent.messages).toEqual(messages.map((message) => MessageSchema.parse(message)));
  const fresh = await s.agent();
  await fresh.runAgent();
  expect(fresh.messages).toEqual(messages);
}

it.each(["library", "proxy"] as const)(
  "an AG-UI client on the %s chats on while a call waits, and catches up later",
  async (host) => {
    const s = await shop(host, [["Asking.", call("refund")], [call("find")], "Shipped.", "Refunded."]);
    const agent = await s.agent();
    await agent.runAgent();
    await say(agent, "m1", "Refund 7.");
    expect(agent.pendingInterrupts).toEqual([]);
    await say(agent, "m2", "Where is it?");
    const [first, second] = [
      ["user: Refund 7.", "assistant: Asking."],
      ["user: Where is it?", "[find ok]", 'tool: {"order":7,"status":"shipped"}', "assistant: Shipped."],
    ];
    expect(linesOf(agent)).toEqual([...first, "[refund waiting]", ...second]);
    await expectReloadToMatch(s, agent);

    await s.finance("allow");
    await agent.runAgent();
    expect(linesOf(agent)).toEqual([
      ...first,
      "[refund ok]",
      'tool: {"done":"refund"}',
      ...second,
      "assistant: Refunded.",
    ]);
    await expectReloadToMatch(s, agent);
  },
);

describe.each(["library", "server"] as const)("an AG-UI client on the %s", (host) => {
  it("answers its own user's question as an interrupt", async () => {
    const s = await shop(host, [[call("cancel")], "Cancelled.", [call("cancel", 8)], "I left it."]);
    const agent = await s.agent();
    await say(agent, "m1", "Cancel 7.");
    expect(agent.pendingInterrupts).toMatchObject([
      { reason: "tool_call", toolCallId: "c1", message: expect.stringContaining("this order") },
    ]);
    const resume = [{ interruptId: agent.pendingInterrupts[0].id, status: "resolved", payload: { approved: true } }];
    await agent.runAgent({ resume });
    await agent.runAgent({ resume });
    await say(agent, "m2", "And 8.");
    await agent.runAgent({ resume: [{ interruptId: agent.pendingInterrupts[0].id, status: "cancelled" }] });
    expect(linesOf(agent)).toEqual([
      ...["user: Cancel 7.", "[cancel ok]", 'tool: {"done":"cancel"}', "assistant: Cancelled."],
      ...["user: And 8.", "[cancel denied]", "tool: This was not allowed, and did not run.", "assistant: I left it."],
    ]);
    expect([s.effects(), agent.pendingInterrupts]).toEqual([["cancel 7"], []]);
    await expectReloadToMatch(s, agent);
  });

  it("reconnects in the middle of a text", async () => {
    const more = gate();
    const s = await shop(host, [["One, ", more, "two."]]);
    const agent = await s.agent();
    const running = say(agent, "m1", "Count.");
    await eventually(() => expect(linesOf(agent)).toContain("assistant: One,"));
    await agent.detachActiveRun();
    await running;
    more.open();
    await agent.runAgent();
    expect(linesOf(agent)).toEqual(["user: Count.", "assistant: One, two."]);
    expect(s.provider.requests).toHaveLength(1);
  });
});

it("an AG-UI client gets a structured answer as the run's result, and a failure as its error", async () => {
  const output = { type: "object", properties: { total: { type: "integer" } }, required: ["total"] };
  const s = await shop("proxy", ['{"total": "many"}', '{"total": 3}', { status: 403 }], { output });
  const agent = await s.agent();
  expect((await say(agent, "m1", "Sum up.")).result).toEqual({ total: 3 });
  expect(linesOf(agent)).toEqual(["user: Sum up.", 'assistant: {"total": 3}']);
  const errors = [];
  agent.subscribe({ onRunErrorEvent: ({ event }) => void errors.push(event) });
  await say(agent, "m2", "Again.");
  expect(errors).toMatchObject([{ message: "The assistant could not finish its reply.", code: "rejected" }]);
});
