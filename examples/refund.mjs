// A large refund waits, in the store, until two people other than the one who asked have approved it.
import { createRuntime, defineTool, sqliteStore } from "legato-runtime";
import { modelOr } from "./model.mjs";

const paid = new Map();

const refund = defineTool({
  name: "refund",
  description: "Refund an order, in dollars.",
  inputSchema: {
    type: "object",
    properties: { order: { type: "string" }, amount: { type: "number" } },
    required: ["order", "amount"],
  },
  // A payment service that takes an idempotency key makes it safe to try again after a crash.
  recovery: "repeat",
  preview: ({ order, amount }) => `Pay back $${amount} for order ${order}`,
  execute({ order, amount }, { idempotencyKey }) {
    paid.set(idempotencyKey, amount);
    return `Refunded $${amount} for order ${order}.`;
  },
});

const { model, close } = await modelOr([
  [{ call: "refund", args: { order: "A-7", amount: 2400 } }],
  "Order A-7 is refunded.",
]);
const store = sqliteStore(":memory:");
const runtime = createRuntime({
  model,
  store,
  tools: [refund],
  policy: {
    approvals: "park",
    rules: [
      { id: "small", tool: "refund", when: "args.amount <= 1000.0", decision: "allow" },
      { id: "large", tool: "refund", when: "args.amount > 1000.0", decision: "ask", approvers: 2, selfApproval: false },
    ],
  },
});

const { session, status } = await runtime.run("Refund order A-7 in full: $2,400.", { principal: { user: "support" } })
  .result;
const [question] = await runtime.approvals.list();
console.log(`${status}: ${question.preview}`);

// With a store on disk, these answers could come days later, from another process.
for (const user of ["support", "team-lead", "finance"]) {
  const answer = runtime.approvals.approve(session, question.call, { principal: { user }, question: question.id });
  console.log(
    `${user}: ${await answer.then(
      ({ status }) => status,
      ({ message }) => message,
    )}`,
  );
}

const { text } = await runtime.resume(session).result;
console.log(`${text} Payments made: ${paid.size}.`);

await runtime.close();
await Promise.all([store.close(), close()]);
