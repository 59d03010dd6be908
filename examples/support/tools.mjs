// The agent's tools, which `legato serve` loads. A file stands in for the payment service.
import { appendFileSync, readFileSync } from "node:fs";

const ORDERS = [
  { order: "A-1001", customer: "ada", item: "Espresso machine", dollars: 420 },
  { order: "B-2002", customer: "bo", item: "Desk lamp", dollars: 35 },
];

// Whose orders these are comes from the sign-in, never from the model.
const ordersOf = ({ user }) => ORDERS.filter(({ customer }) => customer === user);

export default [
  {
    name: "list_orders",
    description: "List the customer's orders.",
    inputSchema: { type: "object", properties: {} },
    risk: "read",
    execute: (_input, { principal }) => ordersOf(principal),
  },
  {
    name: "refund",
    description: "Refund one of the customer's orders in full.",
    inputSchema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
    // The approver is told if the order's number came from neither the customer nor a lookup.
    targets: ["order"],
    // The payment service takes an idempotency key, so it is safe to try again after a crash.
    recovery: "repeat",
    preview: ({ order }, { principal }) => `Refund order ${order} to ${principal.user}`,
    execute({ order }, { principal, idempotencyKey, env }) {
      const { dollars } = ordersOf(principal).find((one) => one.order === order) ?? {};
      if (!dollars) throw new Error(`The customer has no order ${order}.`);
      const paid = readFileSync(env.PAYMENTS, "utf8")
        .split("\n")
        .find((line) => line.startsWith(`${order} `));
      if (paid && !paid.endsWith(` ${idempotencyKey}`)) throw new Error(`Order ${order} has been refunded already.`);
      if (!paid) appendFileSync(env.PAYMENTS, `${order} ${dollars} ${idempotencyKey}\n`);
      return { order, refunded: dollars };
    },
  },
];
