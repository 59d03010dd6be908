// Tools for the gateway's tests. Each effect is a line in the file `effects` of the state folder.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const log = (line) => appendFileSync(`${process.env.LEGATO_HOME}/effects`, `${line}\n`);
const amount = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };

export default [
  {
    name: "pay",
    description: "Pay an amount.",
    inputSchema: amount,
    outputSchema: { type: "object", properties: { paid: { type: "number" } }, required: ["paid"] },
    execute({ amount }) {
      log(`pay ${amount}`);
      return { paid: amount };
    },
  },
  {
    name: "pay_slowly",
    description: "Pay, and answer only once the file `go` exists.",
    inputSchema: amount,
    async execute({ amount }, { signal }) {
      log(`pay ${amount}`);
      while (!existsSync(`${process.env.LEGATO_HOME}/go`)) {
        if (signal.aborted) log("aborted");
        signal.throwIfAborted();
        await sleep(10);
      }
      return "paid";
    },
  },
];
