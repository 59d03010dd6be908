import { describe, expect, it } from "vitest";
import { defineTool, type ToolContext, type ToolDefinition, ToolError } from "../../src/index.ts";
import { harness } from "../support/harness.ts";
import { order } from "./support.ts";

const failure = (code: string) => Object.assign(new Error(code), { code });

/** Orders tea once for each reply. `attempt` is what the order service does with the nth request. */
async function ordering(asks: number, traits: Partial<ToolDefinition>, attempt: (nth: number) => unknown) {
  const keys: string[] = [];
  const tool = defineTool({
    name: "order",
    description: "Places an order.",
    inputSchema: { type: "object", properties: { item: { type: "string" } } },
    execute: (_input, { idempotencyKey }: ToolContext) => attempt(keys.push(idempotencyKey)),
    ...traits,
  });
  const replies = [...Array.from({ length: asks }, () => [order("tea")]), "Done."];
  const app = await harness(replies, { tools: [tool], onApproval: () => true });
  const { outcomes, events } = await app.run();
  const retries = events.filter((event) => event.type === "notice" && event.kind === "retry").length;
  return { outcomes, retries, keys, told: app.told };
}

describe("a tool's transient errors", () => {
  it("are retried with one idempotency key, and no further request, if its recovery is repeat", async () => {
    const { outcomes, retries, keys, told } = await ordering(1, { recovery: "repeat" }, (nth) => {
      if (nth < 3) throw failure("ECONNRESET");
      return "Ordered.";
    });
    expect({ outcomes, retries }).toEqual({ outcomes: ["ok"], retries: 2 });
    expect(keys).toEqual([keys[0], keys[0], keys[0]]);
    expect(told(1)).toMatch(/^<data \w+>\nOrdered\.\n<\/data \w+>$/);
  });

  it("are retried three times at most", async () => {
    const { outcomes, keys } = await ordering(1, { recovery: "repeat" }, () => {
      throw new ToolError("Busy.", { transient: true });
    });
    expect(outcomes).toEqual(["failed"]);
    expect(keys).toHaveLength(4);
  });

  it.each([
    ["an error that is not transient", "repeat", new Error("Out of stock."), "failed"],
    ["a refused connection, if recovery is never", "never", failure("ECONNREFUSED"), "failed"],
    ["a reset connection, if recovery is never", "never", failure("ECONNRESET"), "unknown"],
  ] as const)("do not include %s", async (_what, recovery, error, outcome) => {
    const { outcomes, keys } = await ordering(1, { recovery }, () => Promise.reject(error));
    expect(outcomes).toEqual([outcome]);
    expect(keys).toHaveLength(1);
  });

  it.each([
    [false, 2],
    [true, 1],
  ])("are retried only if reconcile finds nothing (found: %s)", async (found, attempts) => {
    const { outcomes, keys } = await ordering(1, { reconcile: () => found }, (nth) =>
      nth === 1 ? Promise.reject(failure("ECONNRESET")) : "Ordered.",
    );
    expect(outcomes).toEqual(["ok"]);
    expect(keys).toHaveLength(attempts);
  });
});

describe("an order that commits and then times out", () => {
  it.each([
    ["it has no reconcile", {}],
    ["reconcile cannot see it yet", { reconcile: () => false }],
  ])("is never run twice when %s, even if the model asks again", async (_when, traits) => {
    const { outcomes, keys, told } = await ordering(2, { timeoutMs: 20, ...traits }, () => new Promise(() => {}));
    expect(outcomes).toEqual(["unknown", "denied"]);
    expect(keys).toHaveLength(1);
    expect(told(1)).toContain("Do not repeat it");
  });
});
