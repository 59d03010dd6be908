import { describe, expect, test } from "vitest";
import { z } from "zod";
import { type ApprovalRequest, createRuntime, defineTool } from "../../src/index.ts";
import { calling, policyOf } from "../policy/support.ts";
import { finished, harness } from "../support/harness.ts";

const refund = (amount: number) => [{ call: "refund", args: { amount } }];

async function shop(replies, policy, onApproval?) {
  const paid: number[] = [];
  const tool = defineTool({
    name: "refund",
    description: "Refund an order.",
    inputSchema: z.object({ amount: z.number() }),
    execute: ({ amount }) => void paid.push(amount),
  });
  return { ...(await harness(replies, { tools: [tool], policy, onApproval })), paid };
}

describe("a grant under a rule with a condition", () => {
  const ASKS = { id: "big", tool: "refund", when: "args.amount > 100", decision: "ask" };
  const ALLOWS = { id: "small", tool: "refund", when: "args.amount <= 100", decision: "allow" };

  test.each([
    ["always", ASKS, "refund only with amount = 101 (rule big)"],
    ["session", ASKS, "refund only with amount = 101 (rule big)"],
    ["always", ALLOWS, "refund only with amount = 101"],
  ])("for %s covers only the values that were shown, and says so", async (scope, rule, label) => {
    const asked: ApprovalRequest[] = [];
    const onApproval = (request) => asked.push(request) === 1 && { decision: "allow", scope };
    const h = await shop([refund(101), refund(101), refund(99_999), "Done."], { rules: [rule] }, onApproval);
    await h.run();
    expect(h.paid).toEqual([101, 101]);
    expect(asked.map(({ args }) => args.amount)).toEqual([101, 99_999]);
    expect(asked[0].scope).toBe(label);
  });

  test.each([
    [ASKS, "big"],
    [ALLOWS, "mode:ask"],
  ])("lifts nothing if it was stored without its values", async (rule, name) => {
    const { grants, decide } = policyOf({ rules: [rule] });
    grants.push({ rule: name, tool: "refund", scope: { call: true }, label: "every call of refund" });
    expect(await decide(calling("refund", { amount: 99_999 }))).toBe("ask");
  });

  test("ignores arguments that the condition does not read, and tells an absent one from any value", async () => {
    const { grant, decide } = policyOf({ rules: [{ ...ASKS, when: 'args["amount"] > 100 || has(args.rush)' }] });
    expect((await grant(calling("refund", { amount: 101, order: "A" }))).label).toContain("amount = 101 and no rush");
    const calls = [{ order: "B" }, { rush: null }, { rush: "absent" }].map((more) => ({ amount: 101, ...more }));
    expect(await decide(...calls.map((args) => calling("refund", args)))).toBe("allow ask ask");
  });

  test("keeps to its values after the rule has lost its condition", async () => {
    const offer = await policyOf({ rules: [ASKS] }).grant(calling("refund", { amount: 101 }));
    const { grants, decide } = policyOf({ rules: [{ ...ASKS, when: undefined }] });
    grants.push(offer);
    expect(await decide(calling("refund", { amount: 101 }), calling("refund", { amount: 102 }))).toBe("allow ask");
  });

  test.each([
    ["a total", { rules: [{ ...ASKS, when: "totals.n > 0" }], totals: { n: { tool: "refund", window: "1h" } } }],
    ["the context", { rules: [{ ...ASKS, when: "args.amount > context.limit" }] }],
    ["a redacted argument", { rules: [ASKS, { id: "mask", tool: "refund", redact: ["amount"] }] }],
  ])("is not offered if the condition reads %s", async (_what, policy) => {
    const verdict = await policyOf(policy).judge(calling("refund", { amount: 101 }, { context: { limit: 5 } }));
    expect([verdict.decision, verdict.offer]).toEqual(["ask", undefined]);
  });
});

describe.each([{ selfApproval: false }, { approvers: 2 }])("under %j, a yes that names nobody", (terms) => {
  const policy = { approvals: "park", rules: [{ id: "eyes", tool: "refund", decision: "ask", ...terms }] };

  test("is refused as a stored answer", async () => {
    const h = await shop([refund(5), "Done."], policy);
    const { session } = await h.run("Go.", { principal: { user: "ada" } });
    for (const given of [{}, { by: " " }]) {
      await expect(h.runtime.approvals.approve(session, "c1", given)).rejects.toThrow("must know who approves c1");
    }
    expect(await h.runtime.approvals.list()).toMatchObject([{ status: "waiting", approvedBy: [] }]);
  });

  test("from onApproval is not taken for the yes of whoever resumed the run", async () => {
    const h = await shop([refund(5), "Done."], policy);
    const { session } = await h.run("Go.", { principal: { user: "ada" } });
    const runtime = createRuntime({ ...h.options, policy: { ...policy, approvals: "ask" }, onApproval: () => true });
    await runtime.share(session, "cy", { access: "write" });
    expect((await finished(runtime.resume(session, { principal: { user: "cy" } }))).status).toBe("needs-approval");
    expect(await runtime.approvals.list()).toMatchObject([{ status: "waiting", approvedBy: [] }]);
    expect(h.paid).toEqual([]);
  });
});
