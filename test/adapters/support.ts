import { onTestFinished } from "vitest";
import { createRuntime, sqliteStore } from "../../src/index.ts";
import { temporaryFolder } from "../support/harness.ts";

const RULES = [
  { id: "refunds", tool: "refund", decision: "allow" },
  { id: "large", tool: "refund", when: "args.amount > 100.0", decision: "ask" },
  { id: "huge", tool: "refund", when: "args.amount > 1000.0", decision: "ask", selfApproval: false },
  { id: "odd", tool: "refund", when: "args.amount == 77.0", decision: "ask", approverRole: "finance" },
  { id: "negative", tool: "refund", when: "args.amount < 0.0", decision: "deny", reason: "That is a charge." },
];

/** Each `start` is a runtime with nothing in memory, as after a restart. */
export function shop() {
  const folder = temporaryFolder();
  const paid: number[] = [];
  function start() {
    const store = sqliteStore(folder.path("legato.db"));
    const runtime = createRuntime({
      store,
      env: {},
      policy: { rules: RULES },
      secrets: { token: "dummy-secret-token" },
    });
    onTestFinished(() => runtime.close().then(() => store.close()));
    return { runtime, session: runtime.session("ticket-7", { principal: { user: "ada" } }) };
  }
  return { paid, start };
}

export const refunds = (...amounts: number[]) =>
  amounts.map((amount) => ({ call: "refund", args: { amount }, id: `call_${amount}` }));
