// Makes one keyed call in a process of its own, and prints its result. DIE names where the process kills itself.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { z } from "zod";
import { createRuntime, defineTool } from "../../dist/index.js";

const { LEDGER, DIE, RECONCILES } = process.env;
const [tool, args, key] = process.argv.slice(2);
const dieAt = (point) => DIE === point && process.kill(process.pid, "SIGKILL");
const wasPaid = (id) => existsSync(LEDGER) && readFileSync(LEDGER, "utf8").includes(id);

const refund = defineTool({
  name: "refund",
  description: "Refund an order.",
  risk: "write",
  inputSchema: z.object({ amount: z.number() }),
  execute({ amount }, { idempotencyKey }) {
    dieAt("before the effect");
    appendFileSync(LEDGER, `${idempotencyKey}\n`);
    dieAt("after the effect");
    return { refunded: amount };
  },
  ...(RECONCILES && { reconcile: ({ amount }, { idempotencyKey }) => wasPaid(idempotencyKey) && { refunded: amount } }),
});
const policy = { mode: "edit", rules: [{ id: "large", tool: "refund", when: "args.amount > 100", decision: "ask" }] };

const runtime = createRuntime({ tools: [refund], policy, workspace: "." });
const session = runtime.session("ticket-7", { principal: { user: "agent" }, context: { shop: "north" } });
const made = session.call(tool, JSON.parse(args), { key });
// ALSO lists calls to make side by side with it.
const others = JSON.parse(process.env.ALSO ?? "[]").map((call) => session.call(...call));
const [result] = await Promise.all([made, ...others]);
if (result.outcome === "pending" && DIE === "after the approval") {
  await runtime.approvals.approve("ticket-7", result.call, { by: "lead" });
  dieAt(DIE);
}
console.log(JSON.stringify(result));
await runtime.close();
