import { Agent, OpenAIProvider, Runner, RunState, setTracingDisabled, tool, webSearchTool } from "@openai/agents";
import { expect, test } from "vitest";
import { z } from "zod";
import { governTools } from "../../src/openai-agents.ts";
import { scripted } from "../support/harness.ts";
import { refunds, shop } from "./support.ts";

setTracingDisabled(true);

async function agent(replies, more = {}) {
  const { paid, start } = shop();
  const provider = await scripted({ replies });
  const modelProvider = new OpenAIProvider({ baseURL: provider.url, apiKey: "dummy-key", useResponses: false });
  const refund = tool({
    name: "refund",
    description: "Refund an amount.",
    parameters: z.object({ amount: z.number() }),
    execute: async ({ amount }) => ({ number: paid.push(amount) }),
    ...more,
  });
  /** One request to the application, which may be served by a new process. `saved` is an interrupted run. */
  async function turn(saved?: string, answer?: (state, item) => void) {
    const { runtime, session } = start();
    const support = new Agent({ name: "Support", model: "scripted", tools: governTools(session, [refund]) });
    const state = saved && (await RunState.fromString(support, saved));
    for (const item of state?.getInterruptions() ?? []) answer(state, item);
    const result = await new Runner({ modelProvider, tracingDisabled: true }).run(support, state ?? "Refund them.", {
      stream: true,
    });
    await result.completed;
    return { runtime, session, result, saved: result.state.toString() };
  }
  return { paid, provider, turn };
}
const approve = (state, item) => state.approve(item);

test("the real loop makes parallel calls, one is approved later in the SDK's own way, and none is repeated", async () => {
  const h = await agent([refunds(5, 250, 7, -1), "Done.", "Done."]);
  const first = await h.turn();
  expect(first.result.interruptions.map(({ rawItem }) => rawItem.callId)).toEqual(["call_250"]);
  expect(h.paid).toEqual([5, 7]);
  expect(await first.runtime.approvals.list()).toMatchObject([{ rule: "large", agent: "openai-agents" }]);

  expect((await h.turn(first.saved, approve)).result.finalOutput).toBe("Done.");
  expect(h.provider.requests[1].raw).toContain("That is a charge.");
  // A queue delivers the same job again.
  const again = await h.turn(first.saved, approve);
  expect(h.paid).toEqual([5, 7, 250]);
  expect(h.provider.requests[2].raw).toBe(h.provider.requests[1].raw);
  expect(await again.runtime.approvals.list()).toEqual([]);
});

test("a rejection closes the question, and the tool's own predicate asks too", async () => {
  const h = await agent([refunds(13, 12), "Done."], { needsApproval: async (_context, { amount }) => amount === 13 });
  const { saved } = await h.turn();
  const { runtime } = await h.turn(saved, (state, item) => state.reject(item));
  expect([h.paid, await runtime.approvals.list()]).toEqual([[12], []]);
});

test("“always approve” does not answer for someone whom a rule requires", async () => {
  const h = await agent([refunds(250), refunds(300, 5000), "Done."]);
  const { saved } = await h.turn();
  const { runtime } = await h.turn(saved, (state, item) => state.approve(item, { alwaysApprove: true }));
  expect(h.paid).toEqual([250, 300]);
  expect(await runtime.approvals.list()).toMatchObject([{ rule: "huge", status: "waiting" }]);
});

test("a provider that uses an id again makes a new call each time", async () => {
  const same = (amount) => [{ call: "refund", args: { amount }, id: "call_0" }];
  const h = await agent([same(5), "Done.", same(5), "Done.", same(7), "Done."]);
  for (const _ of [1, 2, 3]) await h.turn();
  expect(h.paid).toEqual([5, 5, 7]);
});

test("an error that the SDK turns into words is recorded as a failure", async () => {
  const h = await agent([refunds(5), "Done."], { execute: () => Promise.reject(new Error("The bank is closed.")) });
  const { session } = await h.turn();
  expect(h.provider.requests[1].text).toContain("An error occurred");
  expect((await session.call("refund", { amount: 5 }, { key: "call_5" })).outcome).toBe("failed");
});

test("a tool that the provider runs is refused, since it cannot be governed", () => {
  expect(() => governTools(shop().start().session, [webSearchTool()])).toThrow("not a function tool");
});
