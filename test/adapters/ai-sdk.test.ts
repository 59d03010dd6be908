import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText, tool } from "ai";
import { expect, test } from "vitest";
import { z } from "zod";
import { governTools } from "../../src/ai-sdk.ts";
import { scripted } from "../support/harness.ts";
import { refunds, shop } from "./support.ts";

async function agent(replies, more = {}) {
  const { paid, start } = shop();
  const provider = await scripted({ replies });
  const model = createOpenAICompatible({ name: "scripted", baseURL: provider.url }).chatModel("scripted");
  const refund = tool({
    inputSchema: z.object({ amount: z.number() }),
    execute: async ({ amount }) => ({ number: paid.push(amount), at: new Date(0) }),
    ...more,
  });
  /** One request to the application, which may be served by a new process. */
  async function turn(messages, traits = {}) {
    const { runtime, session } = start();
    const result = streamText({
      model,
      messages,
      tools: governTools(session, { refund }, traits),
      stopWhen: stepCountIs(5),
    });
    const steps = await result.steps;
    const parts = steps.flatMap(({ content }) => content);
    const history = JSON.parse(JSON.stringify([...messages, ...(await result.response).messages]));
    const answer = (approved: boolean, reason?: string) => [
      ...history,
      {
        role: "tool",
        content: parts
          .filter(({ type }) => type === "tool-approval-request")
          .map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved, reason })),
      },
    ];
    return { runtime, parts, answer, text: await result.text };
  }
  return { paid, start, provider, model, turn };
}
const ASK = [{ role: "user", content: "Refund them." }];

test("the real loop makes parallel calls, one is approved later in the SDK's own way, and none is repeated", async () => {
  const h = await agent([refunds(5, 250, 7, -1), "Done.", "Done."]);
  const first = await h.turn(ASK);
  const of = (type) => first.parts.filter((part) => part.type === type);
  expect(of("tool-approval-request").map(({ toolCall }) => toolCall.toolCallId)).toEqual(["call_250"]);
  expect(of("tool-result")[0].output).toEqual({ number: 1, at: new Date(0) });
  expect(of("tool-error")[0].error.message).toContain("That is a charge.");
  expect(h.paid).toEqual([5, 7]);
  expect(await first.runtime.approvals.list()).toMatchObject([
    { rule: "large", agent: "ai-sdk", args: { amount: 250 } },
  ]);

  const approved = first.answer(true);
  expect((await h.turn(approved)).text).toBe("Done.");
  // The browser sends the same messages again.
  const again = await h.turn(approved);
  expect(h.paid).toEqual([5, 7, 250]);
  expect(h.provider.requests[2].raw).toBe(h.provider.requests[1].raw);
  expect(await again.runtime.approvals.list()).toEqual([]);
});

test.each([
  ["someone else's", 5000],
  ["a role's", 77],
])("the user's yes does not count where a rule wants %s, and that person's does", async (_whose, amount) => {
  const h = await agent([refunds(amount), "It waits.", "Done."]);
  const { answer, runtime } = await h.turn(ASK);
  await h.turn(answer(true));
  expect([h.paid, h.provider.requests[1].text]).toEqual([[], expect.stringContaining("waits for approval")]);
  await runtime.approvals.approve("ticket-7", "c1", { by: "fran", roles: ["finance"] });
  await h.turn(answer(true));
  expect(h.paid).toEqual([amount]);
});

test("the tool's own predicate asks too, and a no is recorded by the next call", async () => {
  const h = await agent([refunds(13), refunds(12), "Done."], { needsApproval: ({ amount }) => amount === 13 });
  const first = await h.turn(ASK);
  expect(await first.runtime.approvals.list()).toMatchObject([{ rule: "tool:needsApproval" }]);
  const second = await h.turn(first.answer(false, "Unlucky."));
  expect([h.paid, await second.runtime.approvals.list()]).toEqual([[12], []]);
});

test("a provider that uses an id again makes a new call, and a schema converts its value once", async () => {
  const inputSchema = z.object({ amount: z.number().transform((dollars) => dollars * 10) });
  const h = await agent([refunds(5), refunds(5), "Done."], { inputSchema });
  await h.turn(ASK);
  expect(h.paid).toEqual([50, 50]);
});

test("an id that comes again after the history was pruned names a new call, and an old denial does not answer it", async () => {
  const same = (amount) => [{ call: "refund", args: { amount }, id: "call_0" }];
  const h = await agent([same(5), "Done.", same(5), "Done.", same(250), [...same(300), ...refunds(1)]]);
  await h.turn(ASK);
  await h.turn(ASK);
  const { runtime } = await h.turn((await h.turn(ASK)).answer(false));
  expect(h.paid).toEqual([5, 5, 1]);
  expect(await runtime.approvals.list()).toMatchObject([{ args: { amount: 300 }, status: "waiting" }]);
});

test("a response that is replayed with its unique ids repeats nothing, and an error keeps its cause", async () => {
  const reply = [{ call: "refund", args: { amount: 5 }, id: "call_Qx7fK2mZ91" }];
  const thrown = [];
  const execute = () => Promise.reject(thrown[thrown.push(new RangeError("Closed.")) - 1]);
  const h = await agent([reply, "Done.", reply, "Done."], { execute });
  const { parts } = await h.turn(ASK);
  await h.turn(ASK);
  expect(thrown).toEqual([parts.find(({ type }) => type === "tool-error").error.cause]);
});

test("a rollback uses the undo that came with the tools, and secrets are masked", async () => {
  const undone = [];
  const h = await agent([refunds(5), "Done."], { execute: async () => ({ id: 1, with: "dummy-secret-token" }) });
  const { runtime } = await h.turn(ASK, {
    refund: { undo: (input, _context, output) => undone.push([input, output.id]) },
  });
  expect(h.provider.requests[1].text).not.toContain("dummy-secret-token");
  expect((await runtime.rollback("ticket-7")).status).toBe("done");
  expect(undone).toEqual([[{ amount: 5 }, 1]]);
});

test("a tool that calls a governed tool of its own session is refused, where it would wait for ever", async () => {
  const { session } = shop().start();
  const inputSchema = z.object({});
  const tools = governTools(
    session,
    {
      inner: tool({ inputSchema, execute: async () => "ran" }),
      outer: tool({ inputSchema, execute: () => tools.inner.execute({}, { toolCallId: "2" }) }),
    },
    { inner: { risk: "read" }, outer: { risk: "read" } },
  );
  await expect(tools.outer.execute({}, { toolCallId: "1" })).rejects.toThrow("Use another session");
});

test("what cannot be governed is refused, and never passed on as if it were", () => {
  const { session } = shop().start();
  const ask = tool({ inputSchema: z.object({}) });
  expect(() => governTools(session, { ask })).toThrow("no execute function");
  expect(() => governTools({ id: "made-up" }, {})).toThrow("takes a session first");
  expect(() => governTools(session, {}, { refnd: {} })).toThrow("no tool refnd");
  expect(() => governTools(session, { a: { ...ask, execute() {} } }, { a: { rsik: "read" } })).toThrow("risk");
});
