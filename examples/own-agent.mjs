// Your own agent proposes the calls. Legato checks, records and can undo them, and needs no model.
import { createRuntime, defineTool, sqliteStore } from "legato-runtime";

let made = 0;
const refund = defineTool({
  name: "refund",
  description: "Refund an order, in dollars.",
  inputSchema: { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] },
  execute: () => ({ id: `refund-${++made}` }),
  undo: (_input, _context, output) => console.log(`Cancelled ${output.id}.`),
});
const policy = {
  rules: [
    { id: "small", tool: "refund", when: "args.amount <= 100", decision: "allow" },
    { id: "large", tool: "refund", when: "args.amount > 100", decision: "ask", reason: "Large refunds need a person." },
  ],
};

const store = sqliteStore(":memory:");
const runtime = createRuntime({ tools: [refund], policy, store });
const session = runtime.session("ticket-7", { principal: { user: "support" } });

async function pay(amount, key) {
  const result = await session.call("refund", { amount }, { key });
  console.log(result.outcome, result.output);
  return result;
}

await pay(25, "toolu_1");
const { call } = await pay(250, "toolu_2");
await runtime.approvals.approve("ticket-7", call, { by: "team-lead" });
await pay(250, "toolu_2");

await runtime.rollback("ticket-7");
await runtime.close();
await store.close();
