import { expect, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool } from "../../src/index.ts";
import { harness, write } from "../support/harness.ts";

const charge = (more = {}) =>
  defineTool({
    name: "charge",
    description: "Charge the card.",
    inputSchema: z.object({ amount: z.number() }),
    risk: "network",
    execute: ({ amount }) => ({ status: amount > 100 ? "declined" : "paid" }),
    isNews: (_input, { status }) => status !== "paid",
    ...more,
  });

async function charging(amount: number, more = {}) {
  const reply = `<act:charge amount="${amount}"/>\n${write("shipped.md", "yes\n")}Paid and shipped.`;
  const h = await harness([reply, "Seen."], { tools: [charge(more)], onApproval: () => true });
  const { shown, outcomes } = await h.run();
  return {
    shown: shown.trim(),
    shipped: h.has("shipped.md"),
    outcome: outcomes[0],
    told: h.provider.requests[1]?.text,
  };
}

test("a result that is no news costs no request", async () => {
  expect(await charging(20)).toEqual({ shown: "Paid and shipped.", shipped: true, outcome: "ok", told: undefined });
});

test.each([
  ["is news", 500, {}, "declined"],
  ["comes from a critical tool", 20, { risk: "critical" }, "paid"],
  ["has a check that throws", 20, { isNews: () => JSON.parse("{") }, "paid"],
  ["has a check that gives a promise", 20, { isNews: async () => false }, "paid"],
])("a result that %s stops what was written behind it", async (_name, amount, more, told) => {
  expect(await charging(amount, more)).toEqual({
    shown: "Seen.",
    shipped: false,
    outcome: "ok",
    told: expect.stringContaining(told),
  });
});

test("a check on a tool whose every result is news is refused", () => {
  expect(() => createRuntime({ tools: [charge({ feedback: "informative" })] })).toThrow("isNews has no use");
});
